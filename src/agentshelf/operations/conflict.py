"""What a caller is told when the version that it holds is stale: enough to recover in one call."""

from contextlib import suppress
from dataclasses import dataclass

from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations.missing import absence
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs, diff, encoding
from agentshelf.text.display import one_line, series
from agentshelf.text.merge import OverlapError


class StaleError(Exception):
    """Leaves the transaction, so that the diff is worked out while other writers go on."""

    def __init__(self, current: File | None, overlap: OverlapError | None = None) -> None:
        self.current = current
        self.overlap = overlap


class ChangedSinceError(ShelfError):
    """A conflict whose body is the whole diff of what others did, so that it can give the new version."""

    def __init__(self, path: str, summary: str, diff: str, version: str) -> None:
        message = f"{summary} Keep the changes in the diff below, and try again with the version given here."
        super().__init__("conflict", message, body=diff, version=version)
        self.path = path
        self._summary = summary

    def __reduce__(self) -> tuple[object, ...]:
        return ShelfError, self.args, {"body": self.body, "version": self.version}

    def with_part_of_diff(self, part: str) -> ShelfError:
        return ShelfError(
            "conflict", f"{self._summary} Not all of that can be shown here, so read it again.", body=part
        )


@dataclass(frozen=True, slots=True)
class Base:
    """The bytes that a version names, if the path's readable history has them, and who has written since.

    `is_another_file` is whether they were those of an earlier file with this path. Nothing can be merged with them.
    """

    data: bytes | None
    authors: list[str]
    is_another_file: bool = False


def check_version(current: File | None, version: str | None) -> None:
    if version and (current is None or current.version != version):
        raise StaleError(current)


async def base_of(view: View, place: Place, version: str) -> Base:
    authors: dict[str, None] = {}
    file = None
    async for revision in view.past.of_file(place):
        file = file or revision.file
        if revision.version == version:
            return Base(await view.past.bytes_of(revision), list(authors), revision.file != file)
        authors[one_line(revision.author)] = None
    return Base(None, list(authors))


async def explain(view: View, place: Place, version: str, stale: StaleError) -> ShelfError:
    await view.record_outside_changes([place])
    base, current = await base_of(view, place, version), stale.current
    if current is None:
        lost = await _text_diff(view, place.path, base.data, None) if base.data is not None else None
        message = f"{await absence(view, place)} To create it, write it with no version."
        return ShelfError("conflict", message, body=lost or "")
    path = current.path
    last_author = base.authors[0] if base.authors else "someone"
    if base.data is None:
        message = f"That is not a version of {path}, which was last changed by {last_author}. Read it again."
        return ShelfError("conflict", message)
    if base.is_another_file:
        return another_file(path)
    summary = f"{path} was changed by {series(base.authors[::-1]) or last_author} since that version"
    summary += f", and that overlaps your change{stale.overlap.where()}." if stale.overlap else "."
    changes = await _text_diff(view, path, base.data, current.data)
    error = ChangedSinceError(path, summary, changes or "", current.version)
    return error.with_part_of_diff("") if changes is None else error


def another_file(path: str) -> ShelfError:
    message = f"{path} is another file now: the one that you read was moved or deleted. Read it again."
    return ShelfError("conflict", message)


async def _text_diff(view: View, path: str, old: bytes, new: bytes | None) -> str | None:
    """A unified diff. None if either side is binary or it takes too long, and the caller must read the file again."""
    with suppress(ShelfError):
        return await Job(view.access.author).run(costs.of_aligning(old, new), _diff_if_text, path, old, new)
    return None


def _diff_if_text(path: str, old: bytes, new: bytes | None) -> str | None:
    if encoding.decode(old) is None or encoding.decode(new or b"") is None:
        return None
    return "\n".join(diff.of_files(path, old, path, new))
