"""Slowing an agent down whose calls keep the other agents waiting.

Some work cannot leave the server's event loop or the write lock, such as reading a large request or storing a large
file. Its time is counted for each call. While other agents are at work, a rest many times as long follows it.

A call with a large request or change rests before that work instead, and such calls of one agent take turns. If each
rested only afterwards, an agent could take any share of the server by making many calls at once.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Generator
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, Self, TypeVar

from agentshelf.offload import shares

T = TypeVar("T")

BYTE_SECONDS = 1e-8
"""About how long others wait for each byte of a request or a change."""

_FREE_SECONDS = 0.005
_SHORTEST_REST_SECONDS = 0.001
_BETWEEN_STARTS_SECONDS = 0.1


class MustRestError(Exception):
    """Leaves the write lock, so that the call can `rest_before_change` and then begin again."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class _CountedCall(Generator[Any, Any, Any]):
    """A coroutine to await, whose time on the event loop is added to its agent's debt."""

    def __init__(self, agent: str, work: Coroutine[Any, Any, Any], has_had_turn: bool) -> None:
        self._agent = agent
        self._work = work
        self._free_seconds = _FREE_SECONDS
        self._seconds_since_rest = 0.0
        self._has_had_turn = has_had_turn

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

    def needs_turn(self) -> bool:
        return not self._has_had_turn and shares.current().debts.is_in_the_way(self._agent)

    def announce_change(self, seconds: float) -> None:
        if seconds <= _FREE_SECONDS or self._has_had_turn:
            return
        if shares.current().debts.is_in_the_way(self._agent):
            raise MustRestError(seconds)
        self._begin_change(seconds)

    async def rest_before_change(self, seconds: float) -> None:
        await _rest_in_turn(self._agent, seconds)
        self._begin_change(seconds)

    async def rest(self) -> None:
        seconds, self._seconds_since_rest = self._seconds_since_rest, 0.0
        if seconds and not self._has_had_turn:
            await _sleep(shares.current().debts.rest_after(self._agent, seconds))

    def _begin_change(self, seconds: float) -> None:
        """Add to the debt now, so that the next call in line rests for it. The commit is charged that much less."""
        shares.current().debts.add(self._agent, seconds)
        self._free_seconds += seconds
        self._has_had_turn = True


_call: ContextVar[_CountedCall | None] = ContextVar("call", default=None)


async def paced(agent: str, work: Callable[[], Coroutine[Any, Any, T]], *, has_had_turn: bool = False) -> T:
    """Run one call of an agent. If it was costly, as others were before it, its outcome is held back for a while.

    `has_had_turn` is what `pace_request` said. Such a call rests no more.
    """
    debts = shares.current().debts
    debts.note_call(agent)
    with ExitStack() as stack:
        if debts.is_in_the_way(agent):
            stack.push(await _turn_to_start(agent))
        call = _CountedCall(agent, work(), has_had_turn)
        stack.callback(_call.reset, _call.set(call))
        try:
            result: T = await call
        except Exception:
            await call.rest()
            raise
        await call.rest()
    return result


async def pace_request(agent: str, size: int) -> bool:
    """Hold a large request back until its turn, or refuse it as `busy`. Returns whether it has had a turn."""
    seconds = size * BYTE_SECONDS
    if seconds <= _FREE_SECONDS:
        return False
    await _rest_in_turn(agent, seconds)
    shares.current().debts.add(agent, seconds)
    return True


def needs_turn() -> bool:
    """Whether the call would have to rest before a large change."""
    call = _call.get()
    return call is not None and call.needs_turn()


def announce_change(seconds: float) -> None:
    """Say that the call is about to keep other writers waiting so long. Raises `MustRestError` if it may not yet."""
    call = _call.get()
    if call:
        call.announce_change(seconds)


async def rest_before_change(seconds: float) -> None:
    """Take the rest that a `MustRestError` asked for. A call takes only one, and may be refused as `busy`."""
    call = _call.get()
    if call:
        await call.rest_before_change(seconds)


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


async def _rest_in_turn(agent: str, seconds: float) -> None:
    """Rest before large work. The caller must add it to the debt at once, so that the next in line rests for it."""
    current = shares.current()
    if current.debts.is_in_the_way(agent):
        line = current.of(agent).large
        # The rest is outside the time limit. Otherwise each call in a long line could run out of time while it rests.
        async with current.queueing():
            await line.acquire()
        try:
            await _sleep(current.debts.rest_before(agent, seconds))
        finally:
            line.release()


async def _sleep(seconds: float) -> None:
    if seconds > _SHORTEST_REST_SECONDS:
        await shares.current().sleep(seconds)
