"""A change's diff, and undoing one change or all of an author's."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.internal.changes import AffectedFile, change_details, preview_undo
from agentshelf.viewer.diffs import PAGE_ROWS, Row, diff_rows
from agentshelf.viewer.visit import Visit

PAGE_FILES = 20


@dataclass(frozen=True, slots=True)
class _DiffPage:
    """The diffs that fit on one page, out of those of `file_count` files. `later` is the next page's address."""

    shown: list[tuple[AffectedFile, list[Row]]]
    file_count: int
    later: str | None


async def show(visit: Visit) -> Response:
    details = await change_details(visit.shelf, visit.agents, visit.number("number"))
    diffs = await _diff_page(visit, details.files)
    return visit.page("change", change=details.change, can_be_undone=details.can_be_undone, diffs=diffs)


async def undo_one(visit: Visit) -> Response:
    done = await visit.shelf.undo(visit.number("number"))
    return visit.redirect("/change", number=done.change, done="undo")


async def preview_undo_all(visit: Visit) -> Response:
    by, since = visit.get("by"), visit.moment("since")
    if not by or not visit.get("since").strip():
        return visit.page("undo_all", diffs=None, problem=None)
    try:
        preview = await preview_undo(visit.shelf, visit.agents, visit.counts, by=by, since=since)
        diffs = await _diff_page(visit, preview.files)
    except ShelfError as error:
        return visit.page("undo_all", diffs=None, problem=error.message)
    # The form names these very changes, though an age moves on and the author may make more.
    bounds = {"since": since if isinstance(since, int) else since.isoformat(), "before": preview.until + 1}
    return visit.page("undo_all", diffs=diffs, problem=None, bounds=bounds)


async def undo_all(visit: Visit) -> Response:
    if not (visit.get("by") and visit.get("since") and visit.get("before")):
        raise ShelfError("bad_argument", "Choose an author and a moment, and look at what would be undone first.")
    since, until = visit.moment("since"), visit.number("before", 1) - 1
    done = await visit.shelf.undo(by=visit.get("by"), since=since, until=until)
    if done.change is None:
        raise ShelfError("conflict", "There is nothing to undo: the files are already as they were.")
    return visit.redirect("/change", number=done.change, done="undo")


async def _diff_page(visit: Visit, files: Sequence[AffectedFile]) -> _DiffPage:
    """The page that starts after as many files as the field `file` says, and `row` rows into the next one."""
    first_file, first_row = visit.number("file"), visit.number("row")
    rows_left = PAGE_ROWS
    shown: list[tuple[AffectedFile, list[Row]]] = []
    for index, file in enumerate(files[first_file:], first_file):
        if len(shown) == PAGE_FILES or rows_left == 0:
            return _DiffPage(shown, len(files), visit.link_here(file=index, row=None))
        old, new = await file.read()
        rows, has_more = await asyncio.to_thread(diff_rows, old, new, first_row, rows_left)
        shown.append((file, rows))
        if has_more:
            return _DiffPage(shown, len(files), visit.link_here(file=index, row=first_row + rows_left))
        first_row = 0
        rows_left -= len(rows)
    return _DiffPage(shown, len(files), None)
