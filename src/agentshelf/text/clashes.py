"""A text for a person to finish: both sides' changes, with a marker round each place where they clash."""

import re
from typing import Literal, NamedTuple

from agentshelf.text import lines
from agentshelf.text.merge import Overlap, merge_in_parts

_MARKER = re.compile(r"[ \t]*(?:<{7}|={7}|>{7}) clash \d+: (?:yours|theirs|end)\s*")

Kind = Literal["both changed", "both added", "you deleted", "they deleted", "same", "moved"]
"""What the two sides did at one place. `moved` is a change of yours whose lines may now be another record's."""


class MarkedClash(NamedTuple):
    """One clash in the marked text. It starts at `line`, and `sample` is a line by which to know it."""

    number: int
    kind: Kind
    line: int
    sample: str


def marked(base: str, theirs: str, yours: str) -> tuple[str, list[MarkedClash]]:
    """The merged text, and its clashes. Where both made the same change it is there once, with no marker."""
    merged: list[str] = []
    clashes: list[MarkedClash] = []
    for part in merge_in_parts(base, theirs, yours):
        if not isinstance(part, Overlap):
            merged += part
            continue
        number, kind = len(clashes) + 1, _kind_of(part)
        sample = next(filter(str.strip, [*part.incoming, *part.current, *part.base]), "").strip()
        clashes.append(MarkedClash(number, kind, len(merged) + 1, sample))
        if kind == "same":
            merged += part.incoming
        else:
            merged += [f"<<<<<<< clash {number}: yours\n", *part.incoming]
            merged += [f"======= clash {number}: theirs\n", *part.current, f">>>>>>> clash {number}: end\n"]
    return lines.ending_like(yours, "".join(merged)), clashes


def markers_left(text: str, saved: str) -> list[int]:
    """The numbers of the lines of `text` that are markers, but for those that the `saved` text has of its own."""
    own = set(map(lines.bare, lines.split(saved)))
    numbered = enumerate(map(lines.bare, lines.split(text)), 1)
    return [number for number, line in numbered if _MARKER.fullmatch(line) and line not in own]


def _kind_of(overlap: Overlap) -> Kind:
    if overlap.incoming == overlap.current:
        return "same"
    if overlap.current == overlap.base:
        return "moved"
    if not overlap.base:
        return "both added"
    if _only_removes(overlap.base, overlap.incoming) and not _only_removes(overlap.base, overlap.current):
        return "you deleted"
    if _only_removes(overlap.base, overlap.current) and not _only_removes(overlap.base, overlap.incoming):
        return "they deleted"
    return "both changed"


def _only_removes(base: list[str], side: list[str]) -> bool:
    return len(side) < len(base) and set(side) <= set(base)
