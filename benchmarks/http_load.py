"""Many agents at once on one HTTP server: does any call fail, is any write lost, and how fast does it go?

    .venv/bin/python benchmarks/http_load.py [--agents 50] [--calls 200] [--era handshake]

Each agent has its own token and connection, and sends its next call when the last is answered. The client is bare
sockets, so that it takes little of the machine from the server. Memory is read with `ps`, so not on Windows.
"""

import argparse
import asyncio
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from agentshelf import open_workspace
from agentshelf.config import load_config
from agentshelf.store import open_store, tokens

ERAS = {"stateless": "2026-07-28", "handshake": "2025-11-25"}
MIX = {"read": 35, "create": 15, "append": 15, "edit": 10, "list": 10, "search": 10, "context": 5}
LOG, BOARD = "shared/team/log.md", "shared/team/board.md"
FILLER = "A line of an ordinary note, about as long as most.\n" * 40


class Agent:
    """Makes calls, and remembers what it was told has been written."""

    def __init__(self, name, token, revision):
        self.name, self.token, self.revision = name, token, revision
        self.files, self.appended, self.edits = {}, [], 0
        self.seconds, self.errors = defaultdict(list), []

    async def work(self, port, calls):
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", port)
        chance = random.Random(self.name)
        for number, kind in enumerate(["create", *chance.choices(list(MIX), list(MIX.values()), k=calls - 1)]):
            start = time.perf_counter()
            await self.act(kind, number, chance)
            self.seconds[kind].append(time.perf_counter() - start)
        self.writer.close()

    async def act(self, kind, number, chance):
        mark = f"{self.name} {number}\n"
        match kind:
            case "read":
                await self.call("read_file", path=chance.choice(list(self.files)))
            case "create":
                self.files[f"notes/{number}.md"] = mark + FILLER
                await self.call("write_file", path=f"notes/{number}.md", content=mark + FILLER)
            case "append":
                self.appended.append(mark)
                await self.call("write_file", path=LOG, content=mark, append=True)
            case "edit":
                old, self.edits = self.row(), self.edits + 1
                await self.call("edit_file", path=BOARD, old=old, new=self.row())
            case "list":
                await self.call("list_files")
            case "search":
                await self.call("search_files", pattern=rf"^{self.name} \d+5$")
            case "context":
                await self.call("get_context")

    def row(self):
        """This agent's line in the file that all of them edit."""
        return f"{self.name} has made {self.edits} edits.\n"

    async def call(self, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        if self.revision == ERAS["stateless"]:
            prefix = "io.modelcontextprotocol"
            params["_meta"] = {f"{prefix}/protocolVersion": self.revision, f"{prefix}/clientCapabilities": {}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        self.writer.write(
            f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
            f"MCP-Protocol-Version: {self.revision}\r\nMcp-Method: tools/call\r\nMcp-Name: {tool}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await self.reader.readuntil(b"\r\n\r\n")
        reply = json.loads(await self.reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1])))
        if "result" not in reply or reply["result"].get("isError"):
            self.errors.append(reply)


async def lost_writes(config, agents):
    """Counted from the store itself, after the server has stopped."""

    async def lines_of(workspace, path):
        lines, offset = [], 1
        while offset:
            page = await workspace.read_file(path, offset=offset)
            lines, offset = lines + page.text.splitlines(keepends=True), page.next_offset
        return lines

    lost = 0
    for agent in agents:
        async with open_workspace(config=config, agent=agent.name) as workspace:
            lost += sum([(await workspace.read_file(path)).text != text for path, text in agent.files.items()])
            log = await lines_of(workspace, LOG)
            lost += sum(log.count(line) != 1 for line in agent.appended)
            lost += agent.row() not in await lines_of(workspace, BOARD)
    return lost


async def watch_memory(pid, agents, samples):
    while True:
        ps = await asyncio.create_subprocess_exec("ps", "-o", "rss=", "-p", str(pid), stdout=subprocess.PIPE)
        megabytes = int((await ps.communicate())[0]) / 1024
        samples.append((sum(len(times) for agent in agents for times in agent.seconds.values()), megabytes))
        await asyncio.sleep(0.5)


async def prepare(config, count, revision):
    config.write_text("store: shelf.db\nworkspace: {shared: {team: team}}\n")
    settings, names = load_config(config, {}), [f"agent-{number:03}" for number in range(count)]
    async with open_store(settings.store, settings.limits) as store:
        agents = [Agent(name, (await tokens.create(store.database, name))[1], revision) for name in names]
    async with open_workspace(config=config) as workspace:
        await workspace.write_file(LOG, "")
        await workspace.write_file(BOARD, "".join(agent.row() for agent in agents))
    return agents


async def port_of(server, log):
    while not (found := re.search(r":(\d+)/mcp", log.read_text())):
        if server.poll() is not None:
            sys.exit(log.read_text())
        await asyncio.sleep(0.05)
    return int(found[1])


def report(agents, seconds, samples):
    kinds = {kind: [time for agent in agents for time in agent.seconds[kind]] for kind in MIX}
    every = [time for times in kinds.values() for time in times]
    print(f"{len(every):,} calls by {len(agents)} agents in {seconds:.1f} s: {len(every) / seconds:,.0f} a second")
    for kind, times in {"all": every, **kinds}.items():
        if len(times) > 1:
            cuts = statistics.quantiles(times, n=100, method="inclusive")
            print(f"  {kind:8}{len(times):7,} calls   p50 {cuts[49] * 1000:6.1f} ms   p99 {cuts[98] * 1000:6.1f} ms")
    shown = [*samples[: -1 : max(1, len(samples) // 8)], samples[-1]]
    print("Server's memory, by calls made:", ", ".join(f"{calls:,}: {size:.0f} MB" for calls, size in shown))


async def main(options, folder):
    config, log, samples = folder / "config.yaml", folder / "log", []
    agents = await prepare(config, options.agents, ERAS[options.era])
    command = [sys.executable, "-m", "agentshelf", "serve", "--http", "--port", "0", "--config", config]
    env = {name: value for name, value in os.environ.items() if not name.startswith("AGENTSHELF_")}
    with log.open("w") as errors, subprocess.Popen(command, env=env, stderr=errors) as server:
        try:
            port = await port_of(server, log)
            watcher = asyncio.create_task(watch_memory(server.pid, agents, samples))
            start = time.perf_counter()
            await asyncio.gather(*(agent.work(port, options.calls) for agent in agents))
            seconds = time.perf_counter() - start
            watcher.cancel()
        finally:
            server.terminate()
    report(agents, seconds, samples)
    failed = [error for agent in agents for error in agent.errors]
    lost = await lost_writes(config, agents)
    print(f"Errors: {len(failed)}. Lost writes: {lost}.", *failed[:3])
    return bool(failed or lost)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--agents", type=int, default=50)
    parser.add_argument("--calls", type=int, default=200, help="by each agent")
    parser.add_argument("--era", choices=ERAS, default="stateless")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(parser.parse_args(), Path(scratch))))
