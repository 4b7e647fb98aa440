"""The chart of changes per day, as numbers for an SVG whose bars may be 100 high."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

from agentshelf.operations.activity import Tally

DAYS = 30
_AUTHORS = 6
OTHERS = ""


@dataclass(frozen=True, slots=True)
class Bar:
    """`parts` are each author's count, with the top and the height of that part."""

    day: date
    total: int
    parts: list[tuple[str, int, float, float]]

    @property
    def next_day(self) -> date:
        return self.day + timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Chart:
    """`authors` has the totals of the busiest, and of all the rest as `OTHERS`."""

    bars: list[Bar]
    authors: dict[str, int]
    peak: int


def chart(tally: Tally, today: date, only: str | None) -> Chart:
    days = [today - timedelta(days=ago) for ago in reversed(range(DAYS))]
    counts = {key: n for key, n in tally.counts.items() if days[0] <= key[0] <= today and only in (None, key[1])}
    totals = Counter[str]()
    for (_, author), count in counts.items():
        totals[author] += count
    authors = dict(totals.most_common(_AUTHORS))
    if rest := totals.total() - sum(authors.values()):
        authors[OTHERS] = rest
    by_day = {day: Counter[str]() for day in days}
    for (day, author), count in counts.items():
        by_day[day][author if author in authors else OTHERS] += count
    peak = max(each.total() for each in by_day.values())
    bars = []
    for day, each in by_day.items():
        parts, top = [], 100.0
        for author in filter(each.get, authors):
            # A day with one change must not look like a day with none.
            height = each[author] / each.total() * max(100 * each.total() / peak, 3)
            parts.append((author, each[author], round(top := top - height, 2), round(height, 2)))
        bars.append(Bar(day, each.total(), parts))
    return Chart(bars, authors, peak)
