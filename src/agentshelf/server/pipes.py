"""Standard input and output, taken over for the protocol.

The SDK's stdio transport makes three trips to a thread for each call, which doubles the time of a read. Its reader also
cannot be stopped while it waits. So the event loop watches the pipes itself. On Windows, and for files, threads do.
"""

import asyncio
import os
import select
import stat
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress

_CHUNK = 256 * 1024
# Enough for a client that sends all its requests before it reads any answer.
_MOST_UNREAD_BYTES = 16 * 2**20


class Output:
    """Standard output. Each write comes out whole, even if several tasks write at once."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._writing = asyncio.Lock()
        self._is_watched = _can_be_watched(descriptor)

    def set_blocking(self, blocking: bool) -> None:
        """Choose whether a write to a full pipe waits. What a thread writes always does."""
        if sys.platform != "win32" and self._is_watched:
            os.set_blocking(self._descriptor, blocking)

    def has_no_reader(self) -> bool:
        """Whether the client has closed its end. On Windows only a write would tell."""
        if sys.platform == "win32" or not self._is_watched or not hasattr(select, "poll"):
            return False
        poll = select.poll()
        poll.register(self._descriptor, select.POLLOUT)
        return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        async with self._writing:
            while rest:
                written = await self._write_some(rest)
                rest = rest[written:]

    async def _write_some(self, data: memoryview) -> int:
        if not self._is_watched:
            return await asyncio.to_thread(os.write, self._descriptor, data)
        try:
            return os.write(self._descriptor, data)
        except BlockingIOError:
            await self._wait_for_room()
            return 0

    async def _wait_for_room(self) -> None:
        loop = asyncio.get_running_loop()
        has_room = asyncio.Event()
        loop.add_writer(self._descriptor, has_room.set)
        try:
            await has_room.wait()
        finally:
            loop.remove_writer(self._descriptor)


@contextmanager
def output() -> Iterator[Output]:
    """Take over standard output. Until the block ends, anything else that is printed goes to standard error."""
    descriptor = os.dup(1)
    os.dup2(2, 1)
    stream = Output(descriptor)
    stream.set_blocking(False)
    try:
        yield stream
    finally:
        stream.set_blocking(True)
        os.dup2(descriptor, 1)
        os.close(descriptor)


async def input_lines(stopping: asyncio.Event) -> AsyncIterator[bytes]:
    """The lines of standard input, until it closes or `stopping` is set."""
    # A program that the server starts must not be able to read the client's messages.
    descriptor = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    chunks = _Chunks(descriptor)
    stopped = asyncio.create_task(stopping.wait())
    stopped.add_done_callback(lambda _: chunks.put(b""))
    unfinished: list[bytes] = []
    try:
        while chunk := await chunks.get():
            *finished, rest = chunk.split(b"\n")
            for end in finished:
                line = b"".join([*unfinished, end])
                unfinished.clear()
                yield line
            unfinished.append(rest)
        if any(unfinished) and not stopping.is_set():
            yield b"".join(unfinished)
    finally:
        chunks.stop()
        stopped.cancel()


class _Chunks:
    """Reads ahead from a descriptor, but not without end. The last chunk is empty."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._loop = asyncio.get_running_loop()
        self._queue = asyncio.Queue[bytes]()
        self._unread_bytes = 0
        self._has_room = threading.Event()
        self._is_watched = _can_be_watched(descriptor)
        self._resume()
        if not self._is_watched:
            threading.Thread(target=self._read_in_thread, name="stdin", daemon=True).start()

    async def get(self) -> bytes:
        chunk = await self._queue.get()
        self._unread_bytes -= len(chunk)
        if self._unread_bytes <= _MOST_UNREAD_BYTES and not self._has_room.is_set():
            self._resume()
        return chunk

    def put(self, chunk: bytes) -> None:
        self._queue.put_nowait(chunk)
        self._unread_bytes += len(chunk)
        if self._unread_bytes > _MOST_UNREAD_BYTES:
            self._has_room.clear()
        if not chunk or not self._has_room.is_set():
            self.stop()

    def stop(self) -> None:
        if self._is_watched:
            self._loop.remove_reader(self._descriptor)

    def _resume(self) -> None:
        self._has_room.set()
        if self._is_watched:
            self._loop.add_reader(self._descriptor, self._read_one_chunk)

    def _read(self) -> bytes:
        try:
            return os.read(self._descriptor, _CHUNK)
        except BlockingIOError:
            raise
        except OSError:
            return b""

    def _read_one_chunk(self) -> None:
        with suppress(BlockingIOError):
            self.put(self._read())

    def _read_in_thread(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(BlockingIOError):
                for chunk in iter(self._read, b""):
                    self._loop.call_soon_threadsafe(self.put, chunk)
                    self._has_room.wait()
            self._loop.call_soon_threadsafe(self.put, b"")


def _can_be_watched(descriptor: int) -> bool:
    return os.name == "posix" and stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)
