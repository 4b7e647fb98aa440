"""The tree beside the files: every mount, opened along the way to one path."""

from dataclasses import dataclass

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX, Access
from agentshelf.access.view import View
from agentshelf.config.settings import Agent
from agentshelf.errors import ShelfError

_NAMES = 15


@dataclass(frozen=True, slots=True)
class Branch:
    """A folder's path ends in `/`. `more` is whether it holds more than is `inside`. Only a mount has a `mode`."""

    path: str
    inside: tuple["Branch", ...] = ()
    more: bool = False
    mode: str = ""


async def tree(view: View, agent: Agent, path: str) -> list[Branch]:
    """The modes are those of the agent, who is bound by more than the owner is."""
    theirs, place = Access.of_agent(agent), view.access.mount_of(path)
    branches = []
    for mount in agent.mounts:
        mode = "hidden" if mount not in theirs.visible_mounts() else "write" if theirs.may_write_in(mount) else "read"
        is_open = not mount.name or (place and place.mount.name == mount.name)
        try:
            inside, more = await _level(view, mount.prefix, path) if is_open else ((), False)
        except ShelfError as error:
            if error.code != "unavailable":
                raise
            inside, more, mode = (), False, "missing"
        branches.append(Branch(mount.prefix, inside, more, mode))
    return branches


async def _level(view: View, folder: str, goal: str) -> tuple[tuple[Branch, ...], bool]:
    found = await view.children(paths.fold(folder), limit=_NAMES + 2)
    names = [entry.path for entry in found if entry.path != SHARED_PREFIX]
    names, more, way = names[:_NAMES], len(names) > _NAMES, paths.fold(f"{goal}/")
    if more and way.startswith(paths.fold(folder)):
        step = "/".join(goal.split("/")[: folder.count("/") + 1])
        listed = {paths.fold(name).rstrip("/") for name in names} | {paths.SHARED, paths.fold(folder).rstrip("/")}
        if paths.fold(step) not in listed:
            names.append(step + "/" * await view.is_folder(step))
    branches = [
        Branch(name, *await _level(view, name, goal))
        if name[-1] == "/" and way.startswith(paths.fold(name))
        else Branch(name)
        for name in names
    ]
    return tuple(branches), more
