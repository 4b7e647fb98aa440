"""Following each line of a file through its revisions.

A weave holds every line that the file has had, in one order. A line that was removed stays in its place, out of sight,
so it can come back there, and is the same line when it does.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from agentshelf.text import diff, lines
from agentshelf.text.align import common_subsequence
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
        is_reversal: It was an undo or a restore, so what it adds may be lines that the file had before.
        reverses: The changes that it took back, if they are known.
    """

    change: int
    replacements: Sequence[Replacement]
    is_append: bool = False
    is_reversal: bool = False
    reverses: Collection[int] = ()


@dataclass(slots=True, eq=False)
class Line:
    """One line, for all its life.

    Attributes:
        events: Each time that it came or went, oldest first. A line that was never touched has none.
        gap: The removed lines between it and the line above.
        replaced: The removed lines in whose place it stands. They come after `gap`.
    """

    text: str = ""
    events: tuple["Event", ...] = ()
    gap: Sequence["Line"] = ()
    replaced: Sequence["Line"] = ()


@dataclass(slots=True, eq=False)
class Edit:
    """One replacement, as it was made in the weave. `below` is None at the end of the file.

    Attributes:
        covered: The lines that were out of sight at the very place where it was made.
        following: Those that were out of sight just below the lines that it removed.
    """

    step: Step
    removed: list[Line]
    above: Line | None
    below: Line | None
    covered: Sequence[Line] = ()
    following: Sequence[Line] = ()
    added: list[Line] = field(default_factory=list)


class Event(NamedTuple):
    edit: Edit
    is_there: bool


def replacements(old: str, new: str, touched: Sequence[Hunk] | None, *, sure: bool) -> list[Replacement]:
    """What became of the lines of a text. Each line has a line end here, so that gaining one is no change.

    Args:
        touched: The only places that may have changed, if the change knew them.
        sure: Whether lines that may be another record's count as changed.
    """
    old = lines.finished(old, lines.ending_near(old, len(old)) or lines.ending_near(new, 0) or "\n")
    new = lines.finished(new, lines.ending_near(new, len(new)) or lines.ending_near(old, 0) or "\n")
    if touched is None and new.startswith(old):
        added = lines.split(new[len(old) :])
        return [Replacement(old.count("\n"), [], added)] if added else []
    before, after = lines.split(old), lines.split(new)
    return [
        Replacement(hunk.start, before[hunk.start : hunk.end], after[hunk.new_start : hunk.new_end])
        for hunk in diff.hunks(before, after, sure=sure, touched=touched)
    ]


class Weave:
    """The lines of a file whose text is `now`, followed through the steps that led to it."""

    def __init__(self, steps: Sequence[Step], now: Sequence[str]) -> None:
        growth = sum(len(each.added) - len(each.removed) for step in steps for each in step.replacements)
        self.present = [Line() for _ in range(len(now) - growth)]
        self.edits: list[Edit] = []
        self._end = Line()
        for step in steps:
            # From the bottom, so that the indexes of the others still hold.
            for replacement in reversed(step.replacements):
                self._replace(step, replacement)
        for line, text in zip(self.present, now, strict=True):
            line.text = text

    def all_lines(self) -> Iterator[Line]:
        """Every line that there has been, in order."""
        for line in self.present:
            yield from line.gap
            yield from line.replaced
            yield line
        yield from self._end.gap

    def _replace(self, step: Step, replacement: Replacement) -> None:
        start, end = replacement.start, replacement.start + len(replacement.removed)
        removed = self.present[start:end]
        below = self.present[end] if end < len(self.present) else None
        edit = Edit(step, removed, self.present[start - 1] if start else None, below)
        below = below or self._end

        # All that lies between the line above and the line below, in three parts.
        upper = list(removed[0].gap if removed else below.gap)
        middle: list[Line] = []
        lower = list(below.gap) if removed else []
        for line, text in zip(removed, replacement.removed, strict=True):
            middle += [*(line.gap if middle else ()), *line.replaced, line]
            line.text, line.gap, line.replaced = text, (), ()
            line.events += (Event(edit, False),)
        just_removed = set(removed)
        edit.covered = [line for line in middle if line not in just_removed] if removed else upper
        edit.following = lower

        returning = _returning(step, [*upper, *middle, *lower], just_removed, replacement.added)
        edit.added = [returning.get(index) or Line(text) for index, text in enumerate(replacement.added)]
        for line in edit.added:
            line.events += (Event(edit, True),)
        if returning:
            below.gap = _bury_around(edit, [line for line in (*upper, *middle, *lower) if line not in just_removed])
        elif edit.added:
            edit.added[0].gap, edit.added[0].replaced, below.gap = upper, middle, lower
        else:
            below.gap = [*upper, *middle, *lower]
        self.present[start:end] = edit.added
        self.edits.append(edit)


def _returning(step: Step, hidden: list[Line], just_removed: set[Line], added: list[str]) -> dict[int, Line]:
    """The lines that a reversal brings back, by their index among those that it adds."""
    if not step.is_reversal:
        return {}
    hidden = [line for line in hidden if line not in just_removed]
    # Equal lines may have been removed here by several changes.
    hidden = [line for line in hidden if line.events[-1].edit.step.change in step.reverses] or hidden
    runs = common_subsequence([lines.bare(line.text) for line in hidden], [lines.bare(text) for text in added])
    return {run.new_start + offset: hidden[run.start + offset] for run in runs for offset in range(run.length)}


def _bury_around(edit: Edit, hidden: list[Line]) -> list[Line]:
    """Keep hidden lines in their order among those that came back. Returns those that belong below them all."""
    returned = set(edit.added)
    gap: list[Line] = []
    for line in hidden:
        if line in returned:
            line.gap, gap = gap, []
        else:
            gap.append(line)
    edit.added[0].replaced = edit.removed
    return gap
