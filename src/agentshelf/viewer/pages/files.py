"""Folders, files as they are and as they were, and each file's history."""

import asyncio
import posixpath
from urllib.parse import quote

from starlette.responses import Response

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.rights import Access
from agentshelf.access.view import PassedOver
from agentshelf.errors import ShelfError
from agentshelf.operations import history, links, read
from agentshelf.operations.missing import absence
from agentshelf.storage.history import Selection
from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, frontmatter, lines
from agentshelf.viewer import markdown, marks
from agentshelf.viewer.tree import tree
from agentshelf.viewer.visit import Visit

PAGE_ENTRIES = 50
PAGE_LINES = 1000
PAGE_REVISIONS = 40
MOST_RENDERED = 256 * 1024


async def show(visit: Visit) -> Response:
    view, change = visit.view, visit.number("change") or None
    path = paths.parse_pattern(visit.get("path"))
    if change is None and await view.is_folder(path):
        return await _show_folder(visit, path)
    place = await view.past.place_of(path)
    file = await (read.whole_file(view, path, change) if change else view.read(place))
    if file is None:
        last = await view.past.latest(place)
        return await _page(visit, "missing", path, 404, message=await absence(view, place), last=last)
    revision = await view.past.at(place, change) if change else await view.past.latest(place)
    return await _page(
        visit,
        "file",
        path if change else file.path,
        200,
        file=file,
        change=change,
        revision=revision if revision and revision.version == file.version else None,
        now=await version_now(visit, path) if change else file.version,
        writable=view.access.may(place, "change"),
        limit=_limit_on_agent(visit, place),
        **await asyncio.to_thread(_content, visit, file, place),
    )


async def show_history(visit: Visit) -> Response:
    view, selection = visit.view, Selection(before=visit.number("before") or None)
    place = await view.past.place_of(visit.get("path"))
    found = [change[0] async for change in history.by_change(view, place.path, selection, PAGE_REVISIONS + 1)]
    # While the file had another name, this one may have been a stranger's, which is what restoring would bring.
    renamed = [revision for revision in found if revision.key != paths.fold(place.real)]
    taken = [revision.change for revision in renamed if await view.past.at(place, revision.change) != revision]
    return await _page(
        visit,
        "history",
        place.path,
        revisions=found[:PAGE_REVISIONS],
        taken=taken,
        older=len(found) > PAGE_REVISIONS and visit.again(before=found[-2].change),
        now=await version_now(visit, place.path),
        writable=view.access.may(place, "change"),
    )


async def raw(visit: Visit) -> Response:
    """A file's exact bytes. A browser is allowed to show them only if they are an image that can hold no script."""
    file = await read.whole_file(visit.view, visit.get("path"), visit.number("change") or None)
    image = encoding.image_type(file.data)
    disposition = f"{'inline' if image else 'attachment'}; filename*=UTF-8''{quote(posixpath.basename(file.path))}"
    return Response(file.data, 200, {"Content-Disposition": disposition}, image or "application/octet-stream")


async def follow_wiki_link(visit: Visit) -> Response:
    path = await links.wiki_target(visit.view, visit.get("path"), visit.get("name"))
    return visit.go("/raw" if visit.get("raw") else "/files", path=path)


async def version_now(visit: Visit, path: str) -> str:
    """Empty if there is no file to be had."""
    try:
        file = await visit.view.read(await visit.view.place(path, "read"))
    except ShelfError as error:
        if error.code in ("storage", "busy"):
            raise
        return ""
    return file.version if file else ""


async def _show_folder(visit: Visit, path: str) -> Response:
    view, start = visit.view, visit.number("start")
    passed_over = PassedOver()
    found = await view.children(
        paths.fold(f"{path}/") if path else "", limit=start + PAGE_ENTRIES + 1, passed_over=passed_over
    )
    place = Access.of_agent(visit.agent).mount_of(path)
    return await _page(
        visit,
        "folder",
        path,
        entries=await view.with_authors(found[start : start + PAGE_ENTRIES]),
        earlier=start and visit.again(start=max(0, start - PAGE_ENTRIES)),
        later=len(found) > start + PAGE_ENTRIES and visit.again(start=start + PAGE_ENTRIES),
        mount=place.mount if place and not place.inner else None,
        notes=passed_over.notes(),
    )


async def _page(visit: Visit, template: str, path: str, status: int = 200, /, **values: object) -> Response:
    branches = await tree(visit.view, visit.agent, path)
    return visit.page(template, status, path=path, folders=paths.parents(path), tree=branches, **values)


def _limit_on_agent(visit: Visit, place: Place) -> str | None:
    """The owner sees and edits more than the agent does, and should know where."""
    access = Access.of_agent(visit.agent)
    theirs = access.mount_of(place.path)
    if theirs is None or not access.may(theirs, "read"):
        return "hidden from"
    return None if access.may(theirs, "change") else "append-only for" if access.may(theirs, "add") else "read-only for"


def _content(visit: Visit, file: File, place: Place) -> dict[str, object]:
    decoded = encoding.decode(file.data)
    if decoded is None:
        return {"form": "image" if encoding.image_type(file.data) else "binary", "exact": False, "renderable": False}
    renderable = file.path.lower().endswith((".md", ".markdown")) and len(file.data) <= MOST_RENDERED
    if renderable and not visit.get("line"):
        page = frontmatter.read(decoded.text)
        html = markdown.render(page.body, markdown.Source(file.path, place.mount.prefix, visit.link))
        if html is not None:
            return {"form": "markdown", "exact": decoded.exact, "renderable": True, "html": html} | _front(
                decoded.text, page
            )
        renderable = False
    every = lines.split(decoded.text)
    start = max(min(visit.number("line", 1), len(every)) - 1, 0) // PAGE_LINES * PAGE_LINES
    return {
        "form": "lines",
        "exact": decoded.exact,
        "renderable": renderable,
        "lines": list(enumerate(map(lines.bare, every[start : start + PAGE_LINES]), start + 1)),
        "line_bytes": marks.LINE_BYTES,
        "earlier": start and visit.again(line=start - PAGE_LINES + 1),
        "later": start + PAGE_LINES < len(every) and visit.again(line=start + PAGE_LINES + 1),
    }


def _front(text: str, page: frontmatter.MarkdownFile) -> dict[str, object]:
    """Frontmatter as fields or, if lists of words cannot tell it, as it was written."""
    if page.problem or any(map(frontmatter.nests, page.fields.values())):
        text = text.replace("\r\n", "\n")
        return {"fields": {}, "front": text[: len(text) - len(page.body)].strip()}
    return {"fields": {name: frontmatter.words(value) for name, value in page.fields.items()}, "front": ""}
