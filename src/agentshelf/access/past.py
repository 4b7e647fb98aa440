"""History as one caller may see it. A revision is judged by the tree and path that it had then."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.config.settings import Mount
from agentshelf.errors import MissingFolderError, ShelfError
from agentshelf.globs import EVERYTHING, Glob
from agentshelf.storage import contents, history, lives
from agentshelf.storage.history import ALL_CHANGES, ChangeOrTime, Revision, Selection
from agentshelf.storage.lives import Undo

if TYPE_CHECKING:
    from agentshelf.access.view import View

_Stream = AsyncGenerator[Revision]


@dataclass(frozen=True, slots=True)
class Effect:
    """What one change did to one file. A side is None where the file was not, or may not be seen."""

    before: Revision | None
    after: Revision | None
    revision: Revision

    @property
    def sides(self) -> list[Revision]:
        """The file before and after, or only the one of the two that there is."""
        return [side for side in (self.before, self.after) if side]


class Past:
    """The history of a view's trees, less what its caller may not see.

    Every revision that this hands out may be read, and names no other path that may not. The exceptions are `lives` and
    `present`, which are for deciding. Ask `may_see` before showing what they give.
    """

    def __init__(self, view: "View") -> None:
        self._view = view
        self._mounts = {mount.tree: mount for mount in view.access.agent.mounts}

    def place(self, revision: Revision, path: str | None = None) -> Place:
        """Where a revision is in the workspace, or another path of its tree."""
        return Place(self._mounts[revision.tree], path or revision.path)

    def path(self, revision: Revision) -> str:
        """A revision's path from the top of the workspace."""
        return self._mounts[revision.tree].prefix + revision.path

    async def place_of(self, path: str) -> Place:
        """The place whose history a caller means. Unlike `View.place`, it works when a real folder is missing."""
        try:
            return await self._view.place(path, "read")
        except MissingFolderError:
            return self._view.access.place(path, "read")

    async def bytes_of(self, revision: Revision | None) -> bytes | None:
        """The bytes that a revision left, or None if it left no file."""
        return await contents.bytes_of(self._view.store, self._view.reader, revision) if revision else None

    def going_back(self, revisions: Sequence[Revision]) -> AsyncGenerator[bytes | None]:
        """The bytes of one file's revisions, which are given newest first."""
        return contents.going_back(self._view.store, self._view.reader, revisions)

    def may_see(self, revision: Revision) -> bool:
        return self._may_see(revision.tree, revision.path)

    async def latest(self, place: Place) -> Revision | None:
        """The last thing that happened at a place."""
        return await anext(self._at_place(place, ALL_CHANGES), None)

    async def arrival(self, place: Place) -> Revision | None:
        """The revision with which the file that is at a place came there."""
        found = None
        async for revision in self._at_place(place, ALL_CHANGES):
            if revision.blob is None or (found and revision.file != found.file):
                break
            found = revision
        return found

    async def of_file(self, place: Place, selection: Selection = ALL_CHANGES) -> AsyncIterator[Revision]:
        """The history of the file at a place, newest first and back through its earlier names.

        Among it are the revisions of other files that had this path, back to when a file last moved in.
        """
        last = await self.latest(place)
        if last is None:
            return
        reader = self._view.reader
        hidden = await self._last_hidden(last)
        own = lives.of_file(reader, last.file, selection.between(hidden + 1, last.change - 1))
        at_place = self._at_place(place, selection.between(1, last.change))
        moved_in = None
        async for stream, revision in _newest_first([own, at_place]):
            is_another_file = revision.file != last.file
            if is_another_file and moved_in is None:
                moved_in = await history.last_move_to(reader, last.tree, last.key)
            if is_another_file and revision.change < (moved_in or 0):
                continue
            if (stream is own and self.may_see(revision)) or is_another_file or revision == last:
                yield self._masked(revision)

    async def life_of(self, place: Place) -> list[Revision]:
        """The revisions of the file that was last at a place, oldest first, since it last had a hidden path."""
        last = await self.latest(place)
        if last is None:
            return []
        hidden = await self._last_hidden(last)
        life = (await self.lives([last.file], 0))[last.file]
        return [
            self._masked(revision)
            for revision in life
            if hidden < revision.change <= last.change and self.may_see(revision)
        ]

    async def lives(self, files: Collection[int], first: int) -> dict[int, list[Revision]]:
        """Each file's revisions from the change `first` on, oldest first, after the last one before those."""
        return await lives.since(self._view.reader, files, first)

    async def present(self, files: Sequence[int]) -> dict[int, Revision]:
        """The latest revision of each of these files that exists now."""
        return await lives.present(self._view.reader, files)

    async def first_appends(self, trees: Collection[str], after: int) -> list[Revision]:
        """The appends after a change that each made a new file."""
        found = [revision for tree in trees for revision in await lives.first_appends(self._view.reader, tree, after)]
        return [revision for revision in found if self.may_see(revision)]

    async def undos(self, files: Collection[int]) -> list[Undo]:
        """The record of which changes to these files were taken back, and by which."""
        return await lives.undos(self._view.reader, files)

    async def undone(self, revisions: Sequence[Revision]) -> dict[Revision, int]:
        """Those of these revisions that stand undone, each with the change that undid it."""
        standing = lives.standing(await self.undos({revision.file for revision in revisions}))
        if not standing:
            return {}
        return {r: standing[r.file, r.change] for r in revisions if (r.file, r.change) in standing}

    async def of_glob(self, glob: Glob, selection: Selection = ALL_CHANGES) -> AsyncGenerator[Revision]:
        """The revisions whose paths match, newest first."""
        reader = self._view.reader
        if self._view.access.sees_all_trees and glob is EVERYTHING:
            async for revision in history.of_tree(reader, None, "", selection):
                if revision.tree in self._mounts:
                    yield revision
            return
        streams = {
            history.of_tree(reader, mount.tree, prefix, selection): keep
            for mount, prefix, keep in self._view.reach(glob)
        }
        async with aclosing(_newest_first(list(streams))) as merged:
            async for stream, revision in merged:
                keep = streams[stream]
                if keep(revision.key):
                    yield self._masked(revision)

    async def count_files(self, changes: Sequence[int], project: str | None) -> Counter[int]:
        """How many files each change touched. With the folded name of a `project`, other projects' are not counted."""
        reader = self._view.reader
        counts: Counter[int] = Counter()
        for mount, _, keep in self._view.reach(EVERYTHING):
            if not self._view.access.policy.restricts("read"):
                covered = None if mount.name else paths.SHARED
                counts.update(await history.count_changed(reader, mount.tree, changes, project, covered))
                continue
            for change in changes:
                for key, moved_to in await history.keys_changed(reader, mount.tree, change, project):
                    if keep(key) and not (moved_to and keep(paths.fold(moved_to))):
                        counts[change] += 1
        return counts

    async def at_or_under(self, places: Sequence[Place], selection: Selection) -> AsyncGenerator[Revision]:
        """The revisions of whatever files and folders these places have been, newest first."""
        reader = self._view.reader
        streams = []
        for place in places:
            tree = place.mount.tree
            key = paths.fold(place.inner)
            streams.append(history.at_path(reader, tree, key, selection))
            streams.append(history.of_tree(reader, tree, f"{key}/", selection))
        async for _, revision in _newest_first(streams):
            if self.may_see(revision):
                yield self._masked(revision)

    async def at(self, place: Place, change: int) -> Revision | None:
        """What stood at a place just after a change. If nothing did, what the file now there then was."""
        key = paths.fold(place.real)
        found = (await self.as_of(place.mount, [key], change)).get(key)
        if found and found.blob is not None:
            return found
        life = await self.life_of(place)
        earlier = [revision for revision in life if revision.change <= change or revision.action == "baseline"]
        if earlier:
            return earlier[-1]
        await self.check_kept(place.mount, change)
        return found

    async def as_of(self, mount: Mount, keys: Sequence[str], change: int) -> dict[str, Revision]:
        """The revision that stood at each of these keys of a mount just after a change."""
        found = await history.as_of(self._view.reader, mount.tree, keys, change)
        return {key: self._masked(r) for key, r in found.items() if self._may_see(r.tree, r.path)}

    async def of_change(self, change: int) -> tuple[list[Revision], bool]:
        """The revisions of a change, and whether that is all of it. One of which nothing may be seen is `not_found`."""
        every = await history.of_change(self._view.reader, change)
        visible = [self._masked(revision) for revision in every if self.may_see(revision)]
        if not visible:
            raise ShelfError("not_found", f"There is no change {change} in this workspace. Look it up in the history.")
        for tree in {revision.tree for revision in visible}:
            await self.check_kept(self._mounts[tree], change - 1)
        half_erased = any(revision.other == "" for revision in every)
        return visible, len(visible) == len(every) and not half_erased

    async def effects(self, change: int) -> list[Effect]:
        """What a change did to each file that may be seen."""
        visible, _ = await self.of_change(change)
        effects = []
        for tree, group in groupby(visible, lambda revision: revision.tree):
            revisions = list(group)
            earlier = await self.as_of(self._mounts[tree], [revision.key for revision in revisions], change - 1)
            for revision in revisions:
                # A move is told once, at its new path.
                if not (revision.moved_out and revision.other):
                    effects.append(_effect(revision, earlier))
        return effects

    async def effect(self, revision: Revision) -> Effect | None:
        """What one revision did, or None if what came before it was pruned."""
        if revision.change <= await history.horizon(self._view.reader, revision.tree):
            return None
        keys = [revision.key, paths.fold(revision.other or "")]
        return _effect(revision, await self.as_of(self._mounts[revision.tree], keys, revision.change - 1))

    async def change_at(self, mount: Mount, moment: ChangeOrTime) -> int:
        """The change just after which a mount was as at that moment, if that is still known."""
        if isinstance(moment, int) and moment:
            await self.check_exists(moment)
        change = await history.change_at(self._view.reader, mount.tree, moment)
        await self.check_kept(mount, change)
        return change

    async def time_of(self, change: int) -> datetime | None:
        revisions = await history.of_change(self._view.reader, change)
        return revisions[0].time if revisions else None

    async def check_exists(self, change: int) -> None:
        if not 0 < change <= await history.last_change(self._view.reader):
            raise ShelfError("not_found", f"There is no change {change}. Look it up in the history.")

    async def check_kept(self, mount: Mount, change: int) -> None:
        """Refuse to say how a mount stood just after a change, if that was pruned."""
        horizon = await history.horizon(self._view.reader, mount.tree)
        if change < horizon:
            raise ShelfError("not_found", f"History was pruned up to change {horizon}. Choose a later change.")

    async def _at_place(self, place: Place, selection: Selection) -> AsyncGenerator[Revision]:
        if self._may_see(place.mount.tree, place.real):
            key = paths.fold(place.real)
            async for revision in history.at_path(self._view.reader, place.mount.tree, key, selection):
                yield self._masked(revision)

    async def _last_hidden(self, last: Revision) -> int:
        """The last change up to a revision that left its file at a path which may not be read, or 0."""
        if not self._view.access.policy.restricts("read"):
            return 0
        names = await lives.names_of(self._view.reader, last.file, last.change)
        return max((change for path, change in names.items() if not self._may_see(last.tree, path)), default=0)

    def _may_see(self, tree: str, path: str) -> bool:
        return tree in self._mounts and self._view.access.shows(Place(self._mounts[tree], path))

    def _masked(self, revision: Revision) -> Revision:
        """The revision, without the path at the other end of its move if that may not be seen."""
        hidden = revision.other and not self._may_see(revision.tree, revision.other)
        return revision._replace(other="") if hidden else revision


async def _newest_first(streams: Sequence[_Stream]) -> AsyncGenerator[tuple[_Stream, Revision]]:
    """Merge streams that are each newest first. Each revision comes with its stream."""
    heads = {}
    for stream in streams:
        first = await anext(stream, None)
        if first:
            heads[stream] = first
    try:
        while heads:
            stream = max(heads, key=lambda stream: heads[stream].change)
            yield stream, heads[stream]
            following = await anext(stream, None)
            if following:
                heads[stream] = following
            else:
                del heads[stream]
    finally:
        # For each one that is left open, asyncio would start a task to close it.
        for stream in heads:
            await stream.aclose()


def _effect(revision: Revision, earlier: dict[str, Revision]) -> Effect:
    """What a revision did. `earlier` has what stood at each key just before it."""
    old_key = paths.fold(revision.other or "") if revision.moved_in else revision.key
    before = earlier.get(old_key)
    if before and (before.blob is None or before.change >= revision.change):
        before = None
    after = None if revision.blob is None else revision
    return Effect(before, after, revision)
