"""The names that a caller may know of in a mount, to choose and count by."""

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.config.settings import Mount
from agentshelf.storage.trees.survey import ListedSurvey, StoredSurvey


async def of_mount(view: View, mount: Mount, most_on_disk: int) -> ListedSurvey | StoredSurvey:
    """The database can answer by itself only where no name is held back. Elsewhere each is fetched and tested."""
    if mount.folder or view.access.policy.restricts("read") or await _has_covered_files(view, mount):
        return ListedSurvey(await view.names(mount, most_on_disk, of_all_projects=False))
    return StoredSurvey(view.reader, mount.tree)


async def _has_covered_files(view: View, mount: Mount) -> bool:
    """Another agent can mount this agent's own tree and put a `shared` in it, which the mounts then cover."""
    if mount.name:
        return False
    return await StoredSurvey(view.reader, mount.tree).has(paths.SHARED)
