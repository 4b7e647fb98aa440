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
    step = 1 if overlapping else len(part)
    index = text.find(part)
    while index >= 0:
        yield index
        index = text.find(part, index + step)


def find(text: str, old: str, new: str, *, overlapping: bool) -> Iterator[Splice]:
    """Each place that holds `old`, with LF and CRLF taken as equal."""
    flat, old = text.replace("\r\n", "\n"), old.replace("\r\n", "\n")
    crlf = occurrences(text, "\r\n")
    upcoming, passed = next(crlf, None), 0
    for index in occurrences(flat, old, overlapping=overlapping):
        while upcoming is not None and upcoming - passed < index:
            upcoming, passed = next(crlf, None), passed + 1
        start = end = index + passed
        for part in lines.split(old) if len(flat) < len(text) else [old]:
            end += len(part)
            end += part.endswith("\n") and text[end - 1] == "\r"
        yield Splice(start, end, new)


def apply(text: str, splices: Sequence[Splice]) -> str:
    """`text` with the splices made, whose new lines end as the line where each starts does."""
    parts: list[str] = []
    done, line_end, end = 0, -1, ""
    for splice in splices:
        if splice.start > line_end:
            line_end, end = text.find("\n", splice.start) % (len(text) + 1), lines.ending_near(text, splice.start)
        parts += text[done : splice.start], _with_endings(splice.new, text[splice.start : splice.end], end)
        done = splice.end
    return "".join(parts) + text[done:]


def touched_lines(text: str, splices: Sequence[Splice], new: str) -> diff.Hunk:
    """The lines from the first splice to the last, in `text` and in the `new` text that they made of it."""
    start, end = splices[0].start, splices[-1].end
    above = text.count("\n", 0, start)
    ends_with_its_line = text[end - 1] == "\n" and new[: len(new) - len(text) + end][-1:] in ("", "\n")
    below = lines.count(text[end:]) if ends_with_its_line else lines.count(text[end:].partition("\n")[2])
    return diff.Hunk(above, lines.count(text) - below, above, lines.count(new) - below)


def _with_endings(new: str, found: str, end: str) -> str:
    """`new` with the line end `end`, except that lines which it leaves as they were keep their own."""
    if not 0 < found.count("\r\n") < found.count("\n"):
        return lines.with_endings(new, end)
    real, wanted = lines.split(found), lines.split(lines.with_endings(new, "\n"))
    hunks = diff.hunks([lines.with_endings(line, "\n") for line in real], wanted)
    return "".join(diff.patched(real, hunks, [lines.with_endings(line, end) for line in wanted]))


def line_number(text: str, index: int) -> int:
    return text.count("\n", 0, index) + 1


def closest(text: str, old: str) -> range:
    """The indexes of the lines most like `old`, with a margin. Empty if none is much like it."""
    from rapidfuzz import fuzz, process

    have = [line.strip()[:300] for line in lines.split(text)]
    want = [line.strip()[:300] for line in lines.split(old)][:40]
    starts = set()
    for index in sorted(range(len(want)), key=lambda index: -len(want[index]))[:4]:
        if want[index]:
            similar = process.extract(want[index], have, scorer=fuzz.WRatio, limit=5, score_cutoff=50)
            starts |= {max(0, at - index) for _, _, at in similar}
    if not starts:
        return range(0)
    quoted = "\n".join(want)
    best = max(sorted(starts), key=lambda start: fuzz.ratio(quoted, "\n".join(have[start : start + len(want)])))
    return range(max(0, best - 2), min(len(have), best + len(want) + 2))
