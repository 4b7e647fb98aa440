"""Counting the changes of the whole store, by day and author, for its owner."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, datetime, tzinfo

from agentshelf.storage import history
from agentshelf.storage.history import Selection, TimeBucket
from agentshelf.storage.store import Store

# Changes to different trees need not be committed in the order of their numbers, so the latest are counted again.
_UNSETTLED = 500


@dataclass(frozen=True, slots=True)
class ChangeCounts:
    """How many changes the store holds, by day and author.

    Attributes:
        zone: The time zone of the days. None is the machine's.
        erasure: A number that changes whenever history is erased or pruned.
        first_changes: Each author, with the number of their first change.
        day_ranges: Each day, with the lowest and the highest number among its changes.
    """

    zone: tzinfo | None
    erasure: int = 0
    total: int = 0
    by_day_and_author: Counter[tuple[date, str]] = field(default_factory=Counter)
    first_changes: dict[str, int] = field(default_factory=dict)
    day_ranges: dict[date, tuple[int, int]] = field(default_factory=dict)

    @property
    def authors(self) -> list[str]:
        """Every author, in the order of their first changes."""
        return sorted(self.first_changes, key=self.first_changes.__getitem__)

    @property
    def fingerprint(self) -> str:
        """Text that is different whenever history is."""
        return f"{self.erasure}-{self.total}"

    def day_of(self, time: datetime) -> date:
        """The day in `zone`, or in the time's own zone if that would be out of range."""
        try:
            return time.astimezone(self.zone).date()
        except (OverflowError, OSError, ValueError):
            return time.date()


class ChangeCounter:
    """Keeps the counts of a store up to date. It reads all of history once, and after that only what is new."""

    def __init__(self, store: Store, zone: tzinfo | None) -> None:
        self._database = store.database
        self._lock = asyncio.Lock()
        # The counts of the changes up to the number `_settled_up_to`, which are not read again.
        self._settled = ChangeCounts(zone)
        self._settled_up_to = 0
        # The last answer, and the state of history that it was for.
        self._counts = self._settled
        self._state = (0, 0, 0)

    async def count(self) -> ChangeCounts:
        """The counts as they are now."""
        async with self._lock:
            state = await history.state_since(self._database, self._settled_up_to)
            if state != self._state:
                erasure, _, last_change = state
                await self._settle(erasure, last_change - _UNSETTLED)
                latest = await history.time_buckets(self._database, self._settled_up_to, history.LATEST)
                self._counts = _with_buckets(self._settled, latest)
                self._state = state
            return self._counts

    async def _settle(self, erasure: int, up_to: int) -> None:
        if erasure != self._settled.erasure:
            self._settled = ChangeCounts(self._settled.zone, erasure)
            self._settled_up_to = 0
        if up_to > self._settled_up_to:
            buckets = await history.time_buckets(self._database, self._settled_up_to, up_to)
            self._settled = _with_buckets(self._settled, buckets)
            self._settled_up_to = up_to


def with_number_bounds(selection: Selection, counts: ChangeCounts) -> Selection:
    """The same changes, with bounds on their numbers, so that finding them does not read all other days."""
    first_day = date.min if isinstance(selection.since, int) else counts.day_of(selection.since)
    last_day = counts.day_of(selection.until) if selection.until else date.max
    ranges = [numbers for day, numbers in counts.day_ranges.items() if first_day <= day <= last_day]
    if not ranges:
        return selection.between(1, 0)
    return selection.between(min(first for first, _ in ranges), max(last for _, last in ranges))


def _with_buckets(counts: ChangeCounts, buckets: list[TimeBucket]) -> ChangeCounts:
    """A copy of the counts, with the changes of these buckets added."""
    by_day_and_author = counts.by_day_and_author.copy()
    first_changes = counts.first_changes.copy()
    day_ranges = counts.day_ranges.copy()
    for bucket in buckets:
        day = counts.day_of(bucket.start)
        by_day_and_author[day, bucket.author] += bucket.changes
        first_changes[bucket.author] = min(bucket.first, first_changes.get(bucket.author, bucket.first))
        first, last = day_ranges.get(day, (bucket.first, bucket.last))
        day_ranges[day] = min(first, bucket.first), max(last, bucket.last)
    total = counts.total + sum(bucket.changes for bucket in buckets)
    return replace(
        counts, total=total, by_day_and_author=by_day_and_author, first_changes=first_changes, day_ranges=day_ranges
    )
