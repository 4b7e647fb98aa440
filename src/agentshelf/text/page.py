"""Cutting a file into the pages that a read shows."""

from dataclasses import dataclass

from agentshelf.text import display, lines

PAGE_LINES = 2000


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    next_offset: int | None = None
    next_column: int | None = None


def cut(have: list[str], room: int, offset: int = 1, column: int = 1, limit: int = PAGE_LINES) -> Page:
    """The page that starts at `offset` and `column`, whose numbered rows fit in `room` bytes."""
    wanted = have[offset - 1 : offset - 1 + min(limit, PAGE_LINES)]
    # Most pages fit with room to spare, and need not be measured line by line.
    fits = column == 1 and display.byte_length("".join(wanted)) + len(wanted) * (len(str(len(have))) + 2) <= room
    shown = wanted if fits else []
    for number, line in enumerate([] if fits else wanted, offset):
        if not shown and column > 1:
            line = lines.bare(line)[column - 1 :] + lines.ending(line)
        prefix = len(str(number)) + 2
        if prefix + display.byte_length(lines.bare(line)) > room:
            if shown:
                break
            part = display.head(line, room - prefix)
            return Page(part, number, column + len(part))
        room -= prefix + display.byte_length(lines.bare(line))
        shown.append(line)
    following = offset + len(shown)
    return Page("".join(shown), following if following <= len(have) else None)


def numbered(text: str, offset: int) -> list[str]:
    """The rows that show `text`, which starts at line `offset`."""
    bare = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    return [f"{number}\t{line}" for number, line in enumerate(bare, offset)]
