"""Finding quoted text in a file, and putting other text in its place."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentshelf.text import diff, lines


class Splice(NamedTuple):
    """Put `new` in place of characters `start:end`."""

    start: int
    end: int
    new: str


def occurrences(text: str, part: str, *, overlapping: bool = True) -> Iterator[int]:
    """Each index at which `part` stands in `text`."""
    step = 1 if overlapping else len(part)
    index = text.find(part)
    while index >= 0:
        yield index
        index = text.find(part, index + step)


def find(text: str, old: str, new: str, *, overlapping: bool) -> Iterator[Splice]:
    """Each place that holds `old`, with LF and CRLF taken as equal."""
    old = old.replace("\r\n", "\n")
    if "\r" not in text:
        for index in occurrences(text, old, overlapping=overlapping):
            yield Splice(index, index + len(old), new)
        return
    lf_text = text.replace("\r\n", "\n")
    parts = lines.split(old)
    # An index into `text` is one into `lf_text` plus the number of CRs that were taken out before it.
    crlfs = occurrences(text, "\r\n")
    next_crlf = next(crlfs, None)
    crs_before = 0
    for index in occurrences(lf_text, old, overlapping=overlapping):
        while next_crlf is not None and next_crlf - crs_before < index:
            next_crlf = next(crlfs, None)
            crs_before += 1
        start = end = index + crs_before
        for part in parts:
            end += len(part)
            if part.endswith("\n") and text[end - 1] == "\r":
                end += 1
        yield Splice(start, end, new)


def apply(text: str, splices: Sequence[Splice]) -> str:
    """`text` with the splices made, whose new lines end as the line where each starts does."""
    parts: list[str] = []
    done = 0
    # The line end is looked up once for each line, however many splices the line has.
    line_stop = -1
    ending = ""
    for splice in splices:
        if splice.start > line_stop:
            line_stop = text.find("\n", splice.start)
            if line_stop < 0:
                line_stop = len(text)
            ending = lines.ending_near(text, splice.start)
        parts.append(text[done : splice.start])
        parts.append(_with_endings(splice.new, text[splice.start : splice.end], ending))
        done = splice.end
    return "".join(parts) + text[done:]


def touched_lines(text: str, splices: Sequence[Splice], new: str) -> diff.Hunk:
    """The lines from the first splice to the last, in `text` and in the `new` text that they made of it."""
    start, end = splices[0].start, splices[-1].end
    above = text.count("\n", 0, start)
    untouched = text[end:]
    new_up_to_end = new[: len(new) - len(untouched)]
    ends_with_its_line = text[end - 1] == "\n" and not lines.is_unfinished(new_up_to_end)
    if not ends_with_its_line:
        untouched = untouched.partition("\n")[2]
    below = lines.count(untouched)
    return diff.Hunk(above, lines.count(text) - below, above, lines.count(new) - below)


def touched_by_both(earlier: Sequence[diff.Hunk], later: diff.Hunk) -> list[diff.Hunk]:
    """The lines that two steps touched, from the text before the first to the text after the second."""

    if not earlier:
        return [later]

    def growth(hunks: Sequence[diff.Hunk]) -> int:
        return sum((hunk.new_end - hunk.new_start) - (hunk.end - hunk.start) for hunk in hunks)

    above = [hunk for hunk in earlier if hunk.new_end <= later.start]
    below = [hunk for hunk in earlier[len(above) :] if hunk.new_start >= later.end]
    overlapping = earlier[len(above) : len(earlier) - len(below)]
    # Where they stand in the text between the two steps.
    start = min([later.start, *(hunk.new_start for hunk in overlapping)])
    end = max([later.end, *(hunk.new_end for hunk in overlapping)])
    shift = growth([later])
    joined = diff.Hunk(start - growth(above), end - growth(above) - growth(overlapping), start, end + shift)
    moved = [hunk._replace(new_start=hunk.new_start + shift, new_end=hunk.new_end + shift) for hunk in below]
    return [*above, joined, *moved]


def _with_endings(new: str, found: str, end: str) -> str:
    """`new` with the line end `end`, except that lines which it leaves as they were keep their own."""
    has_mixed_endings = 0 < found.count("\r\n") < found.count("\n")
    if not has_mixed_endings:
        return lines.with_endings(new, end)
    real, wanted = lines.split(found), lines.split(lines.with_endings(new, "\n"))
    hunks = diff.hunks([lines.with_endings(line, "\n") for line in real], wanted)
    return "".join(diff.patched(real, hunks, [lines.with_endings(line, end) for line in wanted]))


def line_number(text: str, index: int) -> int:
    return text.count("\n", 0, index) + 1


def closest(text: str, old: str) -> range:
    """The indexes of the lines most like `old`, with a margin. Empty if none is much like it."""
    from rapidfuzz import fuzz, process

    file_lines = [line.strip()[:300] for line in lines.split(text)]
    old_lines = [line.strip()[:300] for line in lines.split(old)][:40]
    starts = set()
    longest_first = sorted(range(len(old_lines)), key=lambda index: -len(old_lines[index]))
    for index in longest_first[:4]:
        if old_lines[index]:
            similar = process.extract(old_lines[index], file_lines, scorer=fuzz.WRatio, limit=5, score_cutoff=50)
            starts |= {max(0, at - index) for _, _, at in similar}
    if not starts:
        return range(0)
    quoted = "\n".join(old_lines)

    def likeness(start: int) -> float:
        return fuzz.ratio(quoted, "\n".join(file_lines[start : start + len(old_lines)]))

    best = max(sorted(starts), key=likeness)
    return range(max(0, best - 2), min(len(file_lines), best + len(old_lines) + 2))
