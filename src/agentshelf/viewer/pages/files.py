"""Folders, and files: as they are and were, their history, who wrote them, and what links to them."""

import asyncio
import posixpath
from collections.abc import Sequence
from itertools import groupby
from typing import TypeVar
from urllib.parse import quote

from starlette.responses import Response

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.internal import browsing
from agentshelf.internal.files import File, look_at
from agentshelf.offload import offload
from agentshelf.text import encoding, headings, lines, links
from agentshelf.text.documents import is_document
from agentshelf.viewer import markdown
from agentshelf.viewer.diffs import LINE_BYTES
from agentshelf.viewer.tree import tree
from agentshelf.viewer.visit import Visit

PAGE_ENTRIES = 50
PAGE_LINES = 1000
PAGE_REVISIONS = 40
PAGE_LINKS = 200
MOST_RENDERED = 256 * 1024

Line = TypeVar("Line")

# The owner sees and edits more than the agent does, and should know where.
_LIMITS_ON_AGENT = {"hidden": "hidden from", "read": "read-only for", "append": "append-only for"}


async def show(visit: Visit) -> Response:
    change = visit.number("change") or None
    path = paths.parse_pattern(visit.get("path"))
    if change is None and await browsing.is_folder(visit.as_owner, path):
        return await _show_folder(visit, path)
    details = await browsing.file_details(visit.as_owner, path, change)
    if isinstance(details, browsing.MissingFile):
        return await page_with_tree(visit, "missing", path, 404, missing=details)
    return await page_with_tree(
        visit,
        "file",
        path if change else details.file.path,
        200,
        details=details,
        file=details.file,
        change=change,
        is_document=is_document(path),
        limit=_LIMITS_ON_AGENT.get(browsing.file_mode(visit.as_agent, details.path)),
        **await asyncio.to_thread(_content, visit, details, await _link_targets(visit, details.file)),
    )


async def show_history(visit: Visit) -> Response:
    return await history_page(visit)


async def history_page(visit: Visit, problem: str | None = None) -> Response:
    """`problem` is why a revision was not restored."""
    before = visit.number("before") or None
    history = await browsing.revision_page(visit.as_owner, visit.get("path"), before, PAGE_REVISIONS)
    older = None
    if history.has_more:
        older = visit.link("/history", path=history.path, before=history.revisions[-1].change.number)
    status = 409 if problem else 200
    return await page_with_tree(visit, "history", history.path, status, history=history, older=older, problem=problem)


async def show_authors(visit: Visit) -> Response:
    path = paths.parse(visit.get("path"))
    try:
        all_lines, problem = await browsing.line_authors(visit.as_owner, path), None
    except ShelfError as error:
        if error.code not in ("not_found", "not_text"):
            raise
        all_lines, problem = [], error.message
    shown, paging = _page_of(visit, all_lines)
    runs = [list(run) for _, run in groupby(shown, lambda line: line.change)]
    return await page_with_tree(visit, "authors", path, runs=runs, problem=problem, **paging)


async def show_links(visit: Visit) -> Response:
    path, start = paths.parse(visit.get("path")), visit.number("start")
    found, notes = await browsing.links_to(visit.as_owner, path)
    end = start + PAGE_LINKS
    return await page_with_tree(
        visit,
        "links",
        path,
        files=[(source, list(rows)) for source, rows in groupby(found[start:end], lambda line: line.path)],
        count=len({line.path for line in found}),
        notes=notes,
        **visit.page_links(PAGE_LINKS, has_more=end < len(found)),
    )


async def show_document_text(visit: Visit) -> Response:
    path = paths.parse(visit.get("path"))
    if not is_document(path):
        return visit.redirect("/files", path=path, line=visit.number("line"))
    text = await browsing.document_text(visit.as_owner, path)
    return await page_with_tree(visit, "document", path, **_page_of_lines(visit, text))


async def raw(visit: Visit) -> Response:
    """A file's exact bytes. A browser is allowed to show them only if they are an image that can hold no script."""
    file = await look_at(visit.as_owner, visit.get("path"), visit.number("change") or None)
    image = encoding.image_type(file.data)
    disposition = f"{'inline' if image else 'attachment'}; filename*=UTF-8''{quote(posixpath.basename(file.path))}"
    return Response(file.data, 200, {"Content-Disposition": disposition}, image or "application/octet-stream")


async def follow_wiki_link(visit: Visit) -> Response:
    path = await browsing.wiki_target(visit.as_owner, visit.get("path"), visit.get("name"))
    return visit.redirect("/raw" if visit.get("raw") else "/files", path=path)


async def _show_folder(visit: Visit, path: str) -> Response:
    folder = await browsing.folder_page(visit.as_owner, path, visit.number("start"), PAGE_ENTRIES)
    return await page_with_tree(
        visit,
        "folder",
        path,
        200,
        entries=folder.entries,
        notes=folder.notes,
        mount=browsing.mount_at(visit.as_agent, path),
        is_writable=browsing.takes_new_files(visit.as_owner, path),
        **visit.page_links(PAGE_ENTRIES, has_more=folder.has_more),
    )


async def page_with_tree(visit: Visit, template: str, path: str, status: int = 200, /, **values: object) -> Response:
    branches = await tree(visit, path)
    return visit.page(template, status, path=path, folders=paths.parents(path), tree=branches, **values)


async def _link_targets(visit: Visit, file: File) -> dict[str, str]:
    """Where the Markdown links of a file lead, if it is to be rendered."""
    decoded = encoding.decode(file.data) if _is_renderable(file) and not visit.get("line") else None
    if decoded is None:
        return {}
    found = await offload(len(file.data), links.lookalikes_in, decoded.text)
    names = dict.fromkeys(link.name for link in found if link.syntax != "wiki")
    return await browsing.link_targets(visit.as_owner, file.path, names)


def _is_renderable(file: File) -> bool:
    return headings.is_markdown(file.path) and len(file.data) <= MOST_RENDERED


def _content(visit: Visit, details: browsing.FileDetails, targets: dict[str, str]) -> dict[str, object]:
    """The template's values for a file's bytes.

    `form` is how they are shown, `exact` whether they are text that can be edited, and `renderable` whether they can
    be shown as Markdown.
    """
    file = details.file
    decoded = encoding.decode(file.data)
    if decoded is None:
        return {"form": "image" if encoding.image_type(file.data) else "binary", "exact": False, "renderable": False}
    renderable = _is_renderable(file)
    if renderable and not visit.get("line"):
        note = markdown.render(decoded.text, markdown.Source(file.path, targets, visit.link))
        if note is not None:
            return {"form": "markdown", "exact": decoded.exact, "renderable": True, "note": note}
        renderable = False
    return {"form": "lines", "exact": decoded.exact, "renderable": renderable, **_page_of_lines(visit, decoded.text)}


def _page_of_lines(visit: Visit, text: str) -> dict[str, object]:
    shown, paging = _page_of(visit, list(enumerate(map(lines.bare, lines.split(text)), 1)))
    return {"lines": shown, **paging}


def _page_of(visit: Visit, all_lines: Sequence[Line]) -> tuple[Sequence[Line], dict[str, object]]:
    """The page that holds the line which the field `line` names, or else the last, and the template's other values."""
    wanted = max(min(visit.number("line", 1), len(all_lines)), 1)
    start = (wanted - 1) // PAGE_LINES * PAGE_LINES
    end = start + PAGE_LINES
    return all_lines[start:end], {
        "line_bytes": LINE_BYTES,
        "earlier": visit.link_here(line=start - PAGE_LINES + 1) if start else None,
        "later": visit.link_here(line=end + 1) if end < len(all_lines) else None,
    }
