"""Making a change: operations write to a draft, and the draft is committed whole or not at all."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.config.settings import Mount
from agentshelf.errors import ShelfError
from agentshelf.offload import Job, pacing
from agentshelf.storage.commit import NO_LINEAGE, Action, CommitStep, Lineage, Stamp, record_change
from agentshelf.storage.database import Transaction
from agentshelf.storage.locked_tree import LockedTree
from agentshelf.storage.names import PathStatus
from agentshelf.storage.shared_commits import RolledBackError, Turn
from agentshelf.storage.trees.folder.changes import change_folders
from agentshelf.storage.trees.tree import File
from agentshelf.text.display import size

T = TypeVar("T")

REASON_LENGTH = 1000
_STEP_SECONDS = 1e-4

_Operation = Callable[["Draft"], Awaitable[T]]

_Slot = tuple[str, str]
"""A tree, and a key in it."""


async def make_change(
    view: View,
    mounts: Sequence[Mount],
    reason: str | None,
    operation: _Operation[T],
    *,
    job: Job | None = None,
    stamp: Stamp | None = None,
) -> tuple[int | None, T]:
    """Let `operation` fill a draft while no one else can write to `mounts`, then commit the draft.

    Returns the change's number, or None if the draft was empty, and what `operation` returned. Others wait for
    `operation`, so it should give its slow work to the `job`, which does that outside the lock. It then runs again.
    It also does if an editor saves one of its files meanwhile, if a commit that it shares is rolled back, or if its
    agent must first rest. A `stamp` is for a change that someone else made, elsewhere.
    """
    if reason and len(reason) > REASON_LENGTH:
        raise ShelfError("bad_argument", f"reason may be {REASON_LENGTH:,} characters at most. Shorten it.")
    stamp = stamp or Stamp(view.access.author, view.access.client, reason or None)
    while True:
        try:
            async with job.attempt() if job else nullcontext():
                return await _lock_and_change(view, mounts, stamp, operation)
        except pacing.MustRestError as rest:
            # The traceback would keep the draft's files in memory during the rest.
            rest.__traceback__ = None
            await pacing.rest_before_change(rest.seconds)


async def _lock_and_change(
    view: View, mounts: Sequence[Mount], stamp: Stamp, operation: _Operation[T]
) -> tuple[int | None, T]:
    """Each `async with` here takes the write lock, and commits at its end."""
    trees = [mount.tree for mount in mounts]
    folders = view.writable_folders(mounts)
    if folders:
        return await change_folders(view.store, trees, folders, stamp, partial(_steps_for_folders, view, operation))
    with suppress(RolledBackError):
        async with view.store.shared_commits.turn(trees) as turn:
            return await _change_in_turn(view, turn, stamp, operation)
    async with view.store.database.transaction(trees) as transaction:
        return await _change_in_turn(view, Turn(transaction), stamp, operation)


async def _change_in_turn(view: View, turn: Turn, stamp: Stamp, operation: _Operation[T]) -> tuple[int | None, T]:
    draft, result = await _filled_draft(view, turn.transaction, operation)
    if not draft.steps:
        return None, result
    turn.has_written = True
    return await record_change(view.store, turn.transaction, stamp, draft.steps, draft.trees), result


async def _steps_for_folders(
    view: View, operation: _Operation[T], transaction: Transaction
) -> tuple[list[CommitStep], T]:
    draft, result = await _filled_draft(view, transaction, operation)
    return draft.steps, result


async def _filled_draft(view: View, transaction: Transaction, operation: _Operation[T]) -> tuple["Draft", T]:
    draft = Draft(view.reading_from(transaction), has_lock=True)
    result = await operation(draft)
    seconds = _seconds_to_commit(draft.steps)
    pacing.announce_change(seconds)
    pacing.charge(seconds)
    return draft, result


class Draft:
    """A change in the making. It checks each write against the policy and the limit on a file's size.

    Its reads see its own writes, so several operations can make one change. They are for deciding: they also find
    files that the caller may only add to, which must not be shown. `view` sees the files as they were before it.
    """

    def __init__(self, view: View, *, has_lock: bool = False) -> None:
        self.view = view
        self._has_lock = has_lock
        self.trees: dict[str, LockedTree] = {}
        """What it has read of stored trees, by name."""
        self._puts: dict[_Slot, CommitStep] = {}
        self._removals: dict[_Slot, CommitStep] = {}

    @property
    def steps(self) -> list[CommitStep]:
        """What is to be committed. However often a file was written, it has one step, or two if it moves."""
        return [*self._removals.values(), *self._puts.values()]

    async def read(self, place: Place) -> File | None:
        return (await self.read_many([place]))[0]

    async def read_many(self, places: Sequence[Place]) -> list[File | None]:
        if self._has_lock and pacing.needs_turn():
            pacing.announce_change(await self._seconds_to_read(places))
        stored = await self._stored_files(places)
        if self._has_lock:
            pacing.announce_change(sum(len(file.data) for file in stored if file) * pacing.BYTE_SECONDS)
        return [self._as_drafted(place, file) for place, file in zip(places, stored, strict=True)]

    async def locate(self, places: Sequence[Place]) -> list[PathStatus]:
        """What is at each place."""
        stored = await self._stored_statuses(places)
        if not self._puts and not self._removals:
            return stored
        return [await self._located(place, status) for place, status in zip(places, stored, strict=True)]

    async def files_at(self, place: Place) -> tuple[str, list[Place]]:
        """The kind of thing at a place, and each file that it is or holds."""
        kind, stored = await self.view.files_at(place)
        if not self._puts and not self._removals:
            return kind, stored
        tree, key = _slot(place)
        files = {_slot(each): each for each in stored if _slot(each) not in self._removals}
        for slot, step in self._puts.items():
            if slot[0] == tree and f"{slot[1]}/".startswith(f"{key}/"):
                files[slot] = Place(place.mount, step.path)
        (status,) = await self.locate([place])
        return status.kind, sorted(files.values(), key=lambda each: each.key)

    def put(self, place: Place, old: File | None, data: bytes, action: Action, lineage: Lineage = NO_LINEAGE) -> None:
        """Leave `data` in place of `old`, which is what this draft read there."""
        self.view.access.check(place, "add" if old is None or action == "append" else "change")
        self.check_size(place, old, len(data))
        slot = _slot(place)
        if slot in self._puts:
            step = _combined(self._puts.pop(slot), data, action)
        elif slot in self._removals:
            step = _combined(self._take_back_removal(place), data, "write")
        else:
            version, before = (old.version, old.data) if old else (None, None)
            step = CommitStep(place.mount.tree, place.real, action, data, version, before=before, lineage=lineage)
        # The same bytes are no change, unless another file is to hold them.
        if step.data != step.before or step.lineage.file is not None:
            self._puts[slot] = step

    def remove(self, place: Place, old: File, action: Action = "delete", lineage: Lineage = NO_LINEAGE) -> None:
        """Delete `old`, which is what this draft read there."""
        self.view.access.check(place, "delete")
        slot, _ = self._take_away(place, old)
        if slot:
            self._removals[slot] = replace(self._removals[slot], action=action, lineage=lineage)

    def move(
        self, source: Place, old: File, to: Place, data: bytes, action: Action = "move", lineage: Lineage = NO_LINEAGE
    ) -> None:
        """Move a file to a free place. Between trees that is a deletion and a creation, as each keeps its own past."""
        self.view.access.check(source, "delete")
        self.view.access.check(to, "add")
        self.check_size(to, old, len(data))
        origin, was_rewritten = self._take_away(source, old)
        target = (to.mount.tree, paths.fold(to.entry))
        if target in self._removals and target != origin:
            raise _path_used_twice(to)
        arrival = CommitStep(
            to.mount.tree, to.entry, "create" if action == "move" else action, data, None, lineage=lineage
        )
        if origin is None:
            self._puts[target] = arrival
            return
        removal = self._removals[origin]
        if (removal.tree, removal.path) == (arrival.tree, arrival.path) and was_rewritten:
            self.put(to, None, data, action)
        elif removal.tree == arrival.tree:
            self._removals[origin] = replace(removal, action=action, other=arrival.path)
            self._puts[target] = replace(arrival, action=action, other=removal.path)
        else:
            self._removals[origin] = replace(removal, action="delete" if action == "move" else action)
            self._puts[target] = arrival

    def check_size(self, place: Place, old: File | None, length: int) -> None:
        """Refuse a file that would be too large. One that is over a limit that was lowered may still shrink."""
        limit = self.view.store.limits.file_bytes
        if length > max(limit, len(old.data) if old else 0):
            raise too_large(place.path, limit)

    async def _seconds_to_read(self, places: Sequence[Place]) -> float:
        """About how long other writers would wait for these files to be read. In a real folder it is a guess."""
        tree = self._tree_of(places)
        length = await tree.size_of([paths.fold(place.inner) for place in places]) if tree else 0
        return length * pacing.BYTE_SECONDS + len(places) * _STEP_SECONDS

    async def _stored_files(self, places: Sequence[Place]) -> list[File | None]:
        tree = self._tree_of(places)
        if tree is None:
            return await self.view.read_unchecked(places)
        files = await tree.files([paths.fold(place.inner) for place in places])
        top = places[0].mount.prefix
        return [File(top + file.path, file.data, file.version) if file else None for file in files]

    async def _stored_statuses(self, places: Sequence[Place]) -> list[PathStatus]:
        tree = self._tree_of(places)
        if tree is None:
            return await self.view.locate(places)
        names = await tree.names([place.inner for place in places])
        found = [names.locate(place.inner) for place in places]
        return [PathStatus(status.kind, places[0].mount.prefix + status.path) for status in found]

    def _tree_of(self, places: Sequence[Place]) -> LockedTree | None:
        """The tree of these places, if they are all in one mount and that is no real folder."""
        if not places or any(place.mount != places[0].mount or place.mount.folder for place in places):
            return None
        name = places[0].mount.tree
        if name not in self.trees:
            self.trees[name] = LockedTree(self.view.reader, name, self.view.probe)
        return self.trees[name]

    def _take_away(self, place: Place, old: File) -> tuple[_Slot | None, bool]:
        """Draft a file's deletion. Returns where the store has it, if anywhere, and whether this draft wrote it."""
        slot = (place.mount.tree, paths.fold(place.entry))
        put = self._puts.pop(slot, None)
        if put is None:
            self._removals[slot] = CommitStep(
                place.mount.tree, place.entry, "delete", None, old.version, before=old.data
            )
            return slot, False
        if put.other:
            slot = (put.tree, paths.fold(put.other))
            self._removals[slot] = replace(self._removals[slot], action="delete", other=None)
        elif put.expected:
            self._removals[slot] = CommitStep(put.tree, put.path, "delete", None, put.expected, before=put.before)
        else:
            return None, True
        return slot, True

    def _take_back_removal(self, place: Place) -> CommitStep:
        if self._removals[_slot(place)].other:
            raise _path_used_twice(place)
        return self._removals.pop(_slot(place))

    def _as_drafted(self, place: Place, stored: File | None) -> File | None:
        slot = _slot(place)
        if slot not in self._puts:
            return None if slot in self._removals else stored
        step = self._puts[slot]
        assert step.data is not None
        path = stored.path if stored and not step.other else place.mount.prefix + step.path
        return File(path, step.data, self.view.store.version_of(step.data))

    async def _located(self, place: Place, stored: PathStatus) -> PathStatus:
        tree, key = _slot(place)
        for above in (key, *paths.parents(key)):
            if (tree, above) in self._puts:
                path = place.mount.prefix + self._puts[tree, above].path
                return PathStatus("file" if above == key else "under a file", path)
        if any(slot[0] == tree and slot[1].startswith(f"{key}/") for slot in self._puts):
            return PathStatus("folder", place.path)
        if stored.kind == "free":
            return stored
        _, in_the_way = await self.view.files_at(place.spelt(stored.path) if stored.kind == "under a file" else place)
        if in_the_way and all(_slot(each) in self._removals for each in in_the_way):
            return PathStatus("free", place.path)
        return stored


def too_large(path: str, limit: int) -> ShelfError:
    message = f"{path} would be over {size(limit)}, the most for a file (limits.file_bytes). Split it."
    return ShelfError("too_large", message)


def _seconds_to_commit(steps: Sequence[CommitStep]) -> float:
    """About how long other writers wait for these steps."""
    length = sum(len(step.data or b"") + len(step.before or b"") for step in steps)
    return length * pacing.BYTE_SECONDS + len(steps) * _STEP_SECONDS


def _slot(place: Place) -> _Slot:
    return place.mount.tree, paths.fold(place.real)


def _combined(earlier: CommitStep, data: bytes, action: Action) -> CommitStep:
    """One step for two writes to a file.

    A creation or move keeps its action. Two different actions on a file that was there, such as an edit and an append,
    become a `write`.
    """
    if earlier.expected is not None and earlier.action != action:
        earlier = replace(earlier, action="write")
    return replace(earlier, data=data, lineage=replace(earlier.lineage, touched=None))


def _path_used_twice(place: Place) -> ShelfError:
    message = f"One change cannot give {place.path} to another file after a move. Do that in a second change."
    return ShelfError("bad_argument", message)
