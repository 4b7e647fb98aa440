"""The block's list of what is at the top of each mount."""

from collections.abc import Awaitable, Collection
from typing import TypeVar

from agentshelf import paths
from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.config.settings import Mount
from agentshelf.context.inventory import Inventory
from agentshelf.context.parts import Rows
from agentshelf.errors import MissingFolderError, ShelfError
from agentshelf.text.display import one_line

T = TypeVar("T")

_TOP_NAMES = 100
_MOUNT_NAMES = 20


async def parts(view: View, shown: Collection[str], inventory: Inventory) -> list[Rows]:
    """For each mount, the names at its top that the block does not show already. `shown` has the context files."""
    section = []
    for mount in view.access.visible_mounts():
        if mount.name:
            most, shown_here = _MOUNT_NAMES, set()
        else:
            most, shown_here = _TOP_NAMES, {key for key in shown if "/" not in key}
        try:
            inside = await inventory.at_top(view, mount, most + len(shown_here) + 1)
        except MissingFolderError:
            section.append(Rows(_heading(view.access, mount, "not there just now"), [], "name"))
            continue
        rows = [name for name in inside if paths.fold(name) not in shown_here]
        total, is_total_known = len(rows), True
        if total > most:
            total = max(total, await inventory.count_at_top(mount) - len(shown_here))
            is_total_known = inventory.is_complete or not mount.folder
        if rows or mount.name or mount.folder:
            heading = _heading(view.access, mount, "" if inside else "empty")
            section.append(Rows(heading, rows[:most], "name", total=total, is_total_known=is_total_known))
    return section


async def unless_missing(view: View, section: Awaitable[T], empty: T) -> T:
    """Await a section, or give `empty` if it needs a real folder that cannot be reached.

    The block's list of mounts says why.
    """
    try:
        return await section
    except ShelfError as error:
        if error.code in ("storage", "busy") or not any(mount.folder for mount in view.access.agent.mounts):
            raise
        return empty


def _heading(access: Access, mount: Mount, state: str) -> str:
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
