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
from agentshelf.errors import MissingFolderError, ShelfError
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
    """The text of the context block, and an account of what went into it.

    `whole` holds the keys of the context files that are in the text with nothing left out.
    `overflow` is whether globs match more files than were read, which then have no share.
    """

    text: str
    whole: frozenset[str]
    shares: tuple[Share, ...]
    overflow: bool


async def build(view: View, max_bytes: int | None = None, topic: str | None = None) -> Block:
    """The block, with the lessons that match `topic` and the output of the config's command."""
    return await _assemble(view, max_bytes, topic, await command.parts(view.access.agent.context.command))


async def without_command(view: View) -> Block:
    """The block for a watcher, which looks twice a second and must not start a program each time."""
    return await _assemble(view, None, None, [])


async def notes_after_write(view: View, path: str) -> tuple[str, ...]:
    """What is wrong with a task or lesson just written, and whether the block still shows a context file whole."""
    key = paths.fold(path)
    notes: list[str] = []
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
            note = "This file is over its share of the context block, which no longer shows all of it."
            if files.is_rewritable(view, path):
                note += " Make it shorter."
            notes.append(note)
    return tuple(notes)


def budget_of(view: View, max_bytes: int | None = None) -> int:
    """The most bytes that the block may take: `max_bytes`, or else what the config says."""
    return min(max_bytes or view.access.agent.context.max_bytes, MOST_CONTEXT_BYTES)


async def unless_missing(view: View, section: Awaitable[T], empty: T) -> T:
    """Await a section, or give `empty` if the agent's own tree is a real folder that cannot be reached.

    The block's list of names at the top says why.
    """
    try:
        return await section
    except ShelfError as error:
        if error.code in ("storage", "busy") or not view.access.agent.own.folder:
            raise
        return empty


async def _assemble(view: View, max_bytes: int | None, topic: str | None, command_output: Sequence[Part]) -> Block:
    max_bytes = budget_of(view, max_bytes)
    today = datetime.now(view.access.agent.timezone).date()
    found = await files.gather(view, max_bytes)
    sections: dict[str, Sequence[Part]] = {
        "Notes on files": _notes_on_files(found),
        "Journal": await unless_missing(view, journal.parts(view, today, found.parts), []),
        "Tasks": await unless_missing(view, tasks.parts(view), []),
        "Lessons": lessons.parts(*await unless_missing(view, lessons.matching(view, topic), ([], []))),
        "Latest changes": await changes.latest(view),
        "Command output": command_output,
        "Names and mounts": await _names(view, found),
    }
    parts: list[Part] = [*found.parts.values(), *(part for section in sections.values() for part in section)]
    from_globs = {part for key, part in found.parts.items() if key not in found.named}
    heading = _heading(view.access, today)
    text, texts = budget.compose(heading, parts, max_bytes, spare=from_globs, overflow=found.overflow)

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


def _notes_on_files(found: files.ContextFiles) -> list[Part]:
    notes: list[Part] = []
    if found.unwritten:
        notes.append(Sentence(f"Not written yet: {clip(series(found.unwritten), 300)}."))
    notes += [Sentence(clip(problem, 400)) for problem in found.problems]
    return notes


def _heading(access: Access, today: date) -> str:
    if any(mount.folder for mount in access.visible_mounts()):
        about = "These files outlast this conversation."
    else:
        about = "These files outlast this conversation, and are not on the local disk."
    if access.agent.tool_prefix:
        about += f" Their tools' names start with {access.agent.tool_prefix}."
    if "write_file" in access.tools:
        use = "Write down here what you will need next time. Edit or append where you can; to replace a file, pass"
        use += " the version that came with its text."
    else:
        use = "Look here for what you need to know."
    return f"# Your workspace\n\n{about} {use}\n\nToday is {today}.\n\n"


async def _names(view: View, found: files.ContextFiles) -> list[Part]:
    """For each mount, the names at its top that the block does not show already."""
    parts: list[Part] = []
    for mount in view.access.visible_mounts():
        if mount.name:
            most, shown = _MOUNT_NAMES, set()
        else:
            most, shown = _TOP_NAMES, {SHARED_PREFIX, *found.parts}
        try:
            inside = await view.children(paths.fold(mount.prefix), limit=most + len(shown) + 1)
        except MissingFolderError:
            parts.append(Rows(_mount_heading(view.access, mount, "not there just now"), []))
            continue
        rows = [entry.path.removeprefix(mount.prefix) for entry in inside if paths.fold(entry.path) not in shown]
        if rows or mount.name or mount.folder:
            heading = _mount_heading(view.access, mount, "" if inside else "empty")
            parts.append(Rows(heading, rows[:most], more=len(rows) > most))
    return parts


def _mount_heading(access: Access, mount: Mount, state: str) -> str:
    if not (mount.name or mount.folder):
        return "## At the top"
    traits = "read and write" if access.may_write_in(mount) else "read only"
    if state:
        traits += f", {state}"
    lines = [f"## {mount.prefix or 'At the top'} ({traits})"]
    description = one_line(mount.description).strip()
    if description:
        lines.append(description)
    if mount.folder:
        lines.append(f"The folder {one_line(str(mount.folder))}")
    return "\n".join(lines)
