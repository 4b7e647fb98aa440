"""Slowing an agent down whose calls keep the other agents waiting.

Some work cannot leave the server's event loop or the write lock, such as reading a large request or storing a large
file. Its time is counted for each call. While other agents are at work, a rest many times as long follows it.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Generator
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, Self, TypeVar

from agentshelf.offload import shares

T = TypeVar("T")

BYTE_SECONDS = 2e-8
"""About how long others wait for each byte of a request or a change."""

_FREE_SECONDS = 0.005
_SHORTEST_REST_SECONDS = 0.001
_BETWEEN_STARTS_SECONDS = 0.1


class _CountedCall(Generator[Any, Any, Any]):
    """A coroutine to await, whose time on the event loop is added to its agent's debt."""

    def __init__(self, agent: str, work: Coroutine[Any, Any, Any]) -> None:
        self._agent = agent
        self._work = work
        self._free_seconds = _FREE_SECONDS
        self._seconds_since_rest = 0.0

    def __await__(self) -> Self:
        return self

    def send(self, value: object, /) -> Any:
        cpu_start, start = time.thread_time(), time.perf_counter()
        try:
            return self._work.send(value)
        finally:
            # On Windows, CPU time moves in ticks of 16 ms. A short step that meets one must not pay for all of it.
            self.charge(min(time.thread_time() - cpu_start, time.perf_counter() - start))

    def throw(self, *error: Any) -> Any:
        return self._work.throw(*error)

    def charge(self, seconds: float) -> None:
        free = min(seconds, self._free_seconds)
        self._free_seconds -= free
        if seconds > free:
            self._seconds_since_rest += seconds - free
            shares.current().debts.add(self._agent, seconds - free)

    async def rest(self) -> None:
        seconds, self._seconds_since_rest = self._seconds_since_rest, 0.0
        if seconds:
            await _rest(self._agent, seconds)


_call: ContextVar[_CountedCall | None] = ContextVar("call", default=None)


async def paced(agent: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run one call of an agent. If it was costly, as others were before it, its outcome is held back for a while."""
    debts = shares.current().debts
    debts.note_call(agent)
    with ExitStack() as stack:
        if debts.is_in_the_way(agent):
            stack.push(await _turn_to_start(agent))
        call = _CountedCall(agent, work())
        stack.callback(_call.reset, _call.set(call))
        try:
            result: T = await call
        except Exception:
            await call.rest()
            raise
        await call.rest()
    return result


async def pace_request(agent: str, size: int) -> None:
    """Hold a large request back before it is read, if its agent has a debt."""
    seconds = size * BYTE_SECONDS - _FREE_SECONDS
    if seconds > 0:
        shares.current().debts.add(agent, seconds)
        await _rest(agent, seconds)


def charge(seconds: float) -> None:
    """Add to the time of the call that is being paced, if any. This is for waits that it causes off the event loop."""
    call = _call.get()
    if call:
        call.charge(seconds)


async def give_way() -> None:
    """Let other calls go on, between two pieces of long work on the event loop.

    The call may rest here for seconds, so it must hold no lock, snapshot or transaction.
    """
    await asyncio.sleep(0)
    call = _call.get()
    if call:
        await call.rest()


async def _turn_to_start(agent: str) -> ExitStack:
    """Keep an agent's calls from all starting at once. The next may start when this one ends, or a moment later."""
    start = shares.current().of(agent).start
    await start.acquire()
    turn = ExitStack()
    turn.callback(start.release)
    turn.callback(asyncio.get_running_loop().call_later(_BETWEEN_STARTS_SECONDS, turn.close).cancel)
    return turn


async def _rest(agent: str, seconds: float) -> None:
    wait = shares.current().debts.rest_after(agent, seconds)
    if wait > _SHORTEST_REST_SECONDS:
        await shares.current().sleep(wait)
