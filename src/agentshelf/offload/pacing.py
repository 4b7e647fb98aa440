"""Slowing an agent down whose calls keep the other agents waiting.

Some work cannot leave the server's event loop or the write lock, such as reading a large request or storing a large
file. Its time is counted for each call. While other agents are at work, a rest many times as long follows it.
"""

import asyncio
import time
from collections.abc import Coroutine, Generator
from contextvars import ContextVar
from typing import Any, Self, TypeVar

from agentshelf.offload import shares

T = TypeVar("T")

BYTE_SECONDS = 1e-8
"""About how long others wait for each byte of a request or a change."""

_FREE_SECONDS = 0.005


class _CountedCall(Generator[Any, Any, Any]):
    """A coroutine to await, which adds up the time that it takes on the event loop."""

    def __init__(self, agent: str, work: Coroutine[Any, Any, Any]) -> None:
        self.seconds = 0.0
        self._agent = agent
        self._work = work

    def __await__(self) -> Self:
        return self

    def send(self, value: object, /) -> Any:
        start = time.thread_time()
        try:
            return self._work.send(value)
        finally:
            self.seconds += time.thread_time() - start

    def throw(self, *error: Any) -> Any:
        return self._work.throw(*error)

    async def rest(self) -> None:
        if self.seconds > _FREE_SECONDS:
            seconds, self.seconds = self.seconds - _FREE_SECONDS, 0.0
            await shares.current().rest(self._agent, seconds)


_call: ContextVar[_CountedCall | None] = ContextVar("call", default=None)


async def paced(agent: str, work: Coroutine[Any, Any, T]) -> T:
    """Run one call of an agent. If it was costly, as others were before it, its outcome is held back for a while."""
    shares.current().note_call(agent)
    call = _CountedCall(agent, work)
    token = _call.set(call)
    try:
        result: T = await call
    except Exception:
        await call.rest()
        raise
    finally:
        _call.reset(token)
    await call.rest()
    return result


async def pace_request(agent: str, size: int) -> None:
    """Hold a large request back before it is decoded, if its agent has sent others like it."""
    seconds = size * BYTE_SECONDS
    if seconds > _FREE_SECONDS:
        await shares.current().rest(agent, seconds - _FREE_SECONDS)


def charge(seconds: float) -> None:
    """Add to the time of the call that is being paced, if any. This is for waits that it causes off the event loop."""
    call = _call.get()
    if call:
        call.seconds += seconds


async def give_way() -> None:
    """Let other calls go on, between two pieces of long work on the event loop."""
    await asyncio.sleep(0)
    call = _call.get()
    if call:
        await call.rest()
