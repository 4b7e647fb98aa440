"""What has been worked out from files, kept for as long as their bytes stay the same."""

from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from agentshelf import paths
from agentshelf.access.view import PassedOver, View
from agentshelf.globs import Glob
from agentshelf.offload import offload
from agentshelf.storage.database import Database
from agentshelf.storage.trees.tree import Content
from agentshelf.text import encoding, frontmatter
from agentshelf.text.frontmatter import Page

T = TypeVar("T")

Known = dict[str, tuple[tuple[str, str], T]]
"""By a file's key: its path and version, and what was made of it."""


def page_of(data: bytes) -> Page:
    decoded = encoding.decode(data)
    return frontmatter.read(decoded.text) if decoded else Page({}, "", "line 1: This is not text. Save it as UTF-8.")


class Digest(Generic[T]):
    """Every call asks the view what is there now and compares versions, never times. So it is never behind."""

    def __init__(self, make: Callable[[str, Page], T]) -> None:
        self._make = make
        self._stores: WeakKeyDictionary[Database, dict[tuple[str, str], Known[T]]] = WeakKeyDictionary()

    async def of(self, view: View, glob: Glob, passed_over: PassedOver | None = None) -> list[T]:
        """What `make` gives for each readable match, in no order. The glob lies within one mount."""
        folders, folder = self._stores.setdefault(view.store.database, {}), (view.access.agent.name, glob.prefix)
        before, listed = folders.get(folder, {}), await view.versions(glob)
        now = {key: known for key, mark in (listed or {}).items() if (known := before.get(key)) and known[0] == mark}

        def take(files: list[Content]) -> None:
            for path, data in files:
                key, mark = paths.fold(path), (path, view.store.version_of(data))
                known = before.get(key)
                now[key] = known if known and known[0] == mark else (mark, self._make(path, page_of(data)))

        if listed is None or len(now) < len(listed):
            unknown = Glob(glob.prefix, lambda key: key not in now and glob.matches(key))
            async for files in view.walk(unknown, passed_over=passed_over):
                await offload(sum(len(file.data) for file in files), take, files)
        folders[folder] = now
        return [made for _, made in now.values()]
