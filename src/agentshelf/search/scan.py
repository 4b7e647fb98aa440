"""Matching a regular expression against each line of a file, in time that grows in step with the file."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import re2

from agentshelf.search import literals, unicode_forms
from agentshelf.storage.trees.tree import Content
from agentshelf.text import encoding

# These would mean the ends of the file, or cross lines, if the whole file were matched at once.
_NEEDS_SINGLE_LINES = re.compile(r"\\[AzC]|\(\?[a-zA-Z]*-[a-zA-Z]*m")
# Compiling holds the GIL. A program of up to this much memory, some 16,000 steps, takes a hundredth of a second.
_SMALL_PROGRAM_BYTES = 200_000
_LARGE_PROGRAM_STEPS = 100_000
_LARGE_PROGRAM_SECONDS = 5.0
# When its cache of states overflows, RE2 may take every step of the program for every byte.
_STEP_SECONDS = 1e-8
_SPECIAL = frozenset("\\.+*?()|[]{}^$")


class PatternError(Exception):
    """The expression is not RE2 syntax. The argument says why."""


@dataclass(frozen=True, slots=True)
class LineMatch:
    """A line that matches. `start:end` are its bounds in the text, and `at` is where the match begins."""

    number: int
    start: int
    end: int
    at: int


class Pattern:
    """An RE2 expression, or a literal text, that is matched line by line, in either Unicode form.

    One that `is_large` is slow to compile, so that is left to its first use, which may be in another process.
    """

    def __init__(self, expression: str, *, literal: bool = False, ignore_case: bool = False) -> None:
        is_plain = literal or is_plain_text(expression)
        self._ignore_case = ignore_case
        steps = _steps_of(expression.encode(), literal, ignore_case)
        self.is_large = steps is None
        self._steps = steps or _LARGE_PROGRAM_STEPS
        if is_plain:
            # RE2's cache holds all the states of a plain text.
            self._steps = 1
        if unicode_forms.has_two_forms(expression):
            expression = unicode_forms.of_text(expression) if literal else unicode_forms.of_expression(expression)
            literal = False
        self._source = expression.encode() if literal else b"(?m)" + expression.encode()
        self._literal = literal
        self._by_line = not literal and _NEEDS_SINGLE_LINES.search(expression) is not None
        self.required_literals = literals.required_literals(expression, literal=literal, ignore_case=ignore_case)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_regex"}

    @cached_property
    def _regex(self) -> Any:
        return _compile(self._source, self._literal, self._ignore_case)

    def check(self) -> None:
        """Raise `PatternError` if it is too large for RE2."""
        _compile(self._source, self._literal, self._ignore_case)

    def cost(self, size: int) -> float:
        """About how many seconds it takes at worst to go through `size` bytes."""
        seconds = size * self._steps * _STEP_SECONDS
        return seconds + _LARGE_PROGRAM_SECONDS if self.is_large else seconds

    def spans(self, line: str) -> list[tuple[int, int]]:
        """Where each match in one line starts and ends."""
        return [match.span() for match in self._regex.finditer(line)]

    def candidates(self, texts: Sequence[bytes]) -> Iterator[int]:
        """The positions in `texts` of those that may have a matching line. Each text comes from `searchable`."""
        if self._by_line:
            yield from range(len(texts))
            return
        # One long call costs less than many short ones, and lets other threads run meanwhile.
        joined = b"\n".join(texts)
        starts = [0, *accumulate(len(text) + 1 for text in texts)]
        index = 0
        while index < len(texts):
            found = self._regex.search(joined, starts[index])
            if not found:
                return
            index = bisect_right(starts, found.start())
            yield index - 1

    def matching_lines(self, text: bytes, start: int = 0, number: int = 1) -> Iterator[LineMatch]:
        """The lines that match, in order, from line `number`, which is at `start`. The text comes from `searchable`."""
        while start < len(text):
            if self._by_line:
                found = self._regex.search(text[start : line_end(text, start)])
                at = start + (found.start() if found else 0)
            else:
                # One pass over the whole file is some thirty times faster than a call for each line.
                found = self._regex.search(text, start)
                if not found or (found.start() == len(text) and text.endswith(b"\n")):
                    return
                at = found.start()
                number += text.count(b"\n", start, at)
                start = max(start, text.rfind(b"\n", start, at) + 1)
            end = line_end(text, at)
            if found:
                yield LineMatch(number, start, end, at)
            start, number = end + 1, number + 1


def sift(pattern: Pattern, files: Sequence[Content]) -> list[Content]:
    """The files that may have a match, as searchable text."""
    texts = [searchable(file.data) or b"" for file in files]
    return [Content(files[index].path, texts[index]) for index in pattern.candidates(texts)]


def is_plain_text(expression: str) -> bool:
    """Whether an expression has no special character, and so means itself."""
    return _SPECIAL.isdisjoint(expression)


def _steps_of(source: bytes, literal: bool, ignore_case: bool) -> int | None:
    """The length of an expression's program. None if it is large."""
    try:
        return int(_compile(source, literal, ignore_case, _SMALL_PROGRAM_BYTES).programsize)
    except PatternError as error:
        if "pattern too large" in str(error):
            return None
        raise


def _compile(source: bytes, literal: bool, ignore_case: bool, memory: int | None = None) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_nl = options.never_capture = True
    options.case_sensitive = not ignore_case
    options.literal = literal
    if memory:
        options.max_mem = memory
    try:
        return re2.compile(source, options)
    except re2.error as error:
        raise PatternError(error.args[0].decode(errors="replace")) from None


def searchable(data: bytes) -> bytes | None:
    """A file's text as UTF-8 with LF line ends, or None if it is binary."""
    if not data.isascii() or b"\0" in data:
        decoded = encoding.decode(data)
        if decoded is None:
            return None
        if decoded.mark or not decoded.exact:
            data = decoded.text.encode()
    return data.replace(b"\r\n", b"\n") if b"\r" in data else data


def line_end(text: bytes, index: int) -> int:
    """Where the line that holds a position ends: at its line feed, or at the end of the text."""
    found = text.find(b"\n", index)
    return len(text) if found < 0 else found
