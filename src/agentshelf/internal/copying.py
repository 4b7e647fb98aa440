"""Import and export between this machine's disk and a workspace on a server."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX
from agentshelf.access.view import PassedOver
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.internal.callers import about_of
from agentshelf.remote.calls import PAGE_BYTES
from agentshelf.remote.workspace import forwarded
from agentshelf.reports import ExportReport, ImportReport
from agentshelf.storage.history import Selection
from agentshelf.storage.trees.tree import Content
from agentshelf.transfer import Progress, exporting, importing
from agentshelf.transfer.moving_in import Incoming
from agentshelf.workspace import Workspace

PAGE_FILES = 2000
# The most that JSON takes for one character of a name, and for the rest of a file's object.
_CHARACTER_BYTES = 12
_OBJECT_BYTES = 50

_TRIES_FOR_ONE_MOMENT = 2
_WITHOUT_BASELINES = Selection(baselines=False)
_NOT_OF_ONE_MOMENT = (
    "The files kept changing, so this export is not of one moment: one that was moved may be missing, or there twice."
    " For an exact copy, export on the server."
)


@dataclass(frozen=True, slots=True)
class SentFile:
    name: str
    data: bytes


Sendable = TypeVar("Sendable", SentFile, Incoming)


@dataclass(frozen=True, slots=True)
class ExportPage:
    """Some files of the own tree. If there may be more, `next_after` asks for them.

    `last_change` is the newest change to the tree that the agent may see. Pages that agree on it are of one moment.
    """

    files: list[SentFile]
    next_after: str | None
    last_change: int
    skipped: list[tuple[str, str]]
    notes: list[str]


async def send_files(workspace: Workspace, source: Path, to: str, *, dry_run: bool, progress: Progress) -> ImportReport:
    """Copy a file, or the files under a folder, into the folder `to`. It replaces nothing."""
    importing.check_source(source)
    report = ImportReport()
    files = importing.Source(source, report, about_of(workspace).file_bytes).files()
    batches = batches_for(workspace, (SentFile(name, data) for name, data in files))
    reason = importing.reason_for(source)
    try:
        while True:
            batch = await asyncio.to_thread(lambda: next(batches, None))
            if not batch:
                break
            importing.add_up(report, await import_batch(workspace, batch, to, source.is_file(), dry_run, reason))
            progress(report.written + report.unchanged)
    except ShelfError as error:
        report.stopped = error
    return report


@forwarded
async def import_batch(
    workspace: Workspace,
    files: list[SentFile],
    to: str = "",
    is_single_file: bool = False,
    dry_run: bool = False,
    reason: str = "import",
) -> ImportReport:
    """Create files in the folder `to`, as one change. For a single file, `to` may be its new path."""
    contents = [Content(file.name, file.data) for file in files]
    return await importing.import_sent(workspace._view, contents, to, reason, is_single_file, dry_run=dry_run)


async def fetch_files(workspace: Workspace, folder: Path, *, progress: Progress) -> ExportReport:
    """Write the own tree to a folder. It is all fetched first, so that nothing is written if a file is in the way."""
    root = exporting.export_root(folder)
    with tempfile.TemporaryFile() as spool:
        fetched = _FetchedTree(spool)
        for _ in range(_TRIES_FOR_ONE_MOMENT):
            if await fetched.fetch(workspace, progress, stop_if_changed=True):
                break
        else:
            await fetched.fetch(workspace, progress, stop_if_changed=False)
        report = fetched.report
        await exporting.find_clashes(fetched.files(), root, report)
        if not report.clashed:
            await exporting.write_files(fetched.files(), root, report, progress)
    return report


class _FetchedTree:
    """A server's files, kept one after another in a temporary file."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._sizes: list[tuple[str, int]] = []
        self.report = ExportReport()

    async def fetch(self, workspace: Workspace, progress: Progress, *, stop_if_changed: bool) -> bool:
        """Fetch the tree from its start. Says whether its pages were all of one moment."""
        self._spool.seek(0)
        self._sizes, self.report = [], ExportReport()
        last_changes = set()
        after: str | None = ""
        while after is not None:
            page = await export_page(workspace, after)
            last_changes.add(page.last_change)
            if stop_if_changed and len(last_changes) > 1:
                return False
            if page.next_after is not None and page.next_after <= after:
                raise ShelfError("unavailable", "The server sent the same files again. Nothing was written.")
            self._keep(page)
            progress(len(self._sizes))
            after = page.next_after
        if len(last_changes) > 1:
            self.report.notes.append(_NOT_OF_ONE_MOMENT)
        return len(last_changes) == 1

    async def files(self) -> AsyncIterator[Content]:
        self._spool.seek(0)
        for path, size in self._sizes:
            yield Content(path, self._spool.read(size))

    def _keep(self, page: ExportPage) -> None:
        for file in page.files:
            if paths.parse(file.name) != file.name:
                raise ShelfError("bad_path", "The server sent a path that no workspace has. Nothing was written.")
            self._sizes.append((file.name, self._spool.write(file.data)))
        self.report.skipped = list(dict.fromkeys(self.report.skipped + page.skipped))
        self.report.notes = page.notes


@forwarded
async def export_page(workspace: Workspace, after: str = "") -> ExportPage:
    """The readable files of the own tree whose keys come after `after`, in key order."""
    view, passed_over = workspace._view, PassedOver()
    rest = Glob("", lambda key: key > after and not key.startswith(SHARED_PREFIX), with_excluded=True)
    files, size, next_after = [], 0, None
    async with view.frozen() as snapshot:
        async for batch in snapshot.walk(rest, passed_over=passed_over):
            files += [SentFile(file.path, file.data) for file in batch]
            size += sum(len(file.data) for file in batch)
            if size >= PAGE_BYTES or len(files) >= PAGE_FILES:
                next_after = paths.fold(files[-1].name)
                break
        newest = await anext(snapshot.past.of_glob(exporting.OWN_TREE, _WITHOUT_BASELINES), None)
    report = ExportReport()
    exporting.note_left_out(view, report, passed_over)
    return ExportPage(files, next_after, newest.change if newest else 0, report.skipped, report.notes)


def batches_for(workspace: Workspace, files: Iterable[Sendable]) -> Iterator[list[Sendable]]:
    """The files in batches that each fit in one request to the workspace's server."""
    # Base64 adds a third, and the other arguments need room too.
    most_bytes = min(importing.BATCH_BYTES, about_of(workspace).body_bytes // 2)
    batch: list[Sendable] = []
    total = 0
    for file in files:
        size = len(file.data) + _CHARACTER_BYTES * len(file.name) + _OBJECT_BYTES
        if batch and (len(batch) == importing.BATCH_FILES or total + size > most_bytes):
            yield batch
            batch, total = [], 0
        batch.append(file)
        total += size
    if batch:
        yield batch
