"""Sending one call to a server, and reading its answer.

It uses urllib, as importing an async HTTP client would make each command and hook a third slower. Each call has a
connection of its own, so none is ever sent down one that has died while it was idle.
"""

import asyncio
import json
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import URLError
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request, UnknownHandler

from agentshelf.config import server_url
from agentshelf.errors import Code, ShelfError
from agentshelf.remote import wire
from agentshelf.remote.calls import may_change_files
from agentshelf.text.display import clip, one_line

T = TypeVar("T")

SILENT_SECONDS = 120
"""How long a server may send nothing. A call may wait 50 seconds for a change, and a write for its turn."""

BRIEF_SECONDS = 15
"""The same for a hook, which a person's prompt waits for."""

_TRIES_WHEN_TOO_FAST = 4
_CODES: dict[int, Code] = {401: "denied", 403: "denied", 413: "too_large", 421: "denied", 429: "busy"}


class NoApiError(ShelfError):
    """What answered is not the API. It may be an earlier release, or a proxy that passes on only /mcp."""


class Connection:
    """The way to one server's API.

    Args:
        url: The server's address, with or without the `/mcp` that its clients are given.
    """

    def __init__(self, url: str, token: str | None) -> None:
        parts = urlsplit(url)
        top = quote(re.sub(r"(/mcp|/sse|/api)?/*$", "", parts.path, count=1), safe="/%")
        self.url = f"{parts.scheme}://{parts.netloc}{top}"
        self._headers = {"Content-Type": "application/json", "User-Agent": "agentshelf"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._opener = opener_for(url)
        self.is_closed = False

    async def call(self, function: wire.Function, body: bytes, query: Mapping[str, str]) -> Any:
        """Have the server run `function`. A call is sent again only if the server has refused it for its rate."""
        name = function.__name__
        address = f"{self.url}/api/{name}?{urlencode(query, errors='replace')}"
        for tries_left in reversed(range(_TRIES_WHEN_TOO_FAST)):
            if self.is_closed:
                raise ShelfError("unavailable", "The workspace is closed. Use it inside its `with` block.")
            status, answer = await _in_thread(lambda: self._post(name, Request(address, body, self._headers)))
            if status != 429 or not tries_left:
                break
            await asyncio.sleep(1)
        if status != 200:
            raise self._refusal(name, status, answer)
        try:
            return wire.read_result(function, answer)
        except (ValueError, RecursionError):
            if may_change_files(name):
                raise self._no_answer(name, "does not answer as agentshelf does") from None
            raise self._no_api() from None

    def _post(self, name: str, request: Request) -> tuple[int, bytes]:
        seconds = BRIEF_SECONDS if name == "brief" else SILENT_SECONDS
        try:
            with self._opener.open(request, timeout=seconds) as response:
                return response.status, response.read()
        except (URLError, UnicodeError) as error:
            # urllib raises these only before the whole request has gone out.
            why = getattr(error, "reason", error)
            message = f"{self.url} cannot be reached ({why}). Check the address, and that the server is running."
            raise ShelfError("unavailable", message) from None
        except (OSError, HTTPException) as error:
            raise self._no_answer(name, f"gave no whole answer ({clip(one_line(str(error)))})") from None

    def _refusal(self, name: str, status: int, answer: bytes) -> ShelfError:
        try:
            fields = json.loads(answer)
            if "code" in fields:
                return wire.read_error(fields)
            said = f"{self.url} says: {clip(one_line(fields['error']), 600)}"
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            said = None
        if status in (404, 405):
            return self._no_api()
        if status < 400:
            return NoApiError("unavailable", f"{self.url} redirects elsewhere. Give the address that it leads to.")
        # A proxy may have passed the call on before it failed. The server's own 503 is from before the call.
        if status >= 500 and not (status == 503 and said):
            return self._no_answer(name, f"answered with status {status}")
        code = _CODES.get(status, "unavailable")
        if said:
            return ShelfError(code, said)
        return NoApiError(code, f"{self.url} answered with status {status}.")

    def _no_api(self) -> NoApiError:
        fix = "Check the address, and that the server's agentshelf is as new as this one."
        return NoApiError("unavailable", f"{self.url} does not answer as agentshelf's API does. {fix}")

    def _no_answer(self, name: str, what_happened: str) -> ShelfError:
        fix = "Check the address and the server, and try again."
        if may_change_files(name):
            fix = "The change may or may not have been made. Look at the history before you try again."
        return ShelfError("unavailable", f"{self.url} {what_happened}. {fix}")


def opener_for(url: str) -> OpenerDirector:
    """An opener that follows no redirect, so the token goes nowhere else. Every status is a response."""
    opener = OpenerDirector()
    opener.add_handler(HTTPHandler())
    # Makes an error of a proxy of another kind, such as SOCKS.
    opener.add_handler(UnknownHandler())
    may_use_proxy = not server_url.is_on_loopback(url)
    # Certificates are slow to load. A proxy may speak TLS even if the server does not.
    if may_use_proxy or urlsplit(url).scheme == "https":
        import ssl

        opener.add_handler(HTTPSHandler(context=ssl.create_default_context()))
    if may_use_proxy:
        opener.add_handler(ProxyHandler())
    return opener


async def _in_thread(work: Callable[[], T]) -> T:
    """Not in the loop's own few threads: calls that wait would use them up, and Ctrl-C would have to wait for them."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, name="agentshelf call", daemon=True).start()
    return await asyncio.wrap_future(future)
