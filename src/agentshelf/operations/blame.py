"""Which changes made the lines of a file."""

import asyncio
from dataclasses import dataclass

from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations.checks import check_range
from agentshelf.operations.read import whole_file
from agentshelf.operations.steps import StepReader, Text, weave_of
from agentshelf.records import BlameLine
from agentshelf.storage.history import Revision
from agentshelf.text import encoding, lines
from agentshelf.text.display import counted
from agentshelf.text.weave import Edit, Line

_LEAST_LIKENESS = 50


@dataclass(frozen=True, slots=True)
class _Followed:
    """A file's lines as they are shown, the same lines in its weave, and its revisions by change."""

    shown: list[str]
    lines: list[Line]
    revisions: dict[int, Revision]


async def blame(view: View, path: str) -> list[BlameLine]:
    """Who wrote each line. One that an undo or restore brought back is still its writer's."""
    followed = await _follow(view, path)
    rows = []
    for number, (line, text) in enumerate(zip(followed.lines, followed.shown, strict=True), 1):
        revision = followed.revisions[line.events[0].change]
        rows.append(BlameLine(number, revision.change, revision.time, revision.author, revision.reason, text))
    return rows


async def changes_of_line(view: View, path: str, number: int) -> set[int]:
    """The changes that wrote a line, brought it back, or wrote the lines that it was made from."""
    check_range("line", number)
    followed = await _follow(view, path)
    if number > len(followed.lines):
        raise ShelfError("bad_argument", f"line is past the end: the file has {counted(len(followed.lines), 'line')}.")
    changes: set[int] = set()
    line: Line | None = followed.lines[number - 1]
    while line:
        changes |= {event.change for event in line.events if event.is_there}
        line = _made_from(line, line.events[0].edit)
    return changes


async def _follow(view: View, path: str) -> _Followed:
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
        differences = await StepReader(sure=False).differences(moment, None, revisions, file.data)
        undos = await moment.past.undos([revisions[-1].file])
    now = Text.of(file.data, file.version)
    weave = await asyncio.to_thread(weave_of, None, revisions, differences, undos, now)
    shown = [lines.bare(line) for line in lines.split(decoded.text)]
    return _Followed(shown, weave.present, {revision.change: revision for revision in revisions})


def _made_from(line: Line, edit: Edit) -> Line | None:
    """The line in whose place an edit put this one: the most like it, or else the one at the same position."""
    from rapidfuzz import fuzz, process

    texts = [each.text for each in edit.removed]
    if closest := process.extractOne(line.text, texts, scorer=fuzz.ratio, score_cutoff=_LEAST_LIKENESS):
        return edit.removed[closest[2]]
    return edit.removed[edit.added.index(line)] if len(edit.removed) == len(edit.added) else None
