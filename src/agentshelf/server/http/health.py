"""The two routes that a load balancer or a container's supervisor asks."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from agentshelf.internal import store
from agentshelf.server.http.responses import json_response
from agentshelf.shelf import Shelf

_PROBE_SECONDS = 3


async def health(request: Request) -> Response:
    """Says that the process runs."""
    return json_response({"status": "ok"})


class Readiness:
    """Says whether the store would take a write."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        # One probe at a time, because anyone may ask.
        self._probing = asyncio.Lock()

    async def check(self, request: Request) -> Response:
        try:
            async with asyncio.timeout(_PROBE_SECONDS), self._probing:
                await store.check_writable(self._shelf)
        except TimeoutError:
            raise HTTPException(503, f"The store did not answer in {_PROBE_SECONDS} seconds.") from None
        return json_response({"status": "ok"})
