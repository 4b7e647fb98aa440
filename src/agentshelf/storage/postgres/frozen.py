"""Ending the sessions of a replica that has frozen while it held up the work on an index.

The server frees the locks of a process that dies, but not of one that is stopped, whose system still answers for it.
So a holder that takes long gives signs of life, and one that waits ends a session that gives none. Nothing is lost
with it, as an index can be made again. A user may end only sessions of the same user.
"""

import asyncio
from contextlib import suppress

from agentshelf.errors import ShelfError
from agentshelf.storage import lock
from agentshelf.storage.postgres.connection import Connection
from agentshelf.storage.postgres.pool import Pool

# The server shows each session's last statement, and this one names the process that holds a lock.
_SIGN_OF_LIFE = "SELECT {} AS at_work"
_LONG_AGO = "clock_timestamp() - make_interval(secs => ?)"
_END_SILENT_SESSIONS = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity AS silent"
    f" WHERE usename = session_user AND wait_event_type = 'Client' AND state_change < {_LONG_AGO}"
    " AND NOT EXISTS (SELECT 1 FROM pg_stat_activity AS sign"
    f" WHERE sign.query = format('{_SIGN_OF_LIFE.format('%s')}', silent.pid) AND sign.state_change > {_LONG_AGO})"
)
_HOLDS_THE_LOCK = (
    "pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1"
    " AND (classid::bigint << 32 | objid::bigint) = ?) AND datname = current_database()"
)
# Another program's transaction, such as that of pg_dump, is not ours to end.
_IS_IN_THE_WAY = "pid = ANY (pg_blocking_pids(?)) AND application_name = current_setting('application_name')"


async def end_frozen_holder(connection: Connection, key: int) -> None:
    """End the session that holds an advisory lock, if it has frozen."""
    await _end_silent(connection, _HOLDS_THE_LOCK, key)


async def stand_by(pool: Pool, holder: Connection) -> None:
    """Until cancelled, give signs of life for the holder of a lock, and end the frozen sessions that it waits for.

    Most holders are done before the first sign is due.
    """
    while True:
        await asyncio.sleep(lock.SIGN_OF_LIFE_SECONDS)
        with suppress(ShelfError):
            async with pool.spare() as connection:
                while True:
                    if holder.waiting_since:
                        await _end_silent(connection, _IS_IN_THE_WAY, holder.process)
                    await connection.run(_SIGN_OF_LIFE.format(holder.process))
                    await asyncio.sleep(lock.SIGN_OF_LIFE_SECONDS)


async def _end_silent(connection: Connection, condition: str, parameter: int) -> None:
    try:
        seconds = lock.FROZEN_SECONDS
        await connection.fetch(f"{_END_SILENT_SESSIONS} AND {condition}", seconds, seconds, parameter)
    except ShelfError:
        # A host may keep that function from its users. Then the wait goes on.
        if connection.is_closed:
            raise
