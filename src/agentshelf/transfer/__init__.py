"""Moving files between a workspace and the world outside."""

from collections.abc import Callable

Progress = Callable[[int], object]
"""Is told how many items are done so far."""
