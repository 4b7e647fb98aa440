"""The names of all the files that an agent may read. The block chooses and counts by them, and so reads few files."""

from collections.abc import Iterator
from contextlib import contextmanager

from agentshelf import paths
from agentshelf.access import surveys
from agentshelf.access.rights import SHARED_PREFIX
from agentshelf.access.view import View
from agentshelf.config import projects
from agentshelf.config.settings import Mount
from agentshelf.errors import ShelfError
from agentshelf.storage.trees.survey import KEY, Choice, Chosen, ListedSurvey, StoredSurvey, Survey, newest_first
from agentshelf.storage.trees.tree import Name

MOST_OF_A_REAL_FOLDER = 50_000
"""A real folder can be as large as a whole disk, and a conversation should not wait for that."""


class Inventory:
    """Each mount's files. Their keys and paths start at the top of that mount. A new one has none.

    Of a project that the agent is not in, there may be only one file. `is_complete` is False if a real folder has
    more files than were looked at.
    """

    def __init__(self) -> None:
        self.mounts: dict[Mount, Survey] = {}
        self.is_complete = True
        # One file of each project, and those that lie directly in the folder of projects.
        self._among_projects: dict[Mount, list[Name]] = {}

    async def add(self, mount: Mount, survey: Survey) -> None:
        self.mounts[mount] = survey
        self._among_projects[mount] = await survey.firsts(projects.FOLDER)

    async def under(self, mount: Mount, prefix: str) -> list[Name]:
        """The files in the folder of a mount that has this folded prefix, in key order."""
        return await self.mounts[mount].under(prefix) if mount in self.mounts else []

    async def at_top(self, view: View, mount: Mount, limit: int) -> list[str]:
        """The first names that are directly at the top of a mount. A folder's ends in `/`."""
        survey = self.mounts.get(mount)
        if isinstance(survey, StoredSurvey):
            return ["".join(path.partition("/")[:2]) for _, path, _, _ in await survey.firsts("", limit)]
        # In a real folder, this also finds the links to folders, which a scan does not follow.
        entries = await view.children(paths.fold(mount.prefix), limit=limit + 1)
        names = [entry.path.removeprefix(mount.prefix) for entry in entries if entry.path != SHARED_PREFIX]
        return names[:limit]

    async def count_at_top(self, mount: Mount) -> int:
        """How many files and folders are directly at the top of a mount."""
        return await self.mounts[mount].count_at_top() if mount in self.mounts else 0

    async def newest_outside_projects(self, mount: Mount, choice: Choice, limit: int) -> tuple[int, list[Chosen]]:
        """How many of the chosen files are in no project, and the newest of those."""
        outside = choice._replace(besides=(*choice.besides, projects.FOLDER))
        count, newest = await self.mounts[mount].newest(outside, limit)
        loose = [Chosen(*name) for name in self._among_projects[mount] if projects.of_path(KEY(name)) is None]
        loose = [file for file in loose if choice.has(file.key)]
        return count + len(loose), sorted(newest + loose, key=newest_first)[:limit]

    def projects(self) -> list[str]:
        """The name of each project in any mount, in order. A folder with no valid name, as `none`, is left out."""
        names: dict[str, str] = {}
        for files in self._among_projects.values():
            for _, path, _, _ in files:
                name = projects.of_path(path)
                if name and name == projects.valid_name(name):
                    names.setdefault(paths.fold(name), name)
        return [name for _, name in sorted(names.items())]


async def take(view: View, *, most_on_disk: int | None = None) -> Inventory:
    """List the files of every mount.

    A real folder that cannot be listed counts as empty. The block's list of mounts says why.
    """
    most_on_disk = most_on_disk or MOST_OF_A_REAL_FOLDER
    inventory = Inventory()
    for mount in view.access.visible_mounts():
        with _skipping_unreadable_folder(mount):
            survey = await surveys.of_mount(view, mount, most_on_disk)
            await inventory.add(mount, survey)
            if mount.folder and isinstance(survey, ListedSurvey) and len(survey.names) == most_on_disk:
                inventory.is_complete = False
    return inventory


async def all_keys(view: View) -> list[str]:
    """The key of every file, other projects' too, from the top of the workspace."""
    keys: list[str] = []
    for mount in view.access.visible_mounts():
        top = paths.fold(mount.prefix)
        with _skipping_unreadable_folder(mount):
            keys += [top + KEY(name) for name in await view.names(mount, MOST_OF_A_REAL_FOLDER)]
    return keys


@contextmanager
def _skipping_unreadable_folder(mount: Mount) -> Iterator[None]:
    try:
        yield
    except ShelfError:
        if not mount.folder:
            raise
