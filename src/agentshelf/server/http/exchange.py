"""One request and its response."""

import json
from collections.abc import Mapping

import anyio
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from agentshelf.text.display import size

_STALL_SECONDS = 30
_LINGER_SECONDS = 2


class Refusal(Exception):
    """A request is turned away. The message says what to do next."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.headers = status, message, headers or {}


class Exchange:
    """ASGI's three arguments, and what has passed through them. `agent` is set once the caller is known."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self._receive, self._send = scope, receive, send
        self.headers = Headers(scope=scope)
        self.route: str = scope["path"].removesuffix("/")
        self.agent: str | None = None
        self._unread = "transfer-encoding" in self.headers or self.headers.get("content-length", "0") != "0"
        self._body: bytes | None = None
        self._started = self._finished = False

    def require(self, *methods: str) -> None:
        if self.scope["method"] not in methods:
            raise Refusal(405, f"{self.route} takes {' or '.join(methods)}.", {"Allow": ", ".join(methods)})

    async def read_body(self, limit: int) -> bytes:
        """The JSON body, of which no more than `limit` bytes are ever held. `receive` then gives it once more."""
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Refusal(415, "Send the message with Content-Type: application/json.")
        too_large = f"A request may be {size(limit)} at most (limits.body_bytes). Send less at a time."
        if int(self.headers.get("content-length", 0)) > limit:
            raise Refusal(413, too_large)
        body = bytearray()
        try:
            while self._unread:
                with anyio.fail_after(_STALL_SECONDS):
                    message = await self._receive()
                if message["type"] != "http.request":
                    raise Refusal(400, "The request ended before its body did.")
                self._unread = message.get("more_body", False)
                if len(body) + len(message["body"]) > limit:
                    raise Refusal(413, too_large)
                body += message["body"]
            self._body = bytes(body)
        except TimeoutError:
            raise Refusal(408, f"Nothing more came for {_STALL_SECONDS} seconds. Send the request again.") from None
        finally:
            # A refusal's traceback would keep it.
            body.clear()
        return self._body

    async def receive(self) -> Message:
        if self._body is None:
            return await self._receive()
        body, self._body = self._body, None
        return {"type": "http.request", "body": body, "more_body": False}

    async def send(self, message: Message) -> None:
        await self._send(message)
        self._started = True
        self._finished = message["type"] == "http.response.body" and not message.get("more_body")

    async def start(self, status: int, headers: Mapping[str, str]) -> None:
        raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        await self.send({"type": "http.response.start", "status": status, "headers": raw})

    async def write(self, data: bytes) -> None:
        await self.send({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self) -> None:
        if not self._finished:
            await self.send({"type": "http.response.body"})

    async def answer(self, status: int, fields: Mapping[str, object], headers: Mapping[str, str] | None = None) -> None:
        """Respond at once with a JSON object, whatever of the request is still to come."""
        body = json.dumps(fields).encode() + b"\n"
        own = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        await self.start(status, {**own, **(headers or {}), **({"Connection": "close"} if self._unread else {})})
        await self.write(body)
        if self._unread:
            # Closing on a client that is still sending resets the connection, and it would never see the answer.
            with anyio.move_on_after(_LINGER_SECONDS):
                while (await self._receive()).get("more_body"):
                    pass
        await self.finish()

    async def refuse(self, refusal: Refusal) -> None:
        """Answer with the refusal or, if it is too late for that, end the response."""
        if self._started:
            await self.finish()
        else:
            await self.answer(refusal.status, {"error": refusal.message}, refusal.headers)
