"""The files of a workspace that were deleted, and can be brought back."""

from contextlib import suppress
from dataclasses import dataclass

from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.config.settings import Mount
from agentshelf.errors import ShelfError
from agentshelf.storage import deletions
from agentshelf.storage.history import Revision


@dataclass(frozen=True, slots=True)
class DeletedFile:
    """A file that was at `place` just after the change `last_there`.

    `deletion` is None if another program took it out of a real folder, and history does not have that yet.
    """

    place: Place
    last_there: int
    deletion: Revision | None


async def deleted_files(view: View, limit: int) -> list[DeletedFile]:
    """The first `limit` of them, newest first. Nothing is recorded."""
    vanished, recorded = [], []
    for mount in view.access.visible_mounts():
        recorded += await deletions.standing(view.reader, mount.tree, limit)
        if mount.folder and not mount.is_missing:
            vanished += await _vanished(view, mount)
    recorded.sort(key=lambda revision: revision.change, reverse=True)
    past = view.past
    files = [DeletedFile(past.place(each), each.change, None) for each in vanished if past.may_see(each)]
    files += [DeletedFile(past.place(each), each.change - 1, each) for each in recorded if past.may_see(each)]
    return files[:limit]


async def _vanished(view: View, mount: Mount) -> list[Revision]:
    """The last revisions of the files that history has and the disk has not."""
    known = await deletions.last_seen(view.reader, mount.tree)
    with suppress(ShelfError):
        found = await view.locate([view.past.place(revision) for revision in known])
        return [revision for revision, status in zip(known, found, strict=True) if status.kind != "file"]
    return []
