"""Calls that `wait` for a change. They can last most of a minute, so they must not hold up a server that stops."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeVar

Answer = TypeVar("Answer")

WAIT = "wait"

# Tools take whole seconds. With 0, which is no wait, a file that is yet to come would be `not_found`.
_SHORTEST_WAIT = 1

# JSON may also spell a letter as an escape, or come in UTF-16.
_MAY_NAME_WAIT = (b'"wait"', b"\\u006", b"\\u007", b"\0")


def asks_to_wait(body: bytes) -> bool:
    """Whether a request is a call with the argument `wait`. Most are ruled out without being parsed."""
    if not any(sign in body for sign in _MAY_NAME_WAIT):
        return False
    try:
        return bool(json.loads(body)["params"]["arguments"][WAIT])
    except (ValueError, TypeError, KeyError, RecursionError):
        return False


async def call_until(
    stopping: asyncio.Event,
    call: Callable[[Mapping[str, object]], Coroutine[Any, Any, Answer]],
    given: Mapping[str, object],
) -> Answer:
    """Run a call that waits. Once `stopping` is set, answer a second later with what there is."""
    waiting = asyncio.create_task(call(given))
    stopped = asyncio.create_task(stopping.wait())
    try:
        await asyncio.wait([waiting, stopped], return_when=asyncio.FIRST_COMPLETED)
        if waiting.done():
            return waiting.result()
    finally:
        waiting.cancel()
        stopped.cancel()
    return await call({**given, WAIT: _SHORTEST_WAIT})
