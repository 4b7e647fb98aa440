"""Settings, and reading them from a config file."""

from collections.abc import Mapping
from pathlib import Path

from agentshelf.config.settings import Config


def load_config(file: Path | None, env: Mapping[str, str]) -> Config:
    """The settings in `file`, or the defaults if there is none. `env` gives the values of `${NAME}`."""
    if file is None:
        return Config()
    # Imported late, so that a command with no config does not wait for pydantic and PyYAML.
    from agentshelf.config.reader import read_config

    return read_config(file, env)
