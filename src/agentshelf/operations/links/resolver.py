"""The rules by which a link's name means a file. They are Obsidian's, with relative Markdown links first."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from agentshelf import paths

_TRASH = "/.trash/"

Style = Literal["relative", "rooted", "full", "short"]
"""How a link names its target: from the note's folder, after a `/`, from the top, or by the end of its path."""


class Reference(NamedTuple):
    """A link's `name`, as it stands in the note at the path `source`."""

    source: str
    name: str
    is_wiki: bool

    @property
    def is_explicit(self) -> bool:
        """Whether the name says where it starts from, so that it is looked for nowhere else."""
        return self.name.partition("/")[0] in ("", ".", "..")

    @property
    def direct_path(self) -> str | None:
        """The path that the name spells from its note, if it is read that way and stays within the workspace."""
        if self.is_wiki and not self.is_explicit:
            return None
        start = paths.mount_prefix(self.source) if self.name.startswith("/") else posixpath.dirname(self.source)
        path = posixpath.normpath(f"./{start}/{self.name}")
        if path.partition("/")[0] == "..":
            return None
        return "" if path == "." else path

    @property
    def endings(self) -> tuple[str, ...]:
        """What may be added to the name to make that of a file, the likeliest first."""
        if self.name.endswith("/"):
            return ()
        if self.name.lower().endswith(".md"):
            return ("",)
        if self.is_wiki and "." not in posixpath.basename(self.name):
            return (".md", "")
        return ("", ".md")


class Target(NamedTuple):
    """What a link leads to, and how. `ending` is the `.md` that the link leaves out, if it does."""

    path: str
    style: Style
    ending: str = ""


class Resolver:
    """Says what links lead to, among some files and folders."""

    def __init__(self, files: Iterable[str] = (), folders: Iterable[str] = ()) -> None:
        self.files: dict[str, str] = {}
        self.folders = {paths.fold(folder): folder for folder in ("", *folders)}
        self._keys_by_name: dict[str, set[str]] = defaultdict(set)
        for path in files:
            self.add_file(path)

    def add_file(self, path: str) -> None:
        key = paths.fold(path)
        self.files[key] = path
        self._keys_by_name[posixpath.basename(key)].add(key)

    def resolve(self, reference: Reference) -> Target | None:
        target = self.resolve_directly(reference)
        if target or reference.is_explicit:
            return target
        name, own_mount = paths.fold(reference.name), paths.fold(paths.mount_prefix(reference.source))
        for in_own_mount in (True, False):
            for ending in reference.endings:
                alike = self.ending_in(name + ending)
                keys = [key for key in alike if (paths.mount_prefix(key) == own_mount) is in_own_mount]
                full = (own_mount if in_own_mount else "") + name + ending
                if full in keys:
                    return Target(self.files[full], "full" if "/" in name else "short", ending)
                if keys:
                    return Target(self.files[_nearest(reference.source, keys)], "short", ending)
        return None

    def resolve_directly(self, reference: Reference) -> Target | None:
        """What is at the link's `direct_path`."""
        path = reference.direct_path
        if path is None:
            return None
        key = paths.fold(path)
        style: Style = "rooted" if reference.name.startswith("/") else "relative"
        for ending in reference.endings:
            if key + ending in self.files:
                return Target(self.files[key + ending], style, ending)
        if key in self.folders and not reference.is_wiki:
            return Target(self.folders[key], style)
        return None

    def ending_in(self, name: str) -> list[str]:
        """The keys of the files whose paths end in this folded name, which may have folders.

        What Obsidian has deleted is found only by a name that has its `.trash` too.
        """
        keys = self._keys_by_name.get(posixpath.basename(name), ())
        return [key for key in keys if f"/{key}".endswith(f"/{name}") and _TRASH not in f"/{key}".removesuffix(name)]


def _nearest(source: str, keys: list[str]) -> str:
    """The shortest key under the note's own folder or, if there is none, the shortest of all."""
    folder = paths.fold(source[: source.rfind("/") + 1])
    return min(keys, key=lambda key: (not key.startswith(folder), len(key), key))
