"""A second opinion on where an edit belongs, which needs no idea of what a record looks like.

A landmark is a line that stands once in a text. The nearest one above an edit, or below it, is likely to name its
record. If that line and all from it to the edit now stand elsewhere, the record may have gone there.
"""

from collections import Counter
from collections.abc import Container, Sequence

_FURTHEST = 50


class Landmarks:
    """Those of an `old` text, and where they are in a `new` one. A diff has called some old lines `removed`."""

    def __init__(self, old: Sequence[str], new: Sequence[str], removed: Container[int]) -> None:
        self._old, self._new, self._removed = old, new, removed
        self._counts, self._new_counts = Counter(old), Counter(new)
        self._new_places = {line: index for index, line in enumerate(new)}

    def contradict(self, start: int, end: int, new_start: int) -> bool:
        """Whether they speak against the old lines `start:end` being the new ones from `new_start`."""
        shift = new_start - start
        above = self._nearest(range(start - 1, max(start - _FURTHEST, -1), -1))
        below = self._nearest(range(end, min(end + _FURTHEST, len(self._old))))
        by_above = None if above is None else self._shift_of(above, range(above, end))
        by_below = None if below is None else self._shift_of(below, range(start, below + 1))
        if by_above is not None and (by_above > shift or above in self._removed):
            return True
        if by_below is not None and by_below < shift:
            return True
        # A record that was put in beside this one leaves one of the two where it was.
        opinions = {by_above, by_below} - {None}
        return bool(opinions) and shift not in opinions and self._is_repeated(start, end)

    def _nearest(self, indexes: range) -> int | None:
        return next((index for index in indexes if self._counts[self._old[index]] == 1), None)

    def _shift_of(self, landmark: int, part: range) -> int | None:
        """How far a part of the old text has moved with its landmark, if it is still in one piece."""
        line = self._old[landmark]
        if self._new_counts[line] != 1:
            return None
        shift = self._new_places[line] - landmark
        if self._new[max(part.start + shift, 0) : part.stop + shift] != self._old[part.start : part.stop]:
            return None
        return shift

    def _is_repeated(self, start: int, end: int) -> bool:
        return all(self._new_counts[line] > 1 for line in self._old[start:end])
