"""Who brought a file to how it is now: who claimed a task, or changed the text that an edit quotes."""

from collections.abc import Callable
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.records import OUTSIDE
from agentshelf.storage.history import Revision
from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, splicing
from agentshelf.text.display import moment, one_line

_RECENT_REVISIONS = 20
_RECENT_TIME = timedelta(days=1)


async def revision_that_made(
    view: View, place: Place, file: File, is_so: Callable[[str], bool], *, most: int
) -> Revision | None:
    """The revision since which `is_so` has held for the text of `file`, if it is among the last `most`.

    Before a file was created, its text counts as empty.
    """
    await view.record_outside_changes([place])
    revisions = await _leading_to(view, place, file, most + 1)
    newer = None
    async with aclosing(view.past.going_back(revisions)) as contents:
        for revision in revisions:
            data = await anext(contents) or b""
            if not await offload(len(data), _holds_for, is_so, data):
                return newer
            newer = revision
    reached_creation = len(revisions) <= most
    return newer if reached_creation and not is_so("") else None


def writer_of(revision: Revision) -> str:
    """Who made a revision, and when: `ann through claude-code at 2026-03-01T09:30:00Z (change 7)`."""
    who = "another program" if revision.author == OUTSIDE else one_line(revision.author)
    through = f" through {one_line(revision.client)}" if revision.client else ""
    return f"{who}{through} at {moment(revision.time)} (change {revision.change})"


async def explain_miss(view: View, place: Place, file: File, old: str, miss: ShelfError) -> ShelfError:
    """The error for an edit whose `old` is not in `file`: `miss`, unless someone has just changed that text.

    `miss` asks for a better quote. After a lost race, such as for a task's `state:` line, that retry would succeed.
    """

    def lacks_old(text: str) -> bool:
        return next(splicing.find(text, old, "", overlapping=False), None) is None

    if miss.code != "not_found":
        return miss
    revision = await revision_that_made(view, place, file, lacks_old, most=_RECENT_REVISIONS)
    if revision is None or datetime.now(UTC) - revision.time > _RECENT_TIME:
        return miss
    message = f"old is no longer in {file.path}: it was changed by {writer_of(revision)}. Your edit was not made."
    if (revision.author, revision.client) == (view.access.author, view.access.client):
        message += " Unless that change was yours, another conversation got there first."
    else:
        message += " They got there first, so do not repeat it."
    message += " Read the file, and decide whether anything is left to do."
    return ShelfError("not_found", message, body=miss.body)


async def _leading_to(view: View, place: Place, file: File, most: int) -> list[Revision]:
    """Up to `most` revisions of a file, newest first, from the one that left these bytes. Later ones are left out."""
    found: list[Revision] = []
    async for revision in view.past.of_file(place):
        if not found and revision.version != file.version:
            continue
        if found and revision.file != found[0].file:
            continue
        found.append(revision)
        if len(found) == most:
            break
    return found


def _holds_for(is_so: Callable[[str], bool], data: bytes) -> bool:
    return is_so(encoding.text_of(data))
