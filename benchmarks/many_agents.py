"""What do many agents cost one HTTP server, beside ten? And does erasing one leave the others whole?

    .venv/bin/python benchmarks/many_agents.py [--agents 10000] [--calls 300] [--indexed N] [--stores postgres]

Each agent has 20 files, a token and its word index. Two servers run side by side, one for each size, and take turns
call by call. Among many agents every call is from another one, so the server has nothing ready for it. Recall goes by
words. CPU time and memory are read from /proc, so this needs Linux.
"""

import argparse
import asyncio
import hashlib
import math
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager
from itertools import cycle
from pathlib import Path

from http_load import ERAS, Agent, port_of

from agentshelf.config import load_config
from agentshelf.shelf import open_configured
from agentshelf.storage import tokens

sys.path.append(str(Path(__file__).parent.parent))
from tests.cluster import Cluster

FILES = 20
IDLE_SECONDS = 20
WORDS = [
    hashlib.sha256(bytes([number])).hexdigest().translate(str.maketrans("0123456789", "ghiklmnopr"))[:7]
    for number in range(250)
]
CALLS = {
    "read_file": {"path": "notes/7.md"},
    "list_files": {},
    "search_files": {"pattern": WORDS[0]},
    "recall": {"query": " ".join(WORDS[:3])},
    "get_context": {},
    "file_history": {},
    "write_file": {"path": "notes/7.md", "content": "One more line.\n", "append": True},
}


def open_store(address):
    return open_configured(load_config({"recall": {"model": "none"}}, {}), str(address), index_when_idle=False)


def secret_of(number):
    return f"{number}-benchmark-token"


def mark_of(number):
    """A word that is in every file of one agent, and in no other."""
    return f"owner{number}only"


async def fill(file, count):
    """Write the rows that a change of 20 files by each agent would leave. A small store is checked for them."""
    chance, now = random.Random(0), time.time_ns() // 1000
    async with open_store(file) as shelf:
        rows = {table: [] for table in ("trees", "changes", "tokens", "contents", "files", "revisions")}
        for number in range(1, count + 1):
            name, total = f"user-{number}", 0
            for index in range(FILES):
                data = f"# {mark_of(number)}\n{' '.join(chance.choices(WORDS, k=24))}\n".encode()
                blob, path, total = number * FILES + index, f"notes/{index}.md", total + len(data)
                content = (blob, len(data), shelf._store.version_of(data))
                rows["contents"].append((blob, 0, data))
                rows["files"].append((number, path, path, *content, number, now, name, blob))
                rows["revisions"].append((number, number, path, path, "create", *content, None, None, blob, None, None))
            rows["trees"].append((number, f"agents/{name}", total, 0))
            rows["changes"].append((number, now, name, None, None, None))
            rows["tokens"].append((name, tokens.hash_of(secret_of(number)), name, now, None))
        async with shelf._store.database.transaction(None) as transaction:
            for table, values in rows.items():
                await transaction.execute_many(f"INSERT INTO {table} VALUES ({','.join('?' * len(values[0]))})", values)
        assert count > 10 or not (await shelf.check()).damage


async def index(address, count):
    async with open_store(address) as shelf:
        for number in range(1, count + 1):
            assert await shelf._indexer.index_changes("words", f"agents/user-{number}", math.inf)


async def prepare(kept, scratch, cluster, count, indexed):
    """A fresh copy of the store of `count` agents: in `cluster` if there is one, else in a folder of its own."""
    file = kept / str(count) / "shelf.db"
    if not file.exists():
        await fill(file, count)
    if cluster:
        address = cluster.new_database()
        async with open_store(file) as shelf:
            await shelf.backup(address)
        await index(address, min(count, indexed))
        cluster.sql("VACUUM ANALYZE", address)
        return address
    await index(file, min(count, indexed))
    return shutil.copytree(file.parent, scratch / str(count)) / file.name


class Server:
    """A running server, and a client that calls it as each of its agents in turn."""

    def __init__(self, process, port, count):
        self.process, self.port, self.numbers = process, port, cycle(range(1, count + 1))
        self.client = Agent("", "", ERAS["stateless"], "")

    @asynccontextmanager
    async def connected(self):
        self.client.reader, self.client.writer = await asyncio.open_connection("127.0.0.1", self.port)
        yield
        self.client.writer.close()

    async def call(self, tool):
        self.client.token = secret_of(next(self.numbers))
        start = time.perf_counter()
        await self.client.call(tool, **CALLS[tool])
        assert not self.client.errors, self.client.errors
        return time.perf_counter() - start

    def cpu_seconds(self):
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self):
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    async def idle_share(self):
        before = self.cpu_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        return (self.cpu_seconds() - before) / IDLE_SECONDS


async def start(stack, scratch, address, count):
    log = scratch / f"{count}.log"
    command = [sys.executable, "-m", "agentshelf", "serve", "--http", "--port", "0", "--store", str(address)]
    env = {name: value for name, value in os.environ.items() if not name.startswith("AGENTSHELF_")}
    env |= {"AGENTSHELF_CONFIG_DIR": str(scratch), "AGENTSHELF_MODEL": "none"}
    process = stack.enter_context(subprocess.Popen(command, env=env, stderr=stack.enter_context(log.open("w"))))
    stack.callback(process.terminate)
    return Server(process, await port_of(process, log), count)


async def measure(few, many, options):
    sizes = []
    async with many.connected():
        for _ in range(5):
            for _ in range(options.agents // 5):
                await many.call("read_file")
            sizes.append(f"{many.mebibytes():.1f}")
    print(f"Memory after each fifth of the agents has called: {', '.join(sizes)} MiB")
    # The server looks at a few trees after its start, and puts that off while it is busy.
    await asyncio.sleep(5)
    print(f"Idle: {await many.idle_share():.2%} of a core")

    print(
        f"| Call | Median with 10 | With {options.agents:,} | Ratio | Ratio of the server's CPU time |\n{'|---' * 5}|"
    )
    async with few.connected(), many.connected():
        for tool in CALLS:
            for server in [few, many] * 10:
                await server.call(tool)
            before, seconds = {server: server.cpu_seconds() for server in (few, many)}, {few: [], many: []}
            for server in [few, many] * options.calls:
                seconds[server].append(await server.call(tool))
            small, large = (statistics.median(seconds[server]) * 1000 for server in (few, many))
            cpu = (many.cpu_seconds() - before[many]) / (few.cpu_seconds() - before[few])
            print(f"| `{tool}` | {small:.1f} ms | {large:.1f} ms | {large / small:.2f} | {cpu:.2f} |", flush=True)


async def history_of_others(database):
    """A hash of every revision, with its change and its stored bytes, outside the first agent's tree."""
    rows = await database.fetch(
        "SELECT r.*, c.time, c.author, contents.data, deltas.data"
        " FROM revisions AS r JOIN changes AS c ON c.id = change"
        " LEFT JOIN contents ON contents.id = blob LEFT JOIN deltas ON deltas.id = blob"
        " WHERE tree <> 1 ORDER BY change, key"
    )
    return hashlib.sha256(repr(rows).encode()).digest()


def files_with_mark(address, cluster):
    folder = Path(address).parent
    if cluster:
        cluster.sql("CHECKPOINT", address)
        query = "SELECT oid FROM pg_database WHERE datname = current_database()"
        folder = cluster.data / "base" / cluster.sql(query, address)
    # In another process, as closing a file of SQLite's in this one would drop its locks.
    return subprocess.run(["grep", "-rlF", mark_of(1), folder], capture_output=True, text=True).stdout.split()


async def erase_one(address, cluster):
    async with open_store(address) as shelf:
        before = await history_of_others(shelf._store.database)
        assert files_with_mark(address, cluster)
        start = time.perf_counter()
        await shelf.erase_agent("user-1")
        seconds = time.perf_counter() - start
        traces, is_whole = files_with_mark(address, cluster), before == await history_of_others(shelf._store.database)
    print(f"Erasing one agent: {seconds:.1f} s. Files with its text: {len(traces)}. Others' history whole: {is_whole}")
    assert is_whole
    assert not traces


async def run(scratch, cluster, options):
    sizes = (10, options.agents)
    kept, indexed = options.keep or scratch / "kept", options.indexed or options.agents
    addresses = [await prepare(kept, scratch, cluster, count, indexed) for count in sizes]
    with ExitStack() as stack:
        few, many = [await start(stack, scratch, *store) for store in zip(addresses, sizes, strict=True)]
        await measure(few, many, options)
        await erase_one(addresses[1], cluster)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--agents", type=int, default=10_000)
    parser.add_argument("--calls", type=int, default=300, help="of each tool")
    parser.add_argument("--indexed", type=int, help="index only so many, to save time; 5 times --calls will do")
    parser.add_argument("--stores", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    parser.add_argument("--keep", type=Path, help="a folder in which the filled stores are kept for the next run")
    options = parser.parse_args()
    for store in options.stores:
        print(f"\n{store}", flush=True)
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            cluster = stack.enter_context(Cluster()) if store == "postgres" else None
            asyncio.run(run(scratch, cluster, options))


if __name__ == "__main__":
    main()
