"""Finding the file that a [[wiki link]] means."""

import posixpath
from contextlib import suppress

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.text.display import clip
from agentshelf.view import View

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
    endings = tuple(paths.fold(f"/{each}") for each in names)
    anywhere = Glob("", lambda key: key.endswith(endings), paths.fold(posixpath.basename(name)))
    matches = [entry.path for entry in await view.newest(anywhere, limit=_CANDIDATES)]
    if not matches:
        raise ShelfError("not_found", f"No file is called {clip(name)} or {clip(name)}.md yet.")
    return min(matches, key=lambda path: (-len(posixpath.commonpath([source, path])), path.count("/"), path))
