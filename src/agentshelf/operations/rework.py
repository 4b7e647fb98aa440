"""Working out new states for many files before any is written, as undo and restore must."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.text import diff
from agentshelf.trees import File
from agentshelf.view.access import Place
from agentshelf.view.draft import Draft

Slot = tuple[str, str]
"""A tree and a key."""


@dataclass(frozen=True, slots=True)
class Held:
    """A file as it is going to be. `origin` is the slot that it is in now, if it exists now."""

    place: Place
    data: bytes
    origin: Slot | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """What happens to one file. Its bytes are None on a side where it is not."""

    old_path: str
    old: bytes | None
    path: str
    new: bytes | None

    @property
    def verb(self) -> str:
        if self.old is None or self.new is None:
            return "create" if self.old is None else "delete"
        return "change" if self.path == self.old_path else "move"

    def diff_rows(self) -> list[str]:
        return diff.of_files(self.old_path, self.old, self.path, self.new)


@dataclass(slots=True)
class Rework:
    """`obstacles` are sentences on why it cannot be done."""

    draft: Draft
    obstacles: list[str] = field(default_factory=list)
    _now: dict[Slot, tuple[Place, File | None]] = field(default_factory=dict)
    _planned: dict[Slot, Held | None] = field(default_factory=dict)

    async def load(self, places: Iterable[Place]) -> None:
        """Read the files at these places, which must come before anything is asked or planned of them."""
        new: dict[Slot, Place] = {}
        for place in places:
            if _slot(place) not in self._now:
                new.setdefault(_slot(place), place)
        for (slot, place), file in zip(new.items(), await self.draft.read_many(list(new.values())), strict=True):
            if file and place.mount.folder and file.path != place.path:
                self.mistakable(place.path, file.path)
            place = place.spelt(file.path) if file else place
            self._now[slot] = place, file
            self._planned[slot] = file and Held(place, file.data, slot)

    def mistakable(self, path: str, twin: str) -> None:
        """On a disk these can be two files, which history cannot tell apart."""
        self.obstacles.append(f"{path} differs from {twin} only in spelling, so they could be mixed up.")

    def get(self, place: Place) -> Held | None:
        return self._planned[_slot(place)]

    def set(self, place: Place, held: Held | None) -> None:
        self._planned[_slot(place)] = held

    async def finish(self, what: str) -> list[Outcome]:
        """Put the plan in the draft. `what` is the work, for the refusal if there are obstacles."""
        await self._check_names()
        if self.obstacles:
            named = list(dict.fromkeys(self.obstacles))
            more = f" So are {len(named) - 10:,} more." if len(named) > 10 else ""
            message = f"{what} would overwrite later work, so nothing was changed. {' '.join(named[:10])}{more}"
            raise ShelfError("conflict", f"{message} Take back that work first, or edit by hand.")
        outcomes, moved = [], set()
        for slot, held in self._planned.items():
            place, old = self._now[slot]
            if held and held.origin and self._is_move(slot, held):
                source, file = self._now[held.origin]
                assert file is not None
                self.draft.move(source, file, held.place, held.data, "undo")
                outcomes.append(Outcome(file.path, file.data, held.place.path, held.data))
                moved.add(held.origin)
            elif held and (old is None or old.data != held.data):
                self.draft.put(place if old else held.place, old, held.data, "undo")
                outcomes.append(Outcome(place.path, old and old.data, place.path, held.data))
        for slot, (place, old) in self._now.items():
            if old and self._planned[slot] is None and slot not in moved:
                self.draft.remove(place, old, "undo")
                outcomes.append(Outcome(old.path, old.data, old.path, None))
        return sorted(outcomes, key=lambda outcome: outcome.path)

    def _is_move(self, slot: Slot, held: Held) -> bool:
        place, old = self._now[slot]
        if held.origin == slot:
            return held.place.inner != place.inner
        return old is None and held.origin is not None and self._planned[held.origin] is None

    async def _check_names(self) -> None:
        """Find new files whose names a folder has taken, or that would lie under a file."""
        new = [held.place for slot, held in self._planned.items() if held and self._now[slot][1] is None]
        going = {place.key for slot, (place, old) in self._now.items() if old and self._planned[slot] is None}
        for place, found in zip(new, await self.draft.view.locate(new), strict=True):
            if found.kind == "under a file" and paths.fold(found.path) not in going:
                self.obstacles.append(f"A file has taken the name of a folder of {place.path}.")
            if found.kind == "folder" and not going >= {p.key for p in (await self.draft.view.all_at(place))[1]}:
                self.obstacles.append(f"{place.path} is a folder now.")


def _slot(place: Place) -> Slot:
    return place.mount.tree, paths.fold(place.inner)
