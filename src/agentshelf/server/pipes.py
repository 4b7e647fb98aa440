"""Standard input and output, taken over for the protocol.

The SDK makes three trips to a thread for each call, which cost as much as all the rest of a read, and its reader
cannot be stopped while it waits. So the event loop watches the pipes itself where it can.
"""

import asyncio
import os
import stat
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress

_CHUNK = 256 * 1024


class Output:
    """What the SDK asks of a text file."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.is_watched = _can_be_watched(descriptor)

    async def write(self, text: str) -> None:
        data = memoryview(text.encode())
        while data:
            if not self.is_watched:
                data = data[await asyncio.to_thread(os.write, self._descriptor, data) :]
                continue
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:
                loop, room = asyncio.get_running_loop(), asyncio.Event()
                loop.add_writer(self._descriptor, room.set)
                try:
                    await room.wait()
                finally:
                    loop.remove_writer(self._descriptor)

    async def flush(self) -> None:
        """Nothing is held back."""


@contextmanager
def output() -> Iterator[Output]:
    """Meanwhile, whatever else is printed goes to standard error, and not to the client."""
    descriptor = os.dup(1)
    os.dup2(2, 1)
    if (stream := Output(descriptor)).is_watched:
        os.set_blocking(descriptor, False)
    try:
        yield stream
    finally:
        if stream.is_watched:
            os.set_blocking(descriptor, True)
        os.dup2(descriptor, 1)
        os.close(descriptor)


async def input_lines(stopping: asyncio.Event) -> AsyncIterator[str]:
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
                line, unfinished = b"".join([*unfinished, end]), []
                yield line.decode(errors="replace")
            unfinished.append(rest)
        if any(unfinished) and not stopping.is_set():
            yield b"".join(unfinished).decode(errors="replace")
    finally:
        stop_reading()
        stopped.cancel()


def _start_reading(descriptor: int, take: Callable[[bytes], None]) -> Callable[[], object]:
    """Pass on each chunk, and at the end an empty one. Returns the way to stop."""
    loop = asyncio.get_running_loop()

    def read() -> bytes:
        try:
            return os.read(descriptor, _CHUNK)
        except BlockingIOError:
            raise
        except OSError:
            return b""

    def read_what_came() -> None:
        with suppress(BlockingIOError):
            take(chunk := read())
            if not chunk:
                loop.remove_reader(descriptor)

    def read_all() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(BlockingIOError):
                for chunk in iter(read, b""):
                    loop.call_soon_threadsafe(take, chunk)
            loop.call_soon_threadsafe(take, b"")

    if _can_be_watched(descriptor):
        loop.add_reader(descriptor, read_what_came)
        return lambda: loop.remove_reader(descriptor)
    threading.Thread(target=read_all, name="stdin", daemon=True).start()
    return lambda: None


def _can_be_watched(descriptor: int) -> bool:
    return os.name == "posix" and stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)
