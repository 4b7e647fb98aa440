"""The table that shows how a file changed."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Literal, NamedTuple

from agentshelf.text import diff, encoding, lines
from agentshelf.text.display import clip
from agentshelf.viewer import marks

PAGE_ROWS = 1000
LINE_BYTES = 5000

Kind = Literal["same", "removed", "added", "gap", "remark"]


class Row(NamedTuple):
    """A line of the file, a gap between two sections, or a remark. `old` and `new` are a line's numbers."""

    kind: Kind
    pieces: marks.Pieces
    old: int | None = None
    new: int | None = None


def diff_rows(old: bytes | None, new: bytes | None, start: int, count: int) -> tuple[list[Row], bool]:
    """`count` rows after the first `start`, and whether more follow. Bytes that are None stand for no file."""
    rows = list(islice(_all_rows(old, new), start, start + count + 1))
    shown: list[Row] = []
    for is_changed, run in groupby(rows[:count], lambda row: row.kind not in ("same", "gap")):
        if is_changed:
            shown += _with_words_marked(list(run))
        else:
            shown += run
    return shown, len(rows) > count


def _all_rows(old: bytes | None, new: bytes | None) -> Iterator[Row]:
    if old == new:
        return
    before, after = encoding.decode(old or b""), encoding.decode(new or b"")
    if before is None or after is None:
        yield _remark("A binary file, so there are no lines to show")
    elif before.text != after.text:
        yield from _rows_of_lines(lines.split(before.text), lines.split(after.text))
    elif old is None or new is None:
        yield _remark("The file is empty")
    else:
        yield _remark("Only the encoding differs")


def _rows_of_lines(old: list[str], new: list[str]) -> Iterator[Row]:
    def unchanged(start: int, end: int, new_start: int) -> Iterator[Row]:
        for offset, line in enumerate(old[start:end], 1):
            yield from _line("same", line, start + offset, new_start + offset)

    for position, (extent, hunks) in enumerate(diff.sections(old, new)):
        if position > 0:
            yield Row("gap", [])
        done, new_done = extent.start, extent.new_start
        for hunk in hunks:
            yield from unchanged(done, hunk.start, new_done)
            for index in range(hunk.start, hunk.end):
                yield from _line("removed", old[index], index + 1, None)
            for index in range(hunk.new_start, hunk.new_end):
                yield from _line("added", new[index], None, index + 1)
            done, new_done = hunk.end, hunk.new_end
        yield from unchanged(done, extent.end, new_done)


def _line(kind: Kind, line: str, old_number: int | None, new_number: int | None) -> Iterator[Row]:
    yield Row(kind, [(clip(lines.bare(line), LINE_BYTES), False)], old_number, new_number)
    if not line.endswith("\n"):
        yield _remark("No newline at end of file")


def _remark(text: str) -> Row:
    return Row("remark", [(text, False)])


def _with_words_marked(rows: list[Row]) -> list[Row]:
    """A run of removed and added lines, with the words marked in which the two sides differ."""

    def text_of(kind: Kind) -> str:
        return "\n".join(text for row in rows if row.kind == kind for text, _ in row.pieces)

    marked = marks.mark_changed_words(text_of("removed"), text_of("added"))
    if marked is None:
        return rows
    sides = {"removed": marked[0], "added": marked[1]}
    return [row._replace(pieces=next(sides[row.kind])) if row.kind in sides else row for row in rows]
