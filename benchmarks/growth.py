"""Whether costs grow with the job, and no faster.

    .venv/bin/python benchmarks/growth.py

It prints the table "Growth" of docs/internals/performance.md, and fails if a row misses its target.
`scaling.py` has the costs of a very large tree.
"""

import asyncio
import random
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from agentshelf import ShelfError, open_shelf

FEW, MANY = 1000, 4000
IN_PROPORTION = 1.25 * MANY / FEW
LISTED = 10_000
ENDINGS = ("md", "py", "ts", "json", "c", "txt")
# The kinds of line in the usual templates for a `.gitignore`. None of them names a file that is listed.
RULES = ("*.ext{}", "cache{}/", "/top{}", "docs/_build{}/", "[Bb]in{}/", "**/logs{}/*.log", "tmp{}-*", "!keep{}.ext1")
WIDE_RULES = ("*.py[cod]", "*.[oa]", "*~", ".*.sw?", "[Dd]ebug/", "*.css.map", "npm-debug.log*", "._*")


def make_files(top, names):
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"{name}\n", encoding="utf-8")
    return top


def mounting(store, folder):
    return open_shelf(store=store, config={"workspace": {"shared": {"v": {"folder": str(folder)}}}})


async def timed(work):
    """The milliseconds that some work takes, and its result."""
    start = time.perf_counter()
    result = await work
    return (time.perf_counter() - start) * 1000, result


async def in_turns(count, *runners):
    """The median milliseconds of each runner."""
    times = [[(await timed(runner()))[0] for runner in runners] for _ in range(count)]
    return [median(each) for each in zip(*times, strict=True)]


async def many_files(scratch, count):
    """The milliseconds of each kind of change to all the files of one real folder."""
    top = make_files(scratch / f"{count}", [f"old/note-{number}.md" for number in range(count)])
    times = {}
    async with mounting(scratch / f"{count}.db", top) as shelf:
        workspace = shelf.workspace()
        times["Moving"], moved = await timed(workspace.move_file("shared/v/old", "shared/v/new"))
        times["Undoing the move of"], _ = await timed(shelf.undo(moved.change))
        times["Importing"], _ = await timed(shelf.import_files(top / "old", to="shared/v/copy"))
        times["Deleting"], deleted = await timed(workspace.delete_file("shared/v/copy", recursive=True))
        times["Undoing the deletion of"], _ = await timed(shelf.undo(deleted.change))
    assert len(list(top.glob("*/*.md"))) == 2 * count
    return times


async def listing(scratch, top):
    """The milliseconds of a listing without and with a long `.gitignore`, which lies above the same files."""
    rules = [rule.format(number) for number in range(24) for rule in RULES] + list(WIDE_RULES)
    async with mounting(scratch / "listing.db", top) as shelf:
        workspace = shelf.workspace()

        async def under(lines):
            (top / ".gitignore").write_text("\n".join(lines), encoding="utf-8")
            return await workspace.list_files()

        return await in_turns(9, lambda: under([]), lambda: under(rules))


async def mistyping(scratch, *tops):
    """The milliseconds of reading a file that the own tree lacks, with each of these folders mounted."""

    async def mistype(shelf):
        with suppress(ShelfError):
            await shelf.workspace().read_file("notes/plna.md")

    async with mounting(scratch / "a.db", tops[0]) as small, mounting(scratch / "b.db", tops[1]) as large:
        return await in_turns(25, lambda: mistype(small), lambda: mistype(large))


async def appending(scratch):
    """The megabytes of a store's backup, after a few and after many appends to one file."""
    chance = random.Random(1)
    sizes = []
    async with open_shelf(store=scratch / "journal.db", config={}) as shelf:
        workspace = shelf.workspace()
        for count in range(1, MANY + 1):
            await workspace.write_file("log.md", f"- {chance.randbytes(100).hex()}\n", append=True)
            if count in (FEW, MANY):
                await shelf.backup(scratch / f"journal-{count}.db")
                sizes.append((scratch / f"journal-{count}.db").stat().st_size / 10**6)
    return sizes


def row(work, unit, small, large, most):
    """Print a row. Returns whether it meets its target."""
    print(f"| {work} | {small:,.1f} {unit} | {large:,.1f} {unit} | {large / small:.2f} | {most:g} |", flush=True)
    return large / small <= most


async def main(scratch):
    print("| Work | First | Second | Second over first | At most |\n|---|---|---|---|---|")
    few, many = await many_files(scratch, FEW), await many_files(scratch, MANY)
    sizes = f"{FEW:,} and {MANY:,}"
    met = [row(f"{work} {sizes} files in a real folder", "ms", few[work], many[work], IN_PROPORTION) for work in few]

    names = [f"src/part{number // 50}/file-{number}.{ENDINGS[number % len(ENDINGS)]}" for number in range(LISTED)]
    small, large = make_files(scratch / "small", names[:FEW]), make_files(scratch / "large", names)
    work = f"A mistyped path in the own tree, beside a real folder of {FEW:,} and {LISTED:,} files"
    met.append(row(work, "ms", *await mistyping(scratch, small, large), 1.5))
    work = f"Listing {LISTED:,} files, without and with a `.gitignore` of 200 lines"
    met.append(row(work, "ms", *await listing(scratch, large), 1.5))

    early, late = await appending(scratch)
    met.append(row(f"The store after {sizes} appends of 203 bytes", "MB", early, late, IN_PROPORTION))
    return all(met) and late <= 4


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not asyncio.run(main(Path(name).resolve())))
