"""Text with some of its words marked: those that a change replaced, or that a search found."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from agentshelf.text import diff
from agentshelf.text.align import common_subsequence

_WORDS = re.compile(r"\w+|[^\S\n]+|.", re.DOTALL)
_MOST_COMPARED = 20_000
_LEAST_SHARED = 0.3

Pieces = list[tuple[str, bool]]
"""The parts of a text, each with whether it is marked."""


def mark_spans(text: str, spans: Iterable[tuple[int, int]]) -> Pieces:
    """The text, marked from the start to the end of each span."""
    pieces, done = [], 0
    for start, end in spans:
        if start < end:
            pieces += [(text[done:start], False), (text[start:end], True)]
            done = end
    return [*pieces, (text[done:], False)]


def lines_of(pieces: Pieces) -> list[Pieces]:
    """The pieces of each line of a text."""
    lines: list[Pieces] = [[]]
    for text, is_marked in pieces:
        first, *others = text.split("\n")
        lines[-1].append((first, is_marked))
        lines += [[(other, is_marked)] for other in others]
    return lines


def mark_changed_words(old: str, new: str) -> tuple[Iterator[Pieces], Iterator[Pieces]] | None:
    """The lines of both texts, with the words marked that the other lacks. None where marks would not help."""
    if not old or not new or len(old) + len(new) > _MOST_COMPARED:
        return None
    old_words, new_words = _WORDS.findall(old), _WORDS.findall(new)
    hunks = diff.between(common_subsequence(old_words, new_words), len(old_words), len(new_words))
    removed = {index for hunk in hunks for index in range(hunk.start, hunk.end)}
    added = {index for hunk in hunks for index in range(hunk.new_start, hunk.new_end)}
    # Where next to nothing is left, marks would only pick out the spaces and small words that happen to agree.
    shared = sum(len(word.strip()) for index, word in enumerate(old_words) if index not in removed)
    if shared < _LEAST_SHARED * min(_length_without_spaces(old), _length_without_spaces(new)):
        return None
    return _marked_lines(old_words, removed), _marked_lines(new_words, added)


def _length_without_spaces(text: str) -> int:
    return len("".join(text.split()))


def _marked_lines(words: list[str], changed: set[int]) -> Iterator[Pieces]:
    line: Pieces = []
    for index, word in enumerate([*words, "\n"]):
        if word == "\n":
            runs = groupby(line, lambda piece: piece[1])
            yield [("".join(text for text, _ in run), is_marked) for is_marked, run in runs]
            line = []
        else:
            is_space_between_changes = word.isspace() and index - 1 in changed and index + 1 in changed
            line.append((word, index in changed or is_space_between_changes))
