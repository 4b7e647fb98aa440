"""History as one caller may see it. A revision is judged by the tree and path that it had then."""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

from agentshelf import paths
from agentshelf.config.settings import Mount
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING, Glob
from agentshelf.store import history
from agentshelf.store.history import Moment, Revision, Selection
from agentshelf.trees import Keep
from agentshelf.view.access import Place

if TYPE_CHECKING:
    from agentshelf.view import View

ALL_CHANGES = Selection()


@dataclass(frozen=True, slots=True)
class Effect:
    """What one change did to one file. A side is None where the file was not, or may not be seen."""

    before: Revision | None
    after: Revision | None
    revision: Revision


class Past:
    """Every revision that this hands out may be read, and names no other path that may not."""

    def __init__(self, view: "View") -> None:
        self._view = view
        self._mounts = {mount.tree: mount for mount in view.access.agent.mounts}

    def place(self, revision: Revision, path: str | None = None) -> Place:
        """Where a revision is in the workspace, or another path of its tree."""
        return Place(self._mounts[revision.tree], path or revision.path)

    async def place_of(self, path: str) -> Place:
        """The place whose history a caller means. That outlasts a real folder which is not there."""
        try:
            return await self._view.place(path, "read")
        except ShelfError as error:
            if error.code != "unavailable":
                raise
            return self._view.access.place(path, "read")

    async def bytes_of(self, revision: Revision | None) -> bytes | None:
        return await history.bytes_of(self._view.store, self._view.reader, revision) if revision else None

    async def of_file(self, place: Place) -> AsyncIterator[Revision]:
        """The life of the file at a place, newest first, back through its earlier names."""
        if not self._may_see(place.mount.tree, place.real):
            return
        async for revision in history.of_file(self._view.reader, place.mount.tree, paths.fold(place.real)):
            yield self._masked(revision)
            if revision.moved_in:
                async for earlier in history.before_move(self._view.reader, revision):
                    if not self._may_see(earlier.tree, earlier.path):
                        break
                    if not earlier.moved_out:
                        yield self._masked(earlier)
                return

    async def of_glob(self, glob: Glob, selection: Selection = ALL_CHANGES) -> AsyncIterator[Revision]:
        """The revisions whose paths match, newest first."""
        reader = self._view.reader
        if self._view.access.sees_all_trees and glob is EVERYTHING:
            async for revision in history.of_tree(reader, None, "", selection):
                if revision.tree in self._mounts:
                    yield revision
            return
        streams = [
            (history.of_tree(reader, mount.tree, prefix, selection), keep)
            for mount, prefix, keep in self._view.reach(glob)
        ]
        async for revision in _newest_first(streams):
            yield self._masked(revision)

    async def at_or_under(self, places: Sequence[Place], selection: Selection) -> AsyncIterator[Revision]:
        """The revisions of whatever files and folders these places have been, newest first."""
        reader, until = self._view.reader, selection.before or history.LATEST
        streams = []
        for tree, key in ((place.mount.tree, paths.fold(place.inner)) for place in places):
            streams += [
                history.of_file(reader, tree, key, until=until),
                history.of_tree(reader, tree, f"{key}/", selection),
            ]
        async for revision in _newest_first([(stream, EVERYTHING.matches) for stream in streams]):
            if selection.admits(revision) and self._may_see(revision.tree, revision.path):
                yield self._masked(revision)

    async def at(self, place: Place, change: int) -> Revision | None:
        """What stood at a place just after a change. If nothing did, what the file now there then was."""
        key = paths.fold(place.real)
        found = (await self.as_of(place.mount, [key], change)).get(key)
        if found is None or found.blob is None:
            async for revision in self.of_file(place):
                if revision.change <= change or revision.action == "baseline":
                    return revision
            await self.check_kept(place.mount, change)
        return found

    async def as_of(self, mount: Mount, keys: Sequence[str], change: int) -> dict[str, Revision]:
        found = await history.as_of(self._view.reader, mount.tree, keys, change)
        return {key: self._masked(r) for key, r in found.items() if self._may_see(r.tree, r.path)}

    async def effects(self, change: int) -> tuple[list[Effect], bool]:
        """What a change did, and whether that is all of it. A change of which nothing may be seen is `not_found`."""
        every = await history.of_change(self._view.reader, change)
        by_tree = defaultdict(list)
        for revision in every:
            if self._may_see(revision.tree, revision.path):
                by_tree[revision.tree].append(self._masked(revision))
        if not by_tree:
            raise ShelfError("not_found", f"There is no change {change} in this workspace. Look it up in the history.")
        effects = []
        for tree, revisions in by_tree.items():
            await self.check_kept(self._mounts[tree], change - 1)
            earlier = await self.as_of(self._mounts[tree], [revision.key for revision in revisions], change - 1)
            effects += [_effect(r, earlier) for r in revisions if not (r.moved_out and r.other)]
        halves = any(revision.other == "" for revision in every)
        return effects, sum(map(len, by_tree.values())) == len(every) and not halves

    async def effect(self, revision: Revision) -> Effect | None:
        """What one revision did, or None if what came before it was pruned."""
        if revision.change <= await history.horizon(self._view.reader, revision.tree):
            return None
        keys = [revision.key, paths.fold(revision.other or "")]
        return _effect(revision, await self.as_of(self._mounts[revision.tree], keys, revision.change - 1))

    async def departures(self, mount: Mount, after: int) -> list[Revision]:
        found = await history.departures(self._view.reader, mount.tree, after)
        return [self._masked(revision) for revision in found if self._may_see(revision.tree, revision.path)]

    async def change_at(self, mount: Mount, moment: Moment) -> int:
        """The change just after which a mount was as at that moment, if that is still known."""
        if isinstance(moment, int) and moment:
            await self.check_exists(moment)
        change = await history.change_at(self._view.reader, mount.tree, moment)
        await self.check_kept(mount, change)
        return change

    async def time_of(self, change: int) -> datetime | None:
        return next((revision.time for revision in await history.of_change(self._view.reader, change)), None)

    async def check_exists(self, change: int) -> None:
        if not 0 < change <= await history.last_change(self._view.reader):
            raise ShelfError("not_found", f"There is no change {change}. Look it up in the history.")

    async def check_kept(self, mount: Mount, change: int) -> None:
        """Refuse to say how a mount stood just after a change, if that was pruned."""
        if change < (horizon := await history.horizon(self._view.reader, mount.tree)):
            raise ShelfError("not_found", f"History was pruned up to change {horizon}. Choose a later change.")

    def _may_see(self, tree: str, path: str) -> bool:
        return tree in self._mounts and self._view.access.shows(Place(self._mounts[tree], path))

    def _masked(self, revision: Revision) -> Revision:
        hidden = revision.other and not self._may_see(revision.tree, revision.other)
        return replace(revision, other="") if hidden else revision


async def _newest_first(streams: Sequence[tuple[AsyncIterator[Revision], Keep]]) -> AsyncIterator[Revision]:
    """Merge streams that are each newest first, and each have a test of keys."""
    heads = [(first, stream, keep) for stream, keep in streams if (first := await anext(stream, None))]
    while heads:
        index = max(range(len(heads)), key=lambda index: heads[index][0].change)
        revision, stream, keep = heads[index]
        if keep(revision.key):
            yield revision
        following = await anext(stream, None)
        heads[index : index + 1] = [(following, stream, keep)] if following else []


def _effect(revision: Revision, earlier: dict[str, Revision]) -> Effect:
    before = earlier.get(paths.fold(revision.other or "") if revision.moved_in else revision.key)
    existed = before and before.blob is not None and before.change < revision.change
    return Effect(before if existed else None, revision if revision.blob is not None else None, revision)
