"""Differences between two texts, by lines."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from agentshelf.text import encoding, lines, outline
from agentshelf.text.align import Run, align

_CONTEXT = 3


class Hunk(NamedTuple):
    """Lines `start:end` of the old text became lines `new_start:new_end` of the new."""

    start: int
    end: int
    new_start: int
    new_end: int


class Section(NamedTuple):
    """One part of a diff. Its `extent` covers its `hunks`, and the unchanged lines that are shown round them."""

    extent: Hunk
    hunks: list[Hunk]


def hunks(
    old: Sequence[str], new: Sequence[str], *, sure: bool = False, touched: Sequence[Hunk] | None = None
) -> list[Hunk]:
    """What changed, in order. At least one unchanged line stands between two hunks.

    Args:
        sure: Whether the hunks are to be acted on. Then lines that may be another record's count as changed.
        touched: The only places that may have changed, if they are known.
    """
    if not sure and touched is None:
        in_place = _changed_in_place(old, new)
        if in_place:
            return in_place
    runs = align(old, new, touched)
    if not sure:
        return between(runs, len(old), len(new))
    found: list[Hunk] = []
    for hunk in between([run for run in runs if run.sure], len(old), len(new)):
        found.append(_with_its_divider(hunk, old, new, earliest=found[-1].end + 1 if found else 0))
    return found


def _changed_in_place(old: Sequence[str], new: Sequence[str]) -> list[Hunk] | None:
    """The hunks, if lines were only changed and none has moved. That is common, and needs no slow alignment."""
    if len(old) != len(new):
        return None
    changed = list(compress(count(), map(ne, old, new)))
    if not {old[index] for index in changed}.isdisjoint(new[index] for index in changed):
        return None
    starts = [0, *(index + 1 for index in changed)]
    runs = [Run(start, start, end - start) for start, end in zip(starts, [*changed, len(old)], strict=True)]
    return between(runs, len(old), len(new))


def _with_its_divider(hunk: Hunk, old: Sequence[str], new: Sequence[str], earliest: int) -> Hunk:
    """A record that comes or goes takes the divider below it along, or the one above if the text ends with none.

    Either would do for one change. But all must choose alike, or undoing one of them leaves a divider too many.
    """
    if hunk.start == hunk.end:
        text, end = new, hunk.new_end
    elif hunk.new_start == hunk.new_end:
        text, end = old, hunk.end
    else:
        return hunk
    if outline.is_divider(text[-1]):
        return hunk
    shift = 0
    while hunk.start - shift > earliest:
        above = old[hunk.start - shift - 1]
        if above != text[end - shift - 1] or not outline.is_divider(above):
            break
        shift += 1
    return Hunk(*(index - shift for index in hunk))


def between(runs: Sequence[Run], length: int, new_length: int) -> list[Hunk]:
    """What lies between the runs that two lists of these lengths share."""
    found = []
    start = new_start = 0
    for run in [*(run for run in runs if run.length), Run(length, new_length, 0)]:
        if (start, new_start) != (run.start, run.new_start):
            found.append(Hunk(start, run.start, new_start, run.new_start))
        start, new_start = run.start + run.length, run.new_start + run.length
    return found


def patched(old: Sequence[str], changes: Sequence[Hunk], new: Sequence[str]) -> list[str]:
    """The lines of `old`, with those of `new` where the hunks are."""
    result: list[str] = []
    done = 0
    for hunk in changes:
        result += (*old[done : hunk.start], *new[hunk.new_start : hunk.new_end])
        done = hunk.end
    return [*result, *old[done:]]


def sections(old: Sequence[str], new: Sequence[str]) -> list[Section]:
    """The hunks, in groups that are near enough to be shown together."""
    groups: list[list[Hunk]] = []
    for hunk in hunks(old, new):
        if groups and hunk.start - groups[-1][-1].end <= 2 * _CONTEXT:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    found = []
    for group in groups:
        first, last = group[0], group[-1]
        lead, trail = min(_CONTEXT, first.start), min(_CONTEXT, len(old) - last.end)
        extent = Hunk(first.start - lead, last.end + trail, first.new_start - lead, last.new_end + trail)
        found.append(Section(extent, group))
    return found


def unified(old: str, new: str, old_name: str, new_name: str) -> Iterator[str]:
    """The rows of a unified diff, without line ends. There are none if the texts are equal."""
    before, after = lines.split(old), lines.split(new)
    found = sections(before, after)
    if found:
        yield from (f"--- {old_name}", f"+++ {new_name}")
    for extent, group in found:
        at = extent.start
        yield f"@@ -{_range(extent.start, extent.end)} +{_range(extent.new_start, extent.new_end)} @@"
        for hunk in group:
            yield from _rows(" ", before[at : hunk.start])
            yield from _rows("-", before[hunk.start : hunk.end])
            yield from _rows("+", after[hunk.new_start : hunk.new_end])
            at = hunk.end
        yield from _rows(" ", before[at : extent.end])


def of_files(old_path: str, old: bytes | None, new_path: str, new: bytes | None) -> list[str]:
    """The rows that tell what became of a file, much as git would. None is no file."""
    old_name, new_name = (
        "/dev/null" if old is None else f"a/{old_path}",
        "/dev/null" if new is None else f"b/{new_path}",
    )
    rows = [f"rename from {old_path}", f"rename to {new_path}"] if old_path != new_path else []
    if old == new:
        return rows
    before, after = encoding.decode(old or b""), encoding.decode(new or b"")
    if before is None or after is None:
        return [*rows, f"Binary files {old_name} and {new_name} differ"]
    same_text = "\\ The file is empty" if old is None or new is None else "\\ Only the encoding differs"
    changed = list(unified(before.text, after.text, old_name, new_name))
    return rows + (changed or [f"--- {old_name}", f"+++ {new_name}", same_text])


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _rows(sign: str, changed: Sequence[str]) -> Iterator[str]:
    for line in changed:
        yield sign + lines.bare(line)
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"
