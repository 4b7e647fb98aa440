"""Time recall by words in a tree of 100,000 notes, above all of the four words that most of them have.

    .venv/bin/python benchmarks/common_words.py FOLDER STORE

The notes are the files of FOLDER and pieces of them, of 1 KB each. docs/internals/performance.md says where to get the
files. STORE is a SQLite file, which is built if it is not there, and kept for the next run. It fails if the common
words take 200 ms of CPU time or more.
"""

import asyncio
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from agentshelf import open_shelf
from agentshelf.search.english import STOP_WORDS
from agentshelf.search.index import indexer

NOTES = 100_000
PIECE_LENGTH = 1000
MOST_MILLISECONDS = 200


def notes_from(folder):
    """Each note's path and text."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    texts = [file.read_text("utf-8", errors="ignore") for file in files]
    for number, text in enumerate(texts):
        yield f"whole/{number}.md", text
    everything = "\n".join(texts)
    chance = random.Random(1)
    for number in range(NOTES - len(texts)):
        start = chance.randrange(len(everything) - PIECE_LENGTH)
        yield f"{number // 1000}/{number}.md", everything[start : start + PIECE_LENGTH]


def commonest_words(folder):
    """The four words that most notes have, apart from stop words. Every tenth note is looked at."""
    holders = Counter()
    for _, text in list(notes_from(folder))[::10]:
        holders.update(set(re.findall(r"\b[a-z]{3,}\b", text.lower())) - STOP_WORDS)
    return " ".join(word for word, _ in holders.most_common(4))


async def fill(shelf, folder):
    with tempfile.TemporaryDirectory() as scratch:
        for path, text in notes_from(folder):
            file = Path(scratch, path)
            file.parent.mkdir(exist_ok=True)
            file.write_text(text, "utf-8")
        await shelf.import_files(scratch)


async def measure(workspace, query):
    """The median CPU time and wall time of a recall, in milliseconds."""
    cpu, wall = [], []
    for _ in range(9):
        cpu_before, wall_before = time.process_time(), time.perf_counter()
        result = await workspace.recall(query)
        cpu.append(time.process_time() - cpu_before)
        wall.append(time.perf_counter() - wall_before)
        assert result.passages, query
    return median(cpu) * 1000, median(wall) * 1000


async def main(folder, store):
    # Indexing trigrams in the background would count as this process's CPU time.
    indexer.LOOK_SECONDS = 10**6
    is_new = not store.exists()
    async with open_shelf(store=str(store), config={"recall": {"model": "none"}}) as shelf:
        if is_new:
            await fill(shelf, folder)
        workspace = shelf.workspace()
        before = time.process_time()
        while any("still being built" in note for note in (await workspace.recall("zswap")).notes):
            pass
        print(f"Indexing the words: {time.process_time() - before:.0f} s of CPU time")
        common = commonest_words(folder)
        queries = ["zswap", "how is memory reclaimed from a cgroup?", "hibernaiton", "kernel driver device use", common]
        print("| Query | CPU, ms | Wall, ms |\n|---|---|---|")
        times = {}
        for query in queries:
            times[query], wall = await measure(workspace, query)
            print(f"| {query} | {times[query]:.0f} | {wall:.0f} |")
    if times[common] >= MOST_MILLISECONDS:
        sys.exit(f"The common words took {MOST_MILLISECONDS} ms or more.")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2])))
