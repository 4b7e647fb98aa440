"""Finding the file that a [[wiki link]] means."""

import posixpath
from contextlib import suppress

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.text.display import clip

_CANDIDATES = 50


async def wiki_target(view: View, source: str, name: str) -> str:
    """The file beside `source`, else from the top of its mount or of the workspace, else the nearest of that name."""
    top, names = view.access.place(source, None).mount.prefix, (f"{name}.md", name)
    for folder in (posixpath.dirname(source), top, ""):
        for each in names:
            with suppress(ShelfError):
                (found,) = await view.locate([await view.place(posixpath.normpath(f"./{folder}/{each}"), "read")])
                if found.kind == "file":
                    return found.path
    for each in names:
        if matches := [entry.path for entry in await view.newest(_ending_in(each), limit=_CANDIDATES)]:
            return min(matches, key=lambda path: (-len(posixpath.commonpath([source, path])), path.count("/"), path))
    raise ShelfError("not_found", f"No file is called {clip(name)} or {clip(name)}.md yet.")


def _ending_in(name: str) -> Glob:
    ending = paths.fold(f"/{name}")
    return Glob("", lambda key: key.endswith(ending), posixpath.basename(ending))
