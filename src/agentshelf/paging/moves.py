"""The notes on what a move did to links. They name as many files as fit in an answer."""

from collections.abc import Sequence
from dataclasses import replace

from agentshelf.operations.links.mending import LinkReport
from agentshelf.paging.pager import room_beside
from agentshelf.records import MoveResult
from agentshelf.text.display import byte_length, counted, series

_MENTIONS_NAMED = 10
_SENTENCES_BYTES = 1000
_MENTIONED = "The old path is still mentioned in {}."
_NOT_ASKED = "Links in {} no longer lead where they did. To have them mended, undo this move and make it with links."
_NOT_ABLE = (
    "Links in {} no longer lead where they did, and could not be mended: the file may not be written, or the link"
    " cannot spell the new name."
)


def with_link_notes(result: MoveResult, report: LinkReport, *, was_mending: bool) -> MoveResult:
    """A move's result, with the report in its notes."""
    sentences = [
        (_NOT_ABLE if was_mending else _NOT_ASKED, report.broken),
        (_MENTIONED, report.mentioning),
        ("Mended the links in {}.", report.mended),
        ("Links in {} still lead to it.", report.intact),
    ]
    room = room_beside(result.path) - _SENTENCES_BYTES - 2 * byte_length("".join(result.notes))
    notes = list(result.notes)
    for sentence, files in sentences:
        if not files:
            continue
        named = files[:_MENTIONS_NAMED] if sentence == _MENTIONED else files
        count, room = _count_that_fits(named, room)
        notes.append(sentence.format(series(files, most=count) if count else counted(len(files), "file")))
    if not report.is_complete:
        notes.append("Some files that may have the old path could not be looked for.")
    return replace(result, notes=(*notes, *report.passed_over.notes()))


def _count_that_fits(files: Sequence[str], room: int) -> tuple[int, int]:
    """How many of these paths fit in a note, and the room that is then left."""
    for count, path in enumerate(files):
        # In JSON a quote has a backslash before it.
        needed = byte_length(path) + path.count('"') + len(", ")
        if needed > room:
            return count, room
        room -= needed
    return len(files), room
