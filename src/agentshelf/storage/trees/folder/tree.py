"""A tree that is a real folder. The disk is the only truth of what it holds, so nothing is kept between calls."""

import asyncio
import copy
import heapq
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

from agentshelf import disk, paths
from agentshelf.errors import ShelfError
from agentshelf.globs import Sketch
from agentshelf.records import OUTSIDE, Entry
from agentshelf.storage.database import from_time, to_time
from agentshelf.storage.names import PathStatus
from agentshelf.storage.trees.folder.clock import SECOND, is_coarse, is_settled
from agentshelf.storage.trees.folder.ignore import AS_USUAL, Wanted
from agentshelf.storage.trees.folder.root import Root
from agentshelf.storage.trees.folder.scan import Found, Scan
from agentshelf.storage.trees.tree import BATCH_BYTES, Content, File, Keep, Name, Resolved
from agentshelf.text.display import one_line, size
from agentshelf.text.documents import is_document

T = TypeVar("T")

DOCUMENT_BYTES = 128 * 2**20
"""The largest PDF or notebook whose text is read. History never holds these bytes, so they may be many."""

_LAST_MICROSECOND = 253_402_300_799_000_000
# What a file costs in memory besides its bytes.
_FILE_OVERHEAD = 200
# A search may meet many files that Windows says are in use, so it waits only this long for each.
_SCAN_WAIT_SECONDS = 0.05


class StampedFile(NamedTuple):
    """A file whose bytes are the same for as long as its `stamp` is. An empty stamp promises nothing."""

    path: str
    host_path: str
    size: int
    time: int
    stamp: str


@dataclass(frozen=True, slots=True)
class FolderTree:
    """A real folder, read as a `Tree`. The work on the disk is done in threads.

    Attributes:
        version_of: Gives the version of a file's bytes.
        may_read: Says whether the caller may know of a key.
        pass_over: Is told each path that a listing or walk has to leave out, with the reason.
        reads_documents: If False, a walk gives PDFs and notebooks with no bytes, whatever their size.
    """

    root: Root
    version_of: Callable[[bytes], str]
    may_read: Keep
    pass_over: Callable[[str, str], None]
    wanted: Wanted = AS_USUAL
    reads_documents: bool = True

    async def resolve(self, path: str) -> Resolved:
        return await self._in_thread(lambda: self.root.resolve(path))

    async def read(self, wanted: Sequence[str]) -> list[File | None]:
        def read_one(found: Resolved) -> File | None:
            if found.status.kind != "file":
                return None
            data = self.root.read(found.target, found.status.path)
            return None if data is None else File(found.status.path, data, self.version_of(data))

        return await self._in_thread(lambda: [read_one(found) for found in self._resolve_each(wanted)])

    async def read_document(self, path: str) -> File | None:
        """A PDF or notebook, which may be larger than other files. It is only for taking its text out."""
        root = copy.copy(self.root)
        root.file_bytes = max(root.file_bytes, DOCUMENT_BYTES)
        try:
            return (await replace(self, root=root).read([path]))[0]
        except ShelfError as error:
            if error.code != "too_large":
                raise
        message = f"{root.prefix}{path} is over {size(root.file_bytes)}, the most for a document, so it cannot be read."
        raise ShelfError("too_large", message)

    async def stamps_of(self, found: Sequence[str]) -> list[str]:
        """The stamp of each of these files, which a scan has found. It is empty if there is none to be had."""

        def stamp_of(host_path: str) -> str:
            try:
                return _stamp(host_path, os.stat(host_path), time.time_ns(), "")
            except OSError:
                return ""

        return await asyncio.to_thread(lambda: [stamp_of(self.root.host_path(path)) for path in found])

    async def locate(self, wanted: Sequence[str]) -> list[PathStatus]:
        return await self._in_thread(lambda: [found.status for found in self._resolve_each(wanted)])

    async def versions(self, prefix: str, keep: Keep) -> None:
        return None

    async def names(self, most_on_disk: int, sampled: Keep | None) -> list[Name]:
        def look() -> list[Name]:
            scan = replace(self._scan("", self.may_read), sampled=sampled)
            files = islice(self._stat(scan), most_on_disk)
            # Folders whose names differ only in case are scanned one after the other.
            return sorted([(paths.fold(path), path, found.st_size, _modified(found)) for path, _, found in files])

        return await self._in_thread(look)

    async def last_names(self, folder: str) -> AsyncIterator[str]:
        def names() -> list[str]:
            target = self.root.resolve(folder).target
            try:
                return sorted(set(map(paths.fold, os.listdir(self.root.host_path(target)))), reverse=True)
            except OSError:
                return []

        for name in await self._in_thread(names):
            yield name

    async def was_saved_before(self, path: str, time: datetime) -> bool:
        """Whether a file has surely been as it is since before a time."""
        host_path = self.root.host_path(path)
        try:
            # Not the file's date, as a copy can keep that of its original.
            changed = await asyncio.to_thread(lambda: disk.change_time(host_path, os.stat(host_path)))
        except OSError:
            return False
        # The clock for files runs up to a tick behind the true one.
        tick = 2 * SECOND if is_coarse(changed) else SECOND // 100
        return changed + tick < from_time(time) * 1000

    async def paths_under(self, folder: str) -> list[str]:
        def every_file() -> list[str]:
            found = self.root.resolve(folder)
            if found.entry != found.target:
                raise self._immovable(folder, "is a link")
            files = sorted(self._all_files(found.status.path), key=paths.fold)
            if len(set(map(paths.fold, files))) < len(files):
                raise self._immovable(folder, "holds names that differ only in case or form")
            return files

        return await self._in_thread(every_file)

    async def children(self, prefix: str, keep: Keep, limit: int) -> list[Entry]:
        depth = prefix.count("/")

        def level() -> Iterator[Entry]:
            for path, host_path in self._scan(prefix, keep, sample=True):
                above = paths.parents(path)
                if len(above) == depth:
                    yield from self._entries([(path, host_path)])
                else:
                    yield Entry(f"{above[depth]}/")

        return await self._in_thread(lambda: list(islice(level(), limit)))

    async def some_paths(self, prefix: str, keep: Keep, most: int) -> list[str]:
        scan = replace(self._scan(prefix, keep), most_names=most)
        return await self._in_thread(lambda: [path for path, _ in scan])

    async def newest(self, prefix: str, keep: Keep, limit: int, sketch: Sketch) -> list[Entry]:
        scan = self._scan(prefix, keep)
        found = await self._in_thread(lambda: list(self._entries(scan)))
        return heapq.nlargest(limit, found, key=lambda entry: entry.time or 0)

    async def walk(self, prefix: str, keep: Keep) -> AsyncIterator[list[Content]]:
        scan = iter(self._scan(prefix, keep))
        batch = await self._in_thread(lambda: self._read_batch(scan))
        while batch:
            # The next batch is read while the caller works on this one.
            following = asyncio.get_running_loop().run_in_executor(None, self._read_batch, scan)
            yield batch
            batch = await following

    async def stamped_files(self, prefix: str, keep: Keep) -> list[StampedFile]:
        """The kept files under a folder, in key order, without reading any."""

        def look() -> list[StampedFile]:
            # The versions in an index that another store made mean nothing here, so neither may its stamps.
            store_id = self.version_of(b"")
            now = time.time_ns()
            files = []
            for path, host_path, found in self._stat(self._scan(prefix, keep)):
                stamp = _stamp(host_path, found, now, store_id)
                files.append(StampedFile(path, host_path, found.st_size, _modified(found), stamp))
            return files

        return await self._in_thread(look)

    def read_found(self, path: str, host_path: str) -> bytes | None:
        """The bytes of a file that a scan found, or None if it has gone or is passed over. This blocks."""
        try:
            if disk.ON_WINDOWS:
                read = partial(self.root.read_host, host_path, path, known_plain=True)
                return disk.retry_while_in_use(read, _SCAN_WAIT_SECONDS)
            return self.root.read_host(host_path, path, known_plain=True)
        except FileNotFoundError:
            pass
        except OSError as error:
            self.pass_over(path, disk.explain(error))
        except ShelfError:
            self.pass_over(path, "over the limit on size")
        return None

    def _resolve_each(self, wanted: Sequence[str]) -> Iterator[Resolved]:
        root = self.root.for_many_paths() if len(wanted) > 1 else self.root
        return map(root.resolve, wanted)

    def _scan(self, prefix: str, keep: Keep, *, sample: bool = False) -> Scan:
        return Scan(self.root, prefix, keep, self.may_read, self.pass_over, sample, self.wanted)

    def _entries(self, files: Iterable[Found]) -> Iterator[Entry]:
        for path, _, found in self._stat(files):
            yield Entry(path, found.st_size, to_time(_modified(found)), OUTSIDE)

    def _stat(self, files: Iterable[Found]) -> Iterator[tuple[str, str, os.stat_result]]:
        for path, host_path in files:
            try:
                yield path, host_path, os.stat(host_path)
            except FileNotFoundError:
                continue
            except OSError as error:
                self.pass_over(path, disk.explain(error))

    def _read_batch(self, scan: Iterator[Found]) -> list[Content]:
        batch, total = [], 0
        for path, host_path in scan:
            data: bytes | None = b""
            if self.reads_documents or not is_document(path):
                data = self.read_found(path, host_path)
            if data is not None:
                batch.append(Content(path, data))
                total += len(data) + _FILE_OVERHEAD
                if total >= BATCH_BYTES:
                    break
        return batch

    def _all_files(self, top: str) -> Iterator[str]:
        """Every file under a folder. Ignored ones too, since a move that left them behind would split the folder."""
        folders = [top]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(self.root.host_path(folder)) as listing:
                    entries = [(entry.name, entry.stat(follow_symlinks=False), entry.is_dir()) for entry in listing]
            except OSError as error:
                raise self.root.failure(folder, "listed", error) from None
            for name, found, is_folder in entries:
                path = f"{folder}/{name}"
                is_valid = paths.is_clean(self.root.prefix + path) and not disk.name_problem(name)
                if disk.is_link(found) or paths.is_git(name) or not is_valid:
                    culprit = one_line(name) if self.may_read(paths.fold(path)) else "something"
                    raise self._immovable(folder, f"holds {culprit}, which is a link, git's own or not a valid name")
                if is_folder:
                    folders.append(path)
                else:
                    yield path

    def _immovable(self, folder: str, why: str) -> ShelfError:
        return ShelfError("bad_path", f"{self.root.prefix}{folder} {why}. Take its files one at a time.")

    async def _in_thread(self, work: Callable[[], T]) -> T:
        def opened() -> T:
            self.root.open()
            return work()

        return await asyncio.to_thread(opened)


def _modified(found: os.stat_result) -> int:
    """When a file was last changed, in microseconds, kept within the years that a date can hold."""
    modified = found.st_mtime_ns // 1000
    if modified < 0:
        return 0
    return modified if modified < _LAST_MICROSECOND else _LAST_MICROSECOND


def _stamp(host_path: str, found: os.stat_result, now: int, store_id: str) -> str:
    """Text that changes whenever the file does. It is empty if the file was changed too lately to be sure."""
    changed = disk.change_time(host_path, found)
    if not (is_settled(changed, now) and is_settled(found.st_mtime_ns, now)):
        return ""
    return f"{found.st_size} {found.st_mtime_ns} {changed} {found.st_ino} {store_id}"
