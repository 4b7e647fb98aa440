"""The notes that link to a file, and following a wiki link."""

import posixpath
import re
from itertools import groupby

from starlette.responses import Response

from agentshelf import paths
from agentshelf.internal.browsing import mount_holding
from agentshelf.internal.links import links_to, wiki_target
from agentshelf.viewer.tree import page_with_tree
from agentshelf.viewer.visit import Visit

PAGE_LINKS = 200

_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,5}\Z", re.IGNORECASE)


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
    source, name = paths.parse(visit.get("path")), visit.get("name")
    path = await wiki_target(visit.as_owner, source, name)
    if path:
        return visit.redirect("/raw" if visit.get("raw") else "/files", path=path)
    file_name = name if _EXTENSION.search(name) else f"{name}.md"
    # A name with folders starts at the top of the note's mount, unless it says otherwise.
    mount = mount_holding(visit.as_owner, source)
    folder = mount.prefix if mount and "/" in name and not name.startswith(".") else posixpath.dirname(source)
    new_path = posixpath.normpath(posixpath.join(folder, file_name.lstrip("/")))
    return visit.page("dead_link", 404, source=source, name=name, new_path=new_path)
