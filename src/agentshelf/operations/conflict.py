"""What a caller is told when the version it holds is stale: enough to recover in one call."""

import asyncio
from dataclasses import dataclass

from agentshelf.errors import ShelfError
from agentshelf.records import BODY_BYTES
from agentshelf.text import diff, encoding
from agentshelf.text.display import byte_length, series, whole_lines
from agentshelf.trees import File
from agentshelf.view import View
from agentshelf.view.access import Place


class StaleError(Exception):
    """Leaves a transaction, so that the diff is worked out once other writers can go on."""

    def __init__(self, current: File | None) -> None:
        self.current = current


@dataclass(frozen=True, slots=True)
class Difference:
    """A unified diff that fits an answer. If it is `complete`, it tells all of the newer text."""

    text: str
    complete: bool


def check_version(current: File | None, version: str | None) -> None:
    if version and (current is None or current.version != version):
        raise StaleError(current)


async def conflict(view: View, place: Place, version: str, current: File | None) -> ShelfError:
    path = current.path if current else place.path
    authors: list[str] = []
    base = None
    async for revision in view.revisions(place):
        if revision.version == version and authors:
            base = await view.bytes_of(revision)
            break
        if revision.author not in authors:
            authors.append(revision.author)
    if current is None:
        said = f"{path} was deleted by {authors[0]}." if authors else f"There is no file {path}."
        body = "" if base is None else (await difference(path, base, None)).text
        return ShelfError("conflict", f"{said} To create it, write it with no version.", body=body)
    if base is None:
        message = f"That is not a version of {path}, which was last changed by {series(authors[:1])}. Read it again."
        return ShelfError("conflict", message)
    said = f"{path} was changed by {series(authors[::-1])} since that version."
    found = await difference(path, base, current.data)
    if not found.complete:
        return ShelfError("conflict", f"{said} Not all of that can be shown here, so read it again.", body=found.text)
    message = f"{said} Keep the changes in the diff below, and try again with the version given here."
    return ShelfError("conflict", message, body=found.text, version=current.version)


async def difference(path: str, old: bytes, new: bytes | None) -> Difference:
    def work() -> Difference:
        before, after = encoding.decode(old), encoding.decode(new or b"")
        if before is None or after is None:
            return Difference("", complete=False)
        rows = list(diff.unified(before.text, after.text, f"a/{path}", "/dev/null" if new is None else f"b/{path}"))
        kept = whole_lines(rows, BODY_BYTES - 2 * byte_length(path))
        return Difference("\n".join(kept), complete=len(kept) == len(rows))

    return await asyncio.to_thread(work)
