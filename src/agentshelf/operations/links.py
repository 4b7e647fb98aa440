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
    """The path of the file that `[[name]]` means in the file `source`.

    It is looked for beside `source`, then at the top of its mount and of the workspace, and then in every folder.
    """
    file_names = (f"{name}.md", name)
    top_of_mount = view.access.place(source, None).mount.prefix
    for folder in (posixpath.dirname(source), top_of_mount, ""):
        for file_name in file_names:
            with suppress(ShelfError):
                place = await view.place(posixpath.normpath(f"./{folder}/{file_name}"), "read")
                (found,) = await view.locate([place])
                if found.kind == "file":
                    return found.path
    for file_name in file_names:
        entries = await view.newest(_ending_in(file_name), limit=_CANDIDATES)
        if entries:
            return _nearest(source, [entry.path for entry in entries])
    raise ShelfError("not_found", f"No file is called {clip(name)} or {clip(name)}.md yet.")


def _nearest(source: str, candidates: list[str]) -> str:
    """The path that shares the most folders with `source`. Among equals, it is the least deep."""
    return min(candidates, key=lambda path: (-len(posixpath.commonpath([source, path])), path.count("/"), path))


def _ending_in(name: str) -> Glob:
    ending = paths.fold(f"/{name}")
    return Glob("", lambda key: key.endswith(ending), posixpath.basename(ending))
