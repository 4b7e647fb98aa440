"""What PostgreSQL's failures mean to a caller. The server's own words are left out: they may quote SQL or a name."""

import re
import ssl

import asyncpg

from agentshelf.errors import ShelfError
from agentshelf.store import lock
from agentshelf.store.database import DamageError

FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

_UNREACHABLE = "The store's database cannot be reached. Try again in a moment, and if it lasts, check that it runs."
_TLS = "No TLS connection to the store's database could be made. Check sslmode and sslrootcert in its URL."
_BAD_URL = (
    "The store's URL has a port or an option that is not understood. Check what follows the host, and take out any of"
    " libpq's own options: connect_timeout, keepalives, channel_binding and gssencmode."
)

# By SQLSTATE, or by its class.
_LOST = {
    "08": _UNREACHABLE,
    "57P": _UNREACHABLE,
    "25P03": "The database ended a write that had stood still for too long. Nothing was changed, so try again.",
    "25006": "The store's database is read-only, as a standby is. Try again, or name the primary.",
    "53300": "The store's database has no connection to spare. Try again, or raise its max_connections.",
}
_BUSY = ("55P03", "40")
_STORAGE = {
    "28": "The store's database refused the user or the password. Check them in its URL.",
    "3D000": "There is no such database. Make it with `createdb`, or check the name in the URL.",
    "3F000": "The database has no schema that this user may use. Make one, or check search_path.",
    "42501": "The database's user lacks a right. Make that user the owner of the database.",
    "53100": "The disk of the store's database is full. Free some space, then try again.",
    "57014": "The database gave up on a slow query. Try again, or raise its statement_timeout.",
}
_DAMAGED = ("XX001", "XX002", "42P01")


class LostError(ShelfError):
    """The connection is of no more use, so what became of its last statement is not known."""

    def __init__(self, message: str = _UNREACHABLE) -> None:
        super().__init__("unavailable", message)


def explain_connecting(error: Exception, url: str) -> ShelfError:
    if isinstance(error, asyncpg.PostgresError):
        failure = ShelfError("storage", _BAD_URL) if error.sqlstate in ("42704", "22023") else explain(error)
        # A refusal is FATAL, but is no outage.
        return ShelfError("storage", failure.message) if _look_up(_STORAGE, error.sqlstate or "") else failure
    lacks_file = isinstance(error, FileNotFoundError | PermissionError) and "ssl" in url
    if lacks_file or isinstance(error, ssl.SSLError) or re.search("rejected SSL|certificate", str(error)):
        return ShelfError("storage", _TLS)
    return ShelfError("storage", _BAD_URL) if isinstance(error, ValueError | OverflowError) else LostError()


def explain(error: Exception) -> ShelfError:
    if not isinstance(error, asyncpg.PostgresError):
        return LostError()
    state = error.sqlstate or ""
    if message := _look_up(_LOST, state):
        return LostError(message)
    if state.startswith(_BUSY):
        return lock.busy()
    if state in _DAMAGED:
        return DamageError()
    message = _look_up(_STORAGE, state) or f"The store's database failed (SQLSTATE {state}). Its log says why."
    # After anything worse than an ERROR the server hangs up, and a PANIC can strike once the commit is on disk.
    is_worse = (getattr(error, "severity_en", None) or "ERROR") != "ERROR"
    return LostError(message) if is_worse else ShelfError("storage", message)


def _look_up(messages: dict[str, str], state: str) -> str | None:
    return next((message for start, message in messages.items() if state.startswith(start)), None)
