"""Giving many files other bytes and paths in one change, as an undo or a restore does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agentshelf import paths
from agentshelf.access.draft import Draft
from agentshelf.access.place import Place
from agentshelf.operations.obstacles import Obstacle
from agentshelf.records import FileChange
from agentshelf.storage.commit import Lineage
from agentshelf.storage.trees.tree import File


@dataclass(frozen=True, slots=True, eq=False)
class Rewrite:
    """What is to become of one file. `source` and `old` are None if it is not there, `target` if it is to go."""

    source: Place | None
    old: File | None
    target: Place | None
    data: bytes = b""
    lineage: Lineage = field(default_factory=Lineage)

    @property
    def needs_a_free_path(self) -> bool:
        return self.target is not None and (self.source is None or self.source.key != self.target.key)


async def without_clashes(draft: Draft, rewrites: Sequence[Rewrite]) -> tuple[list[Rewrite], list[Obstacle]]:
    """The rewrites whose new paths are free, or are freed by the others. Also what is in the way of the rest."""
    arriving = [(rewrite, rewrite.target) for rewrite in rewrites if rewrite.target and rewrite.needs_a_free_path]
    places = [place for _, place in arriving]
    occupants: dict[Rewrite, list[Place]] = {}
    sources = {rewrite.source.key for rewrite in rewrites if rewrite.source}
    possible = dict.fromkeys(rewrites)
    found = zip(arriving, await draft.view.locate(places), await draft.read_many(places), strict=True)
    for (rewrite, place), location, file in found:
        is_return = rewrite.source is None and place.key not in sources
        if file and is_return and await _is_copy(draft, place, file, rewrite.data):
            del possible[rewrite]
        elif location.kind == "folder":
            _, occupants[rewrite] = await draft.view.files_at(place)
        elif location.kind != "free":
            occupants[rewrite] = [Place(place.mount, place.spelt(location.path).inner)]

    # A file that cannot move keeps its path, which another may need.
    obstacles = []
    while blocked := _blocked(list(possible), occupants):
        for rewrite, occupant in blocked.items():
            assert rewrite.target
            del possible[rewrite]
            obstacles.append(await Obstacle.of_taken_path(draft.view, rewrite.target, occupant))
    return list(possible), obstacles


def draft_all(draft: Draft, rewrites: Sequence[Rewrite]) -> list[FileChange]:
    """Put rewrites that do not clash in a draft. Returns what becomes of each path, in order."""
    leaving = {rewrite.source.key: rewrite for rewrite in rewrites if rewrite.source}
    refilled = {rewrite.target.key for rewrite in rewrites if rewrite.target}
    changes = []
    for rewrite in rewrites:
        source, old, target = rewrite.source, rewrite.old, rewrite.target
        if source and old and target and _is_plain_move(source, target, leaving, refilled):
            draft.move(source, old, target, rewrite.data, "undo", rewrite.lineage)
            changes.append(FileChange(source.path, old.data, target.path, rewrite.data))
            continue
        if target:
            changes += _draft_arrival(draft, rewrite, target, leaving.get(target.key))
        if source and old and source.key not in refilled:
            draft.remove(source, old, "undo", Lineage(reverses=rewrite.lineage.reverses))
            changes.append(FileChange(source.path, old.data, source.path, None))
    return sorted(changes, key=lambda change: change.path)


async def _is_copy(draft: Draft, place: Place, file: File, data: bytes) -> bool:
    """Whether the file at a place holds these bytes or began with them, as when someone has put them back by hand."""
    if file.data == data:
        return True
    arrival = await draft.view.past.arrival(place)
    return bool(data) and arrival is not None and arrival.version == draft.view.store.version_of(data)


def _is_plain_move(source: Place, target: Place, leaving: dict[str, Rewrite], refilled: set[str]) -> bool:
    if source.key == target.key:
        return source.path != target.path
    return target.key not in leaving and source.key not in refilled


def _draft_arrival(draft: Draft, rewrite: Rewrite, target: Place, there: Rewrite | None) -> list[FileChange]:
    """`there` is the rewrite of the file that has the path now."""
    old, lineage = there.old if there else None, rewrite.lineage
    if old and old.data == rewrite.data and there is rewrite:
        return []
    if there and there is not rewrite:
        lineage = replace(lineage, reverses=[*lineage.reverses, *there.lineage.reverses])
    place = there.source if there and there.source else target
    draft.put(place, old, rewrite.data, "undo", lineage)
    return [FileChange(place.path, old.data if old else None, place.path, rewrite.data)]


def _blocked(rewrites: list[Rewrite], occupants: dict[Rewrite, list[Place]]) -> dict[Rewrite, Place]:
    """Each rewrite whose path is not to be had, with the file that has it or is to get it."""
    moving = [rewrite for rewrite in rewrites if rewrite.target is None or rewrite.needs_a_free_path]
    freed = {rewrite.source.key for rewrite in moving if rewrite.source}
    files: dict[str, Place] = {}
    folders: dict[str, Place] = {}
    blocked = {}
    for rewrite in moving:
        if rewrite.target is None:
            continue
        key = rewrite.target.key
        rivals = [files.get(each) for each in (key, *paths.parents(key))] + [folders.get(key)]
        staying = [place for place in occupants.get(rewrite, ()) if place.key not in freed]
        if in_the_way := [place for place in (*staying, *rivals) if place]:
            blocked[rewrite] = in_the_way[0]
        else:
            files[key] = rewrite.target
            folders.update(dict.fromkeys(paths.parents(key), rewrite.target))
    return blocked
