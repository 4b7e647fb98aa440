"""A tree's current files, wherever they are kept. Paths and keys here start at the top of that tree."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import NamedTuple, Protocol

from agentshelf.records import Entry
from agentshelf.storage.names import Location

BATCH_BYTES = 2 * 2**20

Keep = Callable[[str], object]
"""Says of a file's key whether it is wanted."""


class File(NamedTuple):
    path: str
    data: bytes
    version: str


class Content(NamedTuple):
    """A file without its version, which would cost a search a third of its time to work out."""

    path: str
    data: bytes


class Tree(Protocol):
    """Each call sees every change that was acknowledged before it. A walk may also see later ones.

    A `prefix` is folded. A folder exists while it holds a file.
    """

    async def read(self, wanted: Sequence[str]) -> list[File | None]:
        """The file at each path."""

    async def locate(self, wanted: Sequence[str]) -> list[Location]: ...

    async def paths_under(self, folder: str) -> list[str]:
        """Every file under a folder, in key order. If one could not be moved with the rest, that is an error."""

    async def children(self, prefix: str, keep: Keep, limit: int) -> list[Entry]:
        """The first kept files directly in a folder, and its subfolders that hold a kept file, in key order."""

    async def newest(self, prefix: str, keep: Keep, limit: int, needle: str) -> list[Entry]:
        """The kept files under a folder that changed last, newest first. Each one's key holds `needle`."""

    def walk(self, prefix: str, keep: Keep) -> AsyncIterator[list[Content]]:
        """The kept files under a folder in key order, a few megabytes at a time. No batch is empty."""
