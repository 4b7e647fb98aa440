"""The texts of a file that get a vector. Their order is stored, so a change here needs a new `FORMAT`."""

import re
from typing import NamedTuple

from agentshelf.search import passages
from agentshelf.search.scan import searchable

FORMAT = 1
WHOLE = -1
"""The `line` of a piece that is a whole passage."""

_LEAST_WORDS = 3
_BULLET = re.compile(r"\s*([-*+]|\d{1,3}[.)])\s+(\[.\]\s+)?")
_WORD = re.compile(r"[^\W\d_]{2,}")


class Piece(NamedTuple):
    """A passage, or one item of it. `line` counts from 0 at the passage's first line that is not empty."""

    passage: int
    line: int
    text: str


def pieces_of(data: bytes) -> list[Piece]:
    """Each passage, followed by its items: a list of ten unrelated things has no one meaning."""
    text = searchable(data) or b""
    pieces = []
    for number, (start, end) in enumerate(passages.spans(text)):
        body = text[start:end].strip(b"\n").decode()
        if not _WORD.search(body):
            continue
        pieces.append(Piece(number, WHOLE, " ".join(body.split())))
        items = _items(body)
        if len(items) > 1:
            pieces += [Piece(number, line, item) for line, item in items.items() if _says_something(item)]
    return pieces


def _items(body: str) -> dict[int, str]:
    """The list items, paragraphs and lines that stand alone, by their first line. Wrapped lines are joined."""
    items: dict[int, str] = {}
    first = None
    for number, line in enumerate(body.split("\n")):
        bullet = _BULLET.match(line)
        if not line.strip():
            first = None
        elif first is not None and not bullet and (line[0].islower() or line[0].isspace()):
            items[first] += " " + line.strip()
        else:
            first = number
            items[first] = line[bullet.end() if bullet else 0 :].strip()
    return items


def _says_something(item: str) -> bool:
    return len(_WORD.findall(item)) >= _LEAST_WORDS
