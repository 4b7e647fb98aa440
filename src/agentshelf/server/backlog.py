"""Keeping a client that sends and does not read from filling the memory with its requests and their answers."""

import asyncio
import time
from contextlib import suppress

import mcp_types as types

LARGE_BYTES = 256 * 1024
"""A request or an answer above this size is large."""

_MOST_LARGE = 4
# A call that runs longer waits for something, and must not hold up those behind it.
_COUNTED_SECONDS = 0.25


def may_have_large_answer(method: object, params: object) -> bool:
    """Only reads do, of a whole file or an image. Every other answer is cut to a model's size."""
    if method == "tools/call" and isinstance(params, dict):
        return params.get("name") == "read_file"
    return method == "resources/read"


class Backlog:
    """The calls of one connection that may hold much memory. Hold `writing` while an answer is written."""

    def __init__(self) -> None:
        self.writing = asyncio.Lock()
        self._large: list[tuple[types.RequestId, float]] = []
        self._shrunk = asyncio.Event()

    async def admit(self, request: types.JSONRPCRequest) -> None:
        """Wait until the client has taken the answer that is being written, and there is room for this call."""
        is_large = may_have_large_answer(request.method, request.params) or _has_large_text(request.params)
        while True:
            async with self.writing:
                pass
            if not is_large:
                return
            now = time.monotonic()
            self._large = [(number, until) for number, until in self._large if until > now]
            if len(self._large) < _MOST_LARGE:
                self._large.append((request.id, now + _COUNTED_SECONDS))
                return
            self._shrunk.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._large[0][1] - now):
                    await self._shrunk.wait()

    def answered(self, request_id: types.RequestId | None) -> None:
        self._large = [(number, until) for number, until in self._large if number != request_id]
        self._shrunk.set()


def _has_large_text(params: dict[str, object] | None) -> bool:
    arguments = (params or {}).get("arguments")
    if not isinstance(arguments, dict):
        return False
    return any(isinstance(value, str) and len(value) > LARGE_BYTES for value in arguments.values())
