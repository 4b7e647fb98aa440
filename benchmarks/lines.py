"""Time the work that follows lines: undoing many appends, blame, and the diff and merge of large files.

    .venv/bin/python benchmarks/lines.py [undo] [blame] [large]

Times are seconds of CPU, which other load on the machine hardly changes. Waiting for the disk is left out, and that
flatters the appends more than their undo. It fails if a result is wrong or a target is missed.
"""

import asyncio
import sys
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from random import Random
from statistics import median
from unittest import mock

from agentshelf import open_shelf
from agentshelf.text import diff
from agentshelf.text.merge import OverlapError, merge

APPENDS, MOST_SHARE = 400, 0.5
REVISIONS, MOST_BLAME_SECONDS = 1000, 1
LARGE_BYTES, MOST_LARGE_SECONDS = 4 * 2**20, 30
CHANCE = Random(1)


def random_line():
    """64 bytes, with its line end."""
    return f"{CHANCE.randbytes(15).hex()} {CHANCE.randbytes(16).hex()}\n"


def random_lines(count):
    return [random_line() for _ in range(count)]


async def timed(work):
    start = time.process_time()
    result = await work
    return result, time.process_time() - start


def timing_the_lock(shelf, seconds):
    """A context in which the length of each of the shelf's transactions is added to the list `seconds`."""
    database = shelf._store.database
    transaction = database.transaction

    @asynccontextmanager
    async def timed_transaction(trees):
        start = time.process_time()
        async with transaction(trees) as connection:
            yield connection
        seconds.append(time.process_time() - start)

    return mock.patch.object(database, "transaction", timed_transaction)


async def undo_appends(shelf, *, with_another_author):
    """The seconds that the appends took, those of their undo, and those for which it held the write lock."""
    ann, owner = shelf.workspace("ann"), shelf.as_owner("ann")
    kept = random_lines(2**14)
    await owner.write_file("log.md", "".join(kept))
    making = 0
    for _ in range(APPENDS):
        _, seconds = await timed(ann.write_file("log.md", random_line(), append=True))
        making += seconds
        if with_another_author:
            kept.append(random_line())
            await owner.write_file("log.md", kept[-1], append=True)
    locked = []
    with timing_the_lock(shelf, locked):
        _, undoing = await timed(shelf.undo(by="ann", since=0))
    assert (await ann.read_text("log.md")).text == "".join(kept)
    return making, undoing, sum(locked)


async def undo_rows(folder):
    print(f"\n| {APPENDS} appends to a log of 1 MB | Making, s | Undoing, s | Share | Write lock held, s |")
    for name, with_another_author in (("In a row", False), ("With another author's between", True)):
        async with open_shelf(store=folder / f"{name}.db") as shelf:
            making, undoing, locked = await undo_appends(shelf, with_another_author=with_another_author)
        print(f"| {name} | {making:.2f} | {undoing:.2f} | {undoing / making:.2f} | {locked:.3f} |")
        if undoing >= MOST_SHARE * making:
            yield name


async def by_an_edit(workspace, lines):
    index, old = CHANCE.choice(list(enumerate(lines)))
    lines[index] = random_line()
    return await workspace.edit_file("notes.md", old, lines[index]), [index]


async def by_an_append(workspace, lines):
    lines.append(random_line())
    return await workspace.write_file("notes.md", lines[-1], append=True), [len(lines) - 1]


async def by_a_write(workspace, lines, indexes=None):
    indexes = indexes or [CHANCE.randrange(len(lines))]
    for index in indexes:
        lines[index] = random_line()
    version = (await workspace.read_bytes("notes.md")).version
    return await workspace.write_bytes("notes.md", "".join(lines).encode(), version=version), indexes


async def by_a_write_at_both_ends(workspace, lines):
    return await by_a_write(workspace, lines, [CHANCE.randrange(100), len(lines) - 1 - CHANCE.randrange(100)])


async def blame_rows(folder):
    ways = {
        "Edits": (by_an_edit, 1024),
        "Appends": (by_an_append, 1024 - REVISIONS),
        "Whole writes that change one line": (by_a_write, 1024),
        "Whole writes that change two lines, far apart": (by_a_write_at_both_ends, 1024),
    }
    print(f"\n| Blame of 64 KB, after {REVISIONS:,} | Median of 3, s |")
    for name, (revise, count) in ways.items():
        async with open_shelf(store=folder / f"{name}.db") as shelf:
            workspace, lines = shelf.workspace(), random_lines(count)
            first = await workspace.write_file("notes.md", "".join(lines))
            writers = dict.fromkeys(range(count), first.change)
            for _ in range(REVISIONS):
                written, indexes = await revise(workspace, lines)
                writers |= dict.fromkeys(indexes, written.change)
            runs = [await timed(shelf.blame("notes.md")) for _ in range(3)]
        assert [row.change for row in runs[0][0]] == list(writers.values())
        seconds = median(seconds for _, seconds in runs)
        print(f"| {name} | {seconds:.2f} |")
        if seconds >= MOST_BLAME_SECONDS:
            yield name


def large(line_at):
    """As many lines as the largest file holds."""
    lines, size = [], 0
    while size < LARGE_BYTES:
        lines.append(line_at(len(lines)))
        size += len(lines[-1])
    return lines[:-1]


def changed(lines, indexes):
    new = list(lines)
    for index in indexes:
        new[index] = new[index].replace("\n", f" changed {index}\n")
    return new


def task_line(index):
    return (f"## Task {index}\n", "status: todo\n", "size: small\n", "\n")[index % 4]


def large_cases():
    """The name of each, a text, and what one writer made of it."""
    shapes = {
        "Distinct lines": large(lambda _: random_line()),
        "Tasks": large(task_line),
        "Equal lines": large(lambda _: "the same line again\n"),
        "Lines of one digit": large(lambda _: f"{CHANCE.randrange(10)}\n"),
        "Nested 1,000 deep": large(lambda index: f"{' ' * (index % 1000)}- item\n"),
        "Nested 40 deep": large(lambda index: f"{' ' * (index % 40)}key: {index % 7}\n"),
    }
    for name, lines in shapes.items():
        yield f"{name}, 100 changed", lines, changed(lines, CHANCE.sample(range(len(lines) - 100), 100))
    for name in ("Distinct lines", "Tasks", "Nested 40 deep"):
        yield f"{name}, all shuffled", shapes[name], CHANCE.sample(shapes[name], len(shapes[name]))


async def large_rows(_):
    print("\n| 4 MiB | Lines | Diff, s | Merge with a change to the last line, s |")
    for name, old, new in large_cases():
        base, current, incoming = ("".join(lines) for lines in (old, new, changed(old, [-1])))
        start = time.process_time()
        hunks = diff.hunks(old, new)
        middle, outcome = time.process_time(), " (refused)"
        with suppress(OverlapError):
            merged, outcome = merge(base, current, incoming), ""
            assert merged == "".join(changed(new, [-1]))
        diffing, merging = middle - start, time.process_time() - middle
        assert diff.patched(old, hunks, new) == new
        print(f"| {name} | {len(old):,} | {diffing:.1f} | {merging:.1f}{outcome} |", flush=True)
        if max(diffing, merging) >= MOST_LARGE_SECONDS:
            yield name


PARTS = {"undo": undo_rows, "blame": blame_rows, "large": large_rows}


async def main(folder, parts):
    missed = [name for part in parts async for name in PARTS[part](folder)]
    return f"Missed: {'; '.join(missed)}" if missed else None


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= PARTS.keys():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch), sys.argv[1:] or PARTS)))
