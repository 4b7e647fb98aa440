"""The notes that link to a file, and following a wiki link."""

from itertools import groupby

from starlette.responses import Response

from agentshelf import paths
from agentshelf.internal.links import links_to, wiki_target
from agentshelf.viewer.tree import page_with_tree
from agentshelf.viewer.visit import Visit

PAGE_LINKS = 200


async def show(visit: Visit) -> Response:
    path, start = paths.parse(visit.get("path")), visit.number("start")
    found, notes = await links_to(visit.as_owner, path)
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


async def follow_wiki_link(visit: Visit) -> Response:
    path = await wiki_target(visit.as_owner, visit.get("path"), visit.get("name"))
    return visit.redirect("/raw" if visit.get("raw") else "/files", path=path)
