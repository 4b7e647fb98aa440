"""Sentences that several operations tell their caller."""

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.config.server_url import COMMAND_CLIENT
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.text import mistakes

UNCHANGED = "The file already held this text, so no change was recorded."


def way_back(view: View, change: int) -> str:
    if "undo_change" in view.access.tools and view.access.client != COMMAND_CLIENT:
        return f"To take this back, call {view.access.tool('undo_change')} with change {change}."
    return f"The command `agentshelf undo {change}` takes this back."


def escaped_line_ends(name: str, text: str) -> list[str]:
    """A note if the argument `name` seems to have been escaped once too often."""
    if not mistakes.has_escaped_line_ends(text):
        return []
    return [
        f"{name} has \\n as two characters and no real line end, so it was stored as one line."
        " If you meant several, edit it to have real line ends."
    ]


async def named_like_a_mount(view: View, place: Place, files: int = 1) -> list[str]:
    """A note if the `files` that have just come to `place` start a top folder with the name of a mount."""
    top, slash, rest = place.inner.partition("/")
    mounts = [mount for mount in view.access.agent.shared if paths.fold(mount.name) == paths.fold(top)]
    if place.mount.name or not mounts or mounts[0] not in view.access.visible_mounts():
        return []
    try:
        inside = await view.newest(Glob(f"{paths.fold(top)}/", lambda key: True), limit=files + 1)
    except ShelfError:
        # The files are there, so reporting a failure would be untrue.
        return []
    if len(inside) > files or not (slash or inside):
        return []
    meant = Place(mounts[0], rest)
    note = f"This started the folder {top}/ in your own tree, which is not the mount {meant.mount.prefix}."
    if rest and view.access.may(meant, "add"):
        note += f" If you meant that, move it to {meant.path}."
    return [note]
