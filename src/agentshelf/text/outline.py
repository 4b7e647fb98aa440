"""The shape of a text: which of its lines start a record, such as a section, a list's item or a function.

No format is parsed. The signs are those that people go by: headings, indentation, blank lines and labels.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

_HEADING = re.compile(r"(#{1,6}) |\[+[^\[\]]+\]+\s*$")
_LABEL = re.compile(r"""(\W{0,40}\w[\w -]{0,40}?)["'*]*\s?[:=\uff1a]|\s*<\w+>|\s*@[\w.]+\(""")
_NAME_LABEL = re.compile(r"\W*(name|id|title|key)\W*", re.IGNORECASE)
_MARKS = re.compile(r"\W{0,40}")
_WORD = re.compile(r"\w+")
_DIVIDER = re.compile(r"\s*([-=*_~]{3,}\s*)?$")
_CLOSER = re.compile(r"\s*([)\]}]|</|end\b)")
_NO_HEADING = 7
_MOST_LINES_LOOKED_AT = 200
_MOST_WORDS_IN_VALUE = 4


class Rank(NamedTuple):
    """How far out a line stands. A record runs from a line to the next one whose rank is as low or lower.

    Attributes:
        heading: The level of a heading.
        indent: The width of the space before the text.
        setting: 0 at the top of a paragraph that is one record, 1 above lines that are further in, and else 2.
        order: Where the first line of this kind is. In a flat list, the first record shows how records start.
    """

    heading: int
    indent: int = 0
    setting: int = 0
    order: int = 0


INNERMOST = Rank(_NO_HEADING + 1)
"""The rank of lines that start nothing: blank ones, and closing brackets."""


class Outline:
    """The ranks of the lines of two versions of one text. Each is worked out when it is first asked for."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._old, self._new = old, new
        self._first_of_kind: dict[str, int] = {}
        self._owners: dict[tuple[bool, int], int | None] = {}
        self._lines_seen = _front_matter_length(old)

    def rank(self, lines: Sequence[str], index: int) -> Rank:
        """`lines` is one of the two versions."""
        line = lines[index]
        if _DIVIDER.match(line) or _CLOSER.match(line):
            return INNERMOST
        if level := _heading_level(line):
            return Rank(level)
        indent = _indent(line)
        if self._leads_paragraph(lines, index):
            return Rank(_NO_HEADING, indent, 0, self._order(_prefix(line)))
        has_lines_within = index + 1 < len(lines) and _indent(lines[index + 1]) > indent
        return Rank(_NO_HEADING, indent, 1 if has_lines_within else 2, self._order(self._kind(line)))

    def starts_record(self, lines: Sequence[str], index: int) -> bool:
        """Whether a line has others of its rank beside it, within the record that holds it."""
        rank = self.rank(lines, index)
        if rank == INNERMOST:
            return False
        above = range(index - 1, max(index - _MOST_LINES_LOOKED_AT, -1), -1)
        below = range(index + 1, min(index + _MOST_LINES_LOOKED_AT, len(lines)))
        for neighbours in (above, below):
            ranks = (self.rank(lines, other) for other in neighbours)
            # A record that goes on out of sight may have a neighbour there.
            nearest = next((other for other in ranks if other <= rank), None)
            if nearest == rank or (nearest is None and len(neighbours) == _MOST_LINES_LOOKED_AT - 1):
                return True
        return False

    def has_changed_owner(self, index: int, new_index: int) -> bool:
        """Whether two equal lines are values in different records, which stand once in each version by chance."""
        line = self._old[index]
        if not label(line) and len(_WORD.findall(line)) > _MOST_WORDS_IN_VALUE:
            return False
        owner = self._owner(self._old, index)
        if owner is None:
            return False
        new_owner = self._owner(self._new, new_index)
        if new_owner is None or self._old[owner] == self._new[new_owner]:
            return False
        if self._old[owner] in self.counts[1]:
            return _has_its_like(self._new, self._old[owner], index - owner, line)
        if self._new[new_owner] in self.counts[0]:
            return _has_its_like(self._old, self._new[new_owner], new_index - new_owner, line)
        # The record was renamed, or another was put in its place.
        return self.starts_record(self._old, owner)

    def is_repeated(self, line: str) -> bool:
        return self.counts[0][line] > 1 or self.counts[1][line] > 1

    def is_field(self, line: str) -> bool:
        """Whether a line's label is one such as `status:`, whose values repeat and so do not identify a record."""
        return label(line) in self._field_labels

    @cached_property
    def counts(self) -> tuple[Counter[str], Counter[str]]:
        """How often each line stands in the old version, and in the new."""
        return Counter(self._old), Counter(self._new)

    @cached_property
    def _field_labels(self) -> set[str]:
        repeated = {line for counts in self.counts for line, count in counts.items() if count > 1}
        fields = set(map(label, repeated))
        labels = Counter(map(label, self.counts[0])) | Counter(map(label, self.counts[1]))
        recurring = {each for each, count in labels.items() if count > 1}
        names = {each for each in recurring - fields if _NAME_LABEL.fullmatch(each)}
        if names:
            fields |= recurring - names
        return fields - self._list_labels - {""}

    @cached_property
    def _list_labels(self) -> set[str]:
        """Labels such as `<td>`, which stand on lines in a row. They mark names and values alike."""
        return {one for one, other in pairwise(map(label, self._old)) if one == other}

    def _leads_paragraph(self, lines: Sequence[str], index: int) -> bool:
        if index > 0 and not _DIVIDER.match(lines[index - 1]):
            return False
        kind = self._kind(lines[index])
        rest = takewhile(lambda line: not _DIVIDER.match(line), lines[index + 1 : index + _MOST_LINES_LOOKED_AT])
        return not any(self._kind(line) == kind for line in rest)

    def _owner(self, lines: Sequence[str], index: int) -> int | None:
        """The nearest line above a line that stands further out than it does, and that is not repeated."""
        owner = self._owners[lines is self._old, index] = self._find_owner(lines, index)
        return owner

    def _find_owner(self, lines: Sequence[str], index: int) -> int | None:
        rank = self.rank(lines, index)
        in_sight = range(index - 1, max(index - _MOST_LINES_LOOKED_AT, -1), -1)
        for above in in_sight:
            outer = self.rank(lines, above)
            if outer == rank and (lines is self._old, above) in self._owners:
                # Lines of one rank in a row have one owner. Else each line of a long list would look through it all.
                owner = self._owners[lines is self._old, above]
                return owner if owner is not None and owner in in_sight else None
            if outer < rank:
                if not self.is_repeated(lines[above]) and not self.is_field(lines[above]):
                    return above
                rank = outer
        return None

    def _order(self, kind: str) -> int:
        last = min(len(self._old), 5 * _MOST_LINES_LOOKED_AT)
        while kind not in self._first_of_kind and self._lines_seen < last:
            seen = self._old[self._lines_seen]
            if not _DIVIDER.match(seen):
                self._first_of_kind.setdefault(self._kind(seen), self._lines_seen)
                self._first_of_kind.setdefault(_prefix(seen), self._lines_seen)
            self._lines_seen += 1
        return self._first_of_kind.get(kind, last)

    def _kind(self, line: str) -> str:
        """What lines that play the same part in different records have in common."""
        if label(line) and label(line) not in self._list_labels:
            return label(line)
        return f"{_prefix(line)} {'repeated' if self.is_repeated(line) else 'once'}"


@lru_cache(maxsize=2**14)
def label(line: str) -> str:
    """The start of a line such as `status: todo` or `"id" = 4`, up to its value. Other lines have none."""
    found = _LABEL.match(line)
    if not found or not any(character.isalnum() for character in line[found.end() :]):
        return ""
    return found[0]


def is_divider(line: str) -> bool:
    """Whether a line is blank, or a rule such as `---`."""
    return bool(_DIVIDER.match(line))


def is_heading(line: str) -> bool:
    return line.startswith("#") and _heading_level(line) > 0


def changes_owner(removed: Sequence[str], added: Sequence[str], following: Sequence[str]) -> bool:
    """Whether putting some lines in place of others may hand the lines `following` them to another record."""
    first = next((line for line in following if line.strip()), None)
    if first is None or len(removed) == len(added) == 1:
        return False
    return may_own(removed, first) or may_own(added, first)


def may_own(block: Sequence[str], line: str) -> bool:
    """Whether a line that follows a block may belong to a record that starts in the block."""
    block = [each for each in block if each.strip()]
    if any(_depth(each) < _depth(line) for each in block):
        return True
    labels = [label(each) for each in block]
    return bool(label(line)) and any(labels) and labels[0] != label(line)


def _has_its_like(lines: Sequence[str], owner: str, distance: int, line: str) -> bool:
    """Whether, this far below its owner, a version has another line that plays the part of `line`."""
    index = lines.index(owner) + distance
    return index < len(lines) and lines[index] != line and _prefix(lines[index]) == _prefix(line)


def _prefix(line: str) -> str:
    """A line's label, or else the marks before its first word."""
    marks = _MARKS.match(line)
    assert marks
    return label(line) or marks[0]


def _depth(line: str) -> tuple[int, int]:
    return _heading_level(line) or _NO_HEADING, _indent(line)


def _heading_level(line: str) -> int:
    """0 for a line that is no heading. A `[section]` counts as one of the first level."""
    found = _HEADING.match(line)
    return len(found[1] or "#") if found else 0


def _indent(line: str) -> int:
    text = line.lstrip()
    return len(line) - len(text) if text else 0


def _front_matter_length(lines: Sequence[str]) -> int:
    if lines and lines[0].rstrip() == "---":
        for index, line in enumerate(lines[1:_MOST_LINES_LOOKED_AT], 1):
            if line.rstrip() == "---":
                return index + 1
    return 0
