"""Statements that are gathered first, so that a database can take them all at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agentshelf.storage.database import Row, Transaction

_FEW_ROWS = 12


@dataclass(eq=False, slots=True)
class NewId:
    """The id of a row that a batch inserts. It can be a parameter of later statements before it has its `value`."""

    value: int = 0


class Statement(NamedTuple):
    """SQL, to be run once for each of `rows`. If it has a `new_id`, it inserts one row."""

    sql: str
    rows: Sequence[Row]
    new_id: NewId | None = None


class Batch:
    """Statements of which none reads or changes a row that another changes. Each finds its rows by their keys."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []

    def add(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self.statements.append(Statement(sql, rows))

    def insert(self, sql: str, *parameters: object) -> NewId:
        """Add an INSERT of one row."""
        new_id = NewId()
        self.statements.append(Statement(sql, [parameters], new_id))
        return new_id

    @property
    def is_short(self) -> bool:
        """Whether it has as few rows as a change to one or two files."""
        return sum(len(statement.rows) for statement in self.statements) <= _FEW_ROWS

    async def execute_one_by_one(self, transaction: Transaction) -> None:
        for sql, rows, new_id in self.statements:
            if new_id:
                new_id.value = await transaction.insert(sql, *with_ids(rows[0]))
            else:
                await transaction.execute_many(sql, [with_ids(row) for row in rows])


def with_ids(row: Row) -> Row:
    """The row, with its value in place of each `NewId`."""
    return tuple([each.value if isinstance(each, NewId) else each for each in row])
