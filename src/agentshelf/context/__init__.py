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
from agentshelf.records import BODY_BYTES
from agentshelf.text.display import byte_length, clip, one_line, series
from agentshelf.view import View
from agentshelf.view.access import SHARED_PREFIX, Access

_TOP_NAMES = 100
_MOUNT_NAMES = 20
_LEFT_OUT = "There was no room for the rest. List the files to see all there is.\n"


@dataclass(frozen=True, slots=True)
class Block:
    """`cut` holds the keys of the context files that are not in the text whole."""

    text: str
    cut: frozenset[str]


async def build(view: View, max_bytes: int | None = None) -> Block:
    # No more than an answer holds, so that the block is the same by every route.
    max_bytes = min(max_bytes or view.access.agent.context.max_bytes, BODY_BYTES)
    found = await files.gather(view, max_bytes)
    unwritten = [Sentence(f"Not written yet: {clip(series(found.unwritten), 300)}.")] if found.unwritten else []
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
    cut = frozenset(key for key, part in found.parts.items() if texts.get(part) != part.whole)
    return Block(text.rstrip("\n") + "\n", cut)


async def notes_after_write(view: View, path: str) -> tuple[str, ...]:
    """A warning, if the file just written is a context file that the block no longer shows whole."""
    if await files.is_among(view, path) and paths.fold(path) in (await build(view)).cut:
        return ("This file is over its share of the context block, which now leaves part of it out. Make it shorter.",)
    return ()


def _heading(access: Access) -> str:
    today = datetime.now(access.agent.timezone).date()
    about = "These files outlast this conversation, and are not on the local disk."
    if "write_file" in access.tools:
        use = "Write down here what you will need next time. Edit or append where you can; to replace a file, pass"
        use += " the version that came with its text."
    else:
        use = "Look here for what you need to know."
    prefix = f" Their tools' names start with {access.agent.tool_prefix}." if access.agent.tool_prefix else ""
    return f"# Your workspace\n\n{about}{prefix} {use}\n\nToday is {today}.\n\n"


async def _names(view: View, found: files.ContextFiles) -> list[Part]:
    shown = {SHARED_PREFIX, *found.parts}
    top = await view.children("", limit=_TOP_NAMES + len(shown) + 1)
    others = [entry.path for entry in top if paths.fold(entry.path) not in shown]
    parts: list[Part] = [Rows("## At the top", others[:_TOP_NAMES], more=len(others) > _TOP_NAMES)] if others else []
    for mount in view.access.visible_mounts():
        if mount.name:
            inside = await view.children(paths.fold(mount.prefix), limit=_MOUNT_NAMES + 1)
            rows = [entry.path.removeprefix(mount.prefix) for entry in inside]
            parts.append(Rows(_lead(mount, empty=not rows), rows[:_MOUNT_NAMES], more=len(rows) > _MOUNT_NAMES))
    return parts


def _lead(mount: Mount, *, empty: bool) -> str:
    title = f"## {mount.prefix} ({'read and write' if mount.writable else 'read only'}{', empty' * empty})"
    return f"{title}\n{one_line(mount.description).strip()}".rstrip()
