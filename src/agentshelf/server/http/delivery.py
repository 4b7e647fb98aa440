"""Answering a client that may hang up, or stop reading."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager

from starlette.types import Message, Receive, Send

from agentshelf.server.backlog import LARGE_BYTES, may_have_large_answer

Answer = Callable[[Send], Awaitable[None]]
"""Runs a call, and sends its response."""

_UNWATCHED_SECONDS = 0.5
_STALL_SECONDS = 30
_MOST_READING = 8
_MOST_SENDING = 4
# A read that takes longer waits for something, and must not hold up the others.
_COUNTED_SECONDS = 1


@asynccontextmanager
async def until_hang_up(receive: Receive) -> AsyncIterator[None]:
    """A block that is cancelled if the client closes its connection. The request's body must have been read."""
    loop = asyncio.get_running_loop()
    watching: list[asyncio.Task[None]] = []

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        hang_up.reschedule(loop.time())

    # Most calls are over before they would be worth a second task.
    timer = loop.call_later(_UNWATCHED_SECONDS, lambda: watching.append(asyncio.create_task(watch())))
    hang_up = asyncio.timeout(None)
    try:
        async with hang_up:
            yield
    except TimeoutError:
        if not hang_up.expired():
            raise
    finally:
        timer.cancel()
        for task in watching:
            task.cancel()


def is_read(body: bytes) -> bool:
    """Whether an MCP request is a read, whose answer may be large."""
    if len(body) > LARGE_BYTES:
        return False
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        return False
    return isinstance(message, dict) and may_have_large_answer(message.get("method"), message.get("params"))


class Reads:
    """One token's reads. Only a few are worked on at once, and only a few large answers are kept for it to take."""

    def __init__(self) -> None:
        self._reading = asyncio.Semaphore(_MOST_READING)
        self._sending = asyncio.Semaphore(_MOST_SENDING)

    async def deliver(self, answer: Answer, send: Send, check_token: Callable[[], Awaitable[None]]) -> None:
        """Run a read. A large answer that has to wait is dropped, and the read is run again when its turn comes."""
        response = await self._response_of(answer)
        if sum(len(message.get("body", b"")) for message in response) <= LARGE_BYTES:
            for message in response:
                await send(message)
            return
        if self._sending.locked():
            response.clear()
        async with self._sending:
            if not response:
                await check_token()
                response = await self._response_of(answer)
            await _send_in_pieces(response, send)

    async def _response_of(self, answer: Answer) -> list[Message]:
        response: list[Message] = []

        async def keep(message: Message) -> None:
            response.append(message)

        await self._reading.acquire()
        with ExitStack() as place:
            place.callback(self._reading.release)
            timer = asyncio.get_running_loop().call_later(_COUNTED_SECONDS, place.close)
            place.callback(timer.cancel)
            await answer(keep)
        return response


async def _send_in_pieces(response: list[Message], send: Send) -> None:
    """Uvicorn takes a message of any size at once, but waits for the client before it takes the next."""
    try:
        async with asyncio.timeout(_STALL_SECONDS) as stall:
            for message in response:
                body = message.get("body", b"")
                if not body:
                    await send(message)
                for start in range(0, len(body), LARGE_BYTES):
                    end = start + LARGE_BYTES
                    more = end < len(body) or message.get("more_body", False)
                    await send({**message, "body": body[start:end], "more_body": more})
                    stall.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)
    except TimeoutError:
        # Uvicorn closes a connection whose response is left unfinished.
        return
