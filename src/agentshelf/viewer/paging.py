"""A long text, a page of lines at a time."""

from collections.abc import Sequence
from typing import TypeVar

from agentshelf.text import lines
from agentshelf.viewer.diffs import LINE_BYTES
from agentshelf.viewer.visit import Visit

PAGE_LINES = 1000

Line = TypeVar("Line")


def page_of_text(visit: Visit, text: str) -> dict[str, object]:
    shown, paging = page_of_lines(visit, list(enumerate(map(lines.bare, lines.split(text)), 1)))
    return {"lines": shown, **paging}


def page_of_lines(visit: Visit, all_lines: Sequence[Line]) -> tuple[Sequence[Line], dict[str, object]]:
    """The page that holds the line which the field `line` names, or else the last, and the template's other values."""
    wanted = max(min(visit.number("line", 1), len(all_lines)), 1)
    start = (wanted - 1) // PAGE_LINES * PAGE_LINES
    end = start + PAGE_LINES
    return all_lines[start:end], {
        "line_bytes": LINE_BYTES,
        "earlier": visit.link_here(line=start - PAGE_LINES + 1) if start else None,
        "later": visit.link_here(line=end + 1) if end < len(all_lines) else None,
    }
