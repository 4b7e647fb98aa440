"""What a caller is told when the version it holds is stale: enough to recover in one call."""

import asyncio
from dataclasses import dataclass

from agentshelf.access.rights import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations.missing import absence
from agentshelf.records import BODY_BYTES
from agentshelf.storage.trees.tree import File
from agentshelf.text import diff, encoding
from agentshelf.text.display import byte_length, one_line, series, whole_lines
from agentshelf.text.merge import OverlapError


class StaleError(Exception):
    """Leaves a transaction, so that the diff is worked out once other writers can go on."""

    def __init__(self, current: File | None, overlap: OverlapError | None = None) -> None:
        self.current = current
        self.overlap = overlap


@dataclass(frozen=True, slots=True)
class Difference:
    """A unified diff that fits an answer. If it is `complete`, it tells all of the newer text."""

    text: str
    complete: bool


def check_version(current: File | None, version: str | None) -> None:
    if version and (current is None or current.version != version):
        raise StaleError(current)


@dataclass(frozen=True, slots=True)
class Base:
    """The bytes that a version names, if the path's readable history has them, and who has written since.

    `is_another_file` is whether they were those of an earlier file with this path. Nothing can be merged with them.
    """

    data: bytes | None
    authors: list[str]
    is_another_file: bool = False


async def base_of(view: View, place: Place, version: str) -> Base:
    authors: dict[str, None] = {}
    file = None
    async for revision in view.past.of_file(place):
        file = file or revision.file
        if revision.version == version:
            return Base(await view.past.bytes_of(revision), list(authors), revision.file != file)
        authors[one_line(revision.author)] = None
    return Base(None, list(authors))


def another_file(path: str) -> ShelfError:
    return ShelfError(
        "conflict", f"{path} is another file now: the one that you read was moved or deleted. Read it again."
    )


async def conflict(view: View, place: Place, version: str, stale: StaleError) -> ShelfError:
    await view.catch_up([place])
    base, current = await base_of(view, place, version), stale.current
    path, last = current.path if current else place.path, series(base.authors[:1]) or "someone"
    if current is None:
        body = "" if base.data is None else (await difference(path, base.data, None)).text
        return ShelfError(
            "conflict", f"{await absence(view, place)} To create it, write it with no version.", body=body
        )
    if base.data is None:
        return ShelfError(
            "conflict", f"That is not a version of {path}, which was last changed by {last}. Read it again."
        )
    if base.is_another_file:
        return another_file(path)
    said = f"{path} was changed by {series(base.authors[::-1]) or last} since that version"
    said += f", and that overlaps your change{stale.overlap.where()}." if stale.overlap else "."
    found = await difference(path, base.data, current.data)
    if not found.complete:
        return ShelfError("conflict", f"{said} Not all of that can be shown here, so read it again.", body=found.text)
    message = f"{said} Keep the changes in the diff below, and try again with the version given here."
    return ShelfError("conflict", message, body=found.text, version=current.version)


async def difference(path: str, old: bytes, new: bytes | None) -> Difference:
    def work() -> Difference:
        if encoding.decode(old) is None or encoding.decode(new or b"") is None:
            return Difference("", complete=False)
        rows = diff.of_files(path, old, path, new)
        kept = whole_lines(rows, BODY_BYTES - 2 * byte_length(path))
        return Difference("\n".join(kept), complete=len(kept) == len(rows))

    return await asyncio.to_thread(work)
