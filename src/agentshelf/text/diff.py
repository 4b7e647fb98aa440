"""Differences between two texts, by lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentshelf.text import encoding, lines

_CONTEXT = 3
# Comparing costs the product of the two lengths. This much takes about a quarter of a second.
_WORK_LIMIT = 50_000**2


class Hunk(NamedTuple):
    """Lines `start:end` of the old text became lines `new_start:new_end` of the new."""

    start: int
    end: int
    new_start: int
    new_end: int


def hunks(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    """What changed, in order. At least one unchanged line stands between two hunks."""
    numbers: dict[str, int] = {}
    before = [numbers.setdefault(line, len(numbers)) for line in old]
    after = [numbers.setdefault(line, len(numbers)) for line in new]
    found = []
    start = new_start = 0
    for at, new_at, length in [*_common_runs(before, after, 0, 0), (len(old), len(new), 0)]:
        if (start, new_start) != (at, new_at):
            found.append(Hunk(start, at, new_start, new_at))
        start, new_start = at + length, new_at + length
    return found


def patched(old: Sequence[str], changes: Sequence[Hunk], new: Sequence[str]) -> list[str]:
    """The lines of `old`, with those of `new` where the hunks are."""
    result: list[str] = []
    done = 0
    for hunk in changes:
        result += (*old[done : hunk.start], *new[hunk.new_start : hunk.new_end])
        done = hunk.end
    return [*result, *old[done:]]


def unified(old: str, new: str, old_name: str, new_name: str) -> Iterator[str]:
    """The rows of a unified diff, without line ends. There are none if the texts are equal."""
    before, after = lines.split(old), lines.split(new)
    groups: list[list[Hunk]] = []
    for hunk in hunks(before, after):
        if groups and hunk.start - groups[-1][-1].end <= 2 * _CONTEXT:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    if groups:
        yield from (f"--- {old_name}", f"+++ {new_name}")
    for group in groups:
        first, last = group[0], group[-1]
        lead, trail = min(_CONTEXT, first.start), min(_CONTEXT, len(before) - last.end)
        at = first.start - lead
        yield f"@@ -{_range(at, last.end + trail)} +{_range(first.new_start - lead, last.new_end + trail)} @@"
        for hunk in group:
            yield from _rows(" ", before[at : hunk.start])
            yield from _rows("-", before[hunk.start : hunk.end])
            yield from _rows("+", after[hunk.new_start : hunk.new_end])
            at = hunk.end
        yield from _rows(" ", before[at : at + trail])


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


def _common_runs(old: list[int], new: list[int], at: int, new_at: int) -> Iterator[tuple[int, int, int]]:
    """Runs of equal lines as (index in old, index in new, length), where the lists start at `at` and `new_at`."""
    from rapidfuzz.distance import Indel, Postfix, Prefix

    lead = Prefix.similarity(old, new)
    trail = Postfix.similarity(old[lead:], new[lead:])
    if lead:
        yield at, new_at, lead
    old, new, at, new_at = old[lead : len(old) - trail], new[lead : len(new) - trail], at + lead, new_at + lead
    if len(old) * len(new) <= _WORK_LIMIT:
        for block in Indel.editops(old, new).as_matching_blocks():
            if block.size:
                yield at + block.a, new_at + block.b, block.size
    elif anchor := _anchor(old, new):
        index, new_index = anchor
        yield from _common_runs(old[:index], new[:new_index], at, new_at)
        yield from _common_runs(old[index:], new[new_index:], at + index, new_at + new_index)
    if trail:
        yield at + len(old), new_at + len(new), trail


def _anchor(old: list[int], new: list[int]) -> tuple[int, int] | None:
    """Where a line near the middle that stands once on each side is. Without one, all counts as changed."""
    in_old, in_new = Counter(old), Counter(new)
    for index in range(len(old) // 2, len(old) * 7 // 8):
        if in_old[old[index]] == in_new[old[index]] == 1:
            return index, new.index(old[index])
    return None


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _rows(sign: str, changed: Sequence[str]) -> Iterator[str]:
    for line in changed:
        yield sign + lines.bare(line)
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"
