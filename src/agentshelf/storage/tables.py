"""The tables that make up a store, and reading them out to fill another."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from agentshelf.storage.database import Reader, Row, placeholders

_PAGE_ROWS = 2000
_PAGE_BYTES = 8 * 2**20


class Table(NamedTuple):
    """A table's name and columns. Its key is the first few columns, as many as `key_columns` says."""

    name: str
    columns: list[str]
    key_columns: int = 1


def _table(name: str, columns: str, key_columns: int = 1) -> Table:
    return Table(name, columns.split(), key_columns)


TABLES = (
    _table("shelf", "secret erased"),
    _table("trees", "id name bytes pruned"),
    _table("files", "tree key path blob size version change time author file", key_columns=2),
    _table("contents", "id chain data"),
    _table("deltas", "id base data"),
    _table("changes", "id time author client reason imported"),
    _table(
        "revisions", "change tree key path action blob size version other mode file displaced touched", key_columns=3
    ),
    _table("undos", "file change undo", key_columns=3),
    _table("pending", "tree plan"),
    _table("tokens", "id hash agent created expires"),
    _table(
        "grants",
        "id agent parent parent_hash client client_hash resource redirect challenge created expires"
        " code family refresh access access_expires earlier_access earlier_expires",
    ),
)

LAST_BLOB = (
    "SELECT coalesce(max(id), 0) FROM"
    " (SELECT id FROM contents UNION ALL SELECT id FROM deltas UNION ALL SELECT file FROM revisions) AS blobs"
)
"""`contents` numbers the blobs, and must not give out again a number that is in `deltas`, or that names a file."""


async def all_rows(source: Reader) -> AsyncIterator[tuple[Table, list[Row]]]:
    """Every row of a store, a few megabytes at a time."""
    for table in TABLES:
        key = ", ".join(table.columns[: table.key_columns])
        after: Row = ()
        while True:
            where = f" WHERE ({key}) > ({placeholders(after)})" if after else ""
            rest = f"FROM {table.name}{where} ORDER BY {key} LIMIT ?"
            count = await _rows_that_fit(source, rest, after) if "data" in table.columns else _PAGE_ROWS
            rows = await source.fetch(f"SELECT {', '.join(table.columns)} {rest}", *after, count)
            if not rows:
                break
            yield table, rows
            after = rows[-1][: table.key_columns]


async def _rows_that_fit(source: Reader, rest: str, after: Row) -> int:
    total = 0
    for count, (size,) in enumerate(await source.fetch(f"SELECT length(data) {rest}", *after, _PAGE_ROWS), 1):
        total += size
        if total >= _PAGE_BYTES:
            return count
    return _PAGE_ROWS
