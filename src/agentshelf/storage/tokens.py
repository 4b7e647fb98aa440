"""Tokens, each of which stands for an agent over HTTP. The store keeps only their hashes."""

import hashlib
import secrets
from datetime import UTC, datetime, timedelta

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.records import Token
from agentshelf.storage.database import Database, Row, Transaction, from_time, to_time

_FIRST = "first"
_INSERT = "INSERT INTO tokens (id, hash, agent, created, expires) VALUES (?, ?, ?, ?, ?)"
# Every token, and every grant that has been taken up and has a parent. A grant ends with its parent at the latest.
_LISTED = """(
    SELECT id, agent, created, expires, NULL AS client, NULL AS parent FROM tokens
    UNION ALL
    SELECT grants.id, grants.agent, grants.created,
        CASE WHEN tokens.expires < grants.expires THEN tokens.expires ELSE grants.expires END,
        client, coalesce(parent, 'AGENTSHELF_TOKEN')
    FROM grants LEFT JOIN tokens ON hash = parent_hash
    WHERE refresh IS NOT NULL AND (parent IS NULL OR hash IS NOT NULL)
) AS listed"""
_LISTED_AFTER_EXPIRY = timedelta(days=30)


def hash_of(secret: str) -> str:
    # A slow hash would add nothing: these are 256 random bits, not passwords.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


async def create(database: Database, agent: str, expires: datetime | None = None) -> tuple[Token, str]:
    """A new token and its secret, which cannot be had again."""
    token = Token(secrets.token_hex(6), agent, datetime.now(UTC), expires)
    secret = _new_secret()
    times = (from_time(token.created), from_time(expires) if expires else None)
    async with database.transaction([]) as transaction:
        await transaction.execute(_INSERT, token.id, hash_of(secret), agent, *times)
        # An app may make a token for every visit, and never revoke one.
        long_ago = from_time(token.created - _LISTED_AFTER_EXPIRY)
        await transaction.execute("DELETE FROM tokens WHERE expires < ?", long_ago)
    return token, secret


async def create_first(database: Database, agent: str) -> str | None:
    """The secret of a new token if there was none at all. Of callers that race, one gets it."""
    any_token = "SELECT 1 FROM tokens LIMIT 1"
    # Every server asks at its start, and must not wait for a writer to learn that there is one.
    if await database.fetch(any_token):
        return None
    secret = _new_secret()
    async with database.transaction([]) as transaction:
        if await transaction.fetch(any_token):
            return None
        # A write that names no tree need not exclude others, so the fixed id is what settles a race.
        row = (_FIRST, hash_of(secret), agent, from_time(datetime.now(UTC)), None)
        await transaction.execute(f"{_INSERT} ON CONFLICT DO NOTHING", *row)
        has_won = await transaction.fetch("SELECT 1 FROM tokens WHERE hash = ?", hash_of(secret))
        return secret if has_won else None


async def agent_of(database: Database, hashed: str) -> str | None:
    """The agent whose token has this hash, if there is one and it has not expired."""
    query = "SELECT agent FROM tokens WHERE hash = ? AND (expires IS NULL OR expires > ?)"
    rows = await database.fetch(query, hashed, from_time(datetime.now(UTC)))
    return rows[0][0] if rows else None


async def id_of(database: Database, hashed: str) -> str | None:
    rows = await database.fetch("SELECT id FROM tokens WHERE hash = ?", hashed)
    return rows[0][0] if rows else None


async def listed(database: Database) -> list[Token]:
    """Every token and grant, oldest first."""
    return [_token(row) for row in await database.fetch(f"SELECT * FROM {_LISTED} ORDER BY created, id")]


async def revoke(database: Database, token_id: str) -> Token:
    """Delete a grant, or a token with its grants, and return what it was."""
    rows = []
    # A database cannot even be asked about some characters.
    if not paths.CONTROL.search(token_id):
        rows = await database.fetch(f"SELECT * FROM {_LISTED} WHERE id = ?", token_id)
    if not rows:
        # What was given is not repeated, as it may well be the token itself.
        raise ShelfError("not_found", "No token has that id. See the ids with `agentshelf token list`.")
    async with database.transaction([]) as transaction:
        await transaction.execute("DELETE FROM tokens WHERE id = ?", token_id)
        await transaction.execute("DELETE FROM grants WHERE id = ? OR parent = ?", token_id, token_id)
    return _token(rows[0])


async def revoke_all(transaction: Transaction, agent: str) -> int:
    """Delete every token and grant of an agent, and return how many there were."""
    ((count,),) = await transaction.fetch(f"SELECT count(*) FROM {_LISTED} WHERE agent = ?", agent)
    await transaction.execute("DELETE FROM tokens WHERE agent = ?", agent)
    await transaction.execute("DELETE FROM grants WHERE agent = ?", agent)
    return int(count)


def _token(row: Row) -> Token:
    token_id, agent, created, expires, client, parent = row
    return Token(token_id, agent, to_time(created), None if expires is None else to_time(expires), client, parent)


def _new_secret() -> str:
    # The prefix lets a scanner, or a person, tell what has leaked.
    return f"shelf_{secrets.token_urlsafe(32)}"
