"""The filters that Activity and Undo all share: read from a request's fields, and written back to a form's."""

from datetime import datetime

from agentshelf.errors import ShelfError
from agentshelf.internal.activity import Filters
from agentshelf.text.display import clip, one_line
from agentshelf.viewer.visit import Visit

FILTER_FIELDS = ("by", "in", "path", "since", "until")


def read_filters(visit: Visit) -> Filters:
    """A day in Until is taken whole, so that the same day in Since and Until means that day."""
    by, agent = visit.get("by"), visit.get("in")
    if by and by not in visit.counts.first_changes:
        raise ShelfError("not_found", f"No change is by {clip(one_line(by))}. Choose an author from the list.")
    if agent:
        visit.check_agent(agent)
    since = visit.moment("since")
    until = visit.moment("until", end_of_day=True) if visit.filled("until") else None
    if since and until is not None:
        _check_order(since, until)
    return Filters(
        by=by or None,
        agent=agent or None,
        path=visit.get("path").strip(),
        since=since,
        until=until,
        before=visit.number("before") or None,
    )


def as_fields(filters: Filters) -> dict[str, str]:
    """Fields that will mean the same whenever they are read."""
    values = {
        "by": filters.by,
        "in": filters.agent,
        "path": filters.path,
        "since": filters.since,
        "until": filters.until,
        "before": filters.before,
    }
    return {
        name: value.isoformat() if isinstance(value, datetime) else str(value)
        for name, value in values.items()
        if value is not None
    }


def _check_order(since: int | datetime, until: int | datetime) -> None:
    if isinstance(since, int) and isinstance(until, int) and since >= until:
        fix = f"Since starts just after a change, so for change {since} alone, give #{since - 1} and #{since}."
        raise ShelfError("bad_argument", f"Since must be earlier than Until. {fix}")
    if isinstance(since, datetime) and isinstance(until, datetime) and since >= until:
        raise ShelfError("bad_argument", "Since must be earlier than Until.")
