"""Files as a person works on them: in lists that are not cut into pages, and without passing a version."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field

from agentshelf import paths
from agentshelf.access.draft import too_large
from agentshelf.access.view import PassedOver
from agentshelf.errors import ShelfError
from agentshelf.internal.callers import about_of
from agentshelf.operations import editor, listing, read, recall, write
from agentshelf.operations.checks import check_free, check_range
from agentshelf.operations.missing import not_found
from agentshelf.operations.search import MOST_CONTEXT, Query, Search
from agentshelf.records import Entry, FoundLine, Passage, WriteResult
from agentshelf.remote.calls import PAGE_BYTES
from agentshelf.remote.workspace import RemoteWorkspace, forwarded
from agentshelf.storage.trees.tree import File
from agentshelf.workspace import Workspace

__all__ = ["MOST_CONTEXT", "File", "Query", "too_large"]

# What JSON adds to a found line.
_LINE_BYTES = 50


@forwarded
async def all_entries(
    workspace: Workspace, pattern: str | None = None, tag: str | None = None
) -> tuple[list[Entry], list[str]]:
    """All that `list_files` would give page by page, and notes on it."""
    entries, notes = await listing.entries(workspace._view, pattern, tag=tag)
    return await workspace._view.with_authors(entries), notes


async def names_in(workspace: Workspace, folder: str) -> list[str]:
    """The paths of what is directly in a folder, in order. A folder's path ends in `/`."""
    prefix = paths.fold(f"{folder}/") if folder else ""
    return [entry.path for entry in await workspace._view.children(prefix, limit=listing.NO_LIMIT)]


@dataclass(frozen=True, slots=True)
class MatchesPage:
    """Some matches, each with the lines round it."""

    matches: list[list[FoundLine]]
    has_more: bool
    notes: list[str]


@dataclass(slots=True)
class RemoteSearch:
    """A `Search` on a server, which is fetched a page at a time. What it passed over is among its `notes`."""

    workspace: Workspace
    query: Query
    notes: list[str] = field(default_factory=list)
    passed_over: PassedOver = field(default_factory=PassedOver)

    async def matches(self) -> AsyncGenerator[list[FoundLine]]:
        skip, last_path, last_line = 0, "", 0
        while True:
            page = await matches_page(self.workspace, self.query, skip)
            self.notes = page.notes
            for group in page.matches:
                # A page starts with the lines before its first match, which the page before may have had.
                yield [line for line in group if line.matched or line.path != last_path or line.line > last_line]
                last_path, last_line = group[-1].path, group[-1].line
            if not page.has_more:
                return
            skip += len(page.matches)


def search(workspace: Workspace, query: Query) -> Search | RemoteSearch:
    """A search that gives every match, with whole lines."""
    if isinstance(workspace, RemoteWorkspace):
        return RemoteSearch(workspace, query)
    return Search(workspace._view, query)


@forwarded
async def matches_page(workspace: Workspace, query: Query, skip: int = 0) -> MatchesPage:
    """The matches after the first `skip`, with whole lines."""
    check_range("skip", skip, 0)
    found = Search(workspace._view, query, skip)
    groups, size = [], 0
    async with aclosing(found.matches()) as matches:
        async for group in matches:
            groups.append(group)
            size += sum(len(line.path) + len(line.text) + _LINE_BYTES for line in group)
            if size >= PAGE_BYTES:
                break
    return MatchesPage(groups, size >= PAGE_BYTES, [*found.notes, *found.passed_over.notes()])


@forwarded
async def all_passages(
    workspace: Workspace,
    query: str,
    glob: str | None = None,
    limit: int = 8,
    since: str | None = None,
    tag: str | None = None,
) -> tuple[list[Passage], list[str]]:
    """What `recall` finds, whether or not it fits in one answer, and notes on it."""
    found = await recall.recall(workspace._view, query, glob, limit, since, tag)
    return found.passages, found.notes


async def look_at(workspace: Workspace, path: str, change: int | None = None) -> File:
    """A file, for a caller who is not given its version. So a look at a real folder leaves no trace in history."""
    if isinstance(workspace, RemoteWorkspace):
        result = await workspace.read_bytes(path, change=change)
        return File(result.path, result.data, result.version or "")
    return await read.whole_file(workspace._view, path, change)


async def version_of(workspace: Workspace, path: str) -> str | None:
    """The version of a file, or None if it is not there."""
    file = await workspace._view.read(await workspace._view.place(path, "read"))
    return file.version if file else None


async def missing(workspace: Workspace, path: str) -> ShelfError:
    """The error for a file that is not there, with what became of it and names that are like it."""
    if isinstance(workspace, RemoteWorkspace):
        return ShelfError("not_found", f"There is no {paths.parse(path)}. List the files to see what is there.")
    return await not_found(workspace._view, workspace._view.access.place(path, "read"))


def largest_file(workspace: Workspace) -> int:
    """The most bytes that a file may have."""
    if isinstance(workspace, RemoteWorkspace):
        return about_of(workspace).file_bytes
    return workspace._view.store.limits.file_bytes


async def check_may_change(workspace: Workspace, path: str) -> None:
    await workspace._view.place(path, "change")


async def overwrite(workspace: Workspace, path: str, data: bytes, *, append: bool, reason: str | None) -> WriteResult:
    """Store exact bytes, whatever is there. History keeps what they replace."""
    return await write.write_file(workspace._view, path, write.Write(data, append=append, overwrite=True), reason)


@forwarded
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
    if isinstance(workspace, RemoteWorkspace):
        return await workspace.write_bytes(
            path, data, version=base.version if base else None, merge=True, reason=reason
        )
    place = await workspace._view.place(path, "change")
    return await editor.write_edited(workspace._view, place, base, data, reason)
