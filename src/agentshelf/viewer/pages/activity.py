"""The first page: who changed what, when and why."""

from dataclasses import replace
from datetime import UTC, datetime

from starlette.responses import PlainTextResponse, Response

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX, Access
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import has_magic
from agentshelf.operations import history
from agentshelf.storage.history import Revision, Selection
from agentshelf.viewer.chart import chart
from agentshelf.viewer.visit import Visit

PAGE_CHANGES = 40
_FILES_SHOWN = 3
# No index helps with a glob, so one page tries it on no more changes than this.
_SIFTED = 5000


async def show(visit: Visit) -> Response:
    changes: list[list[Revision]] = []
    problem, older = None, 0
    try:
        changes, older = await _changes(visit)
    except ShelfError as error:
        if error.code in ("storage", "busy"):
            raise
        problem = error.message
    today = visit.tally.day_of(datetime.now(UTC))
    return visit.page(
        "activity",
        changes=changes,
        older=older and visit.again(before=older),
        stopped_at=len(changes) < PAGE_CHANGES and older,
        files_shown=_FILES_SHOWN,
        problem=problem,
        today=today,
        chart=chart(visit.tally, today, visit.get("by") or None),
    )


async def mark(visit: Visit) -> Response:
    """What an open page asks for, to learn whether it is out of date."""
    return PlainTextResponse(visit.tally.mark)


async def _changes(visit: Visit) -> tuple[list[list[Revision]], int]:
    """A page of changes, and the number before which the next page starts, or 0."""
    selection = Selection(visit.get("by") or None, since=visit.moment("since"), before=visit.number("before") or None)
    if isinstance(until := visit.moment("until"), datetime):
        selection = replace(selection, until=until)
    elif until:
        selection = selection.between(1, until)
    path, selection, older = paths.parse_pattern(visit.get("path").strip()), visit.tally.narrowed(selection), 0
    if has_magic(path) and (end := selection.before or 0) - _SIFTED > (selection.after or 0) + 1:
        selection = selection.between(older := end - _SIFTED, end)
    found = history.by_change(_view(visit, path), path, selection, PAGE_CHANGES + 1, most_files=_FILES_SHOWN + 1)
    changes = [change async for change in found]
    return changes[:PAGE_CHANGES], changes[-2][0].change if len(changes) > PAGE_CHANGES else older


def _view(visit: Visit, path: str) -> View:
    workspaces = visit.workspaces
    if visit.get("in"):
        return workspaces.as_owner(workspaces.config.agent(visit.get("in")))
    if f"{paths.fold(path)}/".startswith(SHARED_PREFIX):
        # Only a workspace gives a mount its name.
        having = (agent for agent in workspaces.agents if Access.of_owner(agent).mount_of(path))
        return workspaces.as_owner(next(having, visit.agent))
    return workspaces.whole_store
