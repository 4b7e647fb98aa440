"""Finding the git repository that holds a directory, by reading a few of its files.

git itself is not run, since a repository's config can name programs. Nor is dulwich used: a hook does this at every
prompt, and importing it would take longer than all of this does.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

_MOST_BYTES = 2**20
_SECTION = r'\[(?P<section>[\w.-]+)(?:[ \t]+"(?P<subsection>(?:[^"\\\n]|\\.)*+)")?\]'
_VALUE = r'(?:[^"\\\n#;]|\\[\s\S]|"(?:[^"\\\n]|\\[\s\S])*+"?)*+'
_SETTING = rf"(?P<key>[A-Za-z][\w-]*+)[ \t]*+(?:=(?P<value>{_VALUE}))?"
_TOKEN = re.compile(rf"[#;].*|{_SECTION}|{_SETTING}")
_QUOTE_OR_ESCAPE = re.compile(r'"|\\([\s\S])')
_ESCAPES = {None: "", "\n": "", "n": "\n", "t": "\t", "b": "\b"}


@dataclass(frozen=True, slots=True)
class Repository:
    """A git repository.

    Attributes:
        main: The folder of its main work tree. A bare repository has none, so there it is the repository's own folder.
        settings: Its own config, by names such as `remote.origin.url`. Files that the config includes are not read.
    """

    main: Path
    settings: dict[str, str]


def find(directory: str | os.PathLike[str]) -> Repository | None:
    """The nearest repository at or above a directory. One that cannot be read is passed over."""
    # No folder has such a name, but Windows would read it only as far as the NUL.
    if "\0" in os.fspath(directory):
        return None
    try:
        start = Path(os.path.realpath(directory))
    except (OSError, ValueError):
        return None
    for top in (start, *start.parents):
        git_folder = _git_folder(top)
        if os.path.isfile(git_folder / "HEAD"):
            return _read_repository(top, git_folder)
    return None


def _git_folder(top: Path) -> Path:
    """Where git would keep a work tree's files. In a linked work tree or a submodule, `.git` is a file that says."""
    pointer = _read(top / ".git")
    if pointer.startswith("gitdir:"):
        return top / pointer.removeprefix("gitdir:").strip()
    return top / ".git"


def _read_repository(top: Path, git_folder: Path) -> Repository:
    way_to_common = _read(git_folder / "commondir").strip()
    common = Path(os.path.realpath(git_folder / way_to_common))
    settings = _parse(_read(common / "config")) | _parse(_read(git_folder / "config.worktree"))
    if not way_to_common:
        return Repository(top, settings)
    if "core.worktree" in settings:
        return Repository(Path(os.path.normpath(common / settings["core.worktree"])), settings)
    # Beside `.git`, people keep a bare repository as `.bare` in the folder that has its work trees.
    if common.name in (".git", ".bare"):
        return Repository(common.parent, settings)
    return Repository(common, settings)


def _read(file: Path) -> str:
    """A file's text, or none. What is not a plain file is not opened, as reading a pipe would never end."""
    if not os.path.isfile(file):
        return ""
    try:
        with open(file, "rb") as stream:
            data = stream.read(_MOST_BYTES)
    except OSError:
        return ""
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\0", "")


def _parse(text: str) -> dict[str, str]:
    """The settings in a git config. The last value of a name counts, except that git fetches from a first `url`."""
    settings: dict[str, str] = {}
    section = ""
    for token in _TOKEN.finditer(text):
        if token["section"]:
            section = ".".join(filter(None, (token["section"].lower(), token["subsection"])))
        elif token["key"]:
            name = f"{section}.{token['key'].lower()}"
            if not (name.endswith(".url") and name in settings):
                settings[name] = _QUOTE_OR_ESCAPE.sub(_unescape, (token["value"] or "").strip())
    return settings


def _unescape(found: re.Match[str]) -> str:
    return _ESCAPES.get(found[1], found[1])
