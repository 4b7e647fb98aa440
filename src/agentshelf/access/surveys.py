"""The names that a caller may know of in a mount, to choose and count by."""

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.config import projects
from agentshelf.config.settings import Mount
from agentshelf.storage.trees.survey import ListedSurvey, StoredSurvey


async def of_mount(view: View, mount: Mount, most_on_disk: int) -> ListedSurvey | StoredSurvey:
    """The database can answer by itself only where no name is held back. Elsewhere each is fetched and tested.

    Of a project that the caller is not in, there may be only one file.
    """
    own = paths.fold(view.access.project or "")

    def is_of_other_project(prefix: str) -> bool:
        return prefix.startswith(projects.FOLDER) and prefix.count("/") == 2 and projects.of_path(prefix) != own

    if mount.folder or view.access.policy.restricts("read") or await _has_covered_files(view, mount):
        return ListedSurvey(await view.names(mount, most_on_disk, is_of_other_project))
    return StoredSurvey(view.reader, mount.tree)


async def _has_covered_files(view: View, mount: Mount) -> bool:
    """Another agent can mount this agent's own tree and put a `shared` in it, which the mounts then cover."""
    if mount.name:
        return False
    return await StoredSurvey(view.reader, mount.tree).has(paths.SHARED)
