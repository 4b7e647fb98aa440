"""Bringing a folder's files into a workspace, byte for byte."""

import asyncio
import os
import stat
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from agentshelf import disk, paths
from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations.checks import check_free
from agentshelf.reports import ImportReport
from agentshelf.text.display import size
from agentshelf.transfer import Progress

# Each batch is one change, and other writers wait while it is committed.
BATCH_FILES = 250
BATCH_BYTES = 4 * 2**20

OTHER_BYTES = "The workspace holds other bytes. Use --overwrite to replace them."
TWIN = "Another name differs from it only in case or form. Rename one."


async def import_folder(view: View, source: Path, to: str, *, overwrite: bool, progress: Progress) -> ImportReport:
    """Copy the files under `source` into the workspace's folder `to`. An error that stops it is in the report."""
    if not source.is_dir():
        raise ShelfError("not_found", f"{source} is not a folder. Name the folder to import.")
    report = ImportReport()
    batches = _SourceFolder(view, source.resolve(), destination_folder(view, to), report).batches()
    reason = f"import of {source.resolve().name}".encode(errors="replace").decode()
    try:
        while True:
            batch = await asyncio.to_thread(lambda: next(batches, None))
            if not batch:
                break
            await _commit(view, batch, reason, overwrite, report)
            progress(report.written + report.unchanged)
    except ShelfError as error:
        report.stopped = error
    return report


def destination_folder(view: View, to: str) -> Place:
    """The folder to import into."""
    path = paths.parse_pattern(to)
    top = view.access.mount_of(paths.parse(path) if path else "")
    if top is None:
        raise view.access.unknown_mount(path)
    return top


def place_under(view: View, top: Place, name: str) -> Place:
    """Where a file of the source goes. `name` has `/` between its folders."""
    if "\\" in name:
        raise ShelfError("bad_path", "A name cannot hold a backslash. Rename it.")
    return view.access.place(f"{top.path}/{name}" if top.path else name, "change")


def too_large_reason(limit: int) -> str:
    return f"It is over {size(limit)}, the most for a file (limits.file_bytes)."


class TakenKeys:
    """The keys that the files of a source have taken.

    Twins are names that differ only in case or Unicode form, and so have one key. The first to ask gets it.
    """

    def __init__(self) -> None:
        self._files: set[str] = set()
        self._folders: Counter[str] = Counter()

    def take(self, key: str) -> bool:
        """Take a key, unless a file or folder has it, or a file has that of a folder above it."""
        above = paths.parents(key)
        if key in self._files or self._folders[key] or not self._files.isdisjoint(above):
            return False
        self._files.add(key)
        self._folders.update(above)
        return True

    def release(self, key: str) -> None:
        self._files.remove(key)
        self._folders.subtract(paths.parents(key))


async def _commit(
    view: View, batch: list[tuple[Place, bytes]], reason: str, overwrite: bool, report: ImportReport
) -> None:
    """Store one batch as one change, and count it in the report."""

    async def work(draft: Draft) -> tuple[int, int, list[tuple[str, str]]]:
        unchanged = 0
        clashed = []
        places = [place for place, _ in batch]
        olds = await draft.read_many(places)
        statuses = await draft.view.locate(places)
        for (place, data), old, status in zip(batch, olds, statuses, strict=True):
            if old and old.data == data:
                unchanged += 1
            elif old and not overwrite:
                clashed.append((old.path, OTHER_BYTES))
            else:
                try:
                    if old is None:
                        check_free(view, place, status)
                    draft.put(place, old, data, "write" if old else "create")
                except ShelfError as error:
                    if error.code != "bad_path":
                        raise
                    clashed.append((place.path, error.message))
        return len(draft.steps), unchanged, clashed

    mounts = list({place.mount for place, _ in batch})
    change, (written, unchanged, clashed) = await make_change(view, mounts, reason, work)
    report.written += written
    report.clashed += clashed
    report.unchanged += unchanged
    if change:
        report.changes.append(change)


def _is_plain_folder(entry: os.DirEntry[str]) -> bool:
    """Whether it is a folder and no link to one. Windows' junctions are links that pass for folders."""
    try:
        return entry.is_dir(follow_symlinks=False) and not disk.is_link(entry.stat(follow_symlinks=False))
    except OSError:
        return False


def _read_bytes(file: Path) -> bytes:
    with open(disk.open_to_read(str(file)), "rb") as stream:
        return stream.read()


class _SourceFolder:
    """The files of a folder that can be imported. What cannot goes into the report."""

    def __init__(self, view: View, root: Path, top: Place, report: ImportReport) -> None:
        self._view = view
        self._root = root
        self._top = top
        self._report = report
        self._taken_keys = TakenKeys()

    def batches(self) -> Iterator[list[tuple[Place, bytes]]]:
        batch, total = [], 0
        for file in self._walk():
            name = file.relative_to(self._root).as_posix()
            try:
                place = place_under(self._view, self._top, name)
                data = self._read(file)
            except ShelfError as error:
                self._report.skipped.append((name, error.message))
                continue
            except OSError as error:
                self._report.skipped.append((name, f"It cannot be read ({disk.explain(error)})."))
                continue
            if self._taken_keys.take(place.key):
                batch.append((place, data))
                total += len(data)
            else:
                self._report.clashed.append((place.path, TWIN))
            if len(batch) >= BATCH_FILES or total >= BATCH_BYTES:
                yield batch
                batch, total = [], 0
        yield batch

    def _walk(self) -> Iterator[Path]:
        folders = [self._root]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(folder) as scan:
                    entries = sorted(scan, key=lambda entry: entry.name)
            except OSError as error:
                name = folder.relative_to(self._root).as_posix()
                self._report.skipped.append((f"{name}/", f"It cannot be listed ({disk.explain(error)})."))
                continue
            inner = []
            for entry in entries:
                if _is_plain_folder(entry) and not paths.is_git(entry.name):
                    inner.append(Path(entry))
                else:
                    yield Path(entry)
            folders += reversed(inner)

    def _read(self, file: Path) -> bytes:
        problem = disk.name_problem(file.relative_to(self._root).as_posix())
        if problem:
            raise ShelfError("bad_path", f"{problem} Rename it.")
        found = file.lstat()
        # The walk enters no link, so only the file itself can lead elsewhere.
        if disk.is_link(found):
            found = file.stat()
            file = Path(os.path.realpath(file))
            if not file.is_relative_to(self._root):
                raise ShelfError("bad_path", "It is a link that leads outside the folder.")
        if not stat.S_ISREG(found.st_mode):
            raise ShelfError("bad_path", "It is not a plain file, or a link to one.")
        if disk.is_one_of(found, self._view.store.own_files):
            raise ShelfError("bad_path", "It is part of the store itself.")
        limit = self._view.store.limits.file_bytes
        if found.st_size > limit:
            raise ShelfError("too_large", too_large_reason(limit))
        data = disk.retry_while_in_use(lambda: _read_bytes(file))
        # It may have grown since its size was looked at.
        if len(data) > limit:
            raise ShelfError("too_large", too_large_reason(limit))
        return data
