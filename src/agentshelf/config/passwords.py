"""Finding the variables of an environment that hold the password of the store's database."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

from agentshelf.config.address import passwords_in

_PASSWORD_VARIABLES = ("PGPASSWORD", "PGSSLPASSWORD")


def _password_variables(env: Mapping[str, str], stores: Iterable[str | None], expanded: Iterable[str] = ()) -> set[str]:
    """The names in `env` whose values give away the store's password.

    The password of another database is left alone, since a command may need it.

    Args:
        env: The variables to look through.
        stores: The addresses of the stores that are named anywhere.
        expanded: The variables that the config used. One of those may hold only a part of a password.
    """
    addresses = [*stores, env.get("AGENTSHELF_STORE", "").strip()]
    written = [password for address in addresses if address for password in passwords_in(address)]
    passwords = {unquote(password) for password in written}
    for name, value in env.items():
        if name.upper() in _PASSWORD_VARIABLES:
            passwords.add(value)
    spellings = {*written, *passwords, *(quote(password, safe="", errors="replace") for password in passwords)} - {""}

    names = set()
    for name, value in env.items():
        if any(_holds_word(value, word) for word in spellings):
            names.add(name)
    for name in expanded:
        if name in env and any(env[name] in password for password in written):
            names.add(name)
    return names


def without_secrets(
    env: Mapping[str, str], stores: Iterable[str | None], expanded: Iterable[str] = ()
) -> dict[str, str]:
    """`env` without the database's password and the server's token."""
    secret = _password_variables(env, stores, expanded) | {"AGENTSHELF_TOKEN"}
    return {name: value for name, value in env.items() if name not in secret}


def _holds_word(value: str, word: str) -> bool:
    """Whether `word` stands alone in `value`. A part of a path does not count, or `postgres` would remove the PATH."""
    return re.search(rf"(?<![\w/\\.-]){re.escape(word)}(?![\w/\\.-])", value) is not None
