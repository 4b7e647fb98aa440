"""A cache of parsed tasks and lessons, each kept for as long as its file's bytes stay the same."""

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
from agentshelf.text.frontmatter import MarkdownFile

T = TypeVar("T")

_Parsed = dict[str, tuple[tuple[str, str], T]]
"""By a file's key: its signature, which is its path and version, and what was parsed from it."""


def read_markdown(data: bytes) -> MarkdownFile:
    """The fields and body in a file's bytes. A binary file has neither, and a problem that says so."""
    decoded = encoding.decode(data)
    if decoded is None:
        return MarkdownFile({}, "", "line 1: This is not text. Save it as UTF-8.")
    return frontmatter.read(decoded.text)


class ParseCache(Generic[T]):
    """What `parse` made of each file, by store, agent and folder.

    Every call asks the view what is there now and compares versions, never times. So it is never behind.
    """

    def __init__(self, parse: Callable[[str, MarkdownFile], T]) -> None:
        self._parse = parse
        self._stores: WeakKeyDictionary[Database, dict[tuple[str, str], _Parsed[T]]] = WeakKeyDictionary()

    async def load(self, view: View, glob: Glob, passed_over: PassedOver | None = None) -> list[T]:
        """What `parse` gives for each readable match, in no order. The glob lies within one mount."""
        folders = self._stores.setdefault(view.store.database, {})
        folder = (view.access.agent.name, glob.prefix)
        before = folders.get(folder, {})
        signatures = await view.versions(glob)
        now: _Parsed[T] = {}
        for key, signature in (signatures or {}).items():
            cached = before.get(key)
            if cached and cached[0] == signature:
                now[key] = cached

        def add(files: list[Content]) -> None:
            for path, data in files:
                key = paths.fold(path)
                signature = (path, view.store.version_of(data))
                cached = before.get(key)
                if cached and cached[0] == signature:
                    now[key] = cached
                else:
                    now[key] = (signature, self._parse(path, read_markdown(data)))

        if signatures is None or len(now) < len(signatures):
            not_cached = Glob(glob.prefix, lambda key: key not in now and glob.matches(key))
            async for files in view.walk(not_cached, passed_over=passed_over):
                await offload(sum(len(file.data) for file in files), add, files)
        folders[folder] = now
        return [parsed for _, parsed in now.values()]
