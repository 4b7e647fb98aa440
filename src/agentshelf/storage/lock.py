"""The locks that let one task in one process write at a time."""

import asyncio
import hashlib
import os
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from agentshelf import disk
from agentshelf.config import default_folders
from agentshelf.errors import ShelfError

WAIT_SECONDS = 15.0
BRIEF_SECONDS = 0.25
SIGN_OF_LIFE_SECONDS = 0.5
FROZEN_SECONDS = 3.0
"""The holder of an index's lock loses it to one that waits, if it has given no sign of life for this long."""

_POLL_SECONDS = 0.001

_is_brief = ContextVar("is_brief", default=False)


@contextmanager
def briefly() -> Iterator[None]:
    """Within the block, a lock on writing is waited for only `BRIEF_SECONDS`, and then the write is `busy`.

    It is for the writes that a reader makes in passing, and can do without.
    """
    token = _is_brief.set(True)
    try:
        yield
    finally:
        _is_brief.reset(token)


def is_brief() -> bool:
    return _is_brief.get()


def deadline_after(start: float) -> float:
    """When a wait for another process ends that began at a `time.monotonic()`."""
    return start + (BRIEF_SECONDS if _is_brief.get() else WAIT_SECONDS)


def turn_in(queue: asyncio.Lock | asyncio.Semaphore) -> AbstractAsyncContextManager[object]:
    """A turn among the tasks of this process. The wait for it has no limit, unless it is made `briefly`."""
    return _brief_turn_in(queue) if _is_brief.get() else queue


@asynccontextmanager
async def _brief_turn_in(queue: asyncio.Lock | asyncio.Semaphore) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(BRIEF_SECONDS):
            await queue.acquire()
    except TimeoutError:
        raise busy() from None
    try:
        yield
    finally:
        queue.release()


def busy() -> ShelfError:
    """The error for a lock that could not be had in time."""
    message = f"Another program has held the lock on writing for {WAIT_SECONDS:g} seconds. Try again in a moment."
    return ShelfError("busy", message)


class WriteLock:
    """The lock on writing to one SQLite file.

    Tasks of this process queue in order. The system frees the lock on `file` if its holder dies.
    """

    def __init__(self, file: Path | None) -> None:
        self._queue = asyncio.Lock()
        self._descriptor: int | None = None
        self._last_held = 0.0
        if file:
            self.open(file)

    def open(self, file: Path) -> None:
        """Lock this file from now on."""
        self.close()
        self._descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)

    def among_tasks(self) -> AbstractAsyncContextManager[object]:
        """Shut out the writers of this process, and wait for no other process."""
        return self._queue

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        asked = time.monotonic()
        async with turn_in(self._queue):
            if self._descriptor is None:
                yield
                return
            # Time spent behind this process's own writes is not another program's doing.
            await _take(self._descriptor, deadline_after(max(asked, self._last_held)))
            try:
                yield
            finally:
                unlock(self._descriptor)
                self._last_held = time.monotonic()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class FolderLocks:
    """A lock for each real folder, which holds against the processes of other stores too."""

    def __init__(self) -> None:
        self._queues: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def held(self, folder: Path, check: Callable[[], None], patience: float | None = None) -> AsyncIterator[None]:
        """Hold a folder's lock, waiting up to `patience` seconds. `check` raises if the folder is not there."""
        async with turn_in(self._queues[folder]):
            await asyncio.to_thread(check)
            deadline = deadline_after(time.monotonic()) if patience is None else time.monotonic() + patience
            with ExitStack() as descriptors:
                try:
                    # A lock on the folder itself leaves nothing in it, and needs no agreement on another place.
                    await _share_those_above(folder, descriptors, deadline)
                    descriptor = os.open(folder, os.O_RDONLY)
                    descriptors.callback(os.close, descriptor)
                    await _take(descriptor, deadline)
                except OSError:
                    # Windows and NFS cannot lock a folder.
                    descriptor = _open_lock_file(folder)
                    descriptors.callback(os.close, descriptor)
                    await _take(descriptor, deadline)
                descriptors.callback(unlock, descriptor)
                yield


async def _share_those_above(folder: Path, descriptors: ExitStack, deadline: float) -> None:
    """Take a shared lock on each folder above this one. Another config may mount one, and must take turns with us."""
    if sys.platform != "win32":
        import fcntl

        def share(descriptor: int) -> bool:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return True
            return False

        for above in reversed(folder.parents):
            with suppress(OSError):
                descriptor = os.open(above, os.O_RDONLY)
                descriptors.callback(os.close, descriptor)
                await _take(descriptor, deadline, share)


def try_to_lock(descriptor: int) -> bool:
    """Lock a file against all others, unless one of them holds it."""
    # Not at the top: it would add a fifteenth to a hook, which takes no lock.
    import filelock

    return filelock.lock_descriptor(descriptor, blocking=False)


def unlock(descriptor: int) -> None:
    import filelock

    filelock.unlock_descriptor(descriptor)


async def _take(descriptor: int, deadline: float, attempt: Callable[[int], bool] = try_to_lock) -> None:
    while not attempt(descriptor):
        if time.monotonic() > deadline:
            raise busy()
        await asyncio.sleep(_POLL_SECONDS)


def _open_lock_file(folder: Path) -> int:
    """Open the lock file of a folder that cannot be locked itself."""
    name = hashlib.sha256(os.fsencode(os.path.normcase(folder))).hexdigest()[:32]
    try:
        locks = default_folders.lock_folder()
        locks.mkdir(parents=True, exist_ok=True)
        return os.open(locks / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise ShelfError("storage", f"The folder cannot be locked ({disk.explain(error)}).") from None
