"""A workspace as the file tools of other frameworks need it: with folders, and with no versions or pages."""

from collections.abc import Callable

from agentshelf import paths
from agentshelf.globs import Glob
from agentshelf.operations import delete, revise
from agentshelf.operations.listing import NO_LIMIT
from agentshelf.operations.revise import Revised
from agentshelf.records import Entry
from agentshelf.storage.trees.tree import File
from agentshelf.text.splicing import Splice
from agentshelf.workspace import Workspace

__all__ = ["File", "Revised"]


async def is_folder(workspace: Workspace, path: str) -> bool:
    return await workspace._view.is_folder(paths.parse_pattern(path))


async def file_at(workspace: Workspace, path: str) -> File | None:
    """The file at a path, or None if there is a folder or nothing."""
    if await is_folder(workspace, path):
        return None
    return await workspace._view.read(await workspace._view.place(path, "read"))


async def children(workspace: Workspace, folder: str) -> list[Entry]:
    """The files and folders that are directly in a folder."""
    return await workspace._view.children(_prefix(folder), limit=NO_LIMIT)


async def files_under(workspace: Workspace, folder: str) -> list[Entry]:
    """The files in a folder, at any depth."""
    prefix = _prefix(folder)
    return await workspace._view.newest(Glob(prefix, lambda key: key.startswith(prefix)), limit=NO_LIMIT)


async def splice(workspace: Workspace, path: str, find: Callable[[str], list[Splice]]) -> Revised | None:
    """Make the splices that `find` gives for a file's text, with no other writer between. None if there is no file."""
    if await is_folder(workspace, path):
        return None
    return await revise.revise(workspace._view, path, find)


async def delete_all(workspace: Workspace, doomed: list[str]) -> bool:
    """Delete some files and folders as one change. Says whether there was anything to delete."""
    return await delete.delete_all(workspace._view, doomed)


def _prefix(folder: str) -> str:
    clean = paths.parse_pattern(folder)
    return paths.fold(f"{clean}/") if clean else ""
