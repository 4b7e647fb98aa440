"""A workspace as the file tools of other frameworks need it: with folders, and with no versions or pages."""

from collections.abc import Callable

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.operations import delete, revise
from agentshelf.operations.checks import check_text, exact_text
from agentshelf.operations.listing import NO_LIMIT
from agentshelf.operations.revise import Revised
from agentshelf.records import Entry
from agentshelf.remote.workspace import RemoteWorkspace, forwarded
from agentshelf.storage.trees.tree import File
from agentshelf.text import splicing
from agentshelf.text.splicing import Splice
from agentshelf.workspace import Workspace

__all__ = ["File", "Revised"]

_SPLICE_TRIES = 20


@forwarded
async def is_folder(workspace: Workspace, path: str) -> bool:
    return await workspace._view.is_folder(paths.parse_pattern(path))


@forwarded
async def file_at(workspace: Workspace, path: str) -> File | None:
    """The file at a path, or None if there is a folder or nothing."""
    if await is_folder(workspace, path):
        return None
    return await workspace._view.read(await workspace._view.place(path, "read"))


@forwarded
async def children(workspace: Workspace, folder: str) -> list[Entry]:
    """The files and folders that are directly in a folder."""
    return await workspace._view.children(_prefix(folder), limit=NO_LIMIT)


@forwarded
async def files_under(workspace: Workspace, folder: str) -> list[Entry]:
    """The files in a folder, at any depth."""
    prefix = _prefix(folder)
    return await workspace._view.newest(Glob(prefix, lambda key: key.startswith(prefix)), limit=NO_LIMIT)


async def splice(workspace: Workspace, path: str, find: Callable[[str], list[Splice]]) -> Revised | None:
    """Make the splices that `find` gives for a file's text, with no other writer between. None if there is no file."""
    if isinstance(workspace, RemoteWorkspace):
        return await _splice_by_version(workspace, path, find)
    if await is_folder(workspace, path):
        return None
    return await revise.revise(workspace._view, path, find)


@forwarded
async def delete_all(workspace: Workspace, doomed: list[str]) -> bool:
    """Delete some files and folders as one change. Says whether there was anything to delete."""
    return await delete.delete_all(workspace._view, doomed)


async def _splice_by_version(workspace: Workspace, path: str, find: Callable[[str], list[Splice]]) -> Revised | None:
    """`find` cannot be sent to a server. So it runs here, and again if another writer came between."""
    for _ in range(_SPLICE_TRIES):
        file = await file_at(workspace, path)
        if file is None:
            return None
        old = exact_text(file.path, file.data)
        splices = find(old.text)
        check_text(text=splices[0].new)
        text = splicing.apply(old.text, splices)
        try:
            if splices[0].start == len(old.text) and old.codec == "utf-8":
                # So that an append-only file can be added to.
                added = text[len(old.text) :].encode()
                written = await workspace.write_bytes(path, added, version=file.version, append=True)
            else:
                written = await workspace.write_bytes(path, old.encode(text), version=file.version)
            return Revised(file.version, written.version or "", splices, text)
        except ShelfError as error:
            if error.code != "conflict":
                raise
    raise ShelfError("busy", f"Others keep changing {path}. Try again in a moment.")


def _prefix(folder: str) -> str:
    clean = paths.parse_pattern(folder)
    return paths.fold(f"{clean}/") if clean else ""
