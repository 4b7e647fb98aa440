"""Turns the failures of PostgreSQL, of a pooler and of the network into `ShelfError`s that say what to do.

The server's own words are never passed on, because they may quote SQL or a file's name.
"""

import re
import ssl

import asyncpg

from agentshelf.errors import ShelfError
from agentshelf.storage import lock
from agentshelf.storage.database import DamageError

FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
"""All that asyncpg raises when a statement or a connection fails."""

_NO_TLS = "No TLS connection to the store's database could be made"
_CHECK_TLS = "Check the host, sslmode and sslrootcert in its URL."
_BAD_URL = (
    "The store's URL has a port or an option that is not understood. Check what follows the host, and take out any of"
    " libpq's own options: connect_timeout, keepalives, channel_binding and gssencmode."
)
_BAD_PASSWORD = "The store's database refused the user or the password. Check them in its URL."
_NO_DATABASE = "There is no such database. Make it with `createdb`, or check the name in the URL."
_NOT_SESSION_MODE = (
    "The store's database is behind a pooler in transaction or statement mode, and agentshelf needs session mode."
    " Use the database's direct address or its session pooler, or set pool_mode = session in PgBouncer."
)

# The keys of these five tables are SQLSTATEs, or their first characters. The first that fits is used.
_UNREACHABLE = ("08", "57P")
_BUSY = ("55P03", "40")
_DAMAGED = ("XX001", "XX002", "42P01")
_CONNECTION_LOST = {
    "25P03": "The database ended a write that had stood still for too long. Nothing was changed, so try again.",
    "25006": "The store's database is read-only, as a standby is. Try again, or name the primary.",
    "53300": "The store's database has no connection to spare. Try again, or raise its max_connections.",
}
_REFUSED = {
    "28P01": _BAD_PASSWORD,
    "28": "The store's database does not let this user in. Check the user and sslmode in its URL, and its pg_hba.conf.",
    "3D000": _NO_DATABASE,
    "3F000": "The database has no schema that this user may use. Make one, or check search_path.",
    "42501": "The database's user lacks a right. Make that user the owner of the database.",
    "53100": "The disk of the store's database is full. Free some space, then try again.",
    "57014": "The database gave up on a slow query. Try again, or raise its statement_timeout.",
    # A prepared statement exists already, or is missing: the pooler has changed the session under us.
    "42P05": _NOT_SESSION_MODE,
    "26000": _NOT_SESSION_MODE,
}

# PgBouncer gives this one SQLSTATE for every failure, so only its words tell a refusal from an outage.
_POOLER_STATE = "08P01"
_POOLER_REFUSED = {
    "authentication failed": _BAD_PASSWORD,
    "no such user": _BAD_PASSWORD,
    "no such database": "The pooler knows no such database. Check the name in the URL, or add it to the pooler's list.",
    'database ".*" does not exist': _NO_DATABASE,
    "SSL required": "The store's database takes only TLS connections. Check sslmode in its URL.",
    "unsupported startup parameter": (
        "The pooler refuses an option in the store's URL. Take it out, and set it on the database's user instead,"
        " as in `ALTER ROLE shelf SET search_path = NAME`."
    ),
    "statement pooling": _NOT_SESSION_MODE,
}
_POOLER_FULL = "no more connections allowed"


class LostError(ShelfError):
    """The connection cannot be used any more. Whether its last statement took effect is not known."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


class UnreachableError(LostError):
    """The database does not answer, or is shutting down."""

    def __init__(self) -> None:
        super().__init__(
            "The store's database cannot be reached. Try again in a moment, and if it lasts, check that it runs."
        )


def explain_connecting(error: Exception, url: str) -> ShelfError:
    """The error to raise when a connection could not be made."""
    if isinstance(error, asyncpg.PostgresError):
        if error.sqlstate in ("42704", "22023"):  # An unknown setting, or a bad value for one.
            return ShelfError("storage", _BAD_URL)
        # The server hangs up after a refusal too, but trying again would not help.
        message = _message_for(_REFUSED, error.sqlstate or "")
        if message:
            return ShelfError("storage", message)
        return explain(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = error.verify_message.rstrip(".")
        return ShelfError("storage", f"{_NO_TLS}: its certificate was not accepted ({reason}). {_CHECK_TLS}")
    if isinstance(error, FileNotFoundError | PermissionError) and "ssl" in url:
        return ShelfError("storage", f"{_NO_TLS}: a file cannot be read. Check sslrootcert, sslcert and sslkey.")
    # asyncpg has no error types for a server without TLS, or for a missing root certificate.
    if isinstance(error, ssl.SSLError) or "rejected SSL" in str(error) or "certificate" in str(error):
        return ShelfError("storage", f"{_NO_TLS}. {_CHECK_TLS}")
    if isinstance(error, ValueError | OverflowError):
        return ShelfError("storage", _BAD_URL)
    return UnreachableError()


def explain(error: Exception) -> ShelfError:
    """The error to raise when a statement has failed."""
    if not isinstance(error, asyncpg.PostgresError):
        return UnreachableError()
    state = error.sqlstate or ""
    if state == _POOLER_STATE:
        return _explain_pooler(str(error))
    if state.startswith(_UNREACHABLE):
        return UnreachableError()
    if state in _CONNECTION_LOST:
        return LostError(_CONNECTION_LOST[state])
    if state.startswith(_BUSY):
        return lock.busy()
    if state in _DAMAGED:
        return DamageError()
    message = _message_for(_REFUSED, state) or f"The store's database failed (SQLSTATE {state}). Its log says why."
    # After anything worse than an ERROR the server hangs up, and a PANIC can strike once the commit is on disk.
    if getattr(error, "severity_en", None) in ("FATAL", "PANIC"):
        return LostError(message)
    return ShelfError("storage", message)


def _explain_pooler(words: str) -> ShelfError:
    if _POOLER_FULL in words:
        return LostError("The database's pooler has no connection to spare. Try again, or raise its max_client_conn.")
    for pattern, message in _POOLER_REFUSED.items():
        if re.search(pattern, words):
            return ShelfError("storage", message)
    return UnreachableError()


def _message_for(messages: dict[str, str], state: str) -> str | None:
    for start, message in messages.items():
        if state.startswith(start):
            return message
    return None
