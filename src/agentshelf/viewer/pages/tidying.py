"""Moving a file, deleting one, and listing those that were deleted."""

from starlette.responses import Response

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.internal import browsing, editing
from agentshelf.internal.deleted import deleted_page
from agentshelf.internal.links import links_to
from agentshelf.viewer.tree import page_with_tree
from agentshelf.viewer.visit import Visit

PAGE_DELETED = 50


async def show_move(visit: Visit) -> Response:
    return await _form(visit, "move")


async def move(visit: Visit) -> Response:
    path, to = visit.get("path"), visit.get("to").strip()
    if to.endswith("/"):
        to += path.rpartition("/")[2]
    if to == path:
        return await _form(visit, "move", "That is its path now. Type another.")
    try:
        moved = await editing.move_version(
            visit.as_owner, path, visit.get("version"), to, links=bool(visit.get("links")), reason=visit.reason
        )
    except ShelfError as error:
        return await _form(visit, "move", _problem(error))
    return await page_with_tree(visit, "moved", moved.path, moved=moved)


async def show_delete(visit: Visit) -> Response:
    return await _form(visit, "delete")


async def delete(visit: Visit) -> Response:
    try:
        deleted = await editing.delete_version(visit.as_owner, visit.get("path"), visit.get("version"), visit.reason)
    except ShelfError as error:
        return await _form(visit, "delete", _problem(error))
    if not deleted.deleted:
        return await _form(visit, "delete")
    return visit.redirect("/deleted", done=deleted.change)


async def show_deleted(visit: Visit) -> Response:
    rows, has_more = await deleted_page(visit.as_owner, visit.number("start"), PAGE_DELETED)
    links = visit.page_links(PAGE_DELETED, has_more=has_more)
    return await page_with_tree(visit, "deleted", "", rows=rows, done=visit.number("done"), **links)


def _problem(error: ShelfError) -> str | None:
    """What to say of a refusal. A conflict's message is for a model, and the form says by itself what has happened."""
    return None if error.code == "conflict" else error.message


async def _form(visit: Visit, template: str, problem: str | None = None) -> Response:
    """The form to move or delete a file as it is now. The field `version` is the one that the person last saw."""
    path = paths.parse(visit.get("path"))
    details = await browsing.file_details(visit.as_owner, path, None)
    if isinstance(details, browsing.MissingFile):
        return await page_with_tree(visit, "missing", path, 404, missing=details)
    lines, _ = await links_to(visit.as_owner, path)
    return await page_with_tree(
        visit,
        template,
        details.file.path,
        details=details,
        has_changed=visit.get("version") not in ("", details.current_version),
        linking=list(dict.fromkeys(line.path for line in lines)),
        problem=problem,
    )
