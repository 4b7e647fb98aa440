"""Bringing a store to the newest format. `DATABASE-N.sql` leads to format N, and never changes once released."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from agentshelf.errors import ShelfError
from agentshelf.storage.database import Transaction

FORMAT = 2


def check_readable(found: int) -> None:
    """Refuse to open a store of a newer format."""
    if found > FORMAT:
        message = f"This store has format {found}, and this agentshelf reads up to {FORMAT}. Upgrade agentshelf."
        raise ShelfError("storage", message)


def check_not_upgraded(found: int) -> None:
    """Refuse to go on with a store that another process has upgraded since it was opened."""
    if found > FORMAT:
        message = (
            f"A newer agentshelf has upgraded the store to format {found}, and nothing is lost."
            " Upgrade this one too, and restart it or the client that started it."
        )
        raise ShelfError("storage", message)


async def upgrade(
    transaction: Transaction,
    database: Literal["sqlite", "postgres"],
    found: int,
    run_script: Callable[[str], Awaitable[None]],
) -> None:
    """Go from the format `found`, which is 0 for an empty database, to the newest."""
    for number in range(found + 1, FORMAT + 1):
        await run_script(Path(__file__).with_name(f"{database}-{number}.sql").read_text("utf-8"))
        if number == 2 and found:
            from agentshelf.storage.schema import identities

            await identities.fill_in(transaction)
