"""Where a store is: `memory`, the absolute path of a SQLite file, or a PostgreSQL URL, which may hold a password."""

import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from agentshelf import paths
from agentshelf.errors import UsageError

MEMORY = "memory"

_EXAMPLE = "postgresql://user:password@host:5432/database"
# Also a URL with a slip in it, which as the name of a file would put its password on the disk and in every message.
_MEANT_AS_URL = re.compile(r"://|^\W*(jdbc:)?postgres[\w+]*(:|//)|^[^/\\]{2,}:[^/\\]*@|\bpassword\s*=", re.IGNORECASE)
_HOST = r"(?:\[[0-9A-Fa-f:.]+\]|[^][:@,/?#\s]*)(?::\d{1,5})?"
_POSTGRES = re.compile(rf"postgres(?:ql)?://(?:[^][@/?#\s]*@)?{_HOST}(?:,{_HOST})*(?:/[^@/?#\s]*)?(?:\?[^@#\s]*)?")


def store_address(text: str, base: Path) -> str:
    """The address that `text` names from the folder `base`. No error repeats any of `text`."""
    if _MEANT_AS_URL.search(text):
        return _checked_url(text.strip())
    if not text.strip() or paths.CONTROL.search(text):
        raise UsageError("The store's path is empty or holds a control character. Give a path, or `memory`.")
    return MEMORY if text in (MEMORY, ":memory:") else os.path.abspath(base / os.path.expanduser(text))


def default_store(data_folder: Path | None = None) -> str:
    """The store that is used when none is named, in the per-user data folder unless another is given."""
    import platformdirs

    return str((data_folder or platformdirs.user_data_path("agentshelf", appauthor=False)) / "shelf.db")


def is_postgres(address: str) -> bool:
    return address.startswith(("postgresql://", "postgres://"))


def is_missing_file(address: str) -> bool:
    return address != MEMORY and not is_postgres(address) and not os.path.lexists(address)


def has_password(address: str) -> bool:
    if not is_postgres(address):
        return False
    parts = urlsplit(address)
    return bool(parts.password) or any("password" in name for name, _ in parse_qsl(parts.query))


def shown(address: str) -> str:
    """An address that is fit for a message. A URL loses its password and its options, which can hold another."""
    return re.sub(r"(?<=//)([^:@/]*):[^@/]*@", r"\1@", address.partition("?")[0]) if is_postgres(address) else address


def without_passwords(message: str) -> str:
    """For a message that may repeat a URL which was typed in the wrong place."""
    return re.sub(r"(postgres\w*:/+[^:/@\s]*:)(?!password@)\S*(?=@)|([?&]\w*password=)[^&\s]*", r"\1\2…", message)


def _checked_url(url: str) -> str:
    if not is_postgres(url):
        raise UsageError(f"The store must be a SQLite file, `memory`, or a URL like {_EXAMPLE}.")
    try:
        urlsplit(url)
    except ValueError:
        url = ""
    # Strict, as with a bare @ or / in a password, a part of it would be taken for the host or the database.
    if not _POSTGRES.fullmatch(url) or paths.CONTROL.search(url):
        fix = "In a password, write @ as %40, / as %2F, ? as %3F, # as %23, [ as %5B, ] as %5D and a space as %20."
        raise UsageError(f"The store's URL is not of the form {_EXAMPLE}. {fix}")
    return url
