"""The deleted files of a workspace, a page at a time."""

from dataclasses import dataclass

from agentshelf.errors import ShelfError
from agentshelf.internal.activity import ChangeSummary, summary_of
from agentshelf.operations.deleted import DeletedFile, deleted_files
from agentshelf.workspace import Workspace


@dataclass(frozen=True, slots=True)
class DeletedRow:
    """A file that was at `path` just after the change `last_there`.

    Attributes:
        deletion: None if another program deleted it, and history does not have that yet.
        obstacle: Why it cannot be restored just now, if it cannot.
    """

    path: str
    last_there: int
    deletion: ChangeSummary | None
    obstacle: str | None


async def deleted_page(workspace: Workspace, start: int, count: int) -> tuple[list[DeletedRow], bool]:
    """`count` files after the first `start`, newest first, and whether more follow."""
    end = start + count
    files = await deleted_files(workspace._view, end + 1)
    rows = []
    for file in files[start:end]:
        deletion = summary_of(file.deletion) if file.deletion else None
        rows.append(DeletedRow(file.place.path, file.last_there, deletion, await _obstacle(workspace, file)))
    return rows, len(files) > end


async def _obstacle(workspace: Workspace, file: DeletedFile) -> str | None:
    view = workspace._view
    if not view.access.may(file.place, "change"):
        return "read only"
    try:
        (found,) = await view.locate([file.place])
    except ShelfError as error:
        if error.code in ("storage", "busy"):
            raise
        return "its folder cannot be reached"
    return None if found.kind == "free" else "its path is taken"
