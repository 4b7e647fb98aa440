"""Worker processes. Each does one pickled step at a time, and is killed if that step is no longer wanted.

`multiprocessing` is not used: it runs the main module of a library's user again, and its pools cannot stop one task.
"""

import asyncio
import atexit
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from typing import IO, Any, TypeVar

from agentshelf.errors import ShelfError
from agentshelf.offload import processes
from agentshelf.offload.outcome import Outcome

T = TypeVar("T")

_IDLE_SECONDS = 60
_MOST_IDLE = 4
_LENGTH_BYTES = 8
_READY = b"agentshelf worker\n"


class NoWorkerError(Exception):
    """No worker can be started here, as in a frozen program."""


class _EndedError(Exception):
    """The worker ended before it answered."""


class _Worker:
    """One process. `kill` may be called at any time, from any thread. The other methods block."""

    def __init__(self) -> None:
        try:
            self._process = processes.start("-c", f"from {__name__} import serve; serve()")
        except OSError as error:
            raise NoWorkerError from error
        self._has_started = False

    def ask(self, step: Callable[[], T]) -> Outcome[T]:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests
        assert answers
        try:
            # Something that Python runs as it starts may print first.
            if not self._has_started and not any(line.endswith(_READY) for line in answers):
                raise NoWorkerError
            self._has_started = True
            _send(requests, pickle.dumps(step))
            outcome: Outcome[T] = pickle.loads(_receive(answers))
        except (OSError, EOFError):
            raise _EndedError from None
        return outcome

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:
            pass


# They hold nothing of a store, so all the stores of a process share them. A child of a fork starts its own.
_idle: dict[int, list[_Worker]] = {}


async def run(step: Callable[[], T], threads: Executor) -> Outcome[T]:
    """Do a step in a worker. One of `threads` waits for it."""
    idle = _idle.setdefault(os.getpid(), [])
    # An idle worker may have ended by itself.
    with suppress(IndexError, _EndedError):
        return await _run_in(idle.pop(), step, threads, idle)
    try:
        return await _run_in(_Worker(), step, threads, idle)
    except _EndedError:
        message = "The system stopped the work on this, maybe for lack of memory. Try again, or split the file."
        raise ShelfError("unavailable", message) from None


async def _run_in(worker: _Worker, step: Callable[[], T], threads: Executor, idle: list[_Worker]) -> Outcome[T]:
    asking = threads.submit(worker.ask, step)
    try:
        outcome = await asyncio.wrap_future(asking)
    except BaseException:
        worker.kill()
        asking.add_done_callback(lambda _: worker.close())
        raise
    if len(idle) < _MOST_IDLE:
        idle.append(worker)
    else:
        threads.submit(worker.close)
    return outcome


@atexit.register
def _close_idle() -> None:
    for worker in _idle.pop(os.getpid(), []):
        worker.close()


def serve() -> None:
    """The worker's program. It ends when it has long been idle, and at once when its parent does."""
    # Ctrl-C reaches every process of a terminal. The parent decides what becomes of the work.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, answers = _take_over(sys.stdin, "rb"), _take_over(sys.stdout, "wb")
    steps = queue.SimpleQueue[bytes]()

    def read() -> None:
        with suppress(OSError, EOFError):
            while True:
                steps.put(_receive(requests))
        os._exit(0)

    threading.Thread(target=read, daemon=True).start()
    try:
        answers.write(_READY)
        answers.flush()
        while True:
            _send(answers, _answer(steps.get(timeout=_IDLE_SECONDS)))
    finally:
        os._exit(0)


def _answer(request: bytes) -> bytes:
    outcome = Outcome.of(lambda: pickle.loads(request)())
    try:
        return pickle.dumps(outcome)
    except Exception as error:
        return pickle.dumps(Outcome(None, error, outcome.seconds))


def _take_over(stream: IO[Any], mode: str) -> IO[bytes]:
    """A standard stream, which nothing else in the process can reach from now on."""
    own = os.fdopen(os.dup(stream.fileno()), mode)
    with open(os.devnull, mode) as nothing:
        os.dup2(nothing.fileno(), stream.fileno())
    return own


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(_LENGTH_BYTES))
    pipe.write(message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    length = int.from_bytes(pipe.read(_LENGTH_BYTES))
    message = pipe.read(length)
    if not length or len(message) < length:
        raise EOFError
    return message
