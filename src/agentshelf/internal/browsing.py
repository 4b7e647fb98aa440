"""A workspace as a person looks through it: its mounts, folders and files."""

from dataclasses import dataclass
from typing import Literal

from agentshelf import paths
from agentshelf.access.documents import read_recalled
from agentshelf.access.view import PassedOver
from agentshelf.config.settings import Mount
from agentshelf.internal.activity import ChangeSummary, summary_of
from agentshelf.internal.files import File
from agentshelf.internal.revisions import version_now
from agentshelf.operations import read
from agentshelf.operations.missing import absence
from agentshelf.records import Entry
from agentshelf.workspace import Workspace

Mode = Literal["hidden", "read", "append", "write"]
"""The most that a caller may do with a file or a mount."""


@dataclass(frozen=True, slots=True)
class FolderPage:
    """Some of what is directly in a folder, in the order of the names."""

    entries: list[Entry]
    has_more: bool
    notes: list[str]


@dataclass(frozen=True, slots=True)
class FileDetails:
    """A file as it is or was, with what a reader may want to know about it.

    Attributes:
        path: Its path now. In the past, `file` may have had another.
        written_by: The change that left these bytes, if history holds it.
        current_version: The version of the file that is at the path now, or empty if there is none.
    """

    path: str
    file: File
    mount: Mount
    written_by: ChangeSummary | None
    current_version: str
    is_writable: bool


@dataclass(frozen=True, slots=True)
class MissingFile:
    """A path that holds no file. `message` says what became of the last one."""

    message: str
    has_history: bool
    moved_to: str | None
    is_writable: bool


def mount_modes(workspace: Workspace) -> list[tuple[Mount, Mode]]:
    """The own tree and every mount, also those that the policy closes."""
    access = workspace._view.access
    visible = access.visible_mounts()
    modes: list[tuple[Mount, Mode]] = []
    for mount in access.agent.mounts:
        if mount not in visible:
            modes.append((mount, "hidden"))
        elif access.may_write_in(mount):
            modes.append((mount, "write"))
        else:
            modes.append((mount, "read"))
    return modes


def file_mode(workspace: Workspace, path: str) -> Mode:
    access = workspace._view.access
    place = access.mount_of(path)
    if place is None or not access.may(place, "read"):
        return "hidden"
    if access.may(place, "change"):
        return "write"
    return "append" if access.may(place, "add") else "read"


def takes_new_files(workspace: Workspace, folder: str) -> bool:
    """Whether a folder with this clean path lies in a mount that may be written."""
    access = workspace._view.access
    place = access.mount_of(folder)
    return place is not None and access.may_write_in(place.mount)


def mount_holding(workspace: Workspace, path: str) -> Mount | None:
    """The mount that a clean path is in, or is the top of."""
    place = workspace._view.access.mount_of(path)
    return place.mount if place else None


def mount_at(workspace: Workspace, path: str) -> Mount | None:
    """The mount that a clean path is the top of."""
    place = workspace._view.access.mount_of(path)
    return place.mount if place and not place.inner else None


async def is_folder(workspace: Workspace, path: str) -> bool:
    return await workspace._view.is_folder(path)


async def first_names(workspace: Workspace, prefix: str, count: int) -> list[str]:
    """The first paths directly in the folder whose paths start with `prefix`. A folder's path ends in `/`."""
    return [entry.path for entry in await workspace._view.children(paths.fold(prefix), limit=count)]


async def folder_page(workspace: Workspace, path: str, start: int, count: int) -> FolderPage:
    """`count` entries of a folder, after the first `start`."""
    view, passed_over = workspace._view, PassedOver()
    prefix = paths.fold(f"{path}/") if path else ""
    end = start + count
    found = await view.children(prefix, limit=end + 1, passed_over=passed_over)
    return FolderPage(await view.with_authors(found[start:end]), len(found) > end, passed_over.notes())


async def file_details(workspace: Workspace, path: str, change: int | None) -> FileDetails | MissingFile:
    """A file as it is, or as it was just after a change. A look at a real folder leaves no trace in history."""
    view = workspace._view
    place = await view.past.place_of(path)
    if change:
        file = await read.whole_file(view, path, change)
        revision = await view.past.at(place, change)
        current_version = await version_now(workspace, path)
    else:
        found = await view.read(place)
        revision = await view.past.latest(place)
        if found is None:
            moved_to = None
            if revision and revision.moved_out and revision.other:
                moved_to = view.past.place(revision, revision.other).path
            return MissingFile(
                await absence(view, place), revision is not None, moved_to, view.access.may(place, "add")
            )
        file, current_version = found, found.version
    written_by = summary_of(revision) if revision and revision.version == file.version else None
    return FileDetails(place.path, file, place.mount, written_by, current_version, view.access.may(place, "change"))


async def document_text(workspace: Workspace, path: str) -> str:
    """The text of a PDF or a notebook, with the lines that a search counts. Empty if none can be had just now."""
    view = workspace._view
    (file,) = await read_recalled(view, [await view.place(path, "read")], view.indexer.documents.deadline())
    return file.data.decode() if file else ""
