"""Committing so that the outcome can be learned even if the answer is lost.

Each commit leaves a receipt under a random name. A writer that has lost its connection tries to take that name itself.
If it is taken, the commit went through. If not, it now never can, however late it arrives.

Asking about the transaction's own number would not do: after a crash, PostgreSQL may give that number out again.
"""

import asyncio
import time
import uuid

from agentshelf.errors import ShelfError
from agentshelf.storage.database import UnknownOutcomeError
from agentshelf.storage.postgres.connection import Connection
from agentshelf.storage.postgres.failures import LostError
from agentshelf.storage.postgres.pool import Pool

SETTLE_SECONDS = 30.0
_RETRY_SECONDS = 0.1
_CLAIM = (
    "INSERT INTO receipts (id, committed) VALUES (?, false)"
    " ON CONFLICT (id) DO UPDATE SET made = now() RETURNING committed"
)
CLEAR_OLD = "DELETE FROM receipts WHERE made < now() - interval '1 day'"


class DoubtError(LostError, UnknownOutcomeError):
    """The connection was lost during a commit. `settle` finds out whether the commit went through."""

    def __init__(self, receipt: str) -> None:
        super().__init__(
            "The store's database went away during the commit, so this change may or may not have been made."
            " Once it is back, look in the history before you try again."
        )
        self.receipt = receipt


async def commit(connection: Connection) -> None:
    """Commit with a receipt, if anything was written. Raises `DoubtError` if the answer is lost."""
    if not connection.has_written:
        return
    receipt = uuid.uuid4().hex
    statements = [f"INSERT INTO receipts (id, committed) VALUES ('{receipt}', true)", "COMMIT"]
    if connection.receipt:
        statements.insert(0, f"DELETE FROM receipts WHERE id = '{connection.receipt}'")
    try:
        await connection.run(*statements)
    except LostError as error:
        raise DoubtError(receipt) from error
    connection.receipt = receipt


async def settle(pool: Pool, doubt: DoubtError) -> None:
    """Return if the commit went through. Raise `doubt` itself if the database stays away."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while time.monotonic() < deadline:
        try:
            async with pool.lend(lambda connection: connection.fetch(_CLAIM, doubt.receipt)) as (_, rows):
                ((committed,),) = rows
        except ShelfError:
            await asyncio.sleep(_RETRY_SECONDS)
            continue
        if not committed:
            raise LostError("The connection to the store's database was lost, and nothing was changed. Try again.")
        return
    raise doubt
