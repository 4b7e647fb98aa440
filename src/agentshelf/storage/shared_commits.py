"""Letting the writers of one process that queue for the same lock share a transaction, and so one wait for the disk.

They take turns in it, and each sees what those before it wrote. None learns its outcome, not even a refusal, before the
commit. If one leaves the transaction in doubt, it is rolled back, and the others are told to make their changes alone.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from agentshelf.errors import ShelfError
from agentshelf.storage import lock
from agentshelf.storage.database import Database, Transaction

OPEN_SECONDS = 0.05
"""A transaction that has been open for this long takes no more writers, as those in it and other processes wait."""

# A commit that takes longer may be waiting for a database that has gone. The next writers can find that out themselves.
_COMMIT_SECONDS = 1.0


class RolledBackError(Exception):
    """A shared transaction was rolled back, which may be another writer's doing. Nothing of this change was made."""


@dataclass(slots=True)
class Turn:
    """One writer's use of a shared transaction. It must set `has_written` before its first statement that writes."""

    transaction: Transaction
    has_written: bool = False


@dataclass(slots=True)
class _Group:
    """An open transaction and its writers. Closing `exit_stack` commits it. `failure` is what they are then told."""

    exit_stack: AsyncExitStack
    transaction: Transaction
    began: float = field(default_factory=time.monotonic)
    writers: int = 0
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    failure: BaseException | None = None

    async def committed(self) -> None:
        await self.ended.wait()
        if self.failure:
            raise self.failure.with_traceback(None) from self.failure.__cause__


class _Queue(asyncio.Lock):
    """The writers that wait for one lock. Whoever holds this may use its open `group`, or begin one."""

    group: _Group | None = None
    last_failure: ShelfError | None = None
    last_failure_time = 0.0


class SharedCommits:
    """The queues of one open store. With `locks_each_tree`, only writers of the same trees wait for each other."""

    def __init__(self, database: Database, *, locks_each_tree: bool) -> None:
        self._database = database
        self._locks_each_tree = locks_each_tree
        self._queues: WeakValueDictionary[frozenset[str], _Queue] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, trees: Sequence[str]) -> AsyncIterator[Turn]:
        """A block like that of `Database.transaction`, except that it may end by raising `RolledBackError`."""
        queue = _Queue()
        # A writer with a short timeout gets a queue of its own, so that its failure is not passed on to others.
        if not lock.is_brief():
            queue = self._queues.setdefault(frozenset(trees if self._locks_each_tree else ()), queue)
        asked = time.monotonic()
        with self._database.shield.under_way():
            await queue.acquire()
            with ExitStack() as queue_slot:
                queue_slot.callback(queue.release)
                group = await self._join(queue, trees, asked)
                turn = Turn(group.transaction)
                try:
                    yield turn
                except BaseException as error:
                    # A statement that is cancelled may take its connection with it.
                    if turn.has_written or _is_database_failure(error) or not isinstance(error, Exception):
                        await self._end(queue, group, RolledBackError())
                        if _is_database_failure(error) and group.writers > 1:
                            # It may come from a statement of an earlier writer, which was deferred.
                            raise RolledBackError from error
                        raise
                    # It is a refusal. It may depend on the writes before it, so it waits for their commit.
                    queue_slot.close()
                    await group.committed()
                    raise
            await group.committed()

    async def _join(self, queue: _Queue, trees: Sequence[str], asked: float) -> _Group:
        if queue.group and time.monotonic() - queue.group.began > OPEN_SECONDS:
            await self._end(queue, queue.group)
        if queue.group is None:
            queue.group = await self._begin(queue, trees, asked)
            self._database.shield.start(self._end_after_those_waiting(queue, queue.group))
        queue.group.writers += 1
        return queue.group

    async def _begin(self, queue: _Queue, trees: Sequence[str], asked: float) -> _Group:
        # Otherwise each writer in the queue would wait for the whole timeout, one after another.
        if queue.last_failure and queue.last_failure_time > asked:
            raise queue.last_failure.with_traceback(None)
        exit_stack = AsyncExitStack()
        try:
            return _Group(exit_stack, await exit_stack.enter_async_context(self._database.transaction(trees)))
        except ShelfError as error:
            queue.last_failure, queue.last_failure_time = error, time.monotonic()
            raise

    async def _end_after_those_waiting(self, queue: _Queue, group: _Group) -> None:
        async with queue:
            if queue.group is group:
                await self._end(queue, group)

    async def _end(self, queue: _Queue, group: _Group, rollback: RolledBackError | None = None) -> None:
        """End a group in a task of its own, so that cancelling one writer does not reach the others."""
        queue.group = None
        await asyncio.wait([self._database.shield.start(_finish(group, rollback))], timeout=_COMMIT_SECONDS)


async def _finish(group: _Group, rollback: RolledBackError | None = None) -> None:
    """Commit by leaving the transaction's block, or raise `rollback` in it. Then let the writers know."""
    try:
        async with group.exit_stack:
            if rollback:
                raise rollback
    except BaseException as error:
        # A commit that the database refused, as for lack of room, may go through without one of the changes.
        was_refused = isinstance(error, ShelfError) and error.code == "storage"
        group.failure = RolledBackError() if rollback or (was_refused and group.writers > 1) else error
    finally:
        group.ended.set()


def _is_database_failure(error: BaseException) -> bool:
    return isinstance(error, ShelfError) and error.code in ("storage", "busy", "unavailable")
