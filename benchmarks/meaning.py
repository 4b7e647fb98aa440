"""Time recall with meaning, and weigh the server: meaning.py FOLDER STORE NOTES [--model MODEL] [--plain PYTHON]

STORE is a SQLite file for benchmarks alone. If it is not there, it is filled with NOTES pieces of FOLDER's files, of
1 KB each. Embedding them would take hours, so they get random vectors. The real model embeds the questions.

PYTHON is that of an environment where agentshelf has no extra. The server's start is then timed with both.
"""

import argparse
import asyncio
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest.mock import patch

from wire import Server

from agentshelf import open_shelf
from agentshelf.config import models
from agentshelf.search.index import indexer
from agentshelf.search.meaning import embedder
from agentshelf.search.meaning.model import Model

QUERIES = ["zswap", "how is memory reclaimed from a cgroup?", "kernel driver device use"]
NOTE_LENGTH = 1000


async def fill(shelf, folder, count):
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    everything = "\n".join(file.read_text("utf-8", errors="ignore") for file in files)
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(count):
            start = chance.randrange(len(everything) - NOTE_LENGTH)
            Path(scratch, f"{number}.md").write_text(everything[start : start + NOTE_LENGTH], "utf-8")
        await shelf.import_files(scratch)


async def until_covered(workspace):
    while (found := await workspace.recall("zswap")).pending or "still being built" in " ".join(found.notes):
        await asyncio.sleep(2)


async def measure(options):
    is_new = not options.store.exists()
    async with open_shelf(store=options.store, config={"recall": {"model": options.model}}) as shelf:
        if is_new:
            await fill(shelf, options.folder, options.notes)
        workspace = shelf.workspace()
        model = await shelf._indexer.embedder.loader.load()
        if model is None:
            sys.exit(shelf._indexer.embedder.loader.obstacle())
        dimensions = len(model.embed_question("zswap"))
        with (
            patch.object(Model, "embed_piece", lambda self, text: os.urandom(dimensions)),
            patch.multiple(embedder, _BATCH_FILES=1000, _BATCH_BYTES=2**20, _LOOKED_UP_AT_ONCE=20_000),
        ):
            await until_covered(workspace)
        print("| Query | CPU, ms | Wall, ms |\n|---|---|---|")
        for query in QUERIES:
            cpu, wall = [], []
            for _ in range(9):
                cpu_before, wall_before = time.process_time(), time.perf_counter()
                await workspace.recall(query)
                cpu.append(time.process_time() - cpu_before)
                wall.append(time.perf_counter() - wall_before)
            print(f"| {query} | {median(cpu) * 1000:.0f} | {median(wall) * 1000:.0f} |", flush=True)


def serve(python, options):
    command = [python, "-m", "agentshelf", "serve", "--store", options.store]
    return Server(command, os.environ | {models.VARIABLE: options.model})


def weigh_server(options):
    with serve(sys.executable, options) as server:
        while '"pending"' in server.call("recall", query="zswap").partition("\n")[0]:
            time.sleep(1)
        for query in QUERIES:
            server.call("recall", query=query)
        print(f"The server holds {server.memory_mib():.0f} MiB.")


def time_starts(options):
    with_extra, without = [], []
    for _ in range(15):
        for python, times in ((sys.executable, with_extra), (options.plain, without)):
            with serve(python, options) as server:
                times.append(server.start_ms)
    print(f"A start takes {median(with_extra):.0f} ms with the extra, and {median(without):.0f} ms without.")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument("store", type=Path)
parser.add_argument("notes", type=int)
parser.add_argument("--model", default=models.DEFAULT_MODEL)
parser.add_argument("--plain", metavar="PYTHON")
given = parser.parse_args()
# Indexing trigrams in the background would count as this process's CPU time.
indexer.LOOK_SECONDS = 10**6
asyncio.run(measure(given))
weigh_server(given)
if given.plain:
    time_starts(given)
