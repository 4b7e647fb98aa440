"""Grants. Each lets one OAuth client act as the agent of a token, its parent, for as long as that token holds.

A grant is one row, however often it is refreshed. Its secrets are parts joined by dots, of which the first says the
kind and the second is the grant's id. The store keeps only their hashes.
"""

import secrets
from dataclasses import astuple, dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from agentshelf.storage.database import Database, from_time, placeholders
from agentshelf.storage.tokens import hash_of

CODE_LIFE = timedelta(minutes=5)
ACCESS_LIFE = timedelta(hours=1)
REFRESH_LIFE = timedelta(days=90)

_CODE = "shelf_code"
_ACCESS = "shelf_access"
_REFRESH = "shelf_refresh"
_ID_BYTES = 6
_CONSENT = "agent, parent, parent_hash, client, client_hash, resource, redirect, challenge"
_SECRETS = "code, family, access, access_expires, earlier_access, earlier_expires"


@dataclass(frozen=True, slots=True)
class Consent:
    """What a person has agreed to. The schema says what each field holds."""

    agent: str
    parent: str | None
    parent_hash: str
    client: str
    client_hash: str
    resource: str
    redirect: str
    challenge: str


@dataclass(frozen=True, slots=True)
class Grant:
    """A grant that has not ended. Its secrets are hashes, and its times are as a column holds them."""

    id: str
    consent: Consent
    code: str
    family: str | None
    access: str | None
    access_expires: int | None
    earlier_access: str | None
    earlier_expires: int | None

    def has_code(self, secret: str) -> bool:
        return hash_of(secret) == self.code

    def has_refresh_token(self, secret: str) -> bool:
        """Whether it is one of this grant's, used or not. All of them are the same but for their last part."""
        return hash_of(_family_of(secret)) == self.family

    def has_access_token(self, secret: str) -> bool:
        """Whether it is one of the last two, expired or not."""
        return hash_of(secret) in (self.access, self.earlier_access)

    def gives_access(self, secret: str) -> bool:
        ends = {self.access: self.access_expires, self.earlier_access: self.earlier_expires}
        return (ends.get(hash_of(secret)) or 0) > _in(timedelta())


class Issued(NamedTuple):
    """The tokens that a client is handed."""

    access: str
    refresh: str


def id_in(secret: str) -> str | None:
    """The id of the grant that a code or token claims to be of, or None if it does not look like a grant's."""
    kind, _, rest = secret.partition(".")
    grant_id = rest.partition(".")[0]
    if kind in (_CODE, _ACCESS, _REFRESH) and grant_id.isascii() and grant_id.isalnum():
        return grant_id
    return None


async def create(database: Database, consent: Consent) -> str:
    """Record a consent, and return the code by which its client gets the first tokens."""
    grant_id = secrets.token_hex(_ID_BYTES)
    code = _new_secret(f"{_CODE}.{grant_id}")
    row = (grant_id, *astuple(consent), hash_of(code), _in(timedelta()), _in(CODE_LIFE))
    async with database.transaction([]) as transaction:
        await transaction.execute("DELETE FROM grants WHERE expires < ?", _in(timedelta()))
        insert = f"INSERT INTO grants (id, {_CONSENT}, code, created, expires) VALUES ({placeholders(row)})"
        await transaction.execute(insert, *row)
        # The parent may have been revoked, or its agent erased, since it was checked.
        orphan = "parent IS NOT NULL AND NOT EXISTS (SELECT 1 FROM tokens WHERE hash = parent_hash)"
        await transaction.execute(f"DELETE FROM grants WHERE id = ? AND {orphan}", grant_id)
    return code


async def find(database: Database, grant_id: str) -> Grant | None:
    """The grant, unless it or its parent has expired or was revoked. A parent outside the store is not checked."""
    parent_holds = "EXISTS (SELECT 1 FROM tokens WHERE hash = parent_hash AND coalesce(tokens.expires > ?, TRUE))"
    query = f"SELECT {_CONSENT}, {_SECRETS} FROM grants WHERE id = ? AND expires > ?"
    now = _in(timedelta())
    rows = await database.fetch(f"{query} AND (parent IS NULL OR {parent_holds})", grant_id, now, now)
    if not rows:
        return None
    split = len(_CONSENT.split())
    return Grant(grant_id, Consent(*rows[0][:split]), *rows[0][split:])


async def redeem_code(database: Database, grant_id: str) -> Issued | None:
    """The first tokens of a grant. If its code was used before, the grant is revoked and there are none."""
    return await _issue(database, grant_id, _new_secret(f"{_REFRESH}.{grant_id}"), "")


async def refresh(database: Database, grant_id: str, secret: str) -> Issued | None:
    """The next tokens of a grant. If this refresh token was used before, the grant is revoked and there are none."""
    return await _issue(database, grant_id, _family_of(secret), hash_of(secret))


async def revoke(database: Database, grant_id: str) -> None:
    async with database.transaction([]) as transaction:
        await transaction.execute("DELETE FROM grants WHERE id = ?", grant_id)


async def _issue(database: Database, grant_id: str, family: str, last_refresh: str) -> Issued | None:
    issued = Issued(_new_secret(f"{_ACCESS}.{grant_id}"), _new_secret(family))
    new_refresh = hash_of(issued.refresh)
    values = (hash_of(family), new_refresh, _in(REFRESH_LIFE), hash_of(issued.access), _in(ACCESS_LIFE))
    async with database.transaction([]) as transaction:
        # Of two requests that race, on any replicas, only the first finds `last_refresh` still there.
        await transaction.execute(
            "UPDATE grants SET earlier_access = access, earlier_expires = access_expires,"
            " family = ?, refresh = ?, expires = ?, access = ?, access_expires = ?"
            " WHERE id = ? AND coalesce(refresh, '') = ?",
            *values,
            grant_id,
            last_refresh,
        )
        # Two parties have the secret, and there is no telling which is the thief.
        await transaction.execute("DELETE FROM grants WHERE id = ? AND refresh <> ?", grant_id, new_refresh)
        has_won = await transaction.fetch("SELECT 1 FROM grants WHERE id = ?", grant_id)
    return issued if has_won else None


def _new_secret(start: str) -> str:
    return f"{start}.{secrets.token_urlsafe(32)}"


def _family_of(refresh_token: str) -> str:
    return refresh_token.rpartition(".")[0]


def _in(length: timedelta) -> int:
    """The time that is this long from now, as a column holds it."""
    return from_time(datetime.now(UTC) + length)
