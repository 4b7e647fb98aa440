"""The journals: what was written on the two latest days, at the top and in the project."""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX
from agentshelf.access.view import View
from agentshelf.context.budget import Amount, Part
from agentshelf.context.inventory import Inventory
from agentshelf.context.parts import Heading, JournalDay, LeftOut
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.storage.database import to_time
from agentshelf.storage.trees.tree import Content
from agentshelf.text import encoding

_FOLDER = "journal"
_DAYS = 2
_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:-.*\.md|\.md)?", re.ASCII)
_FILE = re.compile(r"(\d{4}-\d\d-\d\d)(?:-[^/]*|/[^/]*)?\.md", re.ASCII)


@dataclass(frozen=True, slots=True)
class Journal:
    """The latest days of the journal in `top`, which is the top of the workspace or a project's folder.

    `days` has the files of each day, the latest day first. `saved` has the day of every file that is not empty,
    with the time at which it was saved.
    """

    top: str
    days: dict[str, list[Content]] = field(default_factory=dict)
    saved: list[tuple[str, int]] = field(default_factory=list)

    @property
    def folder(self) -> str:
        return self.top + _FOLDER

    def heading(self, title: str, today: date) -> Heading:
        """A title that says which file to write in today: the one that is begun, or a new one in the same layout."""
        path = f"{self.folder}/{today}.md"
        if str(today) in self.days:
            path = self.days[str(today)][-1].path
        elif self.days and self.days[max(self.days)][-1].path.count("/") > path.count("/"):
            path = f"{self.folder}/{today}/notes.md"
        return Heading(f"{title}\nToday's file is {path}.")

    def parts(self, shown: Container[str]) -> list[Part]:
        """A part for each day, so that a long one cannot crowd out the other. Keys in `shown` are left out."""
        section: list[Part] = []
        for files in reversed(self.days.values()):
            entries = [(file.path, _text_of(file)) for file in files if paths.fold(file.path) not in shown]
            if entries:
                section.append(JournalDay(entries))
        return section

    def earlier(self, inventory: Inventory) -> list[Part]:
        """A sentence that counts the days before these."""
        first = min(self.days, default="")
        days = {day for day, _ in self.saved if day < first}
        amount = Amount(sum(1 for day in days if _day_of(day)), "earlier day")
        has = "has" if inventory.is_complete else "has at least"
        return [LeftOut(f"{self.folder}/ also {has} {amount}.", amount)] if amount.number else []


def last_written(view: View, journals: Sequence[Journal]) -> date | None:
    """The day on which the agent's own journals, as far as they are shown, were last saved."""
    times = []
    for journal in journals:
        if journal.days and not journal.top.startswith(SHARED_PREFIX):
            first = min(journal.days)
            times += [time for day, time in journal.saved if day >= first]
    return to_time(max(times)).astimezone(view.access.agent.timezone).date() if times else None


async def read(view: View, top: str, inventory: Inventory) -> Journal:
    journal = Journal(top)
    async for name in view.last_names(journal.folder):
        day = _day_of(name)
        if day is None:
            continue
        if day not in journal.days and len(journal.days) == _DAYS:
            break
        files = await _read(view, f"{paths.fold(journal.folder)}/{name}")
        if files:
            journal.days.setdefault(day, []).extend(files)
    for files in journal.days.values():
        # A day's plain file is where it starts.
        files.sort(key=lambda file: paths.fold(file.path).removesuffix(".md"))
    if journal.days:
        journal.saved.extend(await _saved(view, journal.folder, inventory))
    return journal


async def _saved(view: View, folder: str, inventory: Inventory) -> list[tuple[str, int]]:
    place = view.access.mount_of(folder)
    assert place
    prefix = f"{paths.fold(place.inner)}/"
    saved = []
    for key, _, size, time in await inventory.under(place.mount, prefix):
        name = _FILE.fullmatch(key, len(prefix))
        if name and size:
            saved.append((name[1], time))
    return saved


def _day_of(name: str) -> str | None:
    found = _NAME.fullmatch(name)
    if found:
        with suppress(ValueError):
            return str(date.fromisoformat(found[1]))
    return None


async def _read(view: View, key: str) -> list[Content]:
    """The journal's file at `key`, or the files in the folder of that name."""
    if not key.endswith(".md"):
        glob = Glob(f"{key}/", re.compile(rf"{re.escape(key)}/[^/]*\.md\Z").match)
        return [file async for files in view.walk(glob) for file in files]
    try:
        file = await view.read_path(key)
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
    return decoded.text.strip().replace("\r\n", "\n")
