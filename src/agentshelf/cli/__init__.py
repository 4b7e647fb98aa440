"""The command line. Each module is a group of commands, and imports what is slow only when one of them runs."""

from agentshelf.cli.entry import main

__all__ = ["main"]
