"""Which task a requirement names: by its id or its path, and also after it was moved to `tasks/archive/`."""

import posixpath
import re
from typing import NamedTuple

from agentshelf import paths
from agentshelf.context.project import TOP

FOLDER = "tasks/"
ARCHIVE = "archive/"


_TASK_PATH = re.compile(rf"({TOP}{FOLDER})({ARCHIVE}(?:[^/]+/)*)?([^/]+)")
_WIKI_LINK = re.compile(r"\[\[([^]|#]+)[^]]*\]\]")


class Requirement(NamedTuple):
    """A task that must be done first: its `name` as it was written, and the `keys` that it may have, likeliest first.

    All of an archive counts as one folder, so the key of `tasks/archive/2025/dig.md` is `tasks/archive/dig.md`.
    """

    name: str
    keys: tuple[str, ...]


def read(name: str, folder: str) -> Requirement:
    """The requirement that a task in the `tasks/` folder with this folded prefix gives as `name`."""
    link = _WIKI_LINK.fullmatch(name)
    wanted = paths.fold(link[1] if link else name).replace("\\", "/").removesuffix(".md") + ".md"
    if "/" not in wanted:
        # A project's task may need one from the top of its mount.
        folders = dict.fromkeys((folder, paths.mount_prefix(folder) + FOLDER))
        return Requirement(name, tuple(each + archive + wanted for each in folders for archive in ("", ARCHIVE)))
    keys: list[str] = []
    for start in _starts(wanted, folder):
        found = _TASK_PATH.fullmatch(posixpath.normpath(start + wanted.lstrip("/")))
        if found:
            its_folder, archive, file = found.groups()
            both = [its_folder + file, its_folder + ARCHIVE + file]
            keys += reversed(both) if archive else both
    return Requirement(name, tuple(dict.fromkeys(keys)))


def key_of(path: str) -> str:
    """The key by which requirements know the task at a path."""
    key = paths.fold(path)
    found = _TASK_PATH.fullmatch(key) if ARCHIVE in key else None
    return found[1] + ARCHIVE + found[3] if found and found[2] else key


def folder_of(key: str) -> str:
    """The `tasks/` folder that a task is in, or in whose archive it is."""
    return key[: key.rindex("/") + 1].removesuffix(ARCHIVE)


def _starts(path: str, folder: str) -> list[str]:
    """The folders that a path may start at. A shared task never reaches an own tree, which differs for each reader."""
    if path.startswith(f"{paths.SHARED}/"):
        return [""]
    mount = paths.mount_prefix(folder)
    starts = [folder, folder.removesuffix(FOLDER), mount]
    return [start for start in starts if posixpath.normpath(start + path).startswith(mount)]
