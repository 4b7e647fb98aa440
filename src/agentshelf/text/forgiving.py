"""A looser search for the text that an edit quotes, tried when the exact search finds nothing.

It forgives how characters are written, and never different words. Forgiven are trailing spaces, tabs against spaces
in indentation, curly quotes, no-break spaces and Unicode form.
"""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice

from agentshelf.text import diff, lines
from agentshelf.text.splicing import Splice, occurrences

_PLAIN = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f", '"'),
    **dict.fromkeys("\u00a0\u2007\u202f", " "),
}
_TAB_WIDTHS = (4, 2, 8, 3)
_MOST_TRIED = 50


def find(text: str, old: str, new: str) -> list[Splice]:
    """Up to two places that hold `old` written another way. Each has `new` in the file's style there."""
    # Most misses are of different words, which one quick pass can tell.
    if not old.strip() or _without_spaces(old) not in _without_spaces(text):
        return []
    file_lines = lines.split(text)
    starts = [0, *accumulate(map(len, file_lines))]
    # By where they end, since two tab widths can find one place with different amounts of its indentation.
    splices: dict[int, Splice] = {}
    has_tabs = "\t" in text or "\t" in old
    widths = _TAB_WIDTHS if has_tabs else _TAB_WIDTHS[:1]
    for width in widths:
        for (row, column), (end_row, end_column) in _spans(file_lines, old, width):
            start, end = starts[row] + column, starts[end_row] + end_column
            if end not in splices or start < splices[end].start:
                splices[end] = Splice(start, end, _restyle(new, old, text[start:end], width))
            if len(splices) > 1:
                return sorted(splices.values())
    return sorted(splices.values())


def _without_spaces(text: str) -> str:
    return "".join(_plain(text, 1).split())


def _plain(line: str, width: int) -> str:
    """`line` in NFC, with plain quotes and spaces, and indented by spaces. A tab is `width` wide."""
    if not line.isascii():
        line = unicodedata.normalize("NFC", line)
        # On long text this is many times faster than `translate`.
        for fancy, plain in _PLAIN.items():
            line = line.replace(fancy, plain)
    indent = _indent(line)
    return indent.expandtabs(width) + line[len(indent) :]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _spans(file_lines: list[str], old: str, width: int) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """The (row, column) at which each match starts and ends in the file's own lines."""
    plain = [_plain(lines.bare(line), width).rstrip(" \t") + "\n" for line in file_lines]
    starts = [0, *accumulate(map(len, plain))]
    haystack = "".join(plain)
    *whole, last = (_plain(line, width) for line in old.replace("\r\n", "\n").split("\n"))
    lead = "".join(line.rstrip(" \t") + "\n" for line in whole)

    def position(index: int) -> tuple[int, int] | None:
        """The row and column in the file of an index into `haystack`. None if no column matches it exactly."""
        row = bisect_right(starts, index) - 1
        wanted = index - starts[row]
        if wanted == 0:
            return row, 0
        line = lines.bare(file_lines[row])
        if len(line) == len(plain[row]) - 1 and unicodedata.is_normalized("NFC", line) and "\t" not in _indent(line):
            return row, wanted
        column = bisect_right(range(len(line) + 1), wanted, key=lambda end: len(_plain(line[:end], width))) - 1
        return (row, column) if _plain(line[:column], width) == plain[row][:wanted] else None

    # Spaces at the end of `old` are trailing only where the file's line ends too: "cat " must not find "cats".
    needles = [(lead + last, "")]
    if _trailing(last):
        needles.append((lead + last.rstrip(" \t"), "\n"))
    for needle, follows in needles:
        for index in islice(occurrences(haystack, needle + follows), _MOST_TRIED):
            start, end = position(index), position(index + len(needle))
            if start and end:
                yield start, end


def _restyle(new: str, old: str, found: str, width: int) -> str:
    """`new` with the indentation of `found`, and with the file's spelling of the lines that it leaves as they are."""
    quoted, real, wanted = (text.replace("\r\n", "\n").split("\n") for text in (old, found, new))
    # A read does not show whether the last line has a line end, so a quote may give it one that it lacks.
    unfinished = len(real) < len(quoted)
    if unfinished:
        real.append("")
    pairs = [(_indent(ours), _indent(theirs)) for ours, theirs in zip(quoted, real, strict=True) if ours.strip()]
    to_tabs = any("\t" in theirs and "\t" not in ours for ours, theirs in pairs)
    to_spaces = any("\t" in ours and "\t" not in theirs for ours, theirs in pairs)
    known = dict(pairs)

    def reindent(line: str) -> str:
        indent = _indent(line)
        spaces = len(indent.expandtabs(width))
        if indent in known:
            new_indent = known[indent]
        elif to_tabs:
            new_indent = "\t" * (spaces // width) + " " * (spaces % width)
        elif to_spaces:
            new_indent = " " * spaces
        else:
            new_indent = indent
        return new_indent + line[len(indent) :]

    changes = diff.hunks(quoted, wanted)
    styled = [reindent(line) for line in wanted]
    for hunk in changes:
        if hunk.end - hunk.start == hunk.new_end - hunk.new_start:
            for index, new_index in enumerate(range(hunk.new_start, hunk.new_end), hunk.start):
                styled[new_index] = _keep_the_rest(quoted[index], real[index], styled[new_index])
    restyled = "\n".join(diff.patched(real, changes, styled))
    return restyled.removesuffix("\n") if unfinished else restyled


def _keep_the_rest(quoted: str, real: str, wanted: str) -> str:
    """A changed line, with the file's own quotes and spaces at its start and end, as far as those are unchanged."""
    from rapidfuzz.distance import Postfix, Prefix

    ours, theirs, new = quoted.strip(" \t"), real.strip(" \t"), wanted.strip(" \t")
    if len(ours) != len(theirs) or not new:
        return wanted
    lead = Prefix.similarity(ours, new)
    trail = Postfix.similarity(ours[lead:], new[lead:])
    same_trailing = _trailing(quoted) == _trailing(wanted)
    middle = theirs[:lead] + new[lead : len(new) - trail] + theirs[len(theirs) - trail :]
    return _indent(wanted) + middle + _trailing(real if same_trailing else wanted)


def _trailing(line: str) -> str:
    return line[len(line.rstrip(" \t")) :]
