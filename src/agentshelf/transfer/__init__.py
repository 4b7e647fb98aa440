"""Moving files between a workspace and the world outside."""

from collections.abc import Callable

Progress = Callable[[int], None]
"""Is told how many items are done so far."""
