"""The first page: who changed what, when and why."""

from datetime import UTC, datetime

from starlette.responses import PlainTextResponse, Response

from agentshelf.errors import ShelfError
from agentshelf.internal.activity import ActivityPage, activity_page
from agentshelf.viewer.chart import chart
from agentshelf.viewer.filters import FILTER_FIELDS, read_filters
from agentshelf.viewer.visit import Visit

PAGE_CHANGES = 40
_FILES_SHOWN = 3


async def show(visit: Visit) -> Response:
    found, problem = ActivityPage(), None
    try:
        filters = read_filters(visit)
        found = await activity_page(
            visit.shelf, visit.agents, visit.counts, filters, most_changes=PAGE_CHANGES, most_files=_FILES_SHOWN
        )
    except ShelfError as error:
        if error.code in ("storage", "busy"):
            raise
        problem = error.message
    today = visit.counts.day_of(datetime.now(UTC))
    path = visit.get("path").strip()
    return visit.page(
        "activity",
        filters=visit.filled(*FILTER_FIELDS),
        rows=found.rows,
        older=visit.link_here(before=found.next_before) if found.next_before else None,
        # A glob is tried on only so many changes, so a page that is not full can still have a next one.
        stopped_at=found.next_before if len(found.rows) < PAGE_CHANGES else None,
        problem=problem,
        top_only=path if "*" in path and "**" not in path and "/" not in path else None,
        connected=[client.title for client in visit.agents.clients if client.entries],
        today=today,
        chart=chart(visit.counts, today, visit.get("by") or None),
    )


async def fingerprint(visit: Visit) -> Response:
    """What an open page asks for, to learn whether it is out of date."""
    return PlainTextResponse(visit.counts.fingerprint)
