"""The projects of a workspace."""

from contextlib import suppress

from agentshelf import paths
from agentshelf.config import projects
from agentshelf.errors import MissingFolderError
from agentshelf.workspace import Workspace

_MOST_IN_A_MOUNT = 500


async def project_names(workspace: Workspace) -> list[str]:
    """The projects that have a folder in any mount, in order. Only those folders' names are read."""
    view = workspace._view
    names: dict[str, str] = {}
    for mount in view.access.visible_mounts():
        with suppress(MissingFolderError):
            for entry in await view.children(paths.fold(mount.prefix + projects.FOLDER), limit=_MOST_IN_A_MOUNT):
                name = projects.of_path(entry.path)
                if name and name == projects.valid_name(name):
                    names.setdefault(paths.fold(name), name)
    return [name for _, name in sorted(names.items())]
