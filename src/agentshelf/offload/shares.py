"""Each agent's share of the server's threads and worker processes."""

import asyncio
import os
import pickle
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from typing import Literal

from agentshelf.errors import ShelfError
from agentshelf.offload.debts import Debts
from agentshelf.offload.starts import StartQueue

Lane = Literal["short", "long", "scan"]
"""Work waits only behind work of its own kind, so an agent's long work never holds up its short work."""

_PLACES_OF_AN_AGENT: dict[Lane, int] = {"short": 1, "long": 1, "scan": 3}
_PLACES_OF_ALL: dict[Lane, int] = {"short": 4, "long": max(4, os.cpu_count() or 1), "scan": 16}

# Python code in a thread slows the event loop, as the two take turns with the GIL.
_MOST_THREAD_SECONDS = 0.5
_THREAD_SECONDS_PER_SECOND = 0.05

# A step that waits keeps its files in memory. Only a long queue is worth measuring.
_UNMEASURED_STEPS = 8
_MOST_WAITING_BYTES = 128 * 2**20

QUEUE_SECONDS = 25.0
"""How long a piece of work may wait for its turn."""

_ONE_AT_A_TIME = "Make such calls one at a time, and try again when the earlier ones have ended."


class Share:
    """One agent's places in the lanes, and the time that it may still spend in the server's own interpreter."""

    def __init__(self) -> None:
        self.places = {lane: asyncio.Semaphore(count) for lane, count in _PLACES_OF_AN_AGENT.items()}
        self.start = StartQueue()
        """Held while one of its calls starts, if it is in the others' way."""
        self.large = asyncio.Lock()
        """Held while one of its large requests or changes rests before it begins."""
        self._thread_seconds = _MOST_THREAD_SECONDS
        self._counted_at = time.monotonic()
        self._waiting_steps = 0
        self._waiting_bytes = 0

    def thread_seconds(self) -> float:
        """What is left. It is earned back slowly."""
        now = time.monotonic()
        earned = (now - self._counted_at) * _THREAD_SECONDS_PER_SECOND
        self._thread_seconds, self._counted_at = min(_MOST_THREAD_SECONDS, self._thread_seconds + earned), now
        return self._thread_seconds

    def spend(self, seconds: float) -> None:
        self._thread_seconds = max(0, self.thread_seconds() - seconds)

    @contextmanager
    def waiting(self, step: object, lane: Lane) -> Iterator[None]:
        """Count a step while it waits for a place, or refuse it if those that wait hold too much already."""
        size = 0
        if self._waiting_steps >= _UNMEASURED_STEPS and self.places[lane].locked():
            size = _size_of(step)
            if self._waiting_bytes + size > _MOST_WAITING_BYTES:
                raise ShelfError("busy", f"Too many of your costly calls are waiting. {_ONE_AT_A_TIME}")
        self._waiting_steps += 1
        self._waiting_bytes += size
        try:
            yield
        finally:
            self._waiting_steps -= 1
            self._waiting_bytes -= size


class _ByteCounter:
    """A file that keeps only its length."""

    length = 0

    def write(self, data: bytes) -> None:
        self.length += len(data)


def _size_of(step: object) -> int:
    counter = _ByteCounter()
    pickle.dump(step, counter)
    return counter.length


class Shares:
    """The shares of all the agents that one event loop serves."""

    def __init__(self) -> None:
        self._agents: defaultdict[str, Share] = defaultdict(Share)
        self._places = {lane: asyncio.Semaphore(count) for lane, count in _PLACES_OF_ALL.items()}
        # Not asyncio's own few threads, which every read of a real folder needs.
        self.threads = ThreadPoolExecutor(2 * sum(_PLACES_OF_ALL.values()), "agentshelf-job")
        self.debts = Debts()
        self._time_limits: set[asyncio.Timeout] = set()
        self._is_stopped = False

    def of(self, agent: str) -> Share:
        return self._agents[agent]

    async def sleep(self, seconds: float) -> None:
        """Like `asyncio.sleep`, except that `stop` ends it early."""
        with suppress(TimeoutError, ShelfError):
            async with self.time_limit(seconds):
                await asyncio.Event().wait()

    @asynccontextmanager
    async def time_limit(self, seconds: float) -> AsyncIterator[None]:
        """Like `asyncio.timeout`, except that `stop` ends it early, with an error that says so."""
        try:
            async with asyncio.timeout(0 if self._is_stopped else seconds) as limit:
                self._time_limits.add(limit)
                try:
                    yield
                finally:
                    self._time_limits.discard(limit)
        except TimeoutError:
            if self._is_stopped:
                raise ShelfError("unavailable", "The server is stopping. Try again once it is back.") from None
            raise

    @asynccontextmanager
    async def queueing(self) -> AsyncIterator[None]:
        """A block that waits for a turn. If that takes too long, the call is `busy`."""
        try:
            async with self.time_limit(QUEUE_SECONDS):
                yield
        except TimeoutError:
            message = f"This call waited {QUEUE_SECONDS:g} seconds behind other costly calls, and changed nothing."
            raise ShelfError("busy", f"{message} {_ONE_AT_A_TIME}") from None

    def stop(self) -> None:
        self._is_stopped = True
        for limit in self._time_limits:
            if not limit.expired():
                limit.reschedule(0)

    async def take_turn(self, agent: str, lane: Lane, step: object) -> ExitStack:
        """Wait for a place for `step`, which is held until the result is closed.

        An agent queues for its own place first. So however much it asks for, others wait behind little of it.
        """
        share = self.of(agent)
        with share.waiting(step, lane), ExitStack() as turn:
            async with self.queueing():
                for places in (share.places[lane], self._places[lane]):
                    await places.acquire()
                    turn.callback(places.release)
            return turn.pop_all()


_of_loops: dict[asyncio.AbstractEventLoop, Shares] = {}


def current() -> Shares:
    loop = asyncio.get_running_loop()
    if loop not in _of_loops:
        for other in list(_of_loops):
            if other.is_closed():
                _of_loops.pop(other, None)
        _of_loops[loop] = Shares()
    return _of_loops[loop]


def stop_jobs() -> None:
    """Make the calls that wait for a turn or for a worker fail now, so that a server which stops can answer them."""
    current().stop()
