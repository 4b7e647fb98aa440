"""Standard input and output, taken over for the protocol.

The SDK's stdio transport makes three trips to a thread for each call, which doubles the time of a read. Its reader also
cannot be stopped while it waits. So the event loop watches the pipes itself. On Windows, and for files, threads do.
"""

import asyncio
import os
import stat
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress

_CHUNK = 256 * 1024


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
    chunks = asyncio.Queue[bytes]()
    # A program that the server starts must not be able to read the client's messages.
    descriptor = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    stop_reading = _start_reading(descriptor, chunks.put_nowait)
    stopped = asyncio.create_task(stopping.wait())
    stopped.add_done_callback(lambda _: chunks.put_nowait(b""))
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
        stop_reading()
        stopped.cancel()


def _start_reading(descriptor: int, take: Callable[[bytes], None]) -> Callable[[], object]:
    """Call `take` with each chunk, and at the end with an empty one. Returns a function that stops the reading."""
    loop = asyncio.get_running_loop()

    def read() -> bytes:
        try:
            return os.read(descriptor, _CHUNK)
        except BlockingIOError:
            raise
        except OSError:
            return b""

    def read_one_chunk() -> None:
        with suppress(BlockingIOError):
            chunk = read()
            take(chunk)
            if not chunk:
                loop.remove_reader(descriptor)

    def read_in_thread() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(BlockingIOError):
                for chunk in iter(read, b""):
                    loop.call_soon_threadsafe(take, chunk)
            loop.call_soon_threadsafe(take, b"")

    if _can_be_watched(descriptor):
        loop.add_reader(descriptor, read_one_chunk)
        return lambda: loop.remove_reader(descriptor)
    threading.Thread(target=read_in_thread, name="stdin", daemon=True).start()
    return lambda: None


def _can_be_watched(descriptor: int) -> bool:
    return os.name == "posix" and stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)
