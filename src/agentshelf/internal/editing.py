"""Changing a file from a form, which was filled in some time after the file was read."""

from agentshelf.operations import editor, restore
from agentshelf.operations.checks import check_range
from agentshelf.operations.editor import Clash
from agentshelf.records import TextResult, WriteResult
from agentshelf.workspace import Workspace

__all__ = ["Clash"]


async def text_to_edit(workspace: Workspace, path: str) -> TextResult:
    """A file that may be edited, with its text as a text box is to show it."""
    file, text = await editor.begin(workspace._view, path)
    return TextResult(path=file.path, text=text, version=file.version)


async def save_text(
    workspace: Workspace, path: str, version: str, text: str, *, reason: str | None, recreate: bool
) -> WriteResult | Clash:
    """Store a text box's text, merged with what others did since `version`. `recreate` brings back a deleted file."""
    return await editor.save(workspace._view, path, version, text, reason, recreate=recreate)


async def restore_revision(workspace: Workspace, path: str, change: int, version: str) -> WriteResult:
    """`Shelf.restore` for one file, which must still be at `version`. If that is empty, there must be no file."""
    view = workspace._view
    place = await view.place(path, "change")
    check_range("change", change)
    done = await restore.restore(view, place.path, change, None, dry_run=False, version=version)
    return WriteResult(path=place.path, change=done.change)
