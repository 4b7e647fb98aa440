"""Reading what each of a file's revisions did to its lines, for undo and blame."""

from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple, Self

from agentshelf.access.view import View
from agentshelf.offload import Job
from agentshelf.storage.history import Revision
from agentshelf.storage.lives import Undo
from agentshelf.text import costs, encoding, lines, weave
from agentshelf.text.weave import Replacement, Step, Weave


class Text(NamedTuple):
    """A file's bytes as lines can be followed through them. A binary file is one line, and no file is none."""

    text: str = ""
    codec: str = "utf-8"
    mark: bytes = b""
    is_binary: bool = False

    @classmethod
    def of(cls, data: bytes | None, version: str | None) -> Self:
        decoded = encoding.decode_losslessly(data or b"")
        if decoded is None:
            return cls(f"\0{version}\n", is_binary=True)
        return cls(decoded.text, decoded.codec, decoded.mark)

    @property
    def lines(self) -> list[str]:
        """Its lines, each with a line end."""
        return lines.split(lines.finished(self.text, lines.ending_near(self.text, len(self.text)) or "\n"))

    @property
    def sample(self) -> Self:
        """Its last line end and what follows, which is enough to tell how it is written."""
        return self._replace(text=self.text[max(self.text.rfind("\n") - 1, 0) :][:3])


@dataclass(frozen=True, slots=True)
class Difference:
    """What one revision did to a file's lines, and a sample of the text before and after."""

    replacements: list[Replacement]
    before: Text
    after: Text


class StepReader:
    """Remembers what it has read, so that asking again after a few more changes costs only those.

    `sure` is whether lines that may be another record's count as changed.
    """

    def __init__(self, job: Job, *, sure: bool) -> None:
        self.job = job
        self._sure = sure
        self._known: dict[tuple[str | None, str | None, int], Difference] = {}

    async def differences(
        self, view: View, before: Revision | None, revisions: Sequence[Revision], now: bytes | None
    ) -> list[Difference]:
        """`revisions` are oldest first, and come after `before`. The last of them left the bytes `now`."""
        earlier = [before, *revisions[:-1]]
        versions = [revision.version if revision else None for revision in earlier]
        keys = [(version, new.version, new.change) for version, new in zip(versions, revisions, strict=True)]
        oldest = next((index for index, key in enumerate(keys) if key not in self._known), len(keys))
        wanted = [revision for revision in reversed(earlier[oldest:]) if revision]
        new = Text.of(now, revisions[-1].version)
        async with aclosing(view.past.going_back(wanted)) as past:
            for index in reversed(range(oldest, len(keys))):
                data = await anext(past) if earlier[index] else None
                made = revisions[index]
                cost = _cost_of_comparing(data, new.text, made)
                old, difference = await self.job.run(cost, _compare, data, versions[index], new, made, self._sure)
                self._known[keys[index]], new = difference, old
        return [self._known[key] for key in keys]


def _compare(data: bytes | None, version: str | None, new: Text, made: Revision, sure: bool) -> tuple[Text, Difference]:
    old = Text.of(data, version)
    is_undo = made.action == "undo"
    replacements = weave.replacements(old.text, new.text, made.touched_lines, sure=sure, exact=is_undo)
    return old, Difference(replacements, old.sample, new.sample)


def _cost_of_comparing(old: bytes | None, new: str, made: Revision) -> float:
    if made.touched_lines is None and not made.is_append:
        return costs.of_aligning(old, new)
    touched = sum(end - start + new_end - new_start for start, end, new_start, new_end in made.touched_lines or ())
    return costs.of_splitting(old, new) + touched * costs.ALIGNED_LINE_SECONDS


def cost_of_weaving(differences: Sequence[Difference], now: Text) -> float:
    """The seconds that `weave_of` takes at worst, with a pass over its result."""
    changed = sum(len(each.removed) + len(each.added) for step in differences for each in step.replacements)
    return costs.of_reading_lines(now.text) + (changed + len(differences)) * costs.ALIGNED_LINE_SECONDS


def reversals(revisions: Sequence[Revision], undos: Sequence[Undo]) -> dict[int, Container[int]]:
    """The changes that each undo or restore among a file's revisions took back.

    An undo has a record of them. A restore took back all since the file last held the same bytes.
    """
    recorded = defaultdict(set)
    for undo in undos:
        recorded[undo.undo].add(undo.change)
    found: dict[int, Container[int]] = {}
    last_held: dict[str | None, int] = {}
    for revision in revisions:
        if revision.action == "undo":
            since_then = range(last_held.get(revision.version, -1) + 1, revision.change)
            found[revision.change] = recorded[revision.change] or since_then
        last_held[revision.version] = revision.change
    return found


def weave_of(
    before: Revision | None,
    revisions: Sequence[Revision],
    differences: Sequence[Difference],
    undos: Sequence[Undo],
    now: Text,
) -> Weave:
    """The lines of a file, from the revision `before` through later ones to its text `now`."""
    taken_back = reversals([before, *revisions] if before else revisions, undos)
    steps = []
    for revision, difference in zip(revisions, differences, strict=True):
        reverses = taken_back.get(revision.change, ())
        restores = None
        # A restore may go back to before these revisions.
        if isinstance(reverses, range) and reverses.start:
            restores = reverses.start - 1
        steps.append(Step(revision.change, difference.replacements, revision.is_append, reverses, restores))
    return Weave(steps, now.lines)
