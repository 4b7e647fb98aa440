"""Settings, and reading them from a config file or a mapping."""

from agentshelf.config.loading import load_config

__all__ = ["load_config"]
