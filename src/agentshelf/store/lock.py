"""The lock that lets one task in one process write at a time."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

from agentshelf.errors import ShelfError

WAIT_SECONDS = 15.0
_POLL_SECONDS = 0.001


def busy() -> ShelfError:
    message = f"Another program has kept the store locked for {WAIT_SECONDS:g} seconds. Try again in a moment."
    return ShelfError("busy", message)


class WriteLock:
    """Tasks of this process queue in order. The system frees the lock on `file` if its holder dies."""

    def __init__(self, file: Path | None) -> None:
        self._queue = asyncio.Lock()
        self._descriptor = None if file is None else os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
        self._last_held = 0.0

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        asked = time.monotonic()
        async with self._queue:
            if self._descriptor is None:
                yield
                return
            while not lock_descriptor(self._descriptor, blocking=False):
                # Time spent behind this process's own writes is not another program's doing.
                if time.monotonic() - max(asked, self._last_held) > WAIT_SECONDS:
                    raise busy()
                await asyncio.sleep(_POLL_SECONDS)
            try:
                yield
            finally:
                unlock_descriptor(self._descriptor)
                self._last_held = time.monotonic()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
