"""Deleting a file."""

from dataclasses import dataclass
from functools import partial

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.operations import conflict
from agentshelf.operations.advice import way_back
from agentshelf.operations.checks import check_text, free_name
from agentshelf.operations.conflict import StaleError, check_version
from agentshelf.records import OUTSIDE, DeleteResult
from agentshelf.text.display import one_line


@dataclass(frozen=True, slots=True)
class Deleted:
    """`author` is who last changed the file, or None if there was no file."""

    path: str
    author: str | None


async def delete_file(view: View, path: str, version: str | None, reason: str | None) -> DeleteResult:
    """Make a deletion as a change of its own."""
    check_text(reason=reason)
    place = await view.place(path, "delete")
    try:
        change, deleted = await make_change(view, [place.mount], reason, partial(delete, place=place, version=version))
    except StaleError as stale:
        raise await conflict.explain(view, place, version or "", stale) from None
    if change is None:
        return DeleteResult(path=deleted.path, deleted=False)
    notes = []
    if deleted.author and deleted.author != view.access.author:
        notes.append(f"It was last changed by {one_line(deleted.author)}.")
    return DeleteResult(path=deleted.path, deleted=True, change=change, notes=(*notes, way_back(view, change)))


async def delete(draft: Draft, place: Place, version: str | None = None) -> Deleted:
    """Put a deletion in a draft."""
    old = await draft.read(place)
    if old is None:
        return Deleted(await free_name(draft, place), None)
    check_version(old, version)
    draft.remove(place, old)
    last = await draft.view.past.latest(place)
    return Deleted(old.path, last.author if last and last.version == old.version else OUTSIDE)
