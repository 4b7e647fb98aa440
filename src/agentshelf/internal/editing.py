"""Changing a file from a form, which was filled in some time after the file was read."""

from dataclasses import dataclass

from agentshelf.errors import ShelfError
from agentshelf.operations import delete, editor, restore
from agentshelf.operations.checks import check_range
from agentshelf.operations.editor import Clash, Gone, Typed
from agentshelf.records import DeleteResult, TextResult, WriteResult
from agentshelf.workspace import Workspace

__all__ = ["Clash", "Gone", "Typed"]


@dataclass(frozen=True, slots=True)
class Moved:
    """A file's new `path`, and the files in which the move has `mended` or `broken` links.

    `mentioning` have the old path as plain text. If some files could not be looked through, `notes` say so.
    """

    path: str
    change: int | None
    mended: list[str]
    broken: list[str]
    mentioning: list[str]
    notes: list[str]


async def text_to_edit(workspace: Workspace, path: str) -> TextResult:
    """A file that may be edited, with its text as a text box is to show it."""
    file, text = await editor.begin(workspace._view, path)
    return TextResult(path=file.path, text=text, version=file.version)


async def save_text(workspace: Workspace, typed: Typed, reason: str | None) -> WriteResult | Clash | Gone:
    """Store a text box's text, merged with what others did meanwhile."""
    return await editor.save(workspace._view, typed, reason)


async def create_file(workspace: Workspace, path: str, text: str, reason: str | None) -> WriteResult:
    """Store a text box's text at a path that is free."""
    return await editor.create(workspace._view, path, text, reason)


async def move_version(
    workspace: Workspace, path: str, version: str, to: str, *, links: bool, reason: str | None
) -> Moved:
    """Move a file, which must still be at `version`."""
    # Not at the top, where the rules for links would slow every command.
    from agentshelf.operations import move

    _check_given(version)
    result, report = await move.move_file(workspace._view, path, to, links, reason, version=version)
    notes = [*result.notes, *report.passed_over.notes()]
    if not report.is_complete:
        notes.append("Some files that may have the old path could not be looked through.")
    return Moved(result.path, result.change, report.mended, report.broken, report.mentioning, notes)


async def delete_version(workspace: Workspace, path: str, version: str, reason: str | None) -> DeleteResult:
    """Delete a file, which must still be at `version`."""
    _check_given(version)
    return await delete.delete_file(workspace._view, path, version, reason)


async def restore_revision(workspace: Workspace, path: str, change: int, version: str) -> WriteResult:
    """`Shelf.restore` for one file, which must still be at `version`. If that is empty, there must be no file."""
    view = workspace._view
    place = await view.place(path, "change")
    check_range("change", change)
    done = await restore.restore(view, place.path, change, None, dry_run=False, version=version)
    return WriteResult(path=place.path, change=done.change)


def _check_given(version: str) -> None:
    """To the operations, no version means any."""
    if not version:
        raise ShelfError("bad_argument", "The form does not say which text you saw. Open the file, and try again.")
