"""The names of all the files that an agent may read. The block chooses and counts by them, and so reads few files."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.config import projects
from agentshelf.config.settings import Mount
from agentshelf.errors import ShelfError
from agentshelf.storage.trees.tree import Name

MOST_OF_A_REAL_FOLDER = 50_000
"""A real folder can be as large as a whole disk, and a conversation should not wait for that."""

# The columns of a `Name`.
KEY, SIZE, TIME = itemgetter(0), itemgetter(2), itemgetter(3)


@dataclass(frozen=True, slots=True)
class Inventory:
    """Each mount's files, in key order. Their keys and paths start at the top of that mount.

    Of a project that the agent is not in, there may be only one file. `is_complete` is False if a real folder has
    more files than were looked at.
    """

    files: dict[Mount, list[Name]] = field(default_factory=dict)
    is_complete: bool = True

    def under(self, mount: Mount, prefix: str) -> list[Name]:
        """The files in the folder of a mount that has this folded prefix."""
        files = self.files.get(mount, [])
        return files[bisect_left(files, prefix, key=KEY) : bisect_left(files, paths.end_of(prefix), key=KEY)]

    def all_keys(self) -> Iterator[str]:
        """The key of every file, from the top of the workspace."""
        for mount, files in self.files.items():
            top = paths.fold(mount.prefix)
            yield from (top + key for key in map(KEY, files))

    def count_at_top(self, mount: Mount) -> int:
        """How many files and folders are directly at the top of a mount."""
        files = self.files.get(mount, [])
        in_folders = [key for key in map(KEY, files) if "/" in key]
        folders = {key.partition("/")[0] for key in in_folders}
        return len(files) - len(in_folders) + len(folders)

    def outside_projects(self, mount: Mount) -> list[Name]:
        """The files of a mount that are in no project."""
        files = self.files[mount]
        outside, start = [], 0
        for span in _projects_in(files):
            outside += files[start : span.start]
            start = span.stop
        return outside + files[start:]

    def projects(self) -> list[str]:
        """The name of each project in any mount, in order."""
        firsts = [files[span.start] for files in self.files.values() for span in _projects_in(files)]
        names: dict[str, str] = {}
        for key, path, _, _ in firsts:
            names.setdefault(key.split("/")[1], path.split("/")[1])
        return [name for _, name in sorted(names.items())]


def _projects_in(files: list[Name]) -> Iterator[slice]:
    """Where each project's files are, among those of a mount."""
    start = bisect_left(files, projects.FOLDER, key=KEY)
    while start < len(files) and KEY(files[start]).startswith(projects.FOLDER):
        name = projects.of_path(KEY(files[start]))
        end = start + 1
        if name is not None:
            end = bisect_left(files, paths.end_of(projects.folder_of(name)), key=KEY)
            yield slice(start, end)
        start = end


async def take(view: View, *, of_all_projects: bool = False, most_on_disk: int | None = None) -> Inventory:
    """A real folder that cannot be listed counts as empty. The block says why where it lists the mounts."""
    most_on_disk = most_on_disk or MOST_OF_A_REAL_FOLDER
    files, is_complete = {}, True
    for mount in view.access.visible_mounts():
        try:
            files[mount] = await view.names(mount, most_on_disk, of_all_projects=of_all_projects)
        except ShelfError:
            if not mount.folder:
                raise
            continue
        if mount.folder and len(files[mount]) == most_on_disk:
            is_complete = False
    return Inventory(files, is_complete)
