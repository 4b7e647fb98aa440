"""The context block: what an agent is told at the start of a conversation.

Nothing in it depends on the time of day, so that it stays the same until a file changes and prompt caches hold.
"""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypeVar

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX, Access
from agentshelf.access.view import View
from agentshelf.config.settings import MOST_CONTEXT_BYTES, Mount
from agentshelf.context import budget, changes, command, files, gptme, journal, lessons, tasks
from agentshelf.context.budget import Part
from agentshelf.context.parts import Rows, Sentence
from agentshelf.errors import ShelfError
from agentshelf.text.display import byte_length, clip, one_line, series

T = TypeVar("T")

_TOP_NAMES = 100
_MOUNT_NAMES = 20
_NOTES_AFTER_WRITE = 5


@dataclass(frozen=True, slots=True)
class Share:
    """The bytes that a section got, and those that it would take whole. A file's section is named by its path."""

    name: str
    used: int
    wanted: int
    is_file: bool = False


@dataclass(frozen=True, slots=True)
class Block:
    """`whole` holds the keys of the context files that are in the text with nothing left out.

    `overflow` is whether globs match more files than were read, which then have no share.
    """

    text: str
    whole: frozenset[str]
    shares: tuple[Share, ...]
    overflow: bool


async def build(view: View, max_bytes: int | None = None, topic: str | None = None) -> Block:
    return await _assemble(view, max_bytes, topic, await command.parts(view.access.agent.context.command))


async def without_command(view: View) -> Block:
    """For a watcher, which looks twice a second and must not start a program each time."""
    return await _assemble(view, None, None, [])


async def notes_after_write(view: View, path: str) -> tuple[str, ...]:
    """What is wrong with a task or lesson just written, and whether the block still shows a context file whole."""
    key, notes = paths.fold(path), []
    if tasks.is_task(key):
        notes += await tasks.notes_on(view, path)
    elif lessons.is_lesson(key):
        notes += await lessons.notes_on(view, path)
    elif key == gptme.NAME:
        notes += (await gptme.read(view)).notes
    del notes[_NOTES_AFTER_WRITE:]
    if await files.is_among(view, path):
        block = await _assemble(view, None, None, command.latest_parts(view.access.agent.context.command))
        if key not in block.whole:
            fix = " Make it shorter." * files.is_rewritable(view, path)
            notes.append(f"This file is over its share of the context block, which no longer shows all of it.{fix}")
    return tuple(notes)


def budget_of(view: View, max_bytes: int | None = None) -> int:
    return min(max_bytes or view.access.agent.context.max_bytes, MOST_CONTEXT_BYTES)


async def unless_missing(view: View, section: Awaitable[T], empty: T) -> T:
    """A section of an own folder that cannot be reached is empty. The names at the top say why."""
    try:
        return await section
    except ShelfError as error:
        if error.code in ("storage", "busy") or not view.access.agent.own.folder:
            raise
        return empty


async def _assemble(view: View, max_bytes: int | None, topic: str | None, output: Sequence[Part]) -> Block:
    max_bytes, today = budget_of(view, max_bytes), datetime.now(view.access.agent.timezone).date()
    found = await files.gather(view, max_bytes)
    unwritten = [f"Not written yet: {clip(series(found.unwritten), 300)}."] if found.unwritten else []
    sections: dict[str, Sequence[Part]] = {
        "Notes on files": [Sentence(note) for note in (*unwritten, *(clip(each, 400) for each in found.problems))],
        "Journal": await unless_missing(view, journal.parts(view, today, found.parts), []),
        "Tasks": await unless_missing(view, tasks.parts(view), []),
        "Lessons": lessons.parts(*await unless_missing(view, lessons.matching(view, topic), ([], []))),
        "Latest changes": await changes.latest(view),
        "Command output": output,
        "Names and mounts": await _names(view, found),
    }
    parts: list[Part] = [*found.parts.values(), *(part for section in sections.values() for part in section)]
    swept = {part for key, part in found.parts.items() if key not in found.named}
    heading = _heading(view.access, today)
    text, texts = budget.compose(heading, parts, max_bytes, spare=swept, overflow=found.overflow)

    def share(name: str, section: Sequence[Part], *, is_file: bool = False) -> Share:
        used = sum(byte_length(texts.get(part, "")) for part in section)
        return Share(name, used, sum(part.size for part in section), is_file)

    shares = (
        Share("Introduction", byte_length(heading), byte_length(heading)),
        *(share(part.path, [part], is_file=True) for part in found.parts.values()),
        *(share(name, section) for name, section in sections.items() if section),
    )
    whole = frozenset(key for key, part in found.parts.items() if texts.get(part) == part.whole)
    return Block(text, whole, shares, found.overflow)


def _heading(access: Access, today: date) -> str:
    on_disk = any(mount.folder for mount in access.visible_mounts())
    about = "These files outlast this conversation" + ("." if on_disk else ", and are not on the local disk.")
    if "write_file" in access.tools:
        use = "Write down here what you will need next time. Edit or append where you can; to replace a file, pass"
        use += " the version that came with its text."
    else:
        use = "Look here for what you need to know."
    prefix = f" Their tools' names start with {access.agent.tool_prefix}." if access.agent.tool_prefix else ""
    return f"# Your workspace\n\n{about}{prefix} {use}\n\nToday is {today}.\n\n"


async def _names(view: View, found: files.ContextFiles) -> list[Part]:
    parts: list[Part] = []
    for mount in view.access.visible_mounts():
        most, shown = (_MOUNT_NAMES, set()) if mount.name else (_TOP_NAMES, {SHARED_PREFIX, *found.parts})
        try:
            inside = await view.children(paths.fold(mount.prefix), limit=most + len(shown) + 1)
        except ShelfError as error:
            if error.code != "unavailable" or not mount.folder:
                raise
            parts.append(Rows(_lead(view.access, mount, "not there just now"), []))
            continue
        rows = [entry.path.removeprefix(mount.prefix) for entry in inside if paths.fold(entry.path) not in shown]
        if rows or mount.name or mount.folder:
            parts.append(Rows(_lead(view.access, mount, "" if inside else "empty"), rows[:most], more=len(rows) > most))
    return parts


def _lead(access: Access, mount: Mount, state: str) -> str:
    if not (mount.name or mount.folder):
        return "## At the top"
    traits = ["read and write" if access.may_write_in(mount) else "read only", state]
    root = f"The folder {one_line(str(mount.folder))}" if mount.folder else ""
    title = f"## {mount.prefix or 'At the top'} ({', '.join(filter(None, traits))})"
    return "\n".join(filter(None, (title, one_line(mount.description).strip(), root)))
