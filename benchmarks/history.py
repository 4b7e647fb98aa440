"""Measure what history costs: room on disk after many edits, and time to read it as it grows tenfold.

    .venv/bin/python benchmarks/history.py

It fails if 1,000 edits take 2 MB or more, or if any read takes over twice as long in the larger store.
"""

import asyncio
import base64
import random
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from statistics import median

from agentshelf import open_shelf, open_workspace
from agentshelf.config import load_config
from agentshelf.operations import history
from agentshelf.storage.commit import CommitStep, Stamp, record_change
from agentshelf.storage.store import open_store

CONFIG = load_config(None, {})
EDITS, MOST_BYTES = 1000, 2_000_000
SIZES, MOST_GROWTH = (10_000, 100_000), 2
PAGE, FILES, EARLY = 50, 40, 1000
AGENTS = {name: CONFIG.agent(name) for name in ("ann", "bob", "cy", "early")}


async def size_after_edits(folder):
    chance = random.Random(1)

    def random_line():
        return base64.b64encode(chance.randbytes(48)).decode()[:63]

    lines = [random_line() for _ in range(1024)]
    async with open_workspace(store=str(folder / "shelf.db")) as workspace:
        await workspace.write_file("notes.md", "".join(f"{line}\n" for line in lines))
        for _ in range(EDITS):
            number, new = chance.randrange(len(lines)), random_line()
            await workspace.edit_file("notes.md", lines[number], new)
            lines[number] = new
    return sum(file.stat().st_size for file in folder.iterdir())


async def fill(store, count):
    """The agent `early` makes the first changes and then falls silent, so that its log lies under all the rest."""

    async with store.database.transaction([agent.own.tree for agent in AGENTS.values()]) as transaction:
        versions = {}
        for number in range(count):
            author = "early" if number < EARLY else ("ann", "bob", "cy")[number % 3]
            tree, path = AGENTS[author].own.tree, f"notes/{number % FILES}.md"
            data = f"# {path}\n{'Some words that stay the same. ' * 30}\nLast changed at step {number}.\n".encode()
            old = versions.get((tree, path))
            step = CommitStep(tree, path, "write" if old else "create", data, old)
            await record_change(store, transaction, Stamp(author, "benchmark", f"step {number}"), [step])
            versions[tree, path] = store.version_of(data)


async def first_page(view):
    async with aclosing(history.revisions(view, None)) as revisions:
        for _ in range(PAGE):
            await anext(revisions)


async def log_command(file, *options):
    command = [sys.executable, "-m", "agentshelf", "log", "-n", str(PAGE), "--store", file, *options]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, check=True)
    assert done.stdout.count("\nAuthor: ") == PAGE


async def reads(stack, file, count):
    """What to time in a new store of `count` changes."""
    async with open_store(file, CONFIG.limits) as store:
        await fill(store, count)
    shelf = await stack.enter_async_context(open_shelf(store=file))
    whole, ann, early = [await shelf._view_of(name) for name in (None, "ann", "early")]
    workspace = shelf.workspace("ann")
    path = "notes/2.md"
    oldest = [revision async for revision in history.revisions(ann, path)][-1].change
    return {
        "log, whole store": lambda: first_page(whole),
        "log, one agent": lambda: first_page(ann),
        "log, an agent long silent": lambda: first_page(early),
        "process: log -n 50": lambda: log_command(file),
        "process: log -n 50 --agent": lambda: log_command(file, "--agent", "ann"),
        "file_history, workspace": lambda: workspace.file_history(),
        "file_history, one file": lambda: workspace.file_history(path),
        "read_file, oldest revision": lambda: workspace.read_file(path, change=oldest),
    }


async def median_times(calls, rounds):
    """Milliseconds for each call. They take turns, so that other load on the machine falls on all alike."""
    times = [[] for _ in calls]
    for _ in range(rounds):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            await call()
            taken.append((time.perf_counter() - start) * 1000)
    return [median(taken) for taken in times]


async def main(folder):
    size = await size_after_edits(folder)
    print(f"{EDITS:,} edits to a 64 KB file: {size:,} bytes on disk (target: under {MOST_BYTES:,})\n")
    missed = ["size on disk"] if size >= MOST_BYTES else []
    async with AsyncExitStack() as stack:
        small, large = [await reads(stack, str(folder / f"{count}.db"), count) for count in SIZES]
        print(f"{'Median ms, by changes':30}{SIZES[0]:>10,}{SIZES[1]:>10,}{'ratio':>8}")
        for name in small:
            few, many = await median_times([small[name], large[name]], 7 if name.startswith("process") else 101)
            print(f"{name:30}{few:10.2f}{many:10.2f}{many / few:8.2f}")
            if many > MOST_GROWTH * few:
                missed.append(name)
    return f"Missed: {'; '.join(missed)}" if missed else None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch))))
