"""Lines with some of their words marked: those that a diff changed, or that a search found."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from agentshelf.text import diff
from agentshelf.text.align import common_subsequence
from agentshelf.text.display import clip

LINE_BYTES = 5000
_WORDS = re.compile(r"\w+|[^\S\n]+|.", re.DOTALL)
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_MOST_COMPARED = 20_000
_LEAST_SHARED = 0.3

Pieces = list[tuple[str, bool]]
"""The parts of a line, each with whether it is marked."""


class Row(NamedTuple):
    """`kind` is `same`, `removed`, `added`, `gap` or `remark`. `old` and `new` are line numbers."""

    kind: str
    pieces: Pieces
    old: int | None = None
    new: int | None = None


def marked(text: str, spans: Iterable[tuple[int, int]]) -> Pieces:
    pieces, done = [], 0
    for start, end in spans:
        if start < end:
            pieces += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [*pieces, (text[done:], False)]


def diff_rows(unified: Sequence[str], start: int, count: int) -> tuple[list[Row], bool]:
    """Some of the rows of one file's unified diff, and whether more follow."""
    rows = list(_numbered(unified))
    shown: list[Row] = []
    for changed, group in groupby(rows[start : start + count], lambda row: row.kind not in ("same", "gap")):
        run = list(group)
        shown += _with_words_marked(run) if changed else run
    return shown, start + count < len(rows)


def _numbered(unified: Sequence[str]) -> Iterator[Row]:
    old = new = 0
    begun = False
    for line in unified:
        text = [(clip(line[1:], LINE_BYTES), False)]
        if found := _HUNK.match(line):
            yield from [Row("gap", [])] * begun
            old, new, begun = int(found[1]), int(found[2]), True
        elif line.startswith("\\"):
            yield Row("remark", [(line[2:], False)])
        elif not begun:
            yield from [Row("remark", [("A binary file, so there are no lines to show", False)])] * (line[0] == "B")
        else:
            kind = {"-": "removed", "+": "added"}.get(line[0], "same")
            yield Row(kind, text, None if kind == "added" else old, None if kind == "removed" else new)
            old, new = old + (kind != "added"), new + (kind != "removed")


def _with_words_marked(rows: list[Row]) -> list[Row]:
    texts = ["\n".join(row.pieces[0][0] for row in rows if row.kind == kind) for kind in ("removed", "added")]
    if not all(texts) or sum(map(len, texts)) > _MOST_COMPARED:
        return rows
    old, new = map(_WORDS.findall, texts)
    hunks = diff.between(common_subsequence(old, new), len(old), len(new))
    gone = {index for hunk in hunks for index in range(hunk.start, hunk.end)}
    come = {index for hunk in hunks for index in range(hunk.new_start, hunk.new_end)}
    # Where next to nothing is left, marks would only pick out the spaces and small words that happen to agree.
    shared = sum(len(word.strip()) for index, word in enumerate(old) if index not in gone)
    if shared < _LEAST_SHARED * min(len("".join(text.split())) for text in texts):
        return rows
    sides = {"removed": _lines_of(old, gone), "added": _lines_of(new, come)}
    return [row._replace(pieces=next(sides[row.kind])) if row.kind in sides else row for row in rows]


def _lines_of(words: list[str], changed: set[int]) -> Iterator[Pieces]:
    line: Pieces = []
    for index, word in enumerate([*words, "\n"]):
        if word == "\n":
            yield [("".join(text for text, _ in run), mark) for mark, run in groupby(line, lambda piece: piece[1])]
            line = []
        else:
            line.append((word, index in changed or (word.isspace() and {index - 1, index + 1} <= changed)))
