"""Checking a token again during a request that lasts long, so that revoking it ends the request."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message, Send

from agentshelf.errors import ShelfError
from agentshelf.offload.pacing import pace_request
from agentshelf.server.http.auth import Auth
from agentshelf.server.http.body import check_head, read_body
from agentshelf.server.http.responses import log_refusal

_RECHECK_SECONDS = 0.5


async def read_body_unless_revoked(request: Request, auth: Auth, limit: int) -> bytes:
    """The body. Its sender can make it take as long as it likes, so after a slow one the token is checked again."""
    start, agent = time.monotonic(), request.state.caller.agent.name
    # While a request rests, its body stays with the client. Only one that comes in chunks must be read first.
    announced = check_head(request, limit)
    has_had_turn = await pace_request(agent, announced)
    body = await read_body(request, limit)
    request.state.has_had_turn = has_had_turn or await pace_request(agent, len(body) - announced)
    if time.monotonic() - start >= _RECHECK_SECONDS:
        await auth.check_again(request.state.caller)
        if await request.is_disconnected():
            raise HTTPException(400, "The client hung up before its request was begun.")
    return body


async def stream_until_revoked(
    request: Request, auth: Auth, stream: Callable[[Send], Awaitable[None]], send: Send
) -> None:
    """Run `stream`, which sends a long response. Once the token is revoked, cancel it and end the response."""
    refusal: HTTPException | None = None
    has_started = False
    has_ended = False

    async def send_and_note(message: Message) -> None:
        nonlocal has_started, has_ended
        await send(message)
        has_started = True
        has_ended = message["type"] == "http.response.body" and not message.get("more_body")

    async def cancel_once_revoked() -> None:
        nonlocal refusal
        try:
            while True:
                await anyio.sleep(_RECHECK_SECONDS)
                # A stream outlasts an outage, in which it gets nothing from the store either.
                with suppress(ShelfError):
                    await auth.check_again(request.state.caller)
        except HTTPException as error:
            refusal = error
            tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(cancel_once_revoked)
        await stream(send_and_note)
        tasks.cancel_scope.cancel()

    if refusal and not has_started:
        raise refusal
    if refusal:
        log_refusal(request, refusal)
    if has_started and not has_ended:
        await send({"type": "http.response.body"})
