"""The order in which an agent's calls start, while they must start one at a time."""

import asyncio
from collections import deque


class StartQueue:
    """A lock that goes to its newest and its oldest waiter by turns.

    What a call costs is not known before it starts. This way a cheap call does not wait for a whole burst of costly
    ones that came before it, and no call waits for ever.
    """

    def __init__(self) -> None:
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._is_held = False
        self._newest_is_next = True

    async def acquire(self) -> None:
        if not self._is_held:
            self._is_held = True
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                # It was given the lock just before it was cancelled.
                self.release()
            raise

    def release(self) -> None:
        while self._waiting:
            turn = self._waiting.pop() if self._newest_is_next else self._waiting.popleft()
            if not turn.cancelled():
                self._newest_is_next = not self._newest_is_next
                turn.set_result(None)
                return
        self._is_held = False
