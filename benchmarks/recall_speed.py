"""Time recall with meaning and by words alone, and weigh the server.

    .venv/bin/python benchmarks/recall_speed.py FOLDER STORE NOTES [--model MODEL] [--plain PYTHON]

STORE is a SQLite file for benchmarks alone. If it is not there, it is filled with NOTES pieces of FOLDER's files, of
1 KB each. Embedding them would take hours, so they get random vectors. The real model embeds the questions.
The exit status is 1 if a query takes over 200 ms.

PYTHON is that of an environment where agentshelf has no extra. The server's start is then timed with both.
"""

import argparse
import asyncio
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from unittest.mock import patch

from wire import Server

from agentshelf import open_shelf
from agentshelf.config import models
from agentshelf.search.english import STOP_WORDS
from agentshelf.search.index import indexer
from agentshelf.search.meaning import embedder
from agentshelf.search.meaning.model import Model

MOST_MS = 200
QUERIES = ["zswap", "hibernaiton", "how is memory reclaimed from a cgroup?", "kernel driver device use"]
NOTE_LENGTH = 1000


def notes_from(folder, count):
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    everything = "\n".join(file.read_text("utf-8", errors="ignore") for file in files)
    chance = random.Random(1)
    starts = [chance.randrange(len(everything) - NOTE_LENGTH) for _ in range(count)]
    return [everything[start : start + NOTE_LENGTH] for start in starts]


def commonest_words(notes):
    """The four words that most notes have, apart from stop words."""
    holders = Counter()
    for text in notes:
        holders.update(set(re.findall(r"\b[a-z]{3,}\b", text.lower())) - STOP_WORDS)
    return " ".join(word for word, _ in holders.most_common(4))


async def fill(shelf, notes):
    with tempfile.TemporaryDirectory() as scratch:
        for number, text in enumerate(notes):
            Path(scratch, f"{number}.md").write_text(text, "utf-8")
        await shelf.import_files(scratch)


async def until_covered(workspace):
    while (found := await workspace.recall("zswap")).pending or "still being built" in " ".join(found.notes):
        await asyncio.sleep(2)


async def median_times(workspace, query):
    """The time of a recall on the clock, and in brackets that on the processor, in milliseconds."""
    cpu, wall = [], []
    for _ in range(15):
        cpu_before, wall_before = time.process_time(), time.perf_counter()
        found = await workspace.recall(query)
        cpu.append(time.process_time() - cpu_before)
        wall.append(time.perf_counter() - wall_before)
        assert found.passages, query
    return median(wall) * 1000, median(cpu) * 1000


async def measure(options):
    is_new = not options.store.exists()
    notes = notes_from(options.folder, options.notes)
    queries = [*QUERIES, commonest_words(notes[:10_000])]
    async with open_shelf(store=options.store, config={"recall": {"model": options.model}}) as shelf:
        if is_new:
            await fill(shelf, notes)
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
        with_meaning = [await median_times(workspace, query) for query in queries]
    async with open_shelf(store=options.store, config={"recall": {"model": "none"}}) as shelf:
        by_words = [await median_times(shelf.workspace(), query) for query in queries]
    print("| Query | With meaning, ms (CPU) | By words alone |\n|---|---|---|")
    for query, *times in zip(queries, with_meaning, by_words, strict=True):
        print(f"| {query} | {' | '.join(f'{wall:.0f} ({cpu:.0f})' for wall, cpu in times)} |", flush=True)
    return max(wall for wall, _ in with_meaning + by_words)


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
slowest_ms = asyncio.run(measure(given))
weigh_server(given)
if given.plain:
    time_starts(given)
sys.exit(slowest_ms > MOST_MS)
