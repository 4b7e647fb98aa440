"""The three-way merge, by lines, that stale writes, undo and the editor share. It never writes conflict markers."""

from collections.abc import Sequence

from agentshelf.text import diff, encoding, lines
from agentshelf.text.diff import Hunk
from agentshelf.text.display import series


class OverlapError(Exception):
    """The two sides cannot both be kept. `ranges` are the lines of the current text in the way, if it is text."""

    def __init__(self, ranges: Sequence[range] = ()) -> None:
        self.ranges = ranges

    def where(self) -> str:
        """Those lines, in words that can follow a file's name."""
        names = [str(r.start) if len(r) == 1 else f"{r.start}-{r[-1]}" for r in dict.fromkeys(self.ranges)]
        plural = len(names) > 1 or any(len(r) > 1 for r in self.ranges)
        return f" at line{'s' * plural} {series(names, most=5)}" if names else " (binary)"


def merge_bytes(base: bytes, current: bytes, incoming: bytes) -> bytes:
    """`current`, with the changes that lead from `base` to `incoming`."""
    if base in (current, incoming):
        return incoming if current == base else current
    sides = [side for data in (base, current, incoming) if (side := encoding.decode(data))]
    if len(sides) == 3 and all(side.exact for side in sides):
        was, now, new = sides
        return (new if now.mark == was.mark else now).encode(merge(was.text, now.text, new.text))
    if len(sides) == 3 and all(encoding.marked_codec(data) == "utf-8" for data in (base, current, incoming)):
        # Lines can be told apart and kept without knowing what their bytes mean.
        return merge(*(data.decode("latin-1") for data in (base, current, incoming))).encode("latin-1")
    raise OverlapError


def merge(base: str, current: str, incoming: str) -> str:
    # Giving a last line its missing line end does not change it, so that is merged apart from the lines.
    end = lines.ending_near(base, len(base)) or lines.ending_near(current + incoming, 0) or "\n"
    was, now, new = (lines.split(text + end * _is_unfinished(text)) for text in (base, current, incoming))
    edits = [(hunk, now) for hunk in diff.hunks(was, now)] + [(hunk, new) for hunk in diff.hunks(was, new)]
    edits.sort(key=lambda edit: edit[0][:2])

    merged: list[str] = []
    clashes = []
    last: tuple[Hunk, list[str]] | None = None
    for hunk, side in edits:
        if last and (_overlap(last[0], hunk) or _same_insertion(*last, hunk, side)):
            ours = hunk if side is now else last[0]
            clashes.append(range(ours.new_start + 1, max(ours.new_end, ours.new_start + 1) + 1))
            last = max(last, (hunk, side), key=lambda edit: edit[0].end)
            continue
        merged += was[last[0].end if last else 0 : hunk.start] + side[hunk.new_start : hunk.new_end]
        last = hunk, side
    if clashes:
        raise OverlapError(clashes)
    text = "".join(merged + was[last[0].end if last else 0 :])
    decider = incoming if incoming and (not current or _is_unfinished(current) == _is_unfinished(base)) else current
    # An empty last line exists only by its line end.
    return lines.bare(text) if _is_unfinished(decider) and _is_unfinished(lines.bare(text)) else text


def merge_keeping_both(base: str, current: str, incoming: str) -> tuple[str, int]:
    """For a person to look over: where the sides overlap, it has the new lines of both. Also the first such line."""
    was, now, new = (lines.split(text + "\n" * _is_unfinished(text)) for text in (base, current, incoming))
    edits = [(hunk, new) for hunk in diff.hunks(was, new)] + [(hunk, now) for hunk in diff.hunks(was, now)]
    merged: list[str] = []
    last: tuple[Hunk, list[str]] | None = None
    start, clashes = 0, []
    for hunk, side in sorted(edits, key=lambda edit: (edit[0].start, edit[0].end > edit[0].start)):
        added = side[hunk.new_start : hunk.new_end]
        if last and (_overlap(last[0], hunk) or _same_insertion(*last, hunk, side)):
            clashes.append(start + 1)
            added = [] if added == merged[start:] else added
        else:
            merged += was[last[0].end if last else 0 : hunk.start]
            start = len(merged)
        merged += added
        last = last if last and last[0].end > hunk.end else (hunk, side)
    text = "".join(merged + was[last[0].end if last else 0 :])
    return lines.bare(text) if _is_unfinished(incoming) else text, min(clashes, default=1)


def _is_unfinished(text: str) -> bool:
    return bool(text) and not text.endswith("\n")


def _overlap(first: Hunk, second: Hunk) -> bool:
    """Whether two hunks, in order, change the same line, insert at the same point, or one inserts inside the other."""
    return second.start < first.end or first.start == first.end == second.end


def _same_insertion(first: Hunk, first_side: list[str], second: Hunk, second_side: list[str]) -> bool:
    """Whether both sides insert the same lines at one point, though one's run on into a change of its next line."""
    if first.end != second.start:
        return False
    ending, starting = first_side[first.new_start : first.new_end], second_side[second.new_start : second.new_end]
    if first.start == first.end:
        return starting[: len(ending)] == ending
    return second.start == second.end and ending[-len(starting) :] == starting
