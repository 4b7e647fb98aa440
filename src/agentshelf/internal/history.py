"""The log, blame and undo, as an agent may have them. The owner's are methods of `Shelf`."""

from collections.abc import AsyncIterator
from dataclasses import replace

from agentshelf.operations import blame as blaming
from agentshelf.operations import history
from agentshelf.operations.checks import check_range
from agentshelf.operations.undo import changes
from agentshelf.records import BlameLine, Change, FileChange, Reversal
from agentshelf.remote.calls import PAGE_BYTES
from agentshelf.remote.workspace import forwarded
from agentshelf.workspace import Workspace

PAGE_CHANGES = 200


async def log(
    workspace: Workspace,
    path: str | None,
    *,
    by: str | None,
    client: str | None,
    since: str | None,
    limit: int | None,
    patch: bool,
) -> AsyncIterator[Change]:
    """The changes to a file, folder or glob, newest first. A page is fetched when it is needed."""
    until = None
    while True:
        page, has_more = await log_page(workspace, path, by, client, since, until, limit, patch)
        for change in page:
            yield change
        if limit is not None:
            limit -= len(page)
        if not has_more or limit == 0:
            return
        until = page[-1].number - 1


@forwarded
async def log_page(
    workspace: Workspace,
    path: str | None = None,
    by: str | None = None,
    client: str | None = None,
    since: str | None = None,
    until: int | None = None,
    limit: int | None = None,
    patch: bool = False,
) -> tuple[list[Change], bool]:
    """The newest changes up to the one numbered `until`, and whether there may be more."""
    view = workspace._view
    if limit is not None:
        check_range("limit", limit)
    most = min(limit or PAGE_CHANGES, PAGE_CHANGES)
    selection = history.select(view.access.agent.timezone, by, client, since, until)
    page, size = [], 0
    async for change in history.log(view, path, selection, most, patch=patch):
        # A tree's name is the owner's business, and that of a real folder holds its path on the server's disk.
        page.append(replace(change, files=tuple(replace(f, tree="", path_in_tree="") for f in change.files)))
        size += sum(len(file.path) + len(file.diff or "") for file in change.files)
        if size >= PAGE_BYTES:
            return page, True
    return page, len(page) == most


@forwarded
async def blame(workspace: Workspace, path: str) -> list[BlameLine]:
    """Each line of a file, with the change that wrote it."""
    return await blaming.blame(workspace._view, path)


@forwarded
async def undo(
    workspace: Workspace,
    change: int,
    path: str | None = None,
    skip_conflicts: bool = False,
    dry_run: bool = False,
    reason: str | None = None,
) -> Reversal:
    """Take back one change, as `Shelf.undo` does. The files come without their bytes: undoing is no way to read."""
    done = await changes.undo_one(workspace._view, change, reason, changes.Options(path, skip_conflicts, dry_run))
    return replace(done, files=tuple(map(_without_bytes, done.files)))


def _without_bytes(file: FileChange) -> FileChange:
    return replace(file, old=None if file.old is None else b"", new=None if file.new is None else b"")
