"""Many agents at once over HTTP: does any call fail, is any write lost, and how fast does it go?

    .venv/bin/python benchmarks/http_load.py [--agents 200] [--replicas 2] [--calls 50] [--era handshake]
        [--store SQLite] [--trees "one each"] [--beside PYTHON]

It runs on SQLite and on a throwaway PostgreSQL, with all agents in one tree and with a tree each. Each agent has its
own token and connection, and sends its next call when the last is answered. The client is bare sockets, so that it
takes little of the machine from the servers. Memory and processor time are read from /proc, so it needs Linux.

PYTHON is that of an environment which has another release. Each row is then measured with that release too.

The last row is the floor: the same calls to empty_server.py, which checks no token and does no work.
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
from contextlib import ExitStack
from itertools import cycle, product
from pathlib import Path

from agentshelf import open_workspace
from agentshelf.config import load_config

try:
    from agentshelf.storage import tokens
    from agentshelf.storage.store import open_store
except ModuleNotFoundError:  # Where the first release has them.
    from agentshelf.store import open_store, tokens

sys.path.append(str(Path(__file__).parent.parent))
from tests.cluster import Cluster

ERAS = {"stateless": "2026-07-28", "handshake": "2025-11-25"}
MIX = {"read": 35, "create": 15, "append": 15, "edit": 10, "list": 10, "search": 10, "context": 5}
TREES = {"one, shared": "shared/team/", "one each": ""}
STORES = ["SQLite", "PostgreSQL"]
COLUMNS = ["Store", "Trees", "Calls a second", "All: p50, p99", "Reads", "Appends"]
COLUMNS += ["The replicas' processor, ms a call", "A replica's memory", "Errors, lost"]
FILLER = "A line of an ordinary note, about as long as most.\n" * 40


class Agent:
    """Makes calls, and remembers what it was told has been written."""

    def __init__(self, name, token, revision, top):
        self.name, self.token, self.revision = name, token, revision
        self.log, self.board, self.notes = f"{top}log.md", f"{top}board.md", f"{top}notes/{name}"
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
                self.files[f"{self.notes}/{number}.md"] = mark + FILLER
                await self.call("write_file", path=f"{self.notes}/{number}.md", content=mark + FILLER)
            case "append":
                self.appended.append(mark)
                await self.call("write_file", path=self.log, content=mark, append=True)
            case "edit":
                old, self.edits = self.row(), self.edits + 1
                await self.call("edit_file", path=self.board, old=old, new=self.row())
            case "list":
                await self.call("list_files", pattern=f"{self.notes}/**")
            case "search":
                await self.call("search_files", pattern=rf"^{self.name} \d+5$", glob=self.notes)
            case "context":
                await self.call("get_context")

    def row(self):
        """This agent's line on the board."""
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
    """Counted from the store itself, after the servers have stopped."""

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
            log = await lines_of(workspace, agent.log)
            lost += sum(log.count(line) != 1 for line in agent.appended)
            lost += agent.row() not in await lines_of(workspace, agent.board)
    return lost


async def prepare(config, store, top, options):
    config.write_text(f"store: {store}\nworkspace: {{shared: {{team: team}}}}\n")
    settings, agents = load_config(config, {}), []
    async with open_store(settings.store, settings.limits) as opened:
        for name in (f"agent-{number:03}" for number in range(options.agents)):
            agents.append(Agent(name, (await tokens.create(opened.database, name))[1], ERAS[options.era], top))
    for agent in agents:
        async with open_workspace(config=config, agent=agent.name) as workspace:
            await workspace.write_file(agent.log, f"{agent.name} joins.\n", append=True)
            await workspace.write_file(agent.board, agent.row(), append=True)
    return agents


async def port_of(server, log):
    while not (found := re.search(r":(\d+)/mcp", log.read_text())):
        if server.poll() is not None:
            sys.exit(log.read_text())
        await asyncio.sleep(0.05)
    return int(found[1])


def processor_seconds(servers):
    ticks = 0
    for server in servers:
        user, system = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")


def p50_and_p99(agents, kinds):
    times = [time for agent in agents for kind in kinds for time in agent.seconds[kind]]
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return f"{cuts[49] * 1000:,.0f}, {cuts[98] * 1000:,.0f}"


async def run(folder, store, top, options):
    """Measure the agentshelf that this Python has."""
    config = folder / "config.yaml"
    agents = await prepare(config, store, top, options)
    command = [sys.executable, "-m", "agentshelf", "serve", "--http", "--port", "0", "--config", config]
    return await load(command, folder, agents, options) | {"lost": await lost_writes(config, agents)}


async def run_floor(folder, options):
    agents = [Agent(f"agent-{number:03}", "none", ERAS[options.era], "") for number in range(options.agents)]
    command = [sys.executable, Path(__file__).with_name("empty_server.py"), "--http"]
    return await load(command, folder, agents, options) | {"lost": "-"}


async def load(command, folder, agents, options):
    """Start replicas with `command`, and let the agents make their calls."""
    servers, ports = [], []
    env = {name: value for name, value in os.environ.items() if not name.startswith("AGENTSHELF_")}
    calls = options.agents * options.calls
    with ExitStack() as stack:
        for log in (folder / f"{number}.log" for number in range(options.replicas)):
            server = stack.enter_context(subprocess.Popen(command, env=env, stderr=stack.enter_context(log.open("w"))))
            stack.callback(server.terminate)
            servers.append(server)
            ports.append(await port_of(server, log))
        start, used_to_start = time.perf_counter(), processor_seconds(servers)
        await asyncio.gather(*(agent.work(port, options.calls) for agent, port in zip(agents, cycle(ports))))
        rate = calls / (time.perf_counter() - start)
        used = processor_seconds(servers) - used_to_start
        memory = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) // 1024
    failed = [error for agent in agents for error in agent.errors]
    for error in failed[:3]:
        print(error, file=sys.stderr)
    return {
        "rate": rate,
        "times": [p50_and_p99(agents, kinds) for kinds in (MIX, ["read"], ["append"])],
        "processor_ms": used * 1000 / calls,
        "memory": memory,
        "failed": len(failed),
    }


def measure(python, store, trees):
    """Run this script for one row under `python`, so that its release makes the store, serves it and reads it back."""
    return json.loads(subprocess.check_output([python, __file__, *sys.argv[1:], "--row", store, trees]))


def print_row(store, trees, found, ratio=""):
    cells = [store, trees, f"{found['rate']:,.0f}{ratio}", *found["times"], f"{found['processor_ms']:.2f}"]
    cells += [f"{found['memory']} MiB", f"{found['failed']}, {found['lost']}"]
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--calls", type=int, default=50, help="by each agent")
    parser.add_argument("--era", choices=ERAS, default="stateless")
    parser.add_argument("--store", choices=STORES, action="append", help="only this one")
    parser.add_argument("--trees", choices=TREES, action="append", help="only this one")
    parser.add_argument("--beside", metavar="PYTHON", help="measure the release that this Python has, too")
    parser.add_argument("--row", nargs=2, help=argparse.SUPPRESS)
    options, sound = parser.parse_args(), True
    if options.row:
        store, trees = options.row
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(asyncio.run(run(Path(scratch), store, TREES[trees], options))))
        return 0
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    with Cluster() as cluster:
        new_store = {"SQLite": lambda: "shelf.db", "PostgreSQL": cluster.new_database}
        for store, trees in product(options.store or STORES, options.trees or TREES):
            ours = measure(sys.executable, new_store[store](), trees)
            sound &= not (ours["failed"] or ours["lost"])
            if options.beside:
                theirs = measure(options.beside, new_store[store](), trees)
                print_row(store, trees, ours, f" ({ours['rate'] / theirs['rate']:.2f} times the other's)")
                print_row(f"{store}, the other release", trees, theirs)
            else:
                print_row(store, trees, ours)
    with tempfile.TemporaryDirectory() as scratch:
        print_row("An empty server on the SDK", "none", asyncio.run(run_floor(Path(scratch), options)))
    return not sound


if __name__ == "__main__":
    sys.exit(main())
