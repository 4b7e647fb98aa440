"""The journal: what the agent wrote on its two latest days."""

import re
from collections.abc import Container
from contextlib import suppress
from datetime import date

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.config.settings import MOST_CONTEXT_BYTES
from agentshelf.context.budget import Part
from agentshelf.context.parts import JournalDay, Sentence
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
        day = _day_of(name)
        if day is None:
            continue
        if day not in days and len(days) == _DAYS:
            break
        files = await _read(view, f"{_FOLDER}/{name}")
        if files:
            days.setdefault(day, []).extend(files)
    if not days:
        return []
    section: list[Part] = []
    for files in reversed(days.values()):
        # A day's plain file is where it starts.
        files.sort(key=lambda file: paths.fold(file.path).removesuffix(".md"))
        entries = [(file.path, _text_of(file)) for file in files if paths.fold(file.path) not in shown]
        if entries:
            section.append(JournalDay(entries))
    return [Sentence(f"## Journal\nToday's file is {_file_for(today, days)}."), *section]


def _day_of(name: str) -> str | None:
    found = _NAME.fullmatch(name)
    if found:
        with suppress(ValueError):
            return str(date.fromisoformat(found[1]))
    return None


async def _read(view: View, key: str) -> list[Content]:
    """The journal's file at `key`, or the files in the folder of that name."""
    if not key.endswith(".md"):
        glob = Glob(f"{key}/", re.compile(rf"{key}/[^/]*\.md\Z").match)
        return [file async for files in view.walk(glob) for file in files]
    try:
        file = await view.read(await view.place(key, "read"))
    except ShelfError as error:
        if error.code in ("storage", "busy", "unavailable"):
            raise
        if error.code == "too_large":
            return [Content(key, f"[{error.message}]".encode())]
        return []
    if file is None or not file.data.strip():
        return []
    return [Content(file.path, file.data)]


def _text_of(file: Content) -> str:
    decoded = encoding.decode(file.data)
    if decoded is None:
        return "[Binary.]"
    return tail(decoded.text.strip(), 2 * MOST_CONTEXT_BYTES).replace("\r\n", "\n")


def _file_for(today: date, days: dict[str, list[Content]]) -> str:
    """The path to write in today: the file that is begun, or a new one in the layout that the journal has."""
    if str(today) in days:
        return days[str(today)][-1].path
    latest = days[max(days)][-1]
    has_a_folder_per_day = latest.path.count("/") > 1
    if has_a_folder_per_day:
        return f"{_FOLDER}/{today}/notes.md"
    return f"{_FOLDER}/{today}.md"
