"""Reading Claude Code's memory: the personal `CLAUDE.md`, and each project's `projects/<encoded path>/memory/`."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path, PurePosixPath

from agentshelf import paths
from agentshelf.config import projects
from agentshelf.errors import ShelfError
from agentshelf.reports import ImportReport
from agentshelf.text.side_files import is_side_file
from agentshelf.transfer.importing import Source
from agentshelf.transfer.moving_in import Incoming

PERSONAL_FILE = "CLAUDE.md"
MEMORY_FILE = "MEMORY.md"

# Past this length, Claude Code cuts an encoded path short and adds a hash.
_ENCODED_LENGTH = 200
_TRANSCRIPTS = 20
_TRANSCRIPT_BYTES = 256 * 1024
_WORKING_DIRECTORY = re.compile(r'"cwd":\s*("(?:[^"\\]|\\.)*+")')


def memory_folders(home: Path) -> list[Path]:
    """The projects' memory folders that hold anything. `home` is Claude Code's own folder, such as `~/.claude`."""
    folders = [project / "memory" for project in _inside(home / "projects")]
    return [folder for folder in folders if _inside(folder)]


def read_memory(
    source_at: Callable[[Path], Source], home: Path, personal_name: str, report: ImportReport
) -> list[Incoming]:
    """All of the memory, with `CLAUDE.md` under `personal_name`. What cannot be read goes in the report."""
    folders = memory_folders(home)
    has_personal_file = os.path.isfile(home / PERSONAL_FILE)
    if not (folders or has_personal_file):
        message = (
            f"{home} has no {PERSONAL_FILE} and no project's memory. If Claude Code's folder is elsewhere, name it."
        )
        raise ShelfError("not_found", message)
    files: list[Incoming] = []
    if has_personal_file:
        personal = source_at(home / PERSONAL_FILE).files()
        files += [Incoming(personal_name, data, joins="") for _, data in personal if data.strip()]
    opened = _opened_directories(home)
    taken: dict[str, bytes] = {}
    for folder in folders:
        top = projects.folder_of(_project_name(folder.parent, opened, report))
        for name, data in source_at(folder).files():
            if name == MEMORY_FILE:
                files.append(Incoming(top + name, data, joins=""))
            elif not is_side_file(name):
                files.append(Incoming(_free_name(top + name, data, taken, report), data))
    return files


def _free_name(wanted: str, data: bytes, taken: dict[str, bytes], report: ImportReport) -> str:
    """Two clones of a repository are one project, and each may have a note of the same name."""
    name = wanted
    for number in count(2):
        if taken.setdefault(paths.fold(name), data) == data:
            break
        path = PurePosixPath(wanted)
        name = str(path.with_stem(f"{path.stem}-{number}"))
    if name != wanted:
        report.notes.append(f"Two folders have a {wanted}, so the second is called {name}.")
    return name


def _project_name(folder: Path, opened: list[str], report: ImportReport) -> str:
    """The project that one of Claude Code's folders is about. Its encoded name alone cannot tell."""
    directory = _directory_of(folder, opened)
    name = projects.of_directory(directory) if directory and os.path.isdir(directory) else None
    if name:
        return name
    if directory:
        guess = re.split(r"[/\\]", directory.rstrip("/\\"))[-1]
    else:
        guess = folder.name.removeprefix(_encoded(str(Path.home()))).strip("-")
    name = projects.valid_name(guess) or "unnamed"
    report.notes.append(
        f"No repository was found for {directory or folder.name}. Its memory is the project {name}, which is shown in a"
        " repository of that name, or with --project-name."
    )
    return name


def _directory_of(folder: Path, opened: list[str]) -> str | None:
    wanted = _encoded(folder.name)[:_ENCODED_LENGTH]
    used = list(_working_directories(folder))
    for known in [*used, *opened]:
        # Memory belongs to a repository's top, and a conversation may have started further down.
        for directory in (known, *map(str, Path(known).parents)):
            if _encoded(directory)[:_ENCODED_LENGTH].lower() == wanted.lower():
                return directory
    drive = re.match(r"([A-Za-z])--", wanted) if os.name == "nt" else None
    root = Path(f"{drive[1]}:/" if drive else "/")
    return next(_on_disk(root, wanted.lower()), used[0] if used else None)


def _encoded(path: str) -> str:
    """A path as Claude Code names its folder: with `-` for each unit of UTF-16 that is no ASCII letter or digit."""
    return re.sub("[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", path)


def _on_disk(directory: Path, wanted: str) -> Iterator[str]:
    """The directories below one whose encoded path, in lower case, is `wanted`."""
    for inner in _inside(directory):
        encoded = _encoded(str(inner)).lower()
        if encoded == wanted and os.path.isdir(inner):
            yield str(inner)
        elif wanted.startswith(f"{encoded}-"):
            yield from _on_disk(inner, wanted)


def _working_directories(folder: Path) -> Iterator[str]:
    """Where some of a project's conversations took place. Nothing else of a transcript is used."""
    transcripts = (file for file in _inside(folder) if file.suffix == ".jsonl" and os.path.isfile(file))
    for transcript in islice(transcripts, _TRANSCRIPTS):
        with suppress(OSError, ValueError), transcript.open("rb") as stream:
            found = _WORKING_DIRECTORY.search(stream.read(_TRANSCRIPT_BYTES).decode(errors="replace"))
            if found:
                yield json.loads(found[1])


def _opened_directories(home: Path) -> list[str]:
    """The directories that `.claude.json` lists. It is beside Claude Code's folder, or in one that was moved."""
    for file in (home / ".claude.json", home.parent / ".claude.json"):
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            return [str(directory) for directory in json.loads(file.read_bytes())["projects"]]
    return []


def _inside(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []
