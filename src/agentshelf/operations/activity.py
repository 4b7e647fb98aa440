"""Counting the changes of the whole store, by day and author, for its owner."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, datetime, tzinfo

from agentshelf.storage import history
from agentshelf.storage.history import Selection, Spell
from agentshelf.storage.store import Store

# Changes to different trees need not be committed in the order of their numbers, so the latest are counted again.
_UNSETTLED = 500


@dataclass(frozen=True, slots=True)
class Tally:
    """`authors` has each one's first change, and `spans` each day's first and last."""

    zone: tzinfo | None
    erasure: int = 0
    total: int = 0
    counts: Counter[tuple[date, str]] = field(default_factory=Counter)
    authors: dict[str, int] = field(default_factory=dict)
    spans: dict[date, tuple[int, int]] = field(default_factory=dict)

    @property
    def mark(self) -> str:
        """Text that is different whenever history is."""
        return f"{self.erasure}-{self.total}"

    def day_of(self, time: datetime) -> date:
        try:
            return time.astimezone(self.zone).date()
        except (OverflowError, OSError, ValueError):
            return time.date()

    def plus(self, spells: list[Spell]) -> "Tally":
        counts, authors, spans = self.counts.copy(), self.authors.copy(), self.spans.copy()
        for spell in spells:
            day = self.day_of(spell.start)
            counts[day, spell.author] += spell.changes
            authors[spell.author] = min(spell.first, authors.get(spell.author, spell.first))
            first, last = spans.get(day, (spell.first, spell.last))
            spans[day] = min(first, spell.first), max(last, spell.last)
        total = self.total + sum(spell.changes for spell in spells)
        return replace(self, total=total, counts=counts, authors=authors, spans=spans)

    def narrowed(self, selection: Selection) -> Selection:
        """The same changes, with bounds on their numbers, so that finding them does not read all other days."""
        start = date.min if isinstance(selection.since, int) else self.day_of(selection.since)
        end = self.day_of(selection.until) if selection.until else date.max
        spans = [span for day, span in self.spans.items() if start <= day <= end] or [(1, 0)]
        return selection.between(min(spans)[0], max(last for _, last in spans))


class Tallier:
    """Reads all of history once, and after that only what is new."""

    def __init__(self, store: Store, zone: tzinfo | None) -> None:
        self._database, self._settled, self._up_to = store.database, Tally(zone), 0
        self._latest, self._state = self._settled, (0, 0, 0)
        self._lock = asyncio.Lock()

    async def now(self) -> Tally:
        async with self._lock:
            if (state := await history.state_since(self._database, self._up_to)) != self._state:
                erasure, _, last = state
                if erasure != self._settled.erasure:
                    self._settled, self._up_to = Tally(self._settled.zone, erasure), 0
                if (settled := last - _UNSETTLED) > self._up_to:
                    spells = await history.spells(self._database, self._up_to, settled)
                    self._settled, self._up_to = self._settled.plus(spells), settled
                self._latest = self._settled.plus(await history.spells(self._database, self._up_to, history.LATEST))
                self._state = state
            return self._latest
