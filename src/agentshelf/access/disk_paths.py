"""Recognising the path on disk of a file in a mounted folder. Models that see the disk too give those."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from agentshelf import paths
from agentshelf.config.settings import Mount


def seems_on_disk(text: str) -> bool:
    """A quick test, which ordinary paths fail."""
    return text.startswith(("/", "\\", "~", "file://")) or text[1:2] == ":"


def mounted_path(text: str, mounts: Sequence[Mount]) -> str | None:
    """The path in the workspace, if `text` is a path on disk or a `file://` URL that lies in one of the `mounts`."""
    if len(text) > 8 * paths.PATH_BYTES:
        return None
    on_disk = _path_of_url(text) if text.startswith("file://") else text
    if paths.CONTROL.search(on_disk):
        return None
    on_disk = on_disk.replace("\\", "/")
    if on_disk.startswith("~/"):
        on_disk = os.path.expanduser(on_disk)
    if not os.path.isabs(on_disk):
        return None
    found = _inside(Path(os.path.normpath(on_disk)), mounts)
    # A mount knows its folder with links followed. Following one on a network share would call that machine.
    if found is None and not on_disk.startswith("//") and any(mount.folder for mount in mounts):
        found = _inside(Path(os.path.realpath(on_disk)), mounts)
    return found


def _path_of_url(url: str) -> str:
    path = unquote(url.removeprefix("file://"))
    # Windows' drives are written as in file:///C:/notes.
    return path[1:] if path[2:3] == ":" else path


def _inside(path: Path, mounts: Sequence[Mount]) -> str | None:
    for mount in mounts:
        if mount.folder and path.is_relative_to(mount.folder):
            inner = "/".join(path.relative_to(mount.folder).parts)
            return (mount.prefix + inner) or "."
    return None
