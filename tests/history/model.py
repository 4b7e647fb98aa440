"""What history should do, worked out from files and records. It knows nothing of lines, diffs or the product."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from typing import NamedTuple


class Record(NamedTuple):
    """`made_by` is the change that wrote the record, and `set_by` the one that gave it this state."""

    state: str
    made_by: int
    set_by: int


class Snapshot(NamedTuple):
    """A file just after a change. `records` are by name, in order. A file that is not there has no path."""

    change: int
    path: str | None
    records: dict[str, Record]


NO_FILE = Snapshot(0, None, {})


@dataclass(eq=False)
class File:
    """One file in one tree. If it `has_travelled`, some of its text was written while it was in another.

    If it `has_two_pasts`, it was restored to a text that it had held twice. Either time's writers may be blamed.
    """

    life: list[Snapshot] = field(default_factory=list)
    has_travelled: bool = False
    has_two_pasts: bool = False

    @property
    def now(self):
        return self.life[-1]

    def at(self, change):
        return next((each for each in reversed(self.life) if each.change <= change), NO_FILE)

    def was_touched_by(self, change):
        return any(each.change == change for each in self.life)


@dataclass
class Change:
    """`kind` is write, append, undo or restore. `crossings` are files that left a tree, each with what it became.

    An undo `reverses` some changes to some files. A restore goes back to just after the change `restores`.
    """

    author: str
    kind: str
    crossings: list[tuple[File, File]] = field(default_factory=list)
    reverses: set[tuple[File, int]] = field(default_factory=set)
    restores: float = math.inf


class Event(NamedTuple):
    change: int
    old: object
    new: object


@dataclass(eq=False)
class Prospect:
    """What an undo may make of one file.

    Attributes:
        parts: The files of which it is made, oldest first. There are several after a move between trees, or after an
            append to the path of a deleted file.
        going: Each change that is taken back, with the part that it touched.
        restored: Those of them that a restore has taken back already.
        choices: For each record, the values that are right. None is no record.
    """

    parts: list[File]
    life: list[Snapshot]
    going: set[tuple[File, int]]
    restored: set[int] = field(default_factory=set)
    path: str | None = None
    choices: dict[str, list[Record | None]] = field(default_factory=dict)
    may_be_refused: bool = False
    must_be_refused: bool = False

    @property
    def now(self):
        return self.life[-1]

    @property
    def changes(self):
        return {change for _, change in self.going} - self.restored

    def arrival_of(self, name, until=math.inf):
        """The change that last wrote a record or brought it back."""
        arrivals = [new for old, new in pairwise([NO_FILE, *self.life]) if name in new.records.keys() - old.records]
        return max(each.change for each in arrivals if each.change <= until)


def tree_of(path):
    return path.split("/")[1]


def states_of(records):
    return {name: record.state for name, record in records.items()}


class Model:
    def __init__(self):
        self.files: list[File] = []
        self.changes: dict[int, Change] = {}

    def present(self):
        return {file.now.path: file for file in self.files if file.now.path}

    def new_file(self):
        self.files.append(File())
        return self.files[-1]

    def undone(self, besides=()):
        """Each file and change that stands undone, with its undo. The undos `besides` do not count."""
        standing = {}
        for number in sorted(self.changes.keys() - set(besides), reverse=True):
            for file, change in self.changes[number].reverses:
                if (file, number) not in standing:
                    standing[file, change] = number
        return standing

    def prospects(self, changes):
        """What undoing some changes may make of each file that they touched."""
        undone, found = self.undone(besides=changes), []
        for file in self.files:
            going = {(file, change) for change in changes if file.was_touched_by(change)} - undone.keys()
            if going:
                found.append(Prospect([file], list(file.life), going))
        self._join_crossings(found, changes)
        self._join_appends(found)
        for prospect in found:
            self._foresee(prospect)
            if self._finds_its_copy(prospect):
                raise NotModelledError
        return found

    def outcomes(self, prospects):
        """Each set of prospects that may rightly be held back, the smallest first."""
        certain = {each for each in prospects if each.must_be_refused}
        doubtful = [each for each in prospects if each.may_be_refused and each not in certain]
        for count in range(len(doubtful) + 1):
            for chosen in combinations(doubtful, count):
                yield from self._with_blocked(prospects, certain | set(chosen))

    def _with_blocked(self, prospects, held):
        """A file whose path is taken is held back too. Of two that want one path, either may be."""
        moving = [each for each in prospects if each not in held]
        leaving = {each.now.path for each in moving}
        wanted = Counter([*(self.present().keys() - leaving), *(each.path for each in moving)])
        blocked = [each for each in moving if each.path and wanted[each.path] > 1 and each.path != each.now.path]
        if not blocked:
            yield held
        for each in blocked:
            if each.path == blocked[0].path:
                yield from self._with_blocked(prospects, held | {each})

    def _join_crossings(self, prospects, changes):
        for number in sorted(changes):
            for source, target in self.changes[number].crossings:
                upper = next((each for each in prospects if (source, number) in each.going), None)
                lower = next((each for each in prospects if (target, number) in each.going), None)
                if upper and lower:
                    if upper is lower or upper.now.change != number or lower.life[0].change != number:
                        raise NotModelledError
                    upper.life.pop()
                    _join(prospects, upper, lower)

    def _join_appends(self, prospects):
        """An append to the path of a deleted file was meant for that file."""
        for file in self.files:
            first = file.life[0]
            if self.changes[first.change].kind != "append":
                continue
            deleted = [
                each
                for each in prospects
                if each.now.path is None
                and each.now.change in each.changes
                and each.now.change < first.change
                and each.life[-2].path == first.path
            ]
            if not deleted:
                continue
            lower = next((each for each in prospects if file in each.parts), Prospect([file], list(file.life), set()))
            if len(deleted) > 1 or len(deleted[0].parts) > 1 or any(each.path != first.path for each in lower.life):
                raise NotModelledError
            _join(prospects, deleted[0], lower)

    def _foresee(self, prospect):
        self._pass_over_what_was_restored(prospect)
        life = [NO_FILE, *prospect.life]
        names = dict.fromkeys(name for snapshot in life for name in snapshot.records)
        for name in names:
            values = [(snapshot.change, snapshot.records.get(name)) for snapshot in life]
            prospect.choices[name] = self._settle(prospect, values, lambda record: record and record.state)
        places = [(snapshot.change, snapshot.path) for snapshot in life if snapshot.path]
        path, *other_paths = self._settle(prospect, places, lambda path: path)
        existence = [(snapshot.change, True if snapshot.path else None) for snapshot in life]
        exists, *others = self._settle(prospect, existence, lambda there: there)
        if set(others) - {exists} or set(other_paths) - {path}:
            raise NotModelledError

        has_records = any(choices[0] for choices in prospect.choices.values())
        if not exists and any(any(choices) and not all(choices) for choices in prospect.choices.values()):
            raise NotModelledError
        if prospect.now.path is None and not exists and prospect.now.change not in prospect.changes:
            # Someone else has deleted it since. That stands, and is in the way unless the file was to go anyhow.
            first = min(change for _, change in prospect.going)
            was_there = any(old.path for old, new in pairwise(life) if new.change == first)
            prospect.may_be_refused, prospect.must_be_refused = was_there, False
        elif exists or has_records:
            prospect.path = path
        if self._has_rivals_for_a_place(prospect) or _has_work_inside_what_goes(prospect):
            prospect.may_be_refused = True
        if self._has_been_away(prospect):
            prospect.may_be_refused = True

    def _finds_its_copy(self, prospect):
        """Whether another file at its path has had the same text, as two empty ones do."""
        there = self.present().get(prospect.path)
        if there is None or there in prospect.parts:
            return False
        names = {name for name, choices in prospect.choices.items() if any(choices)}
        return any(each.path and each.records.keys() == names for each in there.life)

    def _has_been_away(self, prospect):
        """Whether the file has since come back from another tree, where its own tree's past could not follow it."""
        if not any(part.has_travelled for part in prospect.parts):
            return False
        first = min(change for _, change in prospect.going)
        return any(each.change > first and each.path is None for each in prospect.life)

    def _pass_over_what_was_restored(self, prospect):
        """A restore has taken back all the changes since the one that it went back to."""
        staying = [each.change for each in prospect.life if each.change not in prospect.changes]
        for number in staying:
            restored = {change for change in prospect.changes if self.changes[number].restores < change < number}
            if not restored:
                continue
            if any(self.changes[later].kind in ("undo", "restore") for later in staying if later > number):
                raise NotModelledError
            # Going back to one change may be the same as going back to a later one.
            texts = [states_of(each.records) for each in prospect.life if min(restored) <= each.change <= number]
            if texts[-1] in texts[:-1]:
                raise NotModelledError
            prospect.restored |= restored

    def _settle(self, prospect, values, meaning):
        """The right values for one thing, such as a record or the path, which has had these values."""
        events = [
            Event(change, old, new) for (_, old), (change, new) in pairwise(values) if meaning(old) != meaning(new)
        ]
        now = values[-1][1]
        while events and events[0].change not in prospect.changes:
            events.pop(0)
        if not events:
            return [now]
        original = events[0].old
        standing = self._without_undone(events, prospect)
        staying = [event for event in standing if event.change not in prospect.changes]
        if not staying:
            return [original]
        latest = staying[-1].new
        if len(staying) == 1 and meaning(latest) == meaning(original):
            return [latest]

        prospect.may_be_refused = True
        # A restore or an undo may have put back just what the changes left. Then nothing of the later work remains.
        if self.changes[staying[-1].change].kind in ("undo", "restore"):
            if any(meaning(event.new) == meaning(latest) for event in events if event.change in prospect.changes):
                return [latest, *(event.old for event in events if event.change in prospect.changes)]
        elif latest is not None:
            was_mended = any(meaning(event.new) == meaning(original) for event in staying)
            is_new = all(meaning(event.old) != meaning(latest) for event in events)
            prospect.must_be_refused |= is_new and not was_mended
        return [latest]

    def _without_undone(self, events, prospect):
        """The events, less those that stay and were undone at once, and less their undos."""
        left = []
        for event in events:
            reversed_ = {change for _, change in self.changes[event.change].reverses}
            is_pair = left and left[-1].change in reversed_ and left[-1].old == event.new
            if is_pair and prospect.changes.isdisjoint([event.change, left[-1].change]):
                left.pop()
            else:
                left.append(event)
        return left

    def _has_rivals_for_a_place(self, prospect):
        """Whether a record was put just where another is to come back, so that nothing tells their order."""
        now = list(prospect.now.records)
        for name, choices in prospect.choices.items():
            if name in now or not any(choices):
                continue
            # It may have been a part of something larger, which was undone without it.
            undone = {number for change in self.changes.values() for _, number in change.reverses}
            if any(record.made_by in undone for record in choices if record):
                return True
            then = list(next(each.records for each in reversed(prospect.life) if name in each.records))
            above = [now.index(other) for other in then[: then.index(name)] if other in now]
            below = [now.index(other) for other in then[then.index(name) :] if other in now]
            between = now[max(above, default=-1) + 1 : min(below, default=len(now))]
            if any(self.changes[prospect.arrival_of(other)].kind != "append" for other in between):
                return True
        return False


class NotModelledError(Exception):
    """The model does not say what should happen here, so the step is left out."""


def _has_work_inside_what_goes(prospect):
    """Whether a record that stays was put among those that one change wrote, which may be one piece of text."""
    for snapshot in prospect.life:
        writers = [record.made_by for record in snapshot.records.values()]
        bringers = [prospect.arrival_of(name, snapshot.change) for name in snapshot.records]
        setters = [record.set_by for record in snapshot.records.values()]
        for above, below in zip(setters, writers[2:], strict=False):
            if above == below and above in prospect.changes:
                return True
        for makers in (writers, bringers):
            for index, maker in enumerate(makers):
                around = set(makers[:index]) & set(makers[index:]) & prospect.changes
                if maker not in prospect.changes and around:
                    return True
    return False


def _join(prospects, upper, lower):
    upper.parts += lower.parts
    upper.life += lower.life
    upper.going |= lower.going
    if lower in prospects:
        prospects.remove(lower)
