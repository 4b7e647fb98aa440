"""Where a store is: `memory`, the absolute path of a SQLite file, or a PostgreSQL URL, which may hold a password."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from agentshelf import paths
from agentshelf.config import default_folders
from agentshelf.errors import UsageError

MEMORY = "memory"

_EXAMPLE = "postgresql://user:password@host:5432/database"
# This also matches a mistyped URL. Taken for a file's name, it would put its password on the disk and in messages.
_MEANT_AS_URL = re.compile(r"://|^\W*(jdbc:)?postgres[\w+]*(:|//)|^[^/\\]{2,}:[^/\\]*@|\bpassword\s*=", re.IGNORECASE)
_USER_AND_PASSWORD = re.compile(r"(?<=//)([^:@/]*):([^@/]*)@")
_HOST = r"(?:\[[0-9A-Fa-f:.]+\]|[^][:@,/?#\s]*)(?::\d{1,5})?"
_POSTGRES = re.compile(rf"postgres(?:ql)?://(?:[^][@/?#\s]*@)?{_HOST}(?:,{_HOST})*(?:/[^@/?#\s]*)?(?:\?[^@#\s]*)?")


def store_address(text: str, base: Path) -> str:
    """The address that `text` names. A relative path starts at `base`. No error repeats `text`: it may be secret."""
    if _MEANT_AS_URL.search(text):
        return _checked_url(text.strip())
    if not text.strip() or paths.CONTROL.search(text):
        raise UsageError("The store's path is empty or holds a control character. Give a path, or `memory`.")
    if text in (MEMORY, ":memory:"):
        return MEMORY
    return os.path.abspath(base / os.path.expanduser(text))


def default_store(env: Mapping[str, str] | None = None) -> str:
    """The store that is used when none is named. `env` may name the data folder that holds it."""
    return str(default_folders.data_folder(env or {}) / default_folders.STORE_NAME)


def is_postgres(address: str) -> bool:
    return address.startswith(("postgresql://", "postgres://"))


def is_missing_file(address: str) -> bool:
    return address != MEMORY and not is_postgres(address) and not os.path.lexists(address)


def has_password(address: str) -> bool:
    return bool(passwords_in(address))


def passwords_in(address: str) -> list[str]:
    """The passwords in a URL, as they are written there: the user's, and those among its options."""
    if not is_postgres(address):
        return []
    location, _, options = address.partition("?")
    found = _USER_AND_PASSWORD.search(location)
    passwords = [found[2]] if found else []
    for option in options.split("&"):
        name, _, value = option.partition("=")
        if "password" in unquote(name):
            passwords.append(value)
    return [password for password in passwords if password]


def shown(address: str) -> str:
    """An address that is safe to print. A URL loses its password, and its options, which can hold another."""
    if not is_postgres(address):
        return address
    return _USER_AND_PASSWORD.sub(r"\1@", address.partition("?")[0])


def without_passwords(message: str) -> str:
    """`message` with the password of any database URL in it hidden. A user may type a URL in the wrong place."""
    return re.sub(r"(postgres\w*:/+[^:/@\s]*:)(?!password@)\S*(?=@)|([?&]\w*password=)[^&\s]*", r"\1\2…", message)


def _checked_url(url: str) -> str:
    if not is_postgres(url):
        raise UsageError(f"The store must be a SQLite file, `memory`, or a URL like {_EXAMPLE}.")
    try:
        urlsplit(url)
    except ValueError:
        url = ""
    # Be strict: with a bare @ or / in a password, a part of it would be taken for the host or the database.
    if not _POSTGRES.fullmatch(url) or paths.CONTROL.search(url):
        fix = "In a password, write @ as %40, / as %2F, ? as %3F, # as %23, [ as %5B, ] as %5D and a space as %20."
        raise UsageError(f"The store's URL is not of the form {_EXAMPLE}. {fix}")
    return url
