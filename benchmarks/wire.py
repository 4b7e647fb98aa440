"""A bare MCP client over stdio, so that what is timed is the server."""

import json
import subprocess
import time
from statistics import median

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


class RefusedError(Exception):
    pass


class Server:
    """A running server. `start_ms` is the time from starting it to having its list of tools."""

    def __init__(self, command, env=None):
        start = time.perf_counter()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process, self._sent = subprocess.Popen(list(map(str, command)), env=env, **pipes), 0
        self.request("initialize", **HELLO)
        self._send({"method": "notifications/initialized"})
        self.tools = self.request("tools/list")
        self.start_ms = (time.perf_counter() - start) * 1000

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        with self.process:
            self.process.terminate()

    def request(self, method, **params):
        self._sent += 1
        self._send({"id": self._sent, "method": method, "params": params})
        while (reply := json.loads(self.process.stdout.readline())).get("id") != self._sent:
            pass
        if "error" in reply or reply["result"].get("isError"):
            raise RefusedError(reply)
        return reply["result"]

    def call(self, tool, /, **arguments):
        """The text of a tool's answer."""
        return "".join(block["text"] for block in self.request("tools/call", name=tool, arguments=arguments)["content"])

    def memory_mib(self):
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024

    def _send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


def race(count, *runners, rounds=5):
    """The median milliseconds of each runner, given the number of the call. They take turns, so noise hits all."""
    times = [[] for _ in runners]
    for turn in range(rounds):
        for runner, taken in zip(runners, times, strict=True):
            for number in range(turn * count // rounds, (turn + 1) * count // rounds):
                start = time.perf_counter()
                runner(number)
                taken.append((time.perf_counter() - start) * 1000)
    return [median(taken) for taken in times]
