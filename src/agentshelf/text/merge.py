"""The three-way merge, by lines, that stale writes and the editors share. It never writes conflict markers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentshelf.text import diff, encoding, lines, outline
from agentshelf.text.diff import Hunk
from agentshelf.text.display import line_ranges
from agentshelf.text.landmarks import Landmarks


class OverlapError(Exception):
    """The two sides cannot both be kept. `ranges` are the lines of the current text in the way, if it is text."""

    def __init__(self, ranges: Sequence[range] = ()) -> None:
        self.ranges = ranges

    def where(self) -> str:
        """Those lines, in words that can follow a file's name."""
        return f" at {line_ranges(self.ranges)}" if self.ranges else " (binary)"


class Overlap(NamedTuple):
    """Some lines of the base, and what each side has in their place."""

    base: list[str]
    current: list[str]
    incoming: list[str]


class _Edit(NamedTuple):
    """What one side did at one place in the base."""

    hunk: Hunk
    removed: list[str]
    added: list[str]
    is_current: bool


def merge_bytes(base: bytes, current: bytes, incoming: bytes) -> bytes:
    """`current`, with the changes that lead from `base` to `incoming`."""
    if base in (current, incoming):
        return incoming if current == base else current
    was, now, new = map(encoding.decode_losslessly, (base, current, incoming))
    if was is None or now is None or new is None:
        raise OverlapError
    style = new if now.mark == was.mark else now
    try:
        return style.encode(merge(was.text, now.text, new.text))
    except UnicodeEncodeError:
        raise OverlapError from None


def merge(base: str, current: str, incoming: str) -> str:
    # Giving a last line its missing line end does not change it, so that is merged apart from the lines.
    end = lines.ending_near(base, len(base)) or lines.ending_near(current + incoming, 0) or "\n"
    was, now, new = (lines.split(lines.finished(text, end)) for text in (base, current, incoming))
    edits = _edits(was, now, new)
    clashes = [group for group in _groups(edits) if len(group) > 1]
    if clashes:
        hunks = [edit.hunk for group in clashes for edit in group if edit.is_current]
        raise OverlapError([range(hunk.new_start + 1, max(hunk.new_end, hunk.new_start + 1) + 1) for hunk in hunks])
    if doubts := _doubtful_edits(was, now, edits):
        raise OverlapError(list(doubts.values()))
    kept_its_ending = lines.is_unfinished(current) == lines.is_unfinished(base)
    decider = incoming if incoming and (not current or kept_its_ending) else current
    return lines.ending_like(decider, "".join(_edited(was, edits, 0, len(was))))


def merge_in_parts(base: str, current: str, incoming: str) -> Iterator[list[str] | Overlap]:
    """For a person to finish: runs of lines that merge, and between them each place that `merge` would refuse."""
    was, now, new = (lines.split(lines.finished(text, "\n")) for text in (base, current, incoming))
    edits = _edits(was, now, new)
    doubtful = _doubtful_edits(was, now, edits)
    done = 0
    for group in _groups(edits):
        start, end = group[0].hunk.start, max(edit.hunk.end for edit in group)
        yield was[done:start]
        if len(group) == 1 and group[0].hunk not in doubtful:
            yield group[0].added
        else:
            yield Overlap(
                base=was[start:end],
                current=_edited(was, [edit for edit in group if edit.is_current], start, end),
                incoming=_edited(was, [edit for edit in group if not edit.is_current], start, end),
            )
        done = end
    yield was[done:]


def _edited(was: list[str], edits: list[_Edit], start: int, end: int) -> list[str]:
    """The lines from `start` to `end`, with edits that lie within them and do not clash."""
    edited: list[str] = []
    for edit in edits:
        edited += was[start : edit.hunk.start] + edit.added
        start = edit.hunk.end
    return edited + was[start:end]


def _edits(was: list[str], now: list[str], new: list[str]) -> list[_Edit]:
    """Those of both sides, in order."""
    edits = [
        _Edit(hunk, was[hunk.start : hunk.end], side[hunk.new_start : hunk.new_end], is_current)
        for side, is_current in ((new, False), (now, True))
        for hunk in diff.hunks(was, side, sure=True)
    ]
    return sorted(edits, key=lambda edit: (edit.hunk.start, bool(edit.removed)))


def _doubtful_edits(was: list[str], now: list[str], edits: list[_Edit]) -> dict[Hunk, range]:
    """The incoming edits that may land on another record's lines, each with the current numbers of those."""
    removed = {index for edit in edits if edit.is_current for index in range(edit.hunk.start, edit.hunk.end)}
    landmarks = Landmarks(was, now, removed)
    places = {}
    shift = 0
    for edit in edits:
        start, end = edit.hunk.start, edit.hunk.end
        if edit.is_current:
            shift += len(edit.added) - len(edit.removed)
        elif edit.removed and landmarks.contradict(start, end, start + shift):
            places[edit.hunk] = range(start + shift + 1, end + shift + 1)
    return places


def _groups(edits: list[_Edit]) -> Iterator[list[_Edit]]:
    """The edits, with those that clash together."""
    group: list[_Edit] = []
    furthest = None
    for edit in edits:
        if furthest and not _clash(furthest, edit):
            yield group
            group = []
        group.append(edit)
        if furthest is None or edit.hunk.end >= furthest.hunk.end:
            furthest = edit
    if group:
        yield group


def _clash(first: _Edit, second: _Edit) -> bool:
    """Whether two edits, of which `second` starts no earlier, cannot both be made."""
    if second.hunk.start != first.hunk.end:
        return second.hunk.start < first.hunk.end
    if not first.removed:
        # Two insertions at one point have no order. The same lines twice may be one edit that both sides made.
        return not second.removed or second.added[: len(first.added)] == first.added
    if not second.removed:
        repeats = first.added[-len(second.added) :] == second.added
        return repeats or outline.changes_owner(first.removed, first.added, second.added)
    return False
