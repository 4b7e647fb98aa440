"""A change's diff, and undoing one change or all of an author's."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.internal import changes
from agentshelf.internal.changes import AffectedFile, FileInConflict, LaterWorkError
from agentshelf.viewer.diffs import PAGE_ROWS, Row, diff_rows
from agentshelf.viewer.filters import FILTER_FIELDS, as_fields, read_filters
from agentshelf.viewer.visit import Visit

PAGE_FILES = 20


@dataclass(frozen=True, slots=True)
class _DiffPage:
    """The diffs that fit on one page, out of those of `file_count` files. `later` is the next page's address."""

    shown: list[tuple[AffectedFile, list[Row]]]
    file_count: int
    later: str | None


@dataclass(frozen=True, slots=True)
class _Report:
    """What Undo all left as it was: the `skipped` files, and so many `later` changes, made after the preview."""

    skipped: Sequence[FileInConflict]
    later: int
    link_to_later: str


async def show(visit: Visit) -> Response:
    details = await changes.change_details(visit.shelf, visit.agents, visit.number("number"))
    report = await _report_on_undo_all(visit) if visit.get("done") == "all" else None
    return visit.page("change", details=details, diffs=await _diff_page(visit, details.files), report=report)


async def undo_one(visit: Visit) -> Response:
    number = visit.number("number")
    done = await visit.shelf.undo(number, skip_conflicts=bool(visit.get("skip")))
    if done.change is None:
        raise ShelfError("conflict", "Later work is in the way in every file of this change, so nothing was changed.")
    skipped = len({(conflict.agent, conflict.path) for conflict in done.conflicts})
    return visit.redirect("/change", number=done.change, done="undo", of=number, skipped=skipped)


async def preview_undo_all(visit: Visit) -> Response:
    return await _preview(visit, 200)


async def undo_all(visit: Visit) -> Response:
    if not (visit.get("by") and visit.get("since") and visit.get("before")):
        raise ShelfError("bad_argument", "Choose an author and a moment, and look at what would be undone first.")
    filters, skip = read_filters(visit), bool(visit.get("skip"))
    try:
        done = await changes.undo_all(visit.shelf, visit.agents, visit.counts, filters, skip_conflicts=skip)
    except LaterWorkError:
        return await _preview(visit, 409)
    if done.change is None:
        return await _preview(visit, 409)
    fields = visit.filled(*FILTER_FIELDS, "before", "skip")
    return visit.redirect("/change", number=done.change, done="all", undone=len(done.undone), **fields)


async def _preview(visit: Visit, status: int) -> Response:
    """The page of Undo all. With the status 409 it says that the last preview no longer held."""
    values = {"preview": None, "problem": None, "was_refused": status == 409}
    if not visit.get("by") or not visit.get("since").strip():
        return visit.page("undo_all", status, **values)
    try:
        filters = read_filters(visit)
        preview = await changes.preview_undo(visit.shelf, visit.agents, visit.counts, filters)
        diffs = await _diff_page(visit, preview.files)
    except ShelfError as error:
        return visit.page("undo_all", status, **values | {"problem": error.message})
    # The form names these very changes, though an age moves on and the author may make more.
    form = as_fields(replace(filters, before=preview.last_change + 1))
    return visit.page("undo_all", status, **values | {"preview": preview}, filters=filters, diffs=diffs, form=form)


async def _report_on_undo_all(visit: Visit) -> _Report:
    """The fields are those of the form that was sent, and `number` is the change that it made."""
    shelf, agents, counts, filters = visit.shelf, visit.agents, visit.counts, read_filters(visit)
    skipped: Sequence[FileInConflict] = ()
    if visit.get("skip"):
        skipped = (await changes.preview_undo(shelf, agents, counts, filters)).conflicts
    last_previewed = visit.number("before", 1) - 1
    since_preview = replace(filters, since=last_previewed, before=visit.number("number"))
    later = await changes.count_changes(shelf, agents, counts, since_preview)
    return _Report(skipped, later, visit.link("/", **visit.filled(*FILTER_FIELDS) | {"since": str(last_previewed)}))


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
