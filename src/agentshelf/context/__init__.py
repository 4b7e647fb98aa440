"""The context block: what an agent is told at the start of a conversation.

Nothing in it depends on the time of day, so that it stays the same until a file changes and prompt caches hold.
"""

from dataclasses import dataclass
from datetime import datetime

from agentshelf import paths
from agentshelf.config.settings import Mount
from agentshelf.context import budget, changes, files
from agentshelf.context.budget import Part
from agentshelf.context.parts import Rows, Sentence
from agentshelf.errors import ShelfError
from agentshelf.records import BODY_BYTES
from agentshelf.text.display import byte_length, clip, one_line, series
from agentshelf.view import View
from agentshelf.view.access import SHARED_PREFIX, Access

_TOP_NAMES = 100
_MOUNT_NAMES = 20
_LEFT_OUT = "There was no room for the rest. List the files to see all there is.\n"


@dataclass(frozen=True, slots=True)
class Block:
    """`whole` holds the keys of the context files that are in the text with nothing left out."""

    text: str
    whole: frozenset[str]


async def build(view: View, max_bytes: int | None = None) -> Block:
    # No more than an answer holds, so that the block is the same by every route.
    max_bytes = min(max_bytes or view.access.agent.context.max_bytes, BODY_BYTES)
    found = await files.gather(view, max_bytes)
    unwritten = [Sentence(f"Not written yet: {clip(series(found.unwritten), 300)}.")] if found.unwritten else []
    unwritten += [Sentence(clip(problem, 400)) for problem in found.problems]
    names = await _names(view, found)
    in_order: list[Part] = [*found.parts.values(), *unwritten, *await changes.latest(view), *names]
    # If even the shortest telling of everything is too long, files that a glob swept in are the first to go.
    swept = {part for key, part in found.parts.items() if key not in found.named}
    by_rank = sorted(in_order, key=lambda part: part in swept)

    heading = _heading(view.access)
    room = max_bytes - byte_length(heading)
    overflow = found.overflow or sum(part.floor for part in in_order) > room
    room -= len(_LEFT_OUT) * overflow
    texts = budget.share(budget.admit(by_rank, room), room)
    text = heading + "".join(texts.get(part, "") for part in in_order) + _LEFT_OUT * overflow
    whole = frozenset(key for key, part in found.parts.items() if texts.get(part) == part.whole)
    return Block(text.rstrip("\n") + "\n", whole)


async def notes_after_write(view: View, path: str) -> tuple[str, ...]:
    """A warning, if the file just written is a context file that the block no longer shows whole."""
    if not await files.is_among(view, path) or paths.fold(path) in (await build(view)).whole:
        return ()
    fix = " Make it shorter." * files.is_rewritable(view, path)
    return (f"This file is over its share of the context block, which no longer shows all of it.{fix}",)


def _heading(access: Access) -> str:
    today = datetime.now(access.agent.timezone).date()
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
