"""Folders, and files as they are and were."""

import asyncio
import posixpath
from urllib.parse import quote

from starlette.responses import Response

from agentshelf import paths
from agentshelf.internal import browsing
from agentshelf.internal.files import File, look_at
from agentshelf.internal.links import link_targets
from agentshelf.offload import offload
from agentshelf.text import encoding, headings, links
from agentshelf.text.documents import is_document
from agentshelf.viewer import markdown
from agentshelf.viewer.paging import page_of_text
from agentshelf.viewer.tree import page_with_tree
from agentshelf.viewer.visit import Visit

PAGE_ENTRIES = 50
MOST_RENDERED = 256 * 1024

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


async def show_document_text(visit: Visit) -> Response:
    path = paths.parse(visit.get("path"))
    if not is_document(path):
        return visit.redirect("/files", path=path, line=visit.number("line"))
    text = await browsing.document_text(visit.as_owner, path)
    return await page_with_tree(visit, "document", path, **page_of_text(visit, text))


async def raw(visit: Visit) -> Response:
    """A file's exact bytes. A browser is allowed to show them only if they are an image that can hold no script."""
    file = await look_at(visit.as_owner, visit.get("path"), visit.number("change") or None)
    image = encoding.image_type(file.data)
    disposition = f"{'inline' if image else 'attachment'}; filename*=UTF-8''{quote(posixpath.basename(file.path))}"
    return Response(file.data, 200, {"Content-Disposition": disposition}, image or "application/octet-stream")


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


async def _link_targets(visit: Visit, file: File) -> dict[str, str]:
    """Where the Markdown links of a file lead, if it is to be rendered."""
    decoded = encoding.decode(file.data) if _is_renderable(file) and not visit.get("line") else None
    if decoded is None:
        return {}
    found = await offload(len(file.data), links.lookalikes_in, decoded.text)
    names = dict.fromkeys(link.name for link in found if link.syntax != "wiki")
    return await link_targets(visit.as_owner, file.path, names)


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
    return {"form": "lines", "exact": decoded.exact, "renderable": renderable, **page_of_text(visit, decoded.text)}
