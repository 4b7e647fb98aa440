"""The journal: what the agent wrote on its two latest days."""

import re
from collections.abc import Container
from contextlib import suppress
from datetime import date

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.config.settings import MOST_CONTEXT_BYTES
from agentshelf.context.budget import Part
from agentshelf.context.parts import Entries, Sentence
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.storage.trees.tree import Content
from agentshelf.text import encoding
from agentshelf.text.display import tail

_FOLDER = "journal"
_DAYS = 2
_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:-.*\.md|\.md)?", re.ASCII)


async def parts(view: View, today: date, shown: Container[str]) -> list[Part]:
    """A part for each day, so that a long one cannot crowd out the other. Files with keys in `shown` are left out."""
    days: dict[str, list[Content]] = {}
    async for name in view.last_names(_FOLDER):
        if day := _day_of(name):
            if day not in days and len(days) == _DAYS:
                break
            if files := await _read(view, f"{_FOLDER}/{name}"):
                days.setdefault(day, []).extend(files)
    if not days:
        return []
    for files in days.values():
        # A day's plain file is where it starts.
        files.sort(key=lambda file: paths.fold(file.path).removesuffix(".md"))
    told = [[_entry(file) for file in files if paths.fold(file.path) not in shown] for files in reversed(days.values())]
    lead = Sentence(f"## Journal\nToday's file is {_file_for(today, days)}.")
    return [lead, *(Entries(entries) for entries in told if entries)]


def _day_of(name: str) -> str | None:
    if found := _NAME.fullmatch(name):
        with suppress(ValueError):
            return str(date.fromisoformat(found[1]))
    return None


async def _read(view: View, key: str) -> list[Content]:
    if not key.endswith(".md"):
        glob = Glob(f"{key}/", re.compile(rf"{key}/[^/]*\.md\Z").match)
        return [file async for files in view.walk(glob) for file in files]
    try:
        file = await view.read(await view.place(key, "read"))
    except ShelfError as error:
        if error.code in ("storage", "busy", "unavailable"):
            raise
        return [Content(key, f"[{error.message}]".encode())] if error.code == "too_large" else []
    return [Content(file.path, file.data)] if file and file.data.strip() else []


def _entry(file: Content) -> tuple[str, str]:
    decoded = encoding.decode(file.data)
    return file.path, tail(decoded.text.strip(), 2 * MOST_CONTEXT_BYTES).replace(
        "\r\n", "\n"
    ) if decoded else "[Binary.]"


def _file_for(today: date, days: dict[str, list[Content]]) -> str:
    """The one that is begun, or a new one in the layout that the journal has."""
    if files := days.get(str(today)):
        return files[-1].path
    in_folders = days[max(days)][-1].path.count("/") > 1
    return f"{_FOLDER}/{today}{'/notes' * in_folders}.md"
