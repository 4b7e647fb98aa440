"""The life of a file: its revisions under whatever names it has had, and which of them stand undone."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Iterable, Sequence
from typing import NamedTuple

from agentshelf.storage.database import TREE, Reader, in_chunks, placeholders
from agentshelf.storage.history import LATEST, Revision, Selection, newest_first, select


class Undo(NamedTuple):
    """The change `undo` took back what `change` did to `file`."""

    file: int
    change: int
    undo: int


def of_file(reader: Reader, file: int, selection: Selection) -> AsyncGenerator[Revision]:
    """The revisions of a file, newest first. Of a move, only the one where it arrived."""
    arrived = " AND (blob IS NOT NULL OR NOT EXISTS (SELECT 1 FROM revisions AS half"
    arrived += " WHERE half.file = r.file AND half.change = r.change AND half.blob IS NOT NULL))"
    where, values = selection.sql()
    return newest_first(reader, f" AND file = ?{arrived}{where}", [file, *values], selection.last)


async def since(reader: Reader, files: Collection[int], first: int) -> dict[int, list[Revision]]:
    """For each file, what each change from `first` on left of it, oldest first, after the last revision before those.

    Where another file took its place, it has a revision that left nothing.
    """
    found: dict[int, dict[int, Revision]] = defaultdict(dict)
    for chunk in in_chunks(list(files)):
        for revision in await select(reader, f" AND displaced IN ({placeholders(chunk)})", *chunk):
            assert revision.displaced is not None
            gone = revision._replace(file=revision.displaced, displaced=None, other=None, touched=None)
            found[gone.file][gone.change] = gone._replace(blob=None, size=None, version=None)
        last_before = "SELECT max(change) FROM revisions WHERE file = r.file AND change < ?"
        where = f" AND file IN ({placeholders(chunk)}) AND change >= coalesce(({last_before}), 0)"
        for revision in await select(reader, where, *chunk, first):
            if revision.blob is not None or revision.change not in found[revision.file]:
                found[revision.file][revision.change] = revision
    lives = {}
    for file, by_change in found.items():
        start = max((change for change in by_change if change < first), default=0)
        lives[file] = [by_change[change] for change in sorted(by_change) if change >= start]
    return lives


async def names_of(reader: Reader, file: int, until: int) -> dict[str, int]:
    """The paths that a file had up to a change, each with the last change that left it there."""
    query = "SELECT path, max(change) FROM revisions WHERE file = ? AND change <= ? AND blob IS NOT NULL GROUP BY path"
    return dict(await reader.fetch(query, file, until))


async def first_appends(reader: Reader, tree: str, after: int) -> list[Revision]:
    """The appends since a change that made their files, oldest first."""
    return await select(
        reader, f" AND tree = {TREE} AND change > ? AND action = 'first append' ORDER BY change", tree, after
    )


async def undos(reader: Reader, files: Collection[int]) -> list[Undo]:
    found = []
    for chunk in in_chunks(list(files)):
        rows = await reader.fetch(f"SELECT file, change, undo FROM undos WHERE file IN ({placeholders(chunk)})", *chunk)
        found += [Undo(*row) for row in rows]
    return found


def standing(records: Iterable[Undo], *, besides: Collection[int] = ()) -> dict[tuple[int, int], int]:
    """The undo of each file and change that stands undone. An undo that was itself taken back does not count.

    Neither do those among `besides`, which are about to be.
    """
    undone: dict[tuple[int, int], int] = {}
    for record in sorted(records, key=lambda record: record.undo, reverse=True):
        if (record.file, record.undo) not in undone and record.undo not in besides:
            undone[record.file, record.change] = record.undo
    return undone


async def present(reader: Reader, files: Sequence[int]) -> dict[int, Revision]:
    """The latest revision of those of these files that exist now."""
    lives = await since(reader, files, LATEST)
    return {file: life[-1] for file, life in lives.items() if life[-1].blob is not None}
