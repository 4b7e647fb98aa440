"""A file's past: its revisions, restoring one of them, and who wrote each line."""

from itertools import groupby

from starlette.responses import Response

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.internal import browsing, editing, revisions
from agentshelf.internal.changes import LaterWorkError
from agentshelf.viewer.paging import page_of_lines
from agentshelf.viewer.tree import page_with_tree
from agentshelf.viewer.visit import Visit

PAGE_REVISIONS = 40


async def show(visit: Visit) -> Response:
    return await _history_page(visit)


async def restore(visit: Visit) -> Response:
    change, version = visit.number("change"), visit.get("version")
    try:
        restored = await editing.restore_revision(visit.as_owner, visit.get("path"), change, version)
    except ShelfError as error:
        # Later work that is in the way has a page of its own, with links to it.
        if error.code != "conflict" or isinstance(error, LaterWorkError):
            raise
        return await _history_page(visit, error.message)
    done = "restore" if version else "undelete"
    return visit.redirect("/files", path=restored.path, done=done if restored.change else "same")


async def show_authors(visit: Visit) -> Response:
    path = paths.parse(visit.get("path"))
    try:
        all_lines, problem = await revisions.line_authors(visit.as_owner, path), None
    except ShelfError as error:
        if error.code not in ("not_found", "not_text"):
            raise
        details = await browsing.file_details(visit.as_owner, path, None)
        if isinstance(details, browsing.MissingFile):
            return await page_with_tree(visit, "missing", path, 404, missing=details)
        all_lines, problem = [], error.message
    shown, paging = page_of_lines(visit, all_lines)
    runs = [list(run) for _, run in groupby(shown, lambda line: line.change)]
    return await page_with_tree(visit, "authors", path, runs=runs, problem=problem, **paging)


async def _history_page(visit: Visit, problem: str | None = None) -> Response:
    """`problem` is why a revision was not restored."""
    before = visit.number("before") or None
    history = await revisions.revision_page(visit.as_owner, visit.get("path"), before, PAGE_REVISIONS)
    older = None
    if history.has_more:
        older = visit.link("/history", path=history.path, before=history.revisions[-1].change.number)
    status = 409 if problem else 200
    return await page_with_tree(visit, "history", history.path, status, history=history, older=older, problem=problem)
