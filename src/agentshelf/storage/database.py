"""All that versioning asks of a database. SQL above this line is portable, with `?` for its parameters."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from agentshelf.errors import ShelfError
from agentshelf.storage.shield import Shield

if TYPE_CHECKING:
    from agentshelf.storage.batch import Batch

T = TypeVar("T")
Row = tuple[Any, ...]

TREE = "(SELECT id FROM trees WHERE name = ?)"
"""SQL for the number of the tree that a parameter names. A tree that was never written has none, and no rows."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class DamageError(ShelfError):
    """What is stored cannot be right, as against a store that only cannot be used just now."""

    def __init__(self, message: str = "") -> None:
        usual = "The store is damaged. Run `agentshelf check`, and go back to a backup if need be."
        super().__init__("storage", message or usual)


class UnknownOutcomeError(ShelfError):
    """A commit may or may not have gone through."""


class NoStoreError(Exception):
    """There is no store at an address, and none was to be made."""


class Reader(Protocol):
    """Something that answers queries: a database, a snapshot of one, or a transaction."""

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        """The rows of one query, which sees one committed state. Failures are `busy` or `storage`."""


class Transaction(Reader, Protocol):
    """A reader that can also write.

    A statement with no result may be run as late as the next one that has one, or the commit, and fail there.
    After a failure, every later statement fails too, and so does the commit.
    """

    async def execute(self, sql: str, *parameters: object) -> None: ...

    async def execute_many(self, sql: str, rows: Sequence[Row]) -> None: ...

    async def insert(self, sql: str, *parameters: object) -> int:
        """Run an INSERT of one row, and return the `id` that it was given."""

    async def execute_batch(self, batch: "Batch") -> None:
        """Run its statements, and give each `NewId` its value."""


class Database(Reader, Protocol):
    """A store's database, in SQLite or PostgreSQL."""

    shield: Shield

    def transaction(self, trees: Sequence[str] | None) -> AbstractAsyncContextManager[Transaction]:
        """A block that is the only writer of `trees`, or of all if they are None. It ends once all it did is on disk.

        If it raises, nothing of it stays. If it is cancelled, it is done whole or not at all.
        Within it, do not use the database except through its transaction.
        """

    def snapshot(self) -> AbstractAsyncContextManager[Reader]:
        """A reader whose queries all see the same state. Use no other while it is open."""

    async def damage(self) -> list[str]:
        """What the database's own check finds wrong."""

    async def scrub(self) -> None:
        """Leave no trace on disk of the rows that were deleted or overwritten, and give their room back."""

    async def close(self) -> None:
        """Wait for the writes under way, and let go of everything."""


def closed() -> ShelfError:
    """The error for using a store after it was closed."""
    return ShelfError("unavailable", "The store is closed. Use it only inside the `with` block that opened it.")


def long_read() -> ShelfError:
    """The error for a scrub that a reader is holding up."""
    return ShelfError("busy", "A long read, such as a backup, is under way.")


def to_time(microseconds: int) -> datetime:
    """The time that a column holds, as microseconds since 1970."""
    return _EPOCH + timedelta(microseconds=microseconds)


def from_time(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1)


def placeholders(values: Sequence[object], each: str = "?") -> str:
    """`?, ?, ?`, with one for each value."""
    return ", ".join([each] * len(values))


def in_chunks(values: Sequence[T], size: int = 500) -> list[Sequence[T]]:
    """Parts that are short enough to be the parameters of one query."""
    return [values[start : start + size] for start in range(0, len(values), size)]
