"""A file's past as a person looks through it: its revisions, and who wrote each line."""

from dataclasses import dataclass

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.internal.activity import ChangeSummary, outcome_of, summary_of
from agentshelf.internal.files import version_of
from agentshelf.operations import blame, history
from agentshelf.records import BlameLine
from agentshelf.storage.history import Selection
from agentshelf.workspace import Workspace


@dataclass(frozen=True, slots=True)
class FileRevision:
    """What one change made of a file.

    Attributes:
        path: The file's path at that time.
        version: None if the change left no file.
        path_was_taken: Whether another file had today's path then. Restoring would bring that one's text.
        moved_from: Where the change moved it from, if it did.
        outcome: What an undo or a restore came to, such as `brought back`.
        undone_by: The change that took this back, if it stands undone.
    """

    change: ChangeSummary
    action: str
    path: str
    version: str | None
    path_was_taken: bool
    moved_from: str | None
    outcome: str
    undone_by: int | None


@dataclass(frozen=True, slots=True)
class RevisionPage:
    """Some revisions of the file at `path`, newest first. `current_version` is empty if no file is there now."""

    path: str
    revisions: list[FileRevision]
    has_more: bool
    current_version: str
    is_writable: bool


async def revision_page(workspace: Workspace, path: str, before: int | None, count: int) -> RevisionPage:
    """The last `count` revisions of a file, or the last of those `before` a change, back through its earlier names."""
    view = workspace._view
    place = await view.past.place_of(path)
    found = [change[0] async for change in history.by_change(view, place.path, Selection(before=before), count + 1)]
    undone = await view.past.undone(found)
    revisions = []
    for revision in found[:count]:
        had_another_name = revision.key != paths.fold(place.real)
        path_was_taken = had_another_name and await view.past.at(place, revision.change) != revision
        effect = await view.past.effect(revision) if revision.action == "undo" else None
        was_moved = revision.moved_in and revision.other
        revisions.append(
            FileRevision(
                change=summary_of(revision),
                action=revision.action,
                path=view.past.place(revision).path,
                version=revision.version,
                path_was_taken=path_was_taken,
                moved_from=view.past.place(revision, revision.other).path if was_moved else None,
                outcome=outcome_of(revision, effect),
                undone_by=undone.get(revision),
            )
        )
    current_version = await version_now(workspace, place.path)
    return RevisionPage(place.path, revisions, len(found) > count, current_version, view.access.may(place, "change"))


async def line_authors(workspace: Workspace, path: str) -> list[BlameLine]:
    return await blame.blame(workspace._view, path)


async def version_now(workspace: Workspace, path: str) -> str:
    """Empty if there is no file to be had. A file's past can be read even so."""
    try:
        return await version_of(workspace, path) or ""
    except ShelfError as error:
        if error.code in ("storage", "busy"):
            raise
        return ""
