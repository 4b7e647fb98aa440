"""Reading a request's body within limits of size and time, and answering a request whose body was not read."""

import asyncio

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentshelf.text.display import size

_JSON = "application/json"
_STALL_SECONDS = 30
_LINGER_SECONDS = 2


async def read_body(request: Request, limit: int, media_type: str = _JSON) -> bytes:
    """The body, which must be of this type. No more than `limit` bytes of it are ever held."""
    check_head(request, limit, media_type)
    body = bytearray()
    try:
        while True:
            async with asyncio.timeout(_STALL_SECONDS):
                message = await request.receive()
            if message["type"] != "http.request":
                raise HTTPException(400, "The request ended before its body did.")
            if len(body) + len(message["body"]) > limit:
                raise _too_large(limit)
            body += message["body"]
            if not message.get("more_body"):
                return bytes(body)
    except TimeoutError:
        raise HTTPException(408, f"Nothing more came for {_STALL_SECONDS} seconds. Send the request again.") from None
    finally:
        # An exception's traceback would keep it in memory.
        body.clear()


def check_head(request: Request, limit: int, media_type: str = _JSON) -> int:
    """Refuse a request that announces a body of another type, or over `limit`. Returns the length announced, or 0."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != media_type:
        raise HTTPException(415, f"Send the message with Content-Type: {media_type}.")
    length = int(request.headers.get("content-length", 0))
    if length > limit:
        raise _too_large(limit)
    return length


def replay(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives a body which was already read, for an application that expects to read it."""
    waiting: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def receive_again() -> Message:
        if waiting:
            return waiting.pop()
        return await receive()

    return receive_again


class UnreadBodyMiddleware:
    """Lets a client see a response that was sent before all of its request had come.

    Closing the connection while the client is still sending would reset it, and the response would be lost. So the
    rest of the body is read and dropped for a short time first.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        is_unread = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"

        async def receive_and_note() -> Message:
            nonlocal is_unread
            message = await receive()
            is_unread = message.get("more_body", False)
            return message

        async def send_and_linger(message: Message) -> None:
            if is_unread and message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Connection"] = "close"
            elif is_unread and not message.get("more_body"):
                await send({**message, "more_body": True})
                with anyio.move_on_after(_LINGER_SECONDS):
                    while is_unread:
                        await receive_and_note()
                message = {"type": "http.response.body"}
            await send(message)

        await self._app(scope, receive_and_note, send_and_linger)


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"A request may be {size(limit)} at most (limits.body_bytes). Send less at a time.")
