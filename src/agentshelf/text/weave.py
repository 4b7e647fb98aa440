"""Following each line of a file through its revisions.

A weave holds every line that the file has had, in one order. A line that was removed stays in its place, out of sight,
so it can come back there, and is the same line when it does.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from agentshelf.text import diff, lines
from agentshelf.text.align import Run, align, are_all_differences
from agentshelf.text.diff import Hunk


class Replacement(NamedTuple):
    """Lines that took the place of others, from the index `start` of the older text."""

    start: int
    removed: list[str]
    added: list[str]


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """What one change did to the lines of a file.

    Attributes:
        is_append: It added to the end, whatever was there.
        reverses: The changes that it took back, if it was an undo or a restore.
        restores: The change just after which the file last had the text that this restore gave it.
    """

    change: int
    replacements: Sequence[Replacement]
    is_append: bool = False
    reverses: Container[int] = ()
    restores: int | None = None


@dataclass(slots=True, eq=False)
class Line:
    """One line, for all its life.

    Attributes:
        events: Each time that it came or went, oldest first. A line that was never touched has none.
        gap: The removed lines between it and the line above.
        replaced: The removed lines in whose place it stands. They come after `gap`.
        replaced_below: More of those, which come after it. Only a line that was brought back has any.
    """

    text: str = ""
    events: tuple["Event", ...] = ()
    gap: Sequence["Line"] = ()
    replaced: Sequence["Line"] = ()
    replaced_below: Sequence["Line"] = ()

    def was_there_after(self, change: int) -> bool:
        later = next((event for event in self.events if event.change > change), None)
        if later:
            return not later.is_there
        return self.events[-1].is_there if self.events else True


@dataclass(slots=True, eq=False)
class Edit:
    """One replacement, as it was made in the weave. `below` is None at the end of the file.

    Attributes:
        covered: The lines that were out of sight at the very place where it was made.
        preceding: Those that were out of sight just above the lines that it removed.
        following: Those just below them.
    """

    step: Step
    removed: list[Line]
    above: Line | None
    below: Line | None
    covered: Sequence[Line] = ()
    preceding: Sequence[Line] = ()
    following: Sequence[Line] = ()
    added: list[Line] = field(default_factory=list)


class Event(NamedTuple):
    """A line came or went."""

    edit: Edit
    is_there: bool

    @property
    def change(self) -> int:
        return self.edit.step.change


def replacements(
    old: str, new: str, touched: Sequence[Hunk] | None, *, sure: bool, exact: bool = False
) -> list[Replacement]:
    """What became of the lines of a text. Each line has a line end here, so that gaining one is no change.

    Args:
        touched: The only places that may have changed, if the change knew them.
        sure: Whether lines that may be another record's count as changed.
        exact: Whether all lines in the `touched` places did change, however alike they are.
    """
    old = lines.finished(old, lines.ending_near(old, len(old)) or lines.ending_near(new, 0) or "\n")
    new = lines.finished(new, lines.ending_near(new, len(new)) or lines.ending_near(old, 0) or "\n")
    if touched is None and new.startswith(old):
        added = lines.split(new[len(old) :])
        return [Replacement(old.count("\n"), [], added)] if added else []
    before, after = lines.split(old), lines.split(new)
    if exact and touched is not None and are_all_differences(before, after, touched):
        return _replacements(touched, before, after)
    return _replacements(diff.hunks(before, after, sure=sure, touched=touched), before, after)


def _replacements(hunks: Sequence[Hunk], old: list[str], new: list[str]) -> list[Replacement]:
    return [Replacement(start, old[start:end], new[new_start:new_end]) for start, end, new_start, new_end in hunks]


class Weave:
    """The lines of a file whose text is `now`, followed through the steps that led to it."""

    def __init__(self, steps: Sequence[Step], now: Sequence[str]) -> None:
        growth = sum(len(each.added) - len(each.removed) for step in steps for each in step.replacements)
        self.present = [Line() for _ in range(len(now) - growth)]
        self.edits: list[Edit] = []
        self._end = Line()
        for step in steps:
            found = step.replacements if step.restores is None else self._way_back_to(step.restores)
            # From the bottom, so that the indexes of the others still hold.
            for replacement in reversed(found):
                self._replace(step, replacement)
        for line, text in zip(self.present, now, strict=True):
            line.text = text

    def all_lines(self) -> Iterator[Line]:
        """Every line that there has been, in order."""
        for line in self.present:
            yield from line.gap
            yield from line.replaced
            yield line
            yield from line.replaced_below
        yield from self._end.gap

    def _way_back_to(self, change: int) -> list[Replacement]:
        """What brings back the very lines that were there just after a change. Comparing texts could only guess."""
        then = [line for line in self.all_lines() if line.was_there_after(change)]
        places = {line: index for index, line in enumerate(self.present)}
        kept = [Run(places[line], index, 1) for index, line in enumerate(then) if line in places]
        hunks = diff.between(kept, len(self.present), len(then))
        return _replacements(hunks, [line.text for line in self.present], [line.text for line in then])

    def _replace(self, step: Step, replacement: Replacement) -> None:
        start, end = replacement.start, replacement.start + len(replacement.removed)
        removed = self.present[start:end]
        below = self.present[end] if end < len(self.present) else None
        edit = Edit(step, removed, self.present[start - 1] if start else None, below)
        below = below or self._end
        if step.reverses:
            _set_free(edit.above, removed[0] if removed else below, below, step.reverses)

        # All that lies between the line above and the line below, in three parts.
        upper = list(removed[0].gap if removed else below.gap)
        middle: list[Line] = []
        lower = list(below.gap) if removed else []
        for line, text in zip(removed, replacement.removed, strict=True):
            middle += [*(line.gap if middle else ()), *line.replaced, line, *line.replaced_below]
            line.text = text
            line.gap = line.replaced = line.replaced_below = ()
            line.events += (Event(edit, False),)
        just_removed = set(removed)
        if removed:
            edit.covered = [line for line in middle if line not in just_removed]
            edit.preceding, edit.following = upper, lower
        else:
            edit.covered = upper

        returning = _returning(step, [*upper, *middle, *lower], just_removed, replacement.added)
        edit.added = [returning.get(index) or Line(text) for index, text in enumerate(replacement.added)]
        for line in edit.added:
            line.events += (Event(edit, True),)
        if returning:
            below.gap = _bury_around(edit, [*upper, *middle, *lower])
        elif edit.added:
            edit.added[0].gap, edit.added[0].replaced, below.gap = upper, middle, lower
        else:
            below.gap = [*upper, *middle, *lower]
        self.present[start:end] = edit.added
        self.edits.append(edit)


def _returning(step: Step, hidden: list[Line], just_removed: set[Line], added: list[str]) -> dict[int, Line]:
    """The lines that a reversal brings back, by their index among those that it adds."""
    if not step.reverses:
        return {}
    hidden = [line for line in hidden if line not in just_removed and _was_lost_to(line, step.reverses)]
    # They can come back among others, as in a file that was changed while it was in another tree.
    runs = align([f"{lines.bare(line.text)}\n" for line in hidden], [f"{lines.bare(text)}\n" for text in added], None)
    return {run.new_start + offset: hidden[run.start + offset] for run in runs for offset in range(run.length)}


def _set_free(above: Line | None, first: Line, below: Line, reverses: Container[int]) -> None:
    """Lines that a neighbour replaced may be about to come back beside it. Then they belong in the gap."""
    if above and any(_was_lost_to(line, reverses) for line in above.replaced_below):
        first.gap, above.replaced_below = [*above.replaced_below, *first.gap], ()
    if any(_was_lost_to(line, reverses) for line in below.replaced):
        below.gap, below.replaced = [*below.gap, *below.replaced], ()


def _was_lost_to(line: Line, changes: Container[int]) -> bool:
    """Whether a hidden line was there before some changes, and one of them removed it."""
    first = next((event for event in line.events if event.change in changes), None)
    return first is not None and not first.is_there


def _bury_around(edit: Edit, order: list[Line]) -> list[Line]:
    """Keep hidden lines in their order among those that came back. Returns those that belong below them all."""
    added, removed = set(edit.added), set(edit.removed)
    returned = [index for index, line in enumerate(order) if line in added]
    touched = [index for index, line in enumerate(order) if line in added or line in removed]
    for above, index in pairwise(returned):
        order[index].gap = order[above + 1 : index]
    edit.added[0].gap = order[: touched[0]]
    edit.added[0].replaced = order[touched[0] : returned[0]]
    edit.added[-1].replaced_below = order[returned[-1] + 1 : touched[-1] + 1]
    rest = order[touched[-1] + 1 :]
    appended = edit.added[edit.added.index(order[returned[-1]]) + 1 :]
    if appended and edit.below is None and not removed:
        # The undo kept appends, and what was cut from the end belongs before those.
        appended[0].gap = rest
        return []
    return rest
