"""Tokens, each of which stands for an agent over HTTP. The store keeps only their hashes."""

import hashlib
import secrets
from datetime import UTC, datetime

from agentshelf.errors import ShelfError
from agentshelf.records import Token
from agentshelf.storage.database import Database, from_time, to_time

_FIRST = "first"
_INSERT = "INSERT INTO tokens (id, hash, agent, created) VALUES (?, ?, ?, ?)"


def hash_of(secret: str) -> str:
    # A slow hash would add nothing: these are 256 random bits, not passwords.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


async def create(database: Database, agent: str) -> tuple[Token, str]:
    """A new token and its secret, which cannot be had again."""
    token = Token(secrets.token_hex(6), agent, datetime.now(UTC))
    secret = _new_secret()
    async with database.transaction([]) as transaction:
        await transaction.execute(_INSERT, token.id, hash_of(secret), agent, from_time(token.created))
    return token, secret


async def create_first(database: Database, agent: str) -> str | None:
    """The secret of a new token if there was none at all. Of callers that race, one gets it."""
    secret = _new_secret()
    async with database.transaction([]) as transaction:
        if await transaction.fetch("SELECT 1 FROM tokens LIMIT 1"):
            return None
        # A write that names no tree need not exclude others, so the fixed id is what settles a race.
        row = (_FIRST, hash_of(secret), agent, from_time(datetime.now(UTC)))
        await transaction.execute(f"{_INSERT} ON CONFLICT DO NOTHING", *row)
        has_won = await transaction.fetch("SELECT 1 FROM tokens WHERE hash = ?", hash_of(secret))
        return secret if has_won else None


async def agent_of(database: Database, hashed: str) -> str | None:
    """The agent whose token has this hash, if there is one."""
    rows = await database.fetch("SELECT agent FROM tokens WHERE hash = ?", hashed)
    return rows[0][0] if rows else None


async def listed(database: Database) -> list[Token]:
    """Every token, oldest first."""
    rows = await database.fetch("SELECT id, agent, created FROM tokens ORDER BY created, id")
    return [Token(name, agent, to_time(created)) for name, agent, created in rows]


async def revoke(database: Database, token_id: str) -> Token:
    """Delete a token, and return what it was."""
    token = next((token for token in await listed(database) if token.id == token_id), None)
    if token is None:
        # What was given is not repeated, as it may well be the token itself.
        raise ShelfError("not_found", "No token has that id. See the ids with `agentshelf token list`.")
    async with database.transaction([]) as transaction:
        await transaction.execute("DELETE FROM tokens WHERE id = ?", token.id)
    return token


def _new_secret() -> str:
    # The prefix lets a scanner, or a person, tell what has leaked.
    return f"shelf_{secrets.token_urlsafe(32)}"
