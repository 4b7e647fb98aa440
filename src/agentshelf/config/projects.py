"""Projects: what one may be called, which one a path is in, and which one a working directory belongs to.

A project is the folder `projects/<name>/` in any mount.
"""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from agentshelf import paths
from agentshelf.config import repositories
from agentshelf.errors import UsageError
from agentshelf.text.display import head

FOLDER = "projects/"
NONE = "none"
"""Stands in place of a name, for no project."""

VARIABLE = "AGENTSHELF_PROJECT"
NAME_BYTES = 200

# What would split a name, and what a real folder on Windows cannot hold.
_FORBIDDEN = re.compile(rf'[/\\<>:"|?*]|{paths.CONTROL.pattern}')
_IN_PROJECT = re.compile(r"(?:shared/[^/]+/)?projects/([^/]+)/", re.IGNORECASE)
_URL_WITH_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://[^/]*([^?#]*)", re.IGNORECASE)


def folder_of(name: str) -> str:
    """What the paths of a project's files start with, inside a mount."""
    return f"{FOLDER}{name}/"


def of_path(path: str) -> str | None:
    """The project that a workspace's path or key lies in, spelt as it is there. Fold it before comparing."""
    found = _IN_PROJECT.match(path)
    return found[1] if found else None


def read_name(text: str) -> str | None:
    """The project that a person or a model names, or None for `none`. A name that is not valid raises `UsageError`."""
    name = text.strip()
    if paths.fold(name) == NONE:
        return None
    if not name or name != valid_name(name):
        raise UsageError(
            f"A project's name is that of one folder in {FOLDER}, such as pump: at most {NAME_BYTES} bytes, with none "
            f'of / \\ < > : " | ? * and no dot at its end. For no project, give {NONE}.'
        )
    return name


def valid_name(text: str) -> str | None:
    """The nearest valid name to any text, such as a repository's name. None if nothing is left, and for `none`."""
    name = head(_FORBIDDEN.sub("-", text.strip()), NAME_BYTES).rstrip(". ").strip()
    if not name or paths.is_git(name) or paths.fold(name) == NONE:
        return None
    return name


def of_directory(directory: str | os.PathLike[str]) -> str | None:
    """The project of the git repository that holds a directory, or None outside one. It never fails."""
    repository = repositories.find(directory)
    if repository is None:
        return None
    chosen = repository.settings.get("agentshelf.project", "").strip()
    if chosen:
        return valid_name(chosen)
    return valid_name(_last_part(repository.settings.get("remote.origin.url", ""))) or _of_folder(repository.main)


def _last_part(url: str) -> str:
    """The repository's name in a URL, in git's short form `host:path`, or in a local path."""
    with_scheme = _URL_WITH_SCHEME.match(url)
    # Only the path is looked at, as a password may stand before it and a token after it.
    path = unquote(with_scheme[1]) if with_scheme else url
    path = path.replace("\\", "/").rstrip("/").removesuffix(".git").rstrip("/")
    return re.split("[/:]", path)[-1]


def _of_folder(folder: Path) -> str | None:
    return valid_name(folder.name.removesuffix(".git"))
