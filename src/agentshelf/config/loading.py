"""Loading the config. The reader is imported late, so a command with no config does not wait for PyYAML."""

import os
from collections.abc import Mapping
from pathlib import Path

from agentshelf.config.address import store_address
from agentshelf.config.passwords import without_secrets
from agentshelf.config.settings import Config
from agentshelf.errors import UsageError


def load_config(
    source: str | os.PathLike[str] | Mapping[str, object] | None,
    env: Mapping[str, str],
    *,
    store: str | os.PathLike[str] | None = None,
) -> Config:
    """Checked settings. A mistake raises `UsageError`, whose code is `bad_argument`.

    Args:
        source: A config file, a mapping with the same keys, or None for the defaults. In a mapping, a relative path
            starts at the working directory.
        env: The values of `${NAME}`, and the environment of `context.command`.
        store: A store to use in place of the config's. Give it here, so that `context.command` is not told its
            password.
    """
    if not isinstance(source, str | os.PathLike | Mapping | None):
        raise UsageError(f"The config must be a path or a mapping, not {type(source).__name__}.")
    if not isinstance(store, str | os.PathLike | None):
        raise UsageError(f"The store must be a path or a URL, not {type(store).__name__}.")
    address = None
    if store is not None:
        address = store_address(os.fspath(store), Path())

    if source is None:
        command_env = without_secrets(env, [address])
        return Config(store=address, secret_variables=frozenset(env.keys() - command_env), command_env=command_env)
    from agentshelf.config import reader

    if isinstance(source, Mapping):
        return reader.read_mapping(source, env, address)
    return reader.read_file(Path(source), env, address)
