"""Warnings about an entry that is correct, but may still fail in the client."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from agentshelf.clients.catalog import Client
from agentshelf.clients.servers import Launch, Server
from agentshelf.clients.variables import looks_like_variable

_PROTECTED_IN_HOME = ("Desktop", "Documents", "Downloads", "Library/CloudStorage", "Library/Mobile Documents")
# External and network drives, which macOS protects in the same way.
_VOLUMES = Path("/Volumes")


def protected_folder_warnings(
    client: Client, needed: Iterable[Path], home: Path, platform: str = sys.platform
) -> list[str]:
    """A warning for each of macOS's protected folders that holds a path which the server needs.

    Trying the entry cannot show this, because the terminal may have a permission that the client lacks.
    """
    if platform != "darwin":
        return []
    needed = list(needed)
    warnings = []
    protected = [home / name for name in _PROTECTED_IN_HOME]
    for folder in (*protected, _VOLUMES):
        inside = [path for path in needed if _is_inside(path, folder)]
        if inside:
            warnings.append(
                f"macOS may keep {client.title} out of {folder}, and the server needs {inside[0]}. "
                "If it does not start, move that elsewhere and connect again, "
                "or allow the app under Privacy & Security in System Settings."
            )
    return warnings


def expansion_warnings(client: Client, server: Server, platform: str = sys.platform) -> list[str]:
    """A warning for each value that the client would change. None shows the value, which may be a password."""
    if isinstance(server, Launch):
        values = [("the path of Python", server.command)]
        values += [("an argument of the server", argument) for argument in server.args]
        values += [(f"the value of {name}", value) for name, value in server.env.items()]
    else:
        values = [("the URL", server.url), ("the token", server.token or "")]
    changed = dict.fromkeys(what for what, value in values if looks_like_variable(value, client, platform))
    signs = "$ or %" if client.expands_bare_variables and platform == "win32" else "$"
    return [
        f"{client.title} will take a part of {what} for a variable, and may replace it. "
        f"Use a value with no {signs}. A database's password can go in PostgreSQL's password file."
        for what in changed
    ]


def _is_inside(path: Path, folder: Path) -> bool:
    """Whether `path`, or what it links to, is in `folder`. Letter case is ignored, as macOS ignores it."""
    for resolve in (os.path.abspath, os.path.realpath):
        if Path(resolve(path).casefold()).is_relative_to(resolve(folder).casefold()):
            return True
    return False
