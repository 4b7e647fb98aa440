"""The size of an answer, and filling one page of it."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from agentshelf.text.display import byte_length

T = TypeVar("T")

ANSWER_BYTES = 30_000
"""The most that a tool answers with. Some clients cut an answer at 40,000 characters."""

BODY_BYTES = ANSWER_BYTES - 1_000
"""The part of an answer that a page may fill. The rest is for its line of JSON."""


def room_beside(path: str) -> int:
    """The bytes that a body may fill in an answer that names a path. In JSON, a path can take twice its length."""
    return BODY_BYTES - 2 * byte_length(path)


class Pager(Generic[T]):
    """Takes items until a page is full, and renders each one once.

    Args:
        render: Gives the text of an item, which may have several lines.
        most: The most items on a page.
        room: The most bytes on a page.
    """

    def __init__(self, render: Callable[[T], str], most: int, room: int = BODY_BYTES) -> None:
        self._render = render
        self._most = most
        self._room = room
        self.items: list[T] = []
        self.rows: list[str] = []
        self.has_more = False

    def add(self, item: T) -> bool:
        """Put an item on the page if it fits. Returns whether it did."""
        row = self._render(item)
        room = self._room - byte_length(row) - 1
        self.has_more = room < 0 or len(self.items) == self._most
        if not self.has_more:
            self._room = room
            self.items.append(item)
            self.rows.append(row)
        return not self.has_more

    def fill(self, items: Iterable[T]) -> None:
        """Add items up to the first that does not fit."""
        for item in items:
            if not self.add(item):
                return

    def next_offset(self, offset: int) -> int | None:
        """Where the next page starts, if this one starts at `offset`."""
        return offset + len(self.items) if self.has_more else None
