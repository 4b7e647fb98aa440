"""Noticing that a store's files were deleted, moved or overwritten while in use.

SQLite notices none of this. It goes on writing to files that no one else can see, or mixes two stores. So a process
that has the store open looks at its files before each write. One that is about to open it first waits until all that
an accident has cut off have let go.

The lock file holds two notes for this: the inode of the store's file, and the `Beginning` of its WAL. Neither needs
to be on disk, as the first counts only while the WAL is open, and the second only for the WAL that it names.

Windows lets no one delete or move a file that is open, and there nothing is looked at.
"""

import asyncio
import os
import random
import sqlite3
import struct
import sys
import threading
import time
import zlib
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, suppress
from enum import Enum
from pathlib import Path

from agentshelf.errors import ShelfError
from agentshelf.storage.sqlite import pages
from agentshelf.storage.sqlite.pages import Beginning, pread

LET_GO_SECONDS = 5.0
"""How long opening waits for the processes that an accident has cut off."""

_INODE = struct.Struct("<Q")
_BEGINNING = struct.Struct(f"<9pB{pages.MOST_PAGES}I")
_CHECKSUM_BYTES = 4

Identity = tuple[int, int]


class Accident(Enum):
    """What can happen to the files of an open store. Each value tells a caller what to do."""

    GONE = "The store's file was moved, deleted or replaced while in use. Restart agentshelf."
    OVERWRITTEN = (
        "Another file was copied over the store or its -wal file while it was in use, or one of them was emptied."
        " Restart agentshelf, and run `agentshelf check`."
    )
    SIDE_FILE_GONE = (
        "The store's -wal, -shm or -lock file was deleted or replaced while in use, so nothing more is written."
        " Restart agentshelf. Do not kill it: it saves what those files held before it stops."
    )

    def error(self) -> ShelfError:
        return ShelfError("storage", self.value)


class Guard:
    """Watches the files of one open store. Make it after `wait_for_entry`, and call `begin` after the first query."""

    def __init__(self, file: Path) -> None:
        self._file = str(file)
        self._descriptors = ExitStack()
        self._store = self._open_locked("")
        self._notes = self._open("-lock", os.O_RDWR | os.O_CREAT)
        self._wal: int | None = None
        self._shm: int | None = None
        self._identity = _identity(os.fstat(self._store))
        self._side_files = {f"{file}-lock": _identity(os.fstat(self._notes))}
        # The size, time and beginning that the store's file had when it was last found right.
        self._stamp: tuple[int, int] | None = None
        self._beginning: Beginning | None = None
        self._noted_salt: bytes | None = None

    def begin(self) -> None:
        """Take the files that are there now for the store's. SQLite has them open."""
        if not pages.uses_wal(pread(self._store, 20, 0)):
            return
        self._wal = self._open("-wal", os.O_RDWR)
        self._shm = self._open_locked("-shm")
        for name in (f"{self._file}-shm", f"{self._file}-wal"):
            self._side_files[name] = _identity(os.stat(name))
        self._beginning = pages.beginning_of(self._store, self._wal)
        if _noted_inode(self._notes) != self.inode:
            self._note(_INODE.pack(self.inode), 0)
        if not self._beginning.salt and _noted_beginning(self._notes) != self._beginning:
            self._note(_packed(self._beginning), _INODE.size)
        _show_presence(self._wal)

    def seems_well(self) -> bool:
        """The quick look, of six system calls. After a checkpoint it says no, and `accident` decides."""
        try:
            found = os.stat(self._file)
            if _identity(found) != self._identity:
                return False
            if self._wal is not None and (found.st_size, found.st_mtime_ns) != self._stamp:
                return False
            if self._is_wal_cut():
                return False
            return all(_identity(os.stat(name)) == known for name, known in self._side_files.items())
        except OSError:
            return False

    def accident(self) -> Accident | None:
        """What has happened, if anything. Without the write lock, another's write may look like `OVERWRITTEN`."""
        if not _is_at(self._file, self._identity):
            return Accident.GONE
        if self._is_overwritten() or self._is_wal_cut():
            return Accident.OVERWRITTEN
        if not all(_is_at(name, known) for name, known in self._side_files.items()):
            return Accident.SIDE_FILE_GONE
        return None

    def note_write(self) -> None:
        """Note the beginning of the WAL, if this write has started it again or emptied it. Needs the write lock."""
        if self._wal is None:
            return
        salt = pages.salt_of(self._wal)
        if salt and salt == self._noted_salt:
            return
        noted = _noted_beginning(self._notes)
        if not (salt and noted and noted.salt == salt):
            self._beginning = pages.beginning_of(self._store, self._wal)
            self._note(_packed(self._beginning), _INODE.size)
        self._noted_salt = salt

    @property
    def inode(self) -> int:
        return self._identity[1]

    @property
    def has_a_name(self) -> bool:
        """Whether the store's file is still somewhere on the disk."""
        return os.fstat(self._store).st_nlink > 0

    def move_wal_to(self, file: Path) -> None:
        """Copy the WAL, if there is room, and empty it. Closing would otherwise write its pages into the store."""
        if self._wal is None:
            return
        size = os.fstat(self._wal).st_size
        # One that was emptied is copied too, so that `check` can tell of the loss.
        was_emptied = size < pages.WAL_HEADER_BYTES and self._is_wal_cut()
        if size <= pages.WAL_HEADER_BYTES and not was_emptied:
            return
        with suppress(OSError), open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as copy:
            while data := pread(self._wal, 2**20, copy.tell()):
                copy.write(data)
        # The header stays, as other processes need its salt to see what has happened.
        os.ftruncate(self._wal, pages.WAL_HEADER_BYTES)

    def remove_wal(self) -> None:
        """Delete our -wal and -shm, so that no other store at this path is opened with them. The -shm goes first."""
        for name, known in self._side_files.items():
            if not name.endswith("-lock") and _is_at(name, known):
                Path(name).unlink(missing_ok=True)

    def close(self) -> None:
        """Call this after closing the connections."""
        self._descriptors.close()

    def _is_overwritten(self) -> bool:
        found = os.fstat(self._store)
        stamp = (found.st_size, found.st_mtime_ns)
        if self._wal is None or stamp == self._stamp:
            return False
        now, noted = pages.beginning_of(self._store, self._wal), _noted_beginning(self._notes)
        earlier = [then for then in (noted, self._beginning) if then and then.salt == now.salt]
        # Of a WAL that another program began, nothing is known.
        if earlier and not any(pages.is_explained(now, then, self._wal) for then in earlier):
            return True
        self._stamp, self._beginning = stamp, now
        return False

    def _is_wal_cut(self) -> bool:
        return self._wal is not None and self._shm is not None and pages.has_lost_its_end(self._wal, self._shm)

    def _open_locked(self, suffix: str) -> int:
        """Open, for reading, a file on which SQLite holds locks."""
        descriptor = _locked_files.open(self._file + suffix)
        self._descriptors.callback(_locked_files.release, descriptor)
        return descriptor

    def _open(self, suffix: str, flags: int) -> int:
        descriptor = os.open(self._file + suffix, flags, 0o600)
        self._descriptors.callback(os.close, descriptor)
        return descriptor

    def _note(self, data: bytes, offset: int) -> None:
        if sys.platform != "win32":
            # On a full disk, less is noticed.
            with suppress(OSError):
                os.pwrite(self._notes, data, offset)


async def wait_for_entry(file: Path) -> None:
    """Wait until opening the store cannot mix it with another, nor hide writes that are only in a deleted WAL."""
    deadline = time.monotonic() + LET_GO_SECONDS
    while obstacle := await asyncio.to_thread(_obstacle, file):
        if time.monotonic() > deadline:
            raise ShelfError("storage", obstacle)
        # Two that open at the same moment can be each other's obstacle.
        await asyncio.sleep(random.uniform(0.002, 0.03))


def _obstacle(file: Path) -> str | None:
    """Why the store must not be opened just now, if it must not."""
    cut_off = (
        "Some of the store's files were deleted, moved or replaced while another process has it open."
        " Stop every agentshelf that uses it, and try again. Do not kill them: they may have writes to save."
    )
    with ExitStack() as stack:

        def open_if_there(suffix: str) -> int | None:
            with suppress(FileNotFoundError):
                descriptor = os.open(f"{file}{suffix}", os.O_RDONLY)
                stack.callback(os.close, descriptor)
                return descriptor
            return None

        wal, notes = open_if_there("-wal"), open_if_there("-lock")
        try:
            store = _locked_files.open(str(file))
        except FileNotFoundError:
            return cut_off if wal is not None and _is_in_use(wal) else None
        stack.callback(_locked_files.release, store)
        if wal is not None:
            is_in_use = _is_in_use(wal)
            if is_in_use and (notes is None or _noted_inode(notes) != os.fstat(store).st_ino):
                return cut_off
            noted = None if notes is None else _noted_beginning(notes)
            now = pages.beginning_of(store, wal)
            matters = is_in_use or now.salt
            if matters and noted and noted.salt == now.salt and not pages.is_explained(now, noted, wal):
                return (
                    f"The store's file was replaced, and {file.name}-wal belongs to the one before. Opening would"
                    f" mix the two. Stop every agentshelf that uses it, and move all {file.name}-* files away."
                )
        has_side_files = wal is not None and os.path.exists(f"{file}-shm")
        if not has_side_files and pages.uses_wal(pread(store, 20, 0)) and _is_open_elsewhere(file):
            return cut_off
        return None


def _is_open_elsewhere(file: Path) -> bool:
    """Whether any connection has a database in WAL mode open. Each keeps a shared lock on it for as long."""
    try:
        with closing(sqlite3.connect(file, timeout=0)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
    return False


def _show_presence(wal: int) -> None:
    """Keep a shared lock on the WAL. SQLite itself never locks that file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(wal, fcntl.LOCK_SH)


def _is_in_use(wal: int) -> bool:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(wal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(wal, fcntl.LOCK_UN)
    return False


def _noted_inode(notes: int) -> int:
    return int.from_bytes(pread(notes, _INODE.size, 0), "little")


def _packed(beginning: Beginning) -> bytes:
    filled = (*beginning.checksums, *[0] * pages.MOST_PAGES)[: pages.MOST_PAGES]
    data = _BEGINNING.pack(beginning.salt, len(beginning.checksums), *filled)
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES) + data


def _noted_beginning(notes: int) -> Beginning | None:
    note = pread(notes, _CHECKSUM_BYTES + _BEGINNING.size, _INODE.size)
    checksum, data = note[:_CHECKSUM_BYTES], note[_CHECKSUM_BYTES:]
    if len(data) < _BEGINNING.size or int.from_bytes(checksum) != zlib.crc32(data):
        return None
    salt, count, *checksums = _BEGINNING.unpack(data)
    return Beginning(salt, tuple(checksums[:count]))


def _identity(found: os.stat_result) -> Identity:
    return found.st_dev, found.st_ino


def _is_at(name: str, identity: Identity) -> bool:
    try:
        return _identity(os.stat(name)) == identity
    except (FileNotFoundError, NotADirectoryError):
        return False


class _LockedFiles:
    """Descriptors of files that SQLite locks. Closing one drops its locks on that file in all of this process.

    So those of one file are kept until the last user in this process has gone.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: Counter[Identity] = Counter()
        self._descriptors: defaultdict[Identity, list[int]] = defaultdict(list)

    def open(self, file: str) -> int:
        with self._lock:
            identity = _identity(os.stat(file))
            if identity not in self._descriptors:
                descriptor = os.open(file, os.O_RDONLY)
                # The file may have been replaced since the `stat`.
                identity = _identity(os.fstat(descriptor))
                self._descriptors[identity].append(descriptor)
            self._users[identity] += 1
            return self._descriptors[identity][0]

    def release(self, descriptor: int) -> None:
        with self._lock:
            identity = _identity(os.fstat(descriptor))
            self._users[identity] -= 1
            if not self._users[identity]:
                del self._users[identity]
                for each in self._descriptors.pop(identity):
                    os.close(each)


_locked_files = _LockedFiles()
