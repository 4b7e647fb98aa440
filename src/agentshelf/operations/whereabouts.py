"""What became of the file that someone began to edit: it may have moved, or another may have its path."""

from dataclasses import dataclass

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.storage.history import ALL_CHANGES, Revision


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """The bytes that a path once had, and the `place` of that file now, which is None if it was deleted."""

    data: bytes
    place: Place | None


async def whereabouts(view: View, place: Place, version: str) -> Whereabouts | None:
    """Those of the file that was at `place` with this version. None if history does not have that."""
    key = paths.fold(place.real)
    async for revision in view.past.at_or_under([Place(place.mount, place.real)], ALL_CHANGES):
        if revision.key == key and revision.version == version:
            data = await view.past.bytes_of(revision)
            return None if data is None else Whereabouts(data, await _place_now(view, revision))
    return None


async def _place_now(view: View, revision: Revision) -> Place | None:
    last = (await view.past.lives([revision.file], revision.change))[revision.file][-1]
    if not view.past.may_see(last):
        return None
    if last.blob is not None:
        return view.past.place(last)
    arrival = await _arrival_in_another_tree(view, last)
    return await _place_now(view, arrival) if arrival else None


async def _arrival_in_another_tree(view: View, deletion: Revision) -> Revision | None:
    """A move to another tree is stored as a deletion and a creation in one change."""
    revisions, _ = await view.past.of_change(deletion.change)
    arrivals = [each for each in revisions if each.tree != deletion.tree and each.action == "create"]
    if len(arrivals) > 1:
        # A folder has moved, and its files have kept the ends of their paths.
        name = deletion.key.rpartition("/")[2]
        arrivals = [each for each in arrivals if each.key.rpartition("/")[2] == name]
    return arrivals[0] if len(arrivals) == 1 else None
