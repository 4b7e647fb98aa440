"""A tree that is a real folder. The disk is the only truth of what it holds, so nothing is kept between calls."""

import asyncio
import heapq
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

from agentshelf import disk, paths
from agentshelf.errors import ShelfError
from agentshelf.records import OUTSIDE, Entry
from agentshelf.store.database import to_time
from agentshelf.store.names import Location
from agentshelf.text.display import one_line
from agentshelf.trees import BATCH_BYTES, Content, File, Keep
from agentshelf.trees.folder.root import Resolved, Root
from agentshelf.trees.folder.scan import Found, Scan

T = TypeVar("T")

_LAST_MICROSECOND = 253_402_300_799_000_000
_SECOND = 10**9


class Stamped(NamedTuple):
    """A file whose bytes are the same for as long as its `stamp` is. An empty stamp promises nothing."""

    path: str
    host_path: str
    size: int
    time: int
    stamp: str


@dataclass(frozen=True, slots=True)
class FolderTree:
    root: Root
    version_of: Callable[[bytes], str]
    may_read: Keep
    pass_over: Callable[[str, str], None]

    async def resolve(self, path: str) -> Resolved:
        return await self._run(lambda: self.root.resolve(path))

    async def read(self, wanted: Sequence[str]) -> list[File | None]:
        def read_one(path: str) -> File | None:
            found = self.root.resolve(path)
            data = self.root.read(found.target, found.location.path) if found.location.kind == "file" else None
            return None if data is None else File(found.location.path, data, self.version_of(data))

        return await self._run(lambda: [read_one(path) for path in wanted])

    async def locate(self, wanted: Sequence[str]) -> list[Location]:
        return await self._run(lambda: [self.root.resolve(path).location for path in wanted])

    async def paths_under(self, folder: str) -> list[str]:
        def every_file() -> list[str]:
            found = self.root.resolve(folder)
            if found.entry != found.target:
                raise self._immovable(folder, "is a link")
            files = sorted(self._all_files(found.location.path), key=paths.fold)
            if len(set(map(paths.fold, files))) < len(files):
                raise self._immovable(folder, "holds names that differ only in case or form")
            return files

        return await self._run(every_file)

    async def children(self, prefix: str, keep: Keep, limit: int) -> list[Entry]:
        depth = prefix.count("/")

        def level() -> Iterator[Entry]:
            for found in Scan(self.root, prefix, keep, self.may_read, self.pass_over, sample=True):
                above = paths.parents(found.path)
                yield from self._entries([found]) if len(above) == depth else [Entry(f"{above[depth]}/")]

        return await self._run(lambda: list(islice(level(), limit)))

    async def newest(self, prefix: str, keep: Keep, limit: int, needle: str) -> list[Entry]:
        scan = Scan(self.root, prefix, keep, self.may_read, self.pass_over)
        found = await self._run(lambda: list(self._entries(scan)))
        return heapq.nlargest(limit, found, key=lambda entry: entry.time or 0)

    async def walk(self, prefix: str, keep: Keep) -> AsyncIterator[list[Content]]:
        scan = iter(Scan(self.root, prefix, keep, self.may_read, self.pass_over))
        batch = await self._run(lambda: self._read_batch(scan))
        while batch:
            # The next batch is read while the caller works on this one.
            following = asyncio.get_running_loop().run_in_executor(None, self._read_batch, scan)
            yield batch
            batch = await following

    async def stamped(self, prefix: str, keep: Keep) -> list[Stamped]:
        """The kept files under a folder, in key order, without reading any."""

        def look() -> list[Stamped]:
            # The versions in an index that another store made mean nothing here, so neither may its stamps.
            now, store = time.time_ns(), self.version_of(b"")
            return [
                Stamped(*file, found.st_size, _modified(found), _stamp(found, now, store))
                for file, found in self._stat(Scan(self.root, prefix, keep, self.may_read, self.pass_over))
            ]

        return await self._run(look)

    def read_found(self, path: str, host_path: str) -> bytes | None:
        """The bytes of a file that a scan found, or None if it has gone or is passed over. This blocks."""
        try:
            return self.root.read_host(host_path, path, known_plain=True)
        except FileNotFoundError:
            pass
        except OSError as error:
            self.pass_over(path, disk.explain(error))
        except ShelfError:
            self.pass_over(path, "over the limit on size")
        return None

    def _entries(self, files: Iterable[Found]) -> Iterator[Entry]:
        for file, found in self._stat(files):
            yield Entry(file.path, found.st_size, to_time(_modified(found)), OUTSIDE)

    def _stat(self, files: Iterable[Found]) -> Iterator[tuple[Found, os.stat_result]]:
        for file in files:
            try:
                yield file, os.stat(file.host_path)
            except FileNotFoundError:
                continue
            except OSError as error:
                self.pass_over(file.path, disk.explain(error))

    def _read_batch(self, scan: Iterator[Found]) -> list[Content]:
        batch, total = [], 0
        for path, host_path in scan:
            if (data := self.read_found(path, host_path)) is not None:
                batch.append(Content(path, data))
                if (total := total + len(data) + 200) >= BATCH_BYTES:
                    break
        return batch

    def _all_files(self, folder: str) -> Iterator[str]:
        """Ignored ones too, since a move that left them behind would split the folder."""
        try:
            with os.scandir(self.root.host_path(folder)) as listing:
                entries = [(entry.name, entry.stat(follow_symlinks=False), entry.is_dir()) for entry in listing]
        except OSError as error:
            raise self.root.failure(folder, "listed", error) from None
        for name, found, is_folder in entries:
            path = f"{folder}/{name}"
            if disk.is_link(found) or not paths.is_clean(self.root.prefix + path) or paths.is_git(name):
                culprit = one_line(name) if self.may_read(paths.fold(path)) else "something"
                raise self._immovable(folder, f"holds {culprit}, which is a link, git's own or not a valid name")
            yield from self._all_files(path) if is_folder else [path]

    def _immovable(self, folder: str, why: str) -> ShelfError:
        return ShelfError("bad_path", f"{self.root.prefix}{folder} {why}. Take its files one at a time.")

    async def _run(self, work: Callable[[], T]) -> T:
        def opened() -> T:
            self.root.open()
            return work()

        return await asyncio.to_thread(opened)


def _modified(found: os.stat_result) -> int:
    return min(max(0, found.st_mtime_ns // 1000), _LAST_MICROSECOND)


def _stamp(found: os.stat_result, now: int, store: str) -> str:
    # A second write within one tick of the file system's clock would leave the times as they are.
    tick = 2 * _SECOND if found.st_ctime_ns % (_SECOND // 100) == 0 else _SECOND // 20
    if any(abs(now - moment) < tick for moment in (found.st_ctime_ns, found.st_mtime_ns)):
        return ""
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino} {store}"
