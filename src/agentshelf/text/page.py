"""Cutting a file into the pages that a read shows."""

import json
from dataclasses import dataclass

from agentshelf.text import display, headings, lines

PAGE_LINES = 2000
_OUTLINE_SHARE = 7


@dataclass(frozen=True, slots=True)
class Page:
    """The part of a file that one read shows. If more follows, it starts at `next_offset` and `next_column`."""

    text: str
    next_offset: int | None = None
    next_column: int | None = None


def cut(file_lines: list[str], room: int, offset: int = 1, column: int = 1, limit: int = PAGE_LINES) -> Page:
    """The page that starts at `offset` and `column`, whose numbered rows fit in `room` bytes."""
    wanted = file_lines[offset - 1 : offset - 1 + min(limit, PAGE_LINES)]
    # Most pages fit with room to spare, and need not be measured line by line.
    most_overhead = len(wanted) * _row_overhead(len(file_lines))
    if column == 1 and display.byte_length("".join(wanted)) + most_overhead <= room:
        shown = wanted
    else:
        shown = []
        for number, line in enumerate(wanted, offset):
            if not shown and column > 1:
                line = lines.bare(line)[column - 1 :] + lines.ending(line)
            row_size = _row_overhead(number) + display.byte_length(lines.bare(line))
            if row_size > room:
                if shown:
                    break
                part = display.head(line, room - _row_overhead(number))
                return Page(part, number, column + len(part))
            room -= row_size
            shown.append(line)
    following = offset + len(shown)
    return Page("".join(shown), following if following <= len(file_lines) else None)


def first(path: str, text: str, file_lines: list[str], room: int) -> tuple[Page, list[str]]:
    """A file's first page and, if it is Markdown that goes on, its outline. Together they fit in `room` bytes."""
    page = cut(file_lines, room)
    if page.next_offset is None or not headings.is_markdown(path):
        return page, []
    outline = headings.outline(headings.find(text), room // _OUTLINE_SHARE)
    if not outline:
        return page, []
    return cut(file_lines, room - display.byte_length(json.dumps(outline, ensure_ascii=False))), outline


def _row_overhead(number: int) -> int:
    """The bytes of a row besides its text: the line's number, a tab and a line end."""
    return len(str(number)) + 2


def numbered(text: str, offset: int) -> list[str]:
    """The rows that show `text`, which starts at line `offset`."""
    bare = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    return [f"{number}\t{line}" for number, line in enumerate(bare, offset)]
