"""Files as a person works on them: in lists that are not cut into pages, and with no version in hand."""

from agentshelf import paths
from agentshelf.access.draft import too_large
from agentshelf.errors import ShelfError
from agentshelf.operations import editor, listing, read, recall, write
from agentshelf.operations.checks import check_free
from agentshelf.operations.missing import not_found
from agentshelf.operations.search import MOST_CONTEXT, Query, Search
from agentshelf.records import Entry, Passage, WriteResult
from agentshelf.storage.trees.tree import File
from agentshelf.workspace import Workspace

__all__ = ["MOST_CONTEXT", "File", "Query", "too_large"]


async def all_entries(
    workspace: Workspace, pattern: str | None, tag: str | None = None
) -> tuple[list[Entry], list[str]]:
    """All that `list_files` would give page by page, and notes on it."""
    entries, notes = await listing.entries(workspace._view, pattern, tag=tag)
    return await workspace._view.with_authors(entries), notes


async def names_in(workspace: Workspace, folder: str) -> list[str]:
    """The paths of what is directly in a folder, in order. A folder's path ends in `/`."""
    prefix = paths.fold(f"{folder}/") if folder else ""
    return [entry.path for entry in await workspace._view.children(prefix, limit=listing.NO_LIMIT)]


def search(workspace: Workspace, query: Query) -> Search:
    """A search that gives every match, with whole lines."""
    return Search(workspace._view, query)


async def all_passages(
    workspace: Workspace, query: str, glob: str | None, limit: int, since: str | None, tag: str | None = None
) -> tuple[list[Passage], list[str]]:
    """What `recall` finds, whether or not it fits in one answer, and notes on it."""
    found = await recall.recall(workspace._view, query, glob, limit, since, tag)
    return found.passages, found.notes


async def look_at(workspace: Workspace, path: str, change: int | None = None) -> File:
    """A file, for a caller who is not given its version. So a look at a real folder leaves no trace in history."""
    return await read.whole_file(workspace._view, path, change)


async def version_of(workspace: Workspace, path: str) -> str | None:
    """The version of a file, or None if it is not there."""
    file = await workspace._view.read(await workspace._view.place(path, "read"))
    return file.version if file else None


async def missing(workspace: Workspace, path: str) -> ShelfError:
    """The error for a file that is not there, with what became of it and names that are like it."""
    return await not_found(workspace._view, workspace._view.access.place(path, "read"))


async def check_may_change(workspace: Workspace, path: str) -> None:
    await workspace._view.place(path, "change")


async def overwrite(workspace: Workspace, path: str, data: bytes, *, append: bool, reason: str | None) -> WriteResult:
    """Store exact bytes, whatever is there. History keeps what they replace."""
    return await write.write_file(workspace._view, path, write.Write(data, append=append, overwrite=True), reason)


async def begin_editing(workspace: Workspace, path: str) -> File | None:
    """The file that a person is about to edit, or None if it is new."""
    view = workspace._view
    place = await view.place(path, "change")
    await view.record_outside_changes([place])
    file = await view.read(place)
    if file is None:
        (location,) = await view.locate([place])
        check_free(view, place, location)
    return file


async def save_edited(
    workspace: Workspace, path: str, base: File | None, data: bytes, reason: str | None
) -> WriteResult:
    """Store what a person made out of `base`, merged with what others have done to the file since."""
    place = await workspace._view.place(path, "change")
    return await editor.write_edited(workspace._view, place, base, data, reason)
