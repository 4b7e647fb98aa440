"""Bringing a file, or a folder's files, into a workspace, byte for byte."""

import asyncio
import os
import stat
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Self

from agentshelf import disk, paths
from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.rights import Operation
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations.checks import check_free, check_text
from agentshelf.reports import ImportReport
from agentshelf.storage.trees.tree import Content
from agentshelf.text.display import size
from agentshelf.transfer import Progress

# Each batch is one change, and other writers wait while it is committed.
BATCH_FILES = 250
BATCH_BYTES = 4 * 2**20

OTHER_BYTES = "The workspace holds other bytes. Use --overwrite to replace them."
_THERE_ALREADY = "A file is there already. To replace it, use `agentshelf write` with its version."
TWIN = "Another name differs from it only in case or form. Rename one."


async def import_files(
    view: View, source: Path, to: str, *, overwrite: bool, progress: Progress, dry_run: bool = False
) -> ImportReport:
    """Copy a file, or the files under a folder, into the folder `to`. An error that stops it is in the report."""
    check_source(source)
    report = ImportReport()
    new_name = None
    if source.is_file() and await _names_a_file(view, to, source):
        to, _, new_name = paths.parse(to).rpartition("/")
    batches = _batches(view, Source.for_store(view, source, report), destination_folder(view, to), new_name, report)
    reason = reason_for(source)
    try:
        while True:
            batch = await asyncio.to_thread(lambda: next(batches, None))
            if not batch:
                break
            work = partial(_draft_batch, batch=batch, overwrite=overwrite)
            await run_batch(view, [place for place, _ in batch], reason, work, report, dry_run=dry_run)
            progress(report.written + report.unchanged)
    except ShelfError as error:
        report.stopped = error
    return report


async def import_sent(
    view: View, files: Sequence[Content], to: str, reason: str, is_single_file: bool, *, dry_run: bool
) -> ImportReport:
    """Create the files that an agent has sent, as one change and within its policy. Nothing is replaced."""
    check_text(reason=reason)
    check_count(len(files))
    if is_single_file and files and await _names_a_file(view, to, PurePosixPath(files[0].path)):
        to, _, new_name = paths.parse(to).rpartition("/")
        files = [Content(new_name, files[0].data)]
    top = destination_folder(view, to)
    report, taken_keys, batch = ImportReport(), TakenKeys(), []
    for name, data in files:
        place = await place_for_agent(view, top, name, "add", report)
        if place is None:
            continue
        if taken_keys.take(paths.fold(place.mount.prefix + place.real)):
            batch.append((place, data))
        else:
            report.clashed.append((place.path, TWIN))
    if batch:
        work = partial(_draft_batch, batch=batch, overwrite=False)
        await run_batch(view, [place for place, _ in batch], reason, work, report, dry_run=dry_run)
    return report


def check_count(files: int) -> None:
    if files > BATCH_FILES:
        raise ShelfError("bad_argument", f"files may be {BATCH_FILES} at most. Send the others in another call.")


def check_source(source: Path) -> None:
    if not (source.is_dir() or source.is_file()):
        raise ShelfError("not_found", f"{source} is not a folder or a file. Name the one to import.")


def reason_for(source: Path) -> str:
    return f"import of {source.resolve().name}".encode(errors="replace").decode()


def add_up(report: ImportReport, part: ImportReport) -> None:
    """Add the report of one batch to that of the whole import."""
    report.written += part.written
    report.paths += part.paths
    report.unchanged += part.unchanged
    report.skipped += part.skipped
    report.clashed += part.clashed
    report.changes += part.changes


async def run_batch(
    view: View,
    places: Sequence[Place],
    reason: str,
    work: Callable[[Draft], Awaitable[ImportReport]],
    report: ImportReport,
    *,
    dry_run: bool,
) -> None:
    """Commit as one change what `work` drafts at these places, and add its report to the whole import's."""

    async def draft_and_list(draft: Draft) -> tuple[ImportReport, list[str]]:
        part = await work(draft)
        prefixes = {place.mount.tree: place.mount.prefix for place in places}
        return part, [prefixes[step.tree] + step.path for step in draft.steps]

    if dry_run:
        change = None
        part, written = await draft_and_list(Draft(view))
    else:
        mounts = list({place.mount for place in places})
        change, (part, written) = await make_change(view, mounts, reason, draft_and_list)
    add_up(report, replace(part, written=len(written), paths=written, changes=[change] if change else []))


def destination_folder(view: View, to: str) -> Place:
    """The folder to import into."""
    path = paths.parse_pattern(to)
    top = view.access.mount_of(paths.parse(path) if path else "")
    if top is None:
        raise view.access.unknown_mount(path)
    return top


def place_under(view: View, top: Place, name: str) -> Place:
    """Where a file of the source goes. `name` has `/` between its folders."""
    return view.access.place(_path_under(top, name), "change")


async def place_for_agent(
    view: View, top: Place, name: str, operation: Operation, report: ImportReport
) -> Place | None:
    """Like `place_under`, but the policy also applies to where a link leads. A refusal goes into the report."""
    try:
        return await view.place(_path_under(top, name), operation)
    except ShelfError as error:
        refused = report.skipped if error.code == "bad_path" else report.clashed
        refused.append((name, error.message))
        return None


def _path_under(top: Place, name: str) -> str:
    if "\\" in name:
        raise ShelfError("bad_path", "A name cannot hold a backslash. Rename it.")
    return f"{top.path}/{name}" if top.path else name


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


async def _names_a_file(view: View, to: str, source: PurePath) -> bool:
    """Whether `to` is a single file's new path, as in `import CLAUDE.md --to MEMORY.md`, and no folder to put it in."""
    ends_alike = bool(source.suffix) and to.lower().endswith((source.suffix.lower(), ".md"))
    return ends_alike and not await view.is_folder(paths.parse(to))


def _batches(
    view: View, source: "Source", top: Place, new_name: str | None, report: ImportReport
) -> Iterator[list[tuple[Place, bytes]]]:
    taken_keys = TakenKeys()
    batch, total = [], 0
    for name, file in source.walk():
        try:
            place = place_under(view, top, new_name or name)
        except ShelfError as error:
            report.skipped.append((name, error.message))
            continue
        data = source.read(name, file)
        if data is None:
            continue
        if taken_keys.take(place.key):
            batch.append((place, data))
            total += len(data)
        else:
            report.clashed.append((place.path, TWIN))
        if len(batch) >= BATCH_FILES or total >= BATCH_BYTES:
            yield batch
            batch, total = [], 0
    yield batch


async def _draft_batch(draft: Draft, batch: list[tuple[Place, bytes]], overwrite: bool) -> ImportReport:
    report = ImportReport()
    places = [place for place, _ in batch]
    olds = await draft.read_many(places)
    statuses = await draft.view.locate(places)
    for (place, data), old, status in zip(batch, olds, statuses, strict=True):
        if old and old.data == data and _may_compare(draft.view, place):
            report.unchanged += 1
        elif old and not draft.view.access.is_owner:
            report.clashed.append((place.path, _THERE_ALREADY))
        elif old and not overwrite:
            report.clashed.append((old.path, OTHER_BYTES))
        else:
            try:
                if old is None:
                    check_free(draft.view, place, status)
                draft.put(place, old, data, "write" if old else "create")
            except ShelfError as error:
                if error.code != "bad_path":
                    raise
                report.clashed.append((place.path, error.message))
    return report


def _may_compare(view: View, place: Place) -> bool:
    """To be told that a file is unchanged is to learn what it holds."""
    access = view.access
    return access.is_owner or ("read_file" in access.tools and access.may(place, "read"))


def _is_plain_folder(entry: os.DirEntry[str]) -> bool:
    """Whether it is a folder and no link to one. Windows' junctions are links that pass for folders."""
    try:
        return entry.is_dir(follow_symlinks=False) and not disk.is_link(entry.stat(follow_symlinks=False))
    except OSError:
        return False


def _read_bytes(file: Path) -> bytes:
    with open(disk.open_to_read(str(file)), "rb") as stream:
        return stream.read()


class Source:
    """A file or a folder on disk to import. What cannot be read of it goes into the report.

    Args:
        file_bytes: The most that a file may have.
        store_files: The store's own files, if it is on this machine. They are never opened.
    """

    def __init__(self, source: Path, report: ImportReport, file_bytes: int, store_files: Sequence[Path] = ()) -> None:
        self._file_bytes = file_bytes
        self._store_files = store_files
        self._name = source.name
        self._root = source.resolve()
        self._report = report

    @classmethod
    def for_store(cls, view: View, source: Path, report: ImportReport) -> Self:
        return cls(source, report, view.store.limits.file_bytes, view.store.own_files)

    def files(self) -> Iterator[tuple[str, bytes]]:
        """The name and bytes of each file that can be read."""
        for name, file in self.walk():
            data = self.read(name, file)
            if data is not None:
                yield name, data

    def read(self, name: str, file: Path) -> bytes | None:
        try:
            return self._read(name, file)
        except ShelfError as error:
            self._report.skipped.append((name, error.message))
        except OSError as error:
            self._report.skipped.append((name, f"It cannot be read ({disk.explain(error)})."))
        return None

    def walk(self) -> Iterator[tuple[str, Path]]:
        """Each file, after its name from the source's top. That has `/` between its folders."""
        if not self._root.is_dir():
            yield self._name, self._root
            return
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
                    yield Path(entry).relative_to(self._root).as_posix(), Path(entry)
            folders += reversed(inner)

    def _read(self, name: str, file: Path) -> bytes:
        problem = disk.name_problem(name)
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
        if disk.is_one_of(found, self._store_files):
            raise ShelfError("bad_path", "It is part of the store itself.")
        limit = self._file_bytes
        if found.st_size > limit:
            raise ShelfError("too_large", too_large_reason(limit))
        data = disk.retry_while_in_use(lambda: _read_bytes(file))
        # It may have grown since its size was looked at.
        if len(data) > limit:
            raise ShelfError("too_large", too_large_reason(limit))
        return data
