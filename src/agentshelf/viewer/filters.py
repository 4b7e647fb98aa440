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
    return Filters(
        by=by or None,
        agent=agent or None,
        path=visit.get("path").strip(),
        since=visit.moment("since"),
        until=visit.moment("until", end_of_day=True) if visit.filled("until") else None,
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
