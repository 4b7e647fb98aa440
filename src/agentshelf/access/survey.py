"""Quick looks at folders of thousands of files, to decide which few to read. Nothing here is for showing."""

import asyncio
import os
from collections.abc import AsyncIterator

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.globs import Glob
from agentshelf.storage.database import TREE

_RANGE = f"FROM files WHERE tree = {TREE} AND key >= ? AND key < ?"
_PAGE = 32


async def versions(view: View, glob: Glob) -> dict[str, tuple[str, str]] | None:
    """The path and version of each readable match, by key. None if a real folder, which keeps none, may hold one."""
    found: dict[str, tuple[str, str]] = {}
    for mount, prefix, keep in view.reach(glob):
        if mount.folder:
            return None
        top, above = paths.fold(mount.prefix), mount.prefix
        rows = await view.reader.fetch(f"SELECT key, path, version {_RANGE}", mount.tree, prefix, paths.end_of(prefix))
        found |= {top + key: (above + path, version) for key, path, version in rows if keep(key)}
    return found


async def last_names(view: View, folder: str) -> AsyncIterator[str]:
    """The folded names directly in a folder of the own tree, readable or not, from the last to the first."""
    own, prefix = view.access.agent.own, paths.fold(f"{folder}/")
    if own.folder:
        real = own.folder / (await view.place(folder, None)).real
        for name in await asyncio.to_thread(_names_on_disk, str(real)):
            yield name
        return
    query, bound = f"SELECT key {_RANGE} ORDER BY key DESC LIMIT ?", paths.end_of(prefix)
    while rows := await view.reader.fetch(query, own.tree, prefix, bound, _PAGE):
        for (key,) in rows:
            if key < bound:
                name, slash, _ = key.removeprefix(prefix).partition("/")
                bound = prefix + name + slash
                yield name


def _names_on_disk(folder: str) -> list[str]:
    try:
        return sorted(set(map(paths.fold, os.listdir(folder))), reverse=True)
    except OSError:
        return []
