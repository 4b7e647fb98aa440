"""Which changes made the lines of a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations.checks import check_range
from agentshelf.operations.read import whole_file
from agentshelf.operations.steps import Difference, StepReader, Text, cost_of_weaving, weave_of
from agentshelf.records import BlameLine
from agentshelf.storage.history import Revision
from agentshelf.storage.lives import Undo
from agentshelf.text import encoding, lines
from agentshelf.text.display import counted
from agentshelf.text.weave import Edit, Line

_LEAST_LIKENESS = 50
_WHOLE_HISTORY = "Look at the history of the whole file, and not of a line."


@dataclass(frozen=True, slots=True)
class _Life:
    """All that a file's lines can be followed through. `now` is its present text."""

    revisions: list[Revision]
    differences: list[Difference]
    undos: Sequence[Undo]
    now: Text

    @property
    def cost(self) -> float:
        return cost_of_weaving(self.differences, self.now)

    def writers(self) -> list[int]:
        """For each line, the change that wrote it."""
        return [line.events[0].change for line in self._lines()]

    def changes_of(self, number: int) -> set[int]:
        present = self._lines()
        if number > len(present):
            raise ShelfError("bad_argument", f"line is past the end: the file has {counted(len(present), 'line')}.")
        changes: set[int] = set()
        line: Line | None = present[number - 1]
        while line:
            changes |= {event.change for event in line.events if event.is_there}
            line = _made_from(line, line.events[0].edit)
        return changes

    def _lines(self) -> list[Line]:
        return weave_of(None, self.revisions, self.differences, self.undos, self.now).present


async def blame(view: View, path: str) -> list[BlameLine]:
    """Who wrote each line. One that an undo or restore brought back is still its writer's."""
    job = Job(view.access.author, _WHOLE_HISTORY)
    text, life = await _follow(view, job, path)
    revisions = {revision.change: revision for revision in life.revisions}
    writers = await job.run(life.cost, life.writers)
    rows = []
    for number, (change, line) in enumerate(zip(writers, lines.split(text), strict=True), 1):
        revision = revisions[change]
        rows.append(BlameLine(number, change, revision.time, revision.author, revision.reason, lines.bare(line)))
    return rows


async def changes_of_line(view: View, path: str, number: int) -> set[int]:
    """The changes that wrote a line, brought it back, or wrote the lines that it was made from."""
    check_range("line", number)
    job = Job(view.access.author, _WHOLE_HISTORY)
    _, life = await _follow(view, job, path)
    return await job.run(life.cost, life.changes_of, number)


async def _follow(view: View, job: Job, path: str) -> tuple[str, _Life]:
    """A file's text as it is shown, and its life."""
    place = await view.place(path, "read")
    await view.record_outside_changes([place])
    async with view.frozen() as moment:
        file = await whole_file(moment, path)
        decoded = encoding.decode(file.data)
        if decoded is None or encoding.decode_losslessly(file.data) is None:
            raise ShelfError("not_text", f"{file.path} is binary, so it has no lines. Look at its history.")
        revisions = await moment.past.life_of(place)
        if not revisions or revisions[-1].version != file.version:
            message = f"History does not have {file.path} as it is on the disk, as in a read-only folder."
            raise ShelfError("not_found", f"{message} So it cannot tell who wrote its lines.")
        undos = await moment.past.undos([revisions[-1].file])
    # Not in the snapshot, which is one of a few connections. The past does not change.
    differences = await StepReader(job, sure=False).differences(view, None, revisions, file.data)
    return decoded.text, _Life(revisions, differences, undos, Text.of(file.data, file.version))


def _made_from(line: Line, edit: Edit) -> Line | None:
    """The line in whose place an edit put this one: the most like it, or else the one at the same position."""
    from rapidfuzz import fuzz, process

    texts = [each.text for each in edit.removed]
    if closest := process.extractOne(line.text, texts, scorer=fuzz.ratio, score_cutoff=_LEAST_LIKENESS):
        return edit.removed[closest[2]]
    return edit.removed[edit.added.index(line)] if len(edit.removed) == len(edit.added) else None
