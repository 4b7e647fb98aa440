"""The tree beside the files: every mount, opened along the way to one path."""

from dataclasses import dataclass, replace

from starlette.responses import Response

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.internal import browsing
from agentshelf.viewer.visit import Visit
from agentshelf.workspace import Workspace

_MOST_NAMES = 15


@dataclass(frozen=True, slots=True)
class Branch:
    """A mount, folder or file of the tree.

    Attributes:
        path: It ends in `/` unless this is a file. The own tree's is empty.
        children: What is in it, if it is open.
        has_more: Whether it holds more than those.
        mode: What the agent may do in a mount, or `missing`. It is empty for anything else.
    """

    path: str
    children: tuple["Branch", ...] = ()
    has_more: bool = False
    mode: str = ""


async def page_with_tree(visit: Visit, template: str, path: str, status: int = 200, /, **values: object) -> Response:
    """A page about a path, with the tree beside it."""
    branches = await _branches(visit, path)
    return visit.page(template, status, path=path, folders=paths.parents(path), tree=branches, **values)


async def _branches(visit: Visit, shown_path: str) -> list[Branch]:
    """A branch for each mount. The names are all that the owner sees, but the modes are the agent's."""
    shown_mount = browsing.mount_holding(visit.as_agent, shown_path)
    branches = []
    for mount, mode in browsing.mount_modes(visit.as_agent):
        if mount.name and mount != shown_mount:
            branches.append(Branch(mount.prefix, mode=mode))
            continue
        try:
            branches.append(replace(await _open_folder(visit.as_owner, mount.prefix, shown_path), mode=mode))
        except ShelfError as error:
            if error.code != "unavailable":
                raise
            branches.append(Branch(mount.prefix, mode="missing"))
    return branches


async def _open_folder(workspace: Workspace, folder: str, shown_path: str) -> Branch:
    # One more shows whether there are more, and another may be `shared/`, whose mounts have their own branches.
    found = await browsing.first_names(workspace, folder, _MOST_NAMES + 2)
    names = [name for name in found if name != f"{paths.SHARED}/"]
    has_more = len(names) > _MOST_NAMES
    del names[_MOST_NAMES:]
    if has_more and _leads_to(folder, shown_path):
        names += await _missing_step(workspace, folder, names, shown_path)
    children = []
    for name in names:
        if name.endswith("/") and _leads_to(name, shown_path):
            children.append(await _open_folder(workspace, name, shown_path))
        else:
            children.append(Branch(name))
    return Branch(folder, tuple(children), has_more)


async def _missing_step(workspace: Workspace, folder: str, names: list[str], shown_path: str) -> list[str]:
    """The name in a folder that leads on to the shown path, unless it is among `names` already."""
    step = "/".join(shown_path.split("/")[: folder.count("/") + 1])
    listed = {paths.fold(name).rstrip("/") for name in (*names, folder, paths.SHARED)}
    if paths.fold(step) in listed:
        return []
    if await browsing.is_folder(workspace, step):
        return [f"{step}/"]
    return [step]


def _leads_to(folder: str, path: str) -> bool:
    return paths.fold(f"{path}/").startswith(paths.fold(folder))
