"""The second look for quoted text, which forgives how characters are written and never different words.

Forgiven are trailing spaces, tabs against spaces in indentation, curly quotes, no-break spaces and Unicode form.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice

from agentshelf.text import diff, lines
from agentshelf.text.edit import Splice, occurrences

_PLAIN = str.maketrans("\u2018\u2019\u201a\u201b\u201c\u201d\u201e\u201f\u00a0\u2007\u202f", "''''\"\"\"\"   ")
_TAB_WIDTHS = (4, 2, 8, 3)
_MOST_TRIED = 50


def find(text: str, old: str, new: str) -> list[Splice]:
    """The places that hold `old` written another way. Each comes with `new` indented as the file is there."""
    if not old.strip():
        return []
    have = lines.split(text)
    starts = [0, *accumulate(map(len, have))]
    # By where they end, since two tab widths can find one place with different amounts of its indentation.
    places: dict[int, Splice] = {}
    for width in _TAB_WIDTHS if "\t" in text or "\t" in old else _TAB_WIDTHS[:1]:
        for (row, column), (end_row, end_column) in _spans(have, old, width):
            start, end = starts[row] + column, starts[end_row] + end_column
            if end not in places or start < places[end].start:
                places[end] = Splice(start, end, _restyle(new, old, text[start:end], width))
    return sorted(places.values())


def _plain(line: str, width: int) -> str:
    if not line.isascii():
        line = unicodedata.normalize("NFC", line).translate(_PLAIN)
    indent = _indent(line)
    return indent.expandtabs(width) + line[len(indent) :]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _spans(have: list[str], old: str, width: int) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The (row, column) at which each match starts and ends in the file's own lines."""
    plain = [_plain(lines.bare(line), width).rstrip(" \t") + "\n" for line in have]
    starts = [0, *accumulate(map(len, plain))]
    haystack = "".join(plain)
    *whole, last = (_plain(line, width) for line in old.replace("\r\n", "\n").split("\n"))
    lead = "".join(line.rstrip(" \t") + "\n" for line in whole)

    def place(index: int) -> tuple[int, int] | None:
        row = bisect_right(starts, index) - 1
        wanted = index - starts[row]
        if wanted == 0:
            return row, 0
        line = lines.bare(have[row])
        column = bisect_right(range(len(line) + 1), wanted, key=lambda end: len(_plain(line[:end], width))) - 1
        return (row, column) if _plain(line[:column], width) == plain[row][:wanted] else None

    # Spaces at the end of `old` are trailing only where the file's line ends too: "cat " must not find "cats".
    needles = [(lead + last, "")] + [(lead + last.rstrip(" \t"), "\n")] * (last != last.rstrip(" \t"))
    for needle, follows in needles:
        for index in islice(occurrences(haystack, needle + follows), _MOST_TRIED):
            start, end = place(index), place(index + len(needle))
            if start and end:
                yield start, end


def _restyle(new: str, old: str, found: str, width: int) -> str:
    """`new` with the indentation of `found`, and with the file's spelling of the lines that it leaves as they are."""
    quoted, real, wanted = (text.replace("\r\n", "\n").split("\n") for text in (old, found, new))
    # A read does not show whether the last line has a line end, so a quote may give it one that it lacks.
    unfinished = len(real) < len(quoted)
    real += [""] * unfinished
    pairs = [(_indent(ours), _indent(theirs)) for ours, theirs in zip(quoted, real, strict=True) if ours.strip()]
    to_tabs = any("\t" in theirs and "\t" not in ours for ours, theirs in pairs)
    to_spaces = any("\t" in ours and "\t" not in theirs for ours, theirs in pairs)
    known = dict(pairs)

    def reindent(line: str) -> str:
        indent = _indent(line)
        spaces = len(indent.expandtabs(width))
        converted = "\t" * (spaces // width) + " " * (spaces % width) if to_tabs else " " * spaces
        return known.get(indent, converted if to_tabs or to_spaces else indent) + line[len(indent) :]

    result: list[str] = []
    done = 0
    for hunk in diff.hunks(quoted, wanted):
        result += real[done : hunk.start]
        result += map(reindent, wanted[hunk.new_start : hunk.new_end])
        done = hunk.end
    return "\n".join(result + real[done:]).removesuffix("\n" * unfinished)
