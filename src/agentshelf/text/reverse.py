"""Taking some steps out of a weave, and keeping all the others."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from agentshelf.text import diff, lines, outline
from agentshelf.text.align import Run
from agentshelf.text.diff import Hunk
from agentshelf.text.weave import Edit, Event, Line, Step, Weave


@dataclass(frozen=True, slots=True)
class Reversed:
    """A text without some of its changes. It is of no use if anything is `in_the_way`.

    Attributes:
        hunks: Exactly how it differs from the present text.
        ends_in_later_work: Whether its last line was written by a change that stays.
        in_the_way: For each later change that overlaps, the numbers of its lines in the present text.
    """

    lines: list[str]
    hunks: list[Hunk]
    ends_in_later_work: bool
    in_the_way: dict[int, list[range]]


def reverse(weave: Weave, changes: Collection[int]) -> Reversed:
    return _Reversal(weave, changes).result()


def in_force(reversals: Mapping[int, Container[int]], going: Collection[int]) -> dict[int, Container[int]]:
    """Those undos and restores, each with the changes that it took back, that stay and were not taken back."""
    found: dict[int, Container[int]] = {}
    for change in sorted(reversals, reverse=True):
        if change not in going and not any(change in taken_back for taken_back in found.values()):
            found[change] = reversals[change]
    return found


def standing(changes: Sequence[int], reversals: Mapping[int, Container[int]]) -> list[int]:
    """Of the changes that made one thing come and go by turns, those that count despite the reversals in force.

    A reversal and the changes that it took back cancel out, in pairs. One that is left over counts: an undo may
    remove a line for the sake of an older change, and it leaves alone a line that someone has mended.
    """
    cancelled: set[int] = set()
    for reversal, taken_back in reversals.items():
        its = [change for change in changes if change in taken_back]
        if len(its) % 2 == 0:
            cancelled.update(its)
        elif reversal in changes:
            cancelled.update([*its, reversal])
    return [change for change in changes if change not in cancelled]


class _Reversal:
    """Works out one undo. Here a change that is undone is said to *go*, and one that is kept to *stay*."""

    def __init__(self, weave: Weave, changes: Collection[int]) -> None:
        self._weave = weave
        steps = [edit.step for edit in weave.edits]
        self._reversals = in_force({step.change: step.reverses for step in steps if step.reverses}, changes)
        # What a restore has taken back already is not taken back again.
        self._changes = {change for change in changes if not any(change in each for each in self._reversals.values())}
        self._order = list(weave.all_lines())
        self._numbers = {line: number for number, line in enumerate(weave.present)}
        self._events = {line: self._standing_events(line) for line in self._order if line.events}
        self._to_remove = {line for line in self._events if line in self._numbers and not self._belongs(line)}
        self._to_restore = {line for line in self._events if line not in self._numbers and self._belongs(line)}
        self._mending: set[Edit] = set()
        self._leave_what_was_mended()
        self._restore_dividers()

    def result(self) -> Reversed:
        kept = [line for line in self._order if self._is_kept(line)]
        runs = [Run(self._numbers[line], index, 1) for index, line in enumerate(kept) if line in self._numbers]
        in_the_way: dict[int, list[range]] = {}
        for edit in self._weave.edits:
            if not self._goes(edit) and edit not in self._mending and self._is_in_the_way(edit):
                in_the_way.setdefault(edit.step.change, []).append(self._place_of(edit))
        last_writer = self._writer(kept[-1]) if kept else None
        return Reversed(
            [line.text for line in kept],
            diff.between(runs, len(self._numbers), len(kept)),
            last_writer is not None and not self._goes(last_writer),
            {change: sorted(ranges, key=min) for change, ranges in in_the_way.items()},
        )

    def _goes(self, edit: Edit) -> bool:
        return edit.step.change in self._changes

    def _standing_events(self, line: Line) -> list[Event]:
        changes = standing([event.change for event in line.events], self._reversals)
        return [event for event in line.events if event.change in changes]

    def _belongs(self, line: Line) -> bool:
        """Whether a line would be there if only the changes that stay had been made."""
        staying = [event for event in self._events[line] if not self._goes(event.edit)]
        return staying[-1].is_there if staying else not line.events[0].is_there

    def _is_kept(self, line: Line) -> bool:
        return line in self._to_restore or (line in self._numbers and line not in self._to_remove)

    def _writer(self, line: Line | None) -> Edit | None:
        """The edit that last put a line there, unless it was there from the start."""
        events = self._events.get(line, ()) if line else ()
        return next((event.edit for event in reversed(events) if event.is_there), None)

    def _still_done(self, edit: Edit, touched: list[Line]) -> list[Line]:
        """Those of the lines that an edit touched, for which it was not taken back."""
        return [line for line in touched if any(event.edit is edit for event in self._events[line])]

    def _leave_what_was_mended(self) -> None:
        """Lines that someone has typed in again, in their place, must not come back a second time."""
        places = {line: place for place, line in enumerate(self._order)}
        counts = Counter(line.text for line in self._weave.present)
        for edit in self._weave.edits:
            lost = [line for line in edit.removed if line in self._to_restore and line.events[-1].edit is edit]
            if (
                not lost
                or not self._goes(edit)
                or any(_has_text(line) for line in edit.added if line in self._to_remove)
            ):
                continue
            above, below = range(places[lost[0]] - 1, -1, -1), range(places[lost[-1]] + 1, len(self._order))
            for later in (self._next_writer(above), self._next_writer(below)):
                if later is None or later.step.change < edit.step.change or not _types_again(later, lost):
                    continue
                # A log gets the same line again and again. That is a new entry, and mends nothing.
                if not later.step.is_append or any(counts[line.text] <= 1 for line in lost if _has_text(line)):
                    self._to_restore.difference_update(lost)
                    self._mending.add(later)

    def _restore_dividers(self) -> None:
        """A record that comes back gets its divider back too.

        If it was replaced by several records, the last of those took its divider over. That one may have been
        deleted since, together with the divider.
        """
        for edit in self._weave.edits:
            if not self._goes(edit) or self._to_restore.isdisjoint(edit.removed):
                continue
            if not any(_is_divider(line) for line in edit.added if line in self._to_remove):
                continue
            last = edit.added[-1].events[-1]
            if not last.is_there and not self._goes(last.edit) and edit.below in last.edit.removed:
                deleted_below = last.edit.removed[last.edit.removed.index(edit.below) :]
                dividers = takewhile(_is_divider, deleted_below)
                self._to_restore.update(line for line in dividers if line not in self._numbers)

    def _next_writer(self, places: range) -> Edit | None:
        """The edit that wrote the first line here that is not blank.

        Lines that the undo restores are skipped, and so are those that an undone change wrote.
        """
        for place in places:
            line = self._order[place]
            writer = self._writer(line)
            if _has_text(line) and line not in self._to_restore and not (writer and self._goes(writer)):
                return writer
        return None

    def _is_in_the_way(self, edit: Edit) -> bool:
        removed, added = self._still_done(edit, edit.removed), self._still_done(edit, edit.added)
        if self._has_no_known_order(edit):
            return True
        if removed:
            return self._overwrites(edit, removed, added) or self._removes_what_moved(edit, removed)
        if not added or edit.removed or _carries_appends(edit, added):
            return False
        return self._intrudes(edit)

    def _overwrites(self, edit: Edit, removed: list[Line], added: list[Line]) -> bool:
        """Whether an edit changed lines that are to go, or the place or the record of lines that are to come back."""
        if any(line in self._to_restore for line in edit.covered):
            return True
        if self._lives_on(added) and any(self._was_written_by_what_goes(line, edit) for line in removed):
            return True
        following = [line.text for line in edit.following if line in self._to_restore]
        return outline.changes_owner(_texts(removed), _texts(added), following)

    def _removes_what_moved(self, edit: Edit, removed: list[Line]) -> bool:
        """Whether lines that are to go live on at another place, or are to come back at one though they were deleted.

        The weave has a move as a removal and an addition, so only their text shows these to be the same lines.
        """
        taken = [line for line in removed if self._was_written_by_what_goes(line, edit)]
        if not taken:
            return False
        writers = {line.events[0].edit.step for line in taken}
        elsewhere = {line.text for line in self._to_restore if line.events[-1].edit.step in writers}
        for other in self._edits_by_step[edit.step]:
            elsewhere.update(line.text for line in other.added if line.text in self._kept_texts)
        moved = [line.text for line in taken if line.text in elsewhere]
        # A line such as `status: todo` turns up elsewhere by chance.
        return len(moved) == len(taken) or any(self._is_distinctive(text) for text in moved)

    def _is_distinctive(self, text: str) -> bool:
        """Whether a text has stood nowhere but at the two ends of one move."""
        return any(map(str.isalnum, text)) and self._counts[text] == 2

    @cached_property
    def _kept_texts(self) -> set[str]:
        return {line.text for line in self._order if self._is_kept(line)}

    @cached_property
    def _edits_by_step(self) -> dict[Step, list[Edit]]:
        found = defaultdict(list)
        for edit in self._weave.edits:
            found[edit.step].append(edit)
        return found

    def _has_no_known_order(self, edit: Edit) -> bool:
        """Whether a reversal brought lines from before the weave to a place where others are to come back."""
        if not edit.step.reverses:
            return False
        strangers = [line for line in edit.added if line.events[0].edit is edit and self._belongs(line)]
        is_beside = any(line in self._to_restore and _has_text(line) for line in (*edit.preceding, *edit.following))
        return len(strangers) > 1 and is_beside

    def _was_written_by_what_goes(self, line: Line, remover: Edit) -> bool:
        """Whether an edit would not have found a line there, if only the changes that stay had been made."""
        earlier = [event for event in self._events[line] if event.change < remover.step.change]
        staying = [event for event in earlier if not self._goes(event.edit)]
        was_there = staying[-1].is_there if staying else not line.events[0].is_there
        return _has_text(line) and bool(earlier) and self._goes(earlier[-1].edit) and not was_there

    def _intrudes(self, edit: Edit) -> bool:
        """Whether an insertion was made where lines are to come back, or in a record that is to go."""
        if edit.step.is_append or not self._lives_on(edit.added):
            return False
        lost = {line.text for line in edit.covered if line in self._to_restore and _has_text(line)}
        if edit.below is None and not edit.step.reverses:
            return any(self._is_its_own(text, edit) for text in lost.intersection(_texts(edit.added)))
        if lost:
            return True
        writer = self._writer(edit.above)
        if writer is None or not self._goes(writer):
            return False
        if edit.below and writer is self._writer(edit.below) and _has_text(edit.below):
            return True
        return outline.changes_owner(_texts(writer.added), _texts(writer.removed), _texts(edit.added))

    def _is_its_own(self, text: str, edit: Edit) -> bool:
        """Whether a lost line that an edit wrote again tells its record from others, as `status: todo` does not."""
        return any(map(str.isalnum, text)) and self._counts[text] - _texts(edit.added).count(text) == 1

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(_texts(self._order))

    def _lives_on(self, some: Sequence[Line]) -> bool:
        """Whether any of these lines is kept, or was changed into one that is."""
        waiting, seen = list(some), set()
        while waiting:
            line = waiting.pop()
            if self._belongs(line):
                return True
            staying = [event.edit for event in self._events[line] if not self._goes(event.edit)]
            if staying and staying[-1] not in seen:
                seen.add(staying[-1])
                waiting += staying[-1].added
        return False

    def _place_of(self, edit: Edit) -> range:
        numbers = [self._numbers[line] + 1 for line in edit.added if line in self._numbers]
        if not numbers:
            earlier = self._order[: self._order.index((edit.added or edit.removed)[0])]
            numbers = [min(sum(line in self._numbers for line in earlier) + 1, max(len(self._numbers), 1))]
        return range(numbers[0], numbers[-1] + 1)


def _texts(some: Sequence[Line]) -> list[str]:
    return [line.text for line in some]


def _has_text(line: Line) -> bool:
    return bool(line.text.strip())


def _is_divider(line: Line) -> bool:
    return outline.is_divider(line.text)


def _carries_appends(edit: Edit, new: list[Line]) -> bool:
    """Whether an undo brought a whole file back, with `new` lines at its end that were added while it was away."""
    if edit.above or edit.below:
        return False
    earlier = [event.edit for event in edit.added[0].events if event.change < edit.step.change]
    return bool(earlier) and edit.added == [*earlier[-1].removed, *new]


def _types_again(edit: Edit, lost: Sequence[Line]) -> bool:
    """Whether an edit added the lost lines, blank ones aside, and not as a part of some other record."""
    wanted = [lines.bare(line.text) for line in lost if _has_text(line)]
    added = [lines.bare(line.text) for line in edit.added if _has_text(line)]
    for index, text in enumerate(added):
        if wanted and text == wanted[0] and added[index : index + len(wanted)] == wanted:
            others = added[:index] + added[index + len(wanted) :]
            has_a_rival = bool(outline.label(text)) and outline.label(text) in map(outline.label, others)
            return not has_a_rival and not outline.may_own(added[:index], text)
    return False
