"""The locks that let one task in one replica write a tree at a time.

They are advisory locks, as a tree has no row to lock until its first change. Each key is mixed with the number of
the schema, so that stores in one database do not wait for each other.
"""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from agentshelf.config.settings import is_folder_tree
from agentshelf.storage import lock
from agentshelf.storage.postgres import format, frozen
from agentshelf.storage.postgres.connection import LOCK_TIMEOUT, Connection
from agentshelf.storage.postgres.pool import SIZE, Pool

# The server has room for about 64 locks a connection.
_MOST_TREES = 32
STANDSTILL_SECONDS = 30.0
"""After this long without a word from a writer, the server takes its locks away. Its process may be frozen."""


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"agentshelf {name}".encode()).digest()[:8]) >> 1


STORE = _key("store")
"""Every write shares the lock on the store. An erasure or a migration holds it alone."""

INDEX = _key("index")
VECTORS = _key("vectors")
DOCUMENTS = _key("documents")
_POLL_SECONDS = 0.005


class _Queue(asyncio.Lock):
    """The tasks of this process that wait for one lock, and when one of them last held it."""

    last_held = 0.0


class TreeLocks:
    """The locks on writing to trees.

    Tasks queue here first, so that a busy tree takes up one connection, and writers never take them all.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._queues: WeakValueDictionary[int, _Queue] = WeakValueDictionary()
        self._writers = asyncio.Semaphore(SIZE - 3)

    @asynccontextmanager
    async def held(self, trees: Sequence[str] | None, *, checks_format: bool) -> AsyncIterator[Connection]:
        """A transaction that is the only writer of these trees, or of all if they are None."""
        asked = time.monotonic()
        alone = trees is None or len(trees) > _MOST_TREES
        # Always in one order, so that no two writers wait for each other.
        keys = [STORE] if alone else sorted({_key(f"tree {tree}") for tree in trees or ()})
        queues = [self._queues.setdefault(key, _Queue()) for key in keys]
        # Work on a disk happens between two statements, and has no bound.
        standstill = 0 if any(map(is_folder_tree, trees or ())) else STANDSTILL_SECONDS

        async def begin(connection: Connection) -> None:
            # Time spent behind this process's own writes is not another program's doing.
            waiting_since = max([asked, *(queue.last_held for queue in queues)])
            left = lock.deadline_after(waiting_since) - time.monotonic()
            locks = [f"SELECT pg_advisory_xact_lock({key ^ connection.schema})" for key in keys]
            if not alone:
                locks.insert(0, f"SELECT pg_advisory_xact_lock_shared({STORE ^ connection.schema})")
            statements = [
                "BEGIN",
                f"SET LOCAL idle_in_transaction_session_timeout = {int(standstill * 1000)}",
                f"SET LOCAL lock_timeout = {max(int(left * 1000), 50)}",
                *locks,
                f"SET LOCAL {LOCK_TIMEOUT}",
            ]
            if not checks_format:
                await connection.run(*statements)
            elif await connection.run_and_ask(*statements, format.HAS_OTHER_FORMAT):
                await format.check_not_upgraded(connection)

        async with AsyncExitStack() as stack:
            for queue in queues:
                await stack.enter_async_context(lock.turn_in(queue))
            await stack.enter_async_context(lock.turn_in(self._writers))
            connection, _ = await stack.enter_async_context(self._pool.lend(begin, asked))
            try:
                yield connection
            finally:
                for queue in queues:
                    queue.last_held = time.monotonic()


@asynccontextmanager
async def connection_with_lock(pool: Pool, key: int, deadline: float) -> AsyncIterator[Connection | None]:
    """A connection that holds an advisory lock, or None if the lock is still taken at the `deadline`.

    Write only through that connection, so that a writer that has lost the lock cannot go on. One that freezes
    loses it.
    """

    async def take(connection: Connection) -> bool:
        next_look = 0.0
        while not (await connection.fetch(f"SELECT pg_try_advisory_lock({key ^ connection.schema})"))[0][0]:
            if time.monotonic() >= next_look:
                await frozen.end_frozen_holder(connection, key ^ connection.schema)
                next_look = time.monotonic() + lock.SIGN_OF_LIFE_SECONDS
            if time.monotonic() >= deadline:
                return False
            await asyncio.sleep(_POLL_SECONDS)
        return True

    async with pool.lend(take) as (connection, held):
        if not held:
            yield None
            return
        standing_by = asyncio.create_task(frozen.stand_by(pool, connection))
        try:
            yield connection
            await connection.run(f"SELECT pg_advisory_unlock({key ^ connection.schema})")
        except BaseException:
            connection.close()
            raise
        finally:
            standing_by.cancel()
