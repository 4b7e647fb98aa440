"""Writing an agent's own tree to a folder, byte for byte."""

import os
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from agentshelf import disk, paths
from agentshelf.access.rights import SHARED_PREFIX
from agentshelf.access.view import PassedOver, View
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.reports import ExportReport
from agentshelf.storage.trees.tree import Content
from agentshelf.transfer import Progress

OWN_TREE = Glob("", lambda key: not key.startswith(SHARED_PREFIX), with_excluded=True)


async def export_folder(view: View, folder: Path, *, progress: Progress) -> ExportReport:
    """Write the own tree as it is at one moment. If anything in `folder` is in the way, nothing is written."""
    root = export_root(folder)
    report = ExportReport()
    passed_over = PassedOver()
    async with view.frozen() as snapshot:
        await find_clashes(own_files(snapshot, passed_over), root, report, view.store.own_files)
        note_left_out(view, report, passed_over)
        if not report.clashed:
            await write_files(own_files(snapshot), root, report, progress)
    return report


async def find_clashes(
    files: AsyncIterator[Content], root: Path, report: ExportReport, store_files: Sequence[Path] = ()
) -> None:
    """Name in the report each file that something under `root` is in the way of."""
    async for file in files:
        obstacle = name_obstacle(file.path) or _obstacle(root, file, store_files)
        if obstacle:
            report.clashed.append((file.path, obstacle))


async def write_files(files: AsyncIterator[Content], root: Path, report: ExportReport, progress: Progress) -> None:
    """Write files that have no clash, and count them in the report."""
    target = root
    try:
        root.mkdir(parents=True, exist_ok=True)
        async for file in files:
            target = root / file.path
            if target.exists():
                report.unchanged += 1
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                disk.write_atomically(target, file.data, sync=False)
                report.written += 1
            progress(report.written + report.unchanged)
    except OSError as error:
        message = f"{target} cannot be written ({disk.explain(error)}). Mend that, and export again to finish."
        raise ShelfError(disk.code_for(error), message) from None


def export_root(destination: Path) -> Path:
    """The folder to export to, with links followed. It need not exist yet."""
    root = Path(os.path.realpath(destination))
    if root.exists() and not root.is_dir():
        raise ShelfError("bad_path", f"{destination} is a file. Name a folder to export to.")
    return root


def name_obstacle(path: str) -> str | None:
    """Why this system's disks cannot hold a path and what to do, or None if they can."""
    problem = disk.name_problem(path)
    return f"{problem} Rename it in the workspace, with `agentshelf mv`." if problem else None


def note_left_out(view: View, report: ExportReport, passed_over: PassedOver) -> None:
    """Say in the report which files the export does not hold."""
    report.skipped += [(path, why) for path, why in passed_over.items() if OWN_TREE.matches(paths.fold(path))]
    if view.access.agent.own.folder:
        report.notes.append("The own tree is a real folder, so what git ignores there is left out.")


async def own_files(view: View, passed_over: PassedOver | None = None) -> AsyncIterator[Content]:
    """Each file of the agent's own tree, in key order."""
    async for files in view.walk(OWN_TREE, passed_over=passed_over):
        for file in files:
            yield file


def _obstacle(root: Path, file: Content, store_files: Sequence[Path]) -> str | None:
    """What is in the way of writing a file, if anything."""
    target = root / file.path
    if not Path(os.path.realpath(target)).is_relative_to(root):
        return "A link there leads outside the folder."
    try:
        found = target.stat()
        comparable = target.is_file() and not disk.is_one_of(found, store_files)
        same = comparable and found.st_size == len(file.data) and target.read_bytes() == file.data
    except FileNotFoundError:
        return "A link is there." if target.is_symlink() else None
    except OSError as error:
        return f"It cannot be written there ({disk.explain(error)})."
    return None if same else "Something else is there."
