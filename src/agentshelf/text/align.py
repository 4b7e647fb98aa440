"""Deciding which lines of two versions of a text are the same lines. Diffs, merges, undo and blame all rest on this.

Pairing as many lines as possible is not enough: it pairs one record's `status: todo` with another's. So:

1. Distinctive lines, which stand once in each version, are paired first. They are the anchors.
2. What lies between two anchors is cut where records start. The part that belongs to an anchor's record is paired
   only with the same part in the other version.
3. Records with no anchor are paired if they are equal. Any other likeness between them is only a guess.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from agentshelf.text import outline
from agentshelf.text.outline import INNERMOST, Outline, Rank

# Finding a longest common subsequence costs the product of the two lengths. This much takes a quarter of a second.
_WORK_LIMIT = 50_000**2
_LEAST_MARGIN = 8
_DEEPEST = 50
# Finding the records in this many lines with no anchor among them takes about two seconds.
_LONGEST_GAP = 100_000
_OUTERMOST = Rank(0)


class Run(NamedTuple):
    """Lines that are equal in both versions. Unless `sure`, they may belong to different records."""

    start: int
    new_start: int
    length: int
    sure: bool = True


def align(old: Sequence[str], new: Sequence[str], touched: Sequence[tuple[int, int, int, int]] | None) -> list[Run]:
    """The lines that two versions share, in order.

    `touched` holds the only places that may differ, if they are known: each a start and an end in both versions.
    """
    if touched is None or not are_all_differences(old, new, touched):
        touched = [_changed_part(old, new)]
    aligner = _Aligner(old, new)
    done = new_done = 0
    for start, end, new_start, new_end in touched:
        aligner.runs.append(Run(done, new_done, start - done))
        aligner.pair_all(range(start, end), range(new_start, new_end))
        done, new_done = end, new_end
    return [*aligner.runs, Run(done, new_done, len(old) - done)]


def _changed_part(old: Sequence[str], new: Sequence[str]) -> tuple[int, int, int, int]:
    shorter = min(len(old), len(new))
    top = _common_length(old, new, shorter)
    if top == shorter:
        return top, len(old), top, len(new)
    bottom = _common_length(old[::-1], new[::-1], shorter)
    # Equal lines near the change may be another record's. Further off than the change is long, they cannot be.
    margin = max(max(len(old), len(new)) - top - bottom, abs(len(old) - len(new))) + _LEAST_MARGIN
    safe_top = max(0, min(top, shorter - bottom) - margin)
    safe_bottom = max(0, min(bottom, shorter - top) - margin)
    return safe_top, len(old) - safe_bottom, safe_top, len(new) - safe_bottom


def are_all_differences(old: Sequence[str], new: Sequence[str], touched: Sequence[tuple[int, int, int, int]]) -> bool:
    """Whether two versions differ nowhere else. Erasing a text from history can leave such a record out of date."""
    done = new_done = 0
    for start, end, new_start, new_end in touched:
        if end > len(old) or new_end > len(new) or old[done:start] != new[new_done:new_start]:
            return False
        done, new_done = end, new_end
    return old[done:] == new[new_done:]


def common_subsequence(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Run]:
    """As many equal items as can be paired in order, whatever they mean. Of very long lists, only the ends."""
    from rapidfuzz.distance import Indel

    shorter = min(len(old), len(new))
    top = _common_length(old, new, shorter)
    bottom = _common_length(old[::-1], new[::-1], shorter - top)
    numbers: dict[Hashable, int] = {}
    before = [numbers.setdefault(item, len(numbers)) for item in old[top : len(old) - bottom]]
    after = [numbers.setdefault(item, len(numbers)) for item in new[top : len(new) - bottom]]
    runs = [Run(0, 0, top)]
    if len(before) * len(after) <= _WORK_LIMIT:
        blocks = Indel.editops(before, after).as_matching_blocks()
        runs += [Run(top + block.a, top + block.b, block.size) for block in blocks]
    return [*runs, Run(len(old) - bottom, len(new) - bottom, bottom)]


class _Aligner:
    """Each method pairs lines in a `part` of the old version with lines in a `new_part`, and adds them to `runs`."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._old, self._new = old, new
        self._outline = Outline(old, new)
        self._depth = 0
        self.runs: list[Run] = []

    def pair_all(self, part: range, new_part: range) -> None:
        if len(part) == len(new_part) == 1:
            self._guess(part, new_part, sure=True)
        elif part and new_part:
            anchors = self._anchors(part, new_part, self._is_distinctive)
            self._pair_around(anchors, part, new_part, self._pair_gap)

    def _pair_around(
        self, anchors: list[tuple[int, int]], part: range, new_part: range, pair_gap: Callable[[range, range], None]
    ) -> None:
        start, new_start = part.start, new_part.start
        run_start, new_run_start = start, new_start
        for index, new_index in anchors:
            if self._old[start:index] != self._new[new_start:new_index]:
                if self._outline.has_changed_owner(index, new_index):
                    continue
                self.runs.append(Run(run_start, new_run_start, start - run_start))
                pair_gap(range(start, index), range(new_start, new_index))
                run_start, new_run_start = index, new_index
            start, new_start = index + 1, new_index + 1
        self.runs.append(Run(run_start, new_run_start, start - run_start))
        pair_gap(range(start, part.stop), range(new_start, new_part.stop))

    def _pair_gap(self, part: range, new_part: range, inside: Rank = _OUTERMOST) -> None:
        """Pair what lies between two anchors. It is known to lie `inside` one record of that rank."""
        if not part or not new_part:
            return
        if self._old[part.start : part.stop] == self._new[new_part.start : new_part.stop]:
            self.runs.append(Run(part.start, new_part.start, len(part)))
            return
        if self._depth == _DEEPEST or max(len(part), len(new_part)) > _LONGEST_GAP:
            self._guess(part, new_part)
            return
        self._depth += 1
        rank = self._record_rank(part, new_part, inside)
        if rank is None:
            self._pair_within_record(part, new_part)
        else:
            head, records, tail = self._cut(self._old, part, inside, rank)
            new_head, new_records, new_tail = self._cut(self._new, new_part, inside, rank)
            self._pair_gap(head, new_head, rank)
            self._pair_records(records, new_records)
            self._pair_gap(tail, new_tail, rank)
        self._depth -= 1

    def _pair_within_record(self, part: range, new_part: range) -> None:
        anchors = self._anchors(part, new_part, lambda line: bool(line.strip()))
        self._pair_around(anchors, part, new_part, lambda gap, new_gap: self._guess(gap, new_gap, sure=True))

    def _pair_records(self, records: list[range], new_records: list[range]) -> None:
        """Pair whole records that hold no anchor."""
        if not records or not new_records:
            return
        start, new_start = records[0].start, new_records[0].start
        part, new_part = range(start, records[-1].stop), range(new_start, new_records[-1].stop)
        # A heading such as "Notes" may stand in every section, and yet only once here.
        headings = {self._old[record.start] for record in records if outline.is_heading(self._old[record.start])}
        anchors = self._anchors(part, new_part, lambda line: line in headings or self._is_distinctive(line))
        if any(not self._outline.has_changed_owner(*anchor) for anchor in anchors):
            self._pair_around(anchors, part, new_part, self._pair_gap)
            return

        texts = [tuple(self._old[record.start : record.stop]) for record in records]
        new_texts = [tuple(self._new[record.start : record.stop]) for record in new_records]
        shorter = min(len(texts), len(new_texts))
        top = _common_length(texts, new_texts, shorter)
        bottom = _common_length(texts[::-1], new_texts[::-1], shorter)
        if texts != new_texts:
            # Of equal records in a row, nothing tells which one came or went.
            top, bottom = min(top, shorter - bottom), min(bottom, shorter - top)
        else:
            bottom = 0
        above = sum(map(len, texts[:top]))
        below = sum(map(len, texts[len(texts) - bottom :]))
        self.runs.append(Run(start, new_start, above))
        self._guess(range(start + above, part.stop - below), range(new_start + above, new_part.stop - below))
        self.runs.append(Run(part.stop - below, new_part.stop - below, below))

    def _guess(self, part: range, new_part: range, *, sure: bool = False) -> None:
        old, new = self._old[part.start : part.stop], self._new[new_part.start : new_part.stop]
        # Where only fields were given other values, the other lines are still in their records.
        in_place = not sure and len(old) == len(new) and all(map(self._outline.is_field, set(old) ^ set(new)))
        for start, new_start, length, _ in common_subsequence(old, new):
            is_blank = not any(line.strip() for line in old[start : start + length])
            is_sure = sure or is_blank or (in_place and start == new_start)
            self.runs.append(Run(part.start + start, new_part.start + new_start, length, is_sure))

    def _anchors(self, part: range, new_part: range, is_fit: Callable[[str], bool]) -> list[tuple[int, int]]:
        """The places of fit lines that stand once in each part. Where they cross, the most that keep their order."""
        old, new = self._old[part.start : part.stop], self._new[new_part.start : new_part.stop]
        counts, new_counts = Counter(old), Counter(new)
        new_places = dict(zip(new, new_part, strict=True))
        pairs = [
            (index, new_places[line])
            for line, index in zip(old, part, strict=True)
            if counts[line] == 1 and new_counts.get(line) == 1 and is_fit(line)
        ]
        new_indexes = [new_index for _, new_index in pairs]
        if new_indexes == sorted(new_indexes):
            return pairs
        return _longest_chain([pair for pair in pairs if not self._outline.has_changed_owner(*pair)])

    def _is_distinctive(self, line: str) -> bool:
        return not (self._outline.is_repeated(line) or self._outline.is_field(line) or line.isspace())

    def _record_rank(self, part: range, new_part: range, inside: Rank) -> Rank | None:
        """The rank of the outermost records that start in either part."""
        starts: dict[tuple[Rank, bool], tuple[Sequence[str], int]] = {}
        for lines, indexes in ((self._old, part), (self._new, new_part)):
            for index in indexes:
                rank = self._outline.rank(lines, index)
                if inside < rank < INNERMOST:
                    starts.setdefault((rank, lines is self._old), (lines, index))
        for (rank, _), (lines, index) in sorted(starts.items(), key=lambda item: item[0]):
            if self._outline.starts_record(lines, index):
                return rank
        return None

    def _cut(self, lines: Sequence[str], part: range, inside: Rank, rank: Rank) -> tuple[range, list[range], range]:
        """The end of the record above a part, the whole records in it, and the start of the record below it."""
        starts = [index for index in part if inside < self._outline.rank(lines, index) <= rank]
        last_goes_on = part.stop < len(lines) and self._outline.rank(lines, part.stop) > rank
        if not starts or not last_goes_on:
            starts.append(part.stop)
        return range(part.start, starts[0]), list(_ranges_between(starts)), range(starts[-1], part.stop)


def _ranges_between(points: list[int]) -> Iterator[range]:
    return map(range, points, points[1:])


def _common_length(old: Sequence[Hashable], new: Sequence[Hashable], most: int) -> int:
    """How many items two lists start with alike, up to `most`. Slices are compared, which is far faster than items."""
    length, step = 0, 256
    while step:
        if length + step <= most and old[length : length + step] == new[length : length + step]:
            length += step
        else:
            step //= 2
    return length


def _longest_chain(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most of these pairs, which rise in their first number, that also rise in their second."""
    ends: list[tuple[int, int]] = []
    previous: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in pairs:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        previous[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain = []
    last = ends[-1] if ends else None
    while last:
        chain.append(last)
        last = previous[last]
    return chain[::-1]
