"""Recognising a PostgreSQL database as a store, and bringing it to the current format."""

import secrets

from agentshelf.errors import ShelfError
from agentshelf.storage import tables
from agentshelf.storage.database import Reader
from agentshelf.storage.postgres.connection import Connection
from agentshelf.storage.schema import formats

# Those of extensions do not count, as hosts install some in every database.
_TABLES = (
    "SELECT relname FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace"
    " WHERE nspname = current_schema() AND relkind IN ('r', 'p')"
    " AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE objid = c.oid AND deptype = 'e')"
)
HAS_OTHER_FORMAT = f"SELECT FROM agentshelf HAVING coalesce(max(format), 0) <> {formats.FORMAT}"
_FOREIGN = "This database has another program's tables, and is left as it is. Name an empty one."


async def found_in(connection: Connection) -> int:
    """The format of the store, or 0 if the database is empty."""
    ((encoding,),) = await connection.fetch("SELECT current_setting('server_encoding')")
    if encoding not in ("UTF8", "SQL_ASCII"):
        message = f"This database has the encoding {encoding}. Make one with `createdb -E UTF8 -T template0`."
        raise ShelfError("storage", message)
    names = await connection.fetch(_TABLES)
    if not names:
        return 0
    if ("agentshelf",) not in names:
        raise ShelfError("storage", _FOREIGN)
    found = max((number for (number,) in await connection.fetch("SELECT format FROM agentshelf")), default=1)
    formats.check_readable(found)
    return int(found)


async def check_not_upgraded(reader: Reader) -> None:
    ((found,),) = await reader.fetch("SELECT coalesce(max(format), 0) FROM agentshelf")
    formats.check_not_upgraded(found)


async def bring_up_to_date(connection: Connection) -> None:
    """Make or upgrade the tables. The lock on the whole store is held, but another replica may have just done it."""
    found = await found_in(connection)
    await _migrate(connection, found)
    if not found:
        await connection.execute("INSERT INTO shelf (secret) VALUES (?)", secrets.token_bytes(32))


async def fill(connection: Connection, source: Reader) -> None:
    """Make an empty database a copy of another store."""
    if await found_in(connection):
        raise ShelfError("exists", "That database already holds a store. Name an empty one for the backup.")
    await _migrate(connection, 0)
    async for table, rows in tables.all_rows(source):
        await connection.copy(table.name, table.columns, rows)
    for name in ("trees", "changes", "contents"):
        last = tables.LAST_BLOB if name == "contents" else f"SELECT coalesce(max(id), 0) FROM {name}"
        await connection.run(f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), ({last}) + 1, false)")
    await connection.run(f"ANALYZE {', '.join(table.name for table in tables.TABLES)}")


async def _migrate(connection: Connection, found: int) -> None:
    await formats.upgrade(connection, "postgres", found, connection.run)
    await connection.execute("DELETE FROM agentshelf")
    await connection.execute("INSERT INTO agentshelf (format) VALUES (?)", formats.FORMAT)
