"""How costs grow with the number of files in a stored tree.

    .venv/bin/python benchmarks/scaling.py [--keep DIR]

It prints the table "As a tree grows" of docs/internals/performance.md, and draws docs/internals/scaling.svg. It fails
if a cost more than doubles. Filling and indexing the stores takes minutes, so keep them in DIR for the next run. Delete
them when the store's schema changes.
"""

import argparse
import asyncio
import math
import random
import secrets
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from wire import Server, race

from agentshelf.config.settings import Limits, RecallSettings
from agentshelf.search.index.opening import open_indexer
from agentshelf.storage.store import open_store

SIZES = (10_000, 100_000, 1_000_000)
MOST_GROWTH = 2
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00")
RARE = "quokkaword"
TREE = "agents/default"
FILES_IN_A_CHANGE = 1000
WORDS = ("the", "plan", "garden", "water", "meeting", "budget", "release", "kernel", "memory", "review", "note", "work")


def build_indexes(store):
    """As a server does when it is idle, but without its pauses."""

    async def build():
        async with open_store(str(store), Limits()) as opened, open_indexer(opened, RecallSettings()) as indexer:
            for kind in ("trigrams", "words"):
                assert await indexer.index_changes(kind, TREE, math.inf)

    asyncio.run(build())


def path_of(number):
    return f"{number % 100}/{number}.md"


def text_of(number, count):
    """A note of one line. Five of a store's notes hold the rare word."""
    words = random.Random(number).choices(WORDS, k=6)
    if number % (count // 5) == 0:
        words.append(RARE)
    return f"{' '.join(words)}\n".encode()


async def fill(file, count):
    """Make the rows that an import would, straight in the tables. That takes a tenth of the time."""
    async with open_store(str(file), Limits()) as store, store.database.transaction([TREE]) as transaction:
        if await transaction.fetch("SELECT 1 FROM trees"):
            return
        now = time.time_ns() // 1000
        for change, first in enumerate(range(0, count, FILES_IN_A_CHANGE), 1):
            await transaction.execute("INSERT INTO changes (id, time, author) VALUES (?, ?, 'user')", change, now)
            texts = {number: text_of(number, count) for number in range(first, first + FILES_IN_A_CHANGE)}
            blobs = [(number + 1, text) for number, text in texts.items()]
            await transaction.execute_many("INSERT INTO contents (id, chain, data) VALUES (?, 0, ?)", blobs)
            await transaction.execute_many(
                "INSERT INTO files (tree, key, path, blob, file, size, version, change, time, author)"
                " VALUES (1, ?1, ?1, ?2, ?2, ?3, ?4, ?5, ?6, 'user')",
                [(path_of(n), n + 1, len(text), store.version_of(text), change, now) for n, text in texts.items()],
            )
        await transaction.execute(
            "INSERT INTO revisions (change, tree, key, path, action, blob, size, version, file)"
            " SELECT change, tree, key, path, 'create', blob, size, version, file FROM files ORDER BY change, key"
        )
        await transaction.execute("INSERT INTO trees (id, name, bytes) SELECT 1, ?, sum(size) FROM files", TREE)


def measure(folder):
    """For each cost, its value at each size."""
    (folder / "empty.yaml").touch()
    for count in SIZES:
        asyncio.run(fill(folder / f"{count}.db", count))
        build_indexes(folder / f"{count}.db")

    def serve(count):
        options = ["--config", folder / "empty.yaml", "--store", folder / f"{count}.db"]
        return Server([sys.executable, "-m", "agentshelf", "serve", *options])

    starts = []
    for _ in range(5):
        starts.append([])
        for count in SIZES:
            with serve(count) as server:
                starts[-1].append(server.start_ms)
                assert server.call("search_files", pattern=RARE).count(RARE) == 5
    # A store that is kept holds the files of earlier runs.
    new = f"new/{secrets.token_hex(4)}"
    calls = {
        "Read, ms": lambda s, n, count: s.call("read_file", path=path_of(n * 7919 % count)),
        "First page of a listing, ms": lambda s, n, count: s.call("list_files"),
        "Rare word, ms": lambda s, n, count: s.call("search_files", pattern=RARE),
        "Write, ms": lambda s, n, count: s.call("write_file", path=f"{new}/{n}.md", content="A note.\n" * 500),
    }
    with ExitStack() as stack:
        running = [(stack.enter_context(serve(count)), count) for count in SIZES]
        costs = {
            name: race(200, *(lambda n, s=s, count=count, call=call: call(s, n, count) for s, count in running))
            for name, call in calls.items()
        }
        costs["Start-up, ms"] = list(map(median, zip(*starts, strict=True)))
        costs["Memory, MiB"] = [server.memory_mib() for server, _ in running]
    return costs


def plot(costs):
    """Each cost as a multiple of its own at the smallest size."""
    top = max(2, math.ceil(max(value / values[0] for values in costs.values() for value in values)))

    def y(ratio):
        return round(270 - 230 * ratio / top, 1)

    parts = [
        '<rect width="680" height="320" fill="white"/>',
        f'<text x="20" y="22">Cost, as a multiple of that at {SIZES[0]:,} files</text>',
    ]
    for tick in range(top + 1):
        parts.append(
            f'<path d="M60 {y(tick)}H440" stroke="#ddd"/><text x="52" y="{y(tick) + 4}" text-anchor="end">{tick}</text>'
        )
    for index, count in enumerate(SIZES):
        parts.append(f'<text x="{60 + 190 * index}" y="292" text-anchor="middle">{count:,} files</text>')
    for index, ((name, values), colour) in enumerate(zip(costs.items(), COLOURS, strict=True)):
        points = " ".join(f"{60 + 190 * step},{y(value / values[0])}" for step, value in enumerate(values))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
        parts.append(f'<path d="M470 {56 + 24 * index}h20" stroke="{colour}" stroke-width="3"/>')
        parts.append(f'<text x="498" y="{60 + 24 * index}">{name.rpartition(",")[0]}</text>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 680 320" font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        costs = measure(folder)
    print(f"| Files | {' | '.join(f'{count:,}' for count in SIZES)} | Last over first |\n|---|---|---|---|---|")
    for name, values in costs.items():
        print(f"| {name} | {' | '.join(f'{value:,.2f}' for value in values)} | {values[-1] / values[0]:.2f} |")
    picture = Path(__file__).parent.parent / "docs" / "internals" / "scaling.svg"
    picture.write_text(plot(costs), encoding="utf-8")
    sys.exit(any(values[-1] > MOST_GROWTH * values[0] for values in costs.values()))


if __name__ == "__main__":
    main()
