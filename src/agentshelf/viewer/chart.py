"""The chart of changes per day, as the numbers for an SVG."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from agentshelf.internal.activity import ChangeCounts

_DAYS = 30
_MOST_AUTHORS = 6
_OTHERS = ""
_FULL_HEIGHT = 100.0
# A day with one change must not look like a day with none.
_LEAST_HEIGHT = 3


class Segment(NamedTuple):
    """One author's part of a bar."""

    author: str
    changes: int
    top: float
    height: float


@dataclass(frozen=True, slots=True)
class Bar:
    """One day's changes. Its segments are stacked from the bottom up."""

    day: date
    total: int
    segments: list[Segment]


@dataclass(frozen=True, slots=True)
class Chart:
    """A bar for each of the last days, oldest first.

    Attributes:
        authors: The totals of the busiest authors. All the rest count as one, whose name is empty.
        peak: The total of the busiest day.
    """

    bars: list[Bar]
    authors: dict[str, int]
    peak: int


def chart(counts: ChangeCounts, today: date, only_author: str | None) -> Chart:
    by_day = {today - timedelta(days=ago): Counter[str]() for ago in reversed(range(_DAYS))}
    shown = [
        (day, author, count)
        for (day, author), count in counts.by_day_and_author.items()
        if day in by_day and only_author in (None, author)
    ]
    totals = Counter[str]()
    for _, author, count in shown:
        totals[author] += count
    authors = dict(totals.most_common(_MOST_AUTHORS))
    rest = totals.total() - sum(authors.values())
    if rest:
        authors[_OTHERS] = rest
    for day, author, count in shown:
        by_day[day][author if author in authors else _OTHERS] += count
    peak = max(of_day.total() for of_day in by_day.values())
    return Chart([_bar(day, of_day, list(authors), peak) for day, of_day in by_day.items()], authors, peak)


def _bar(day: date, counts: Counter[str], authors: list[str], peak: int) -> Bar:
    total = counts.total()
    segments = []
    top = _FULL_HEIGHT
    for author in authors:
        if counts[author]:
            height = counts[author] / total * max(_FULL_HEIGHT * total / peak, _LEAST_HEIGHT)
            top -= height
            segments.append(Segment(author, counts[author], round(top, 2), round(height, 2)))
    return Bar(day, total, segments)
