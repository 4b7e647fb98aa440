"""What every kind of tree offers. Paths and keys here start at the top of that tree."""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from agentshelf.globs import Sketch
from agentshelf.records import Entry
from agentshelf.storage.names import PathStatus

BATCH_BYTES = 2 * 2**20

Keep = Callable[[str], object]
"""Says of a file's key whether it is wanted."""

Name = tuple[str, str, int, int]
"""A file's key, path, size and time in microseconds. It is a plain tuple, as there is one for every file of a tree."""


class File(NamedTuple):
    """A file's path, as its tree spells it, with its bytes and their version."""

    path: str
    data: bytes
    version: str


class Content(NamedTuple):
    """A file without its version, which would cost a search a third of its time to work out."""

    path: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Resolved:
    """Where a path leads in a real folder.

    Attributes:
        status: What is there, and the path as the disk spells it.
        entry: The path with the links among its folders followed.
        target: The same, with its last name followed too if that is a link.
    """

    status: PathStatus
    entry: str
    target: str


class Tree(Protocol):
    """The current files of one tree, for reading.

    Each call sees every change that was acknowledged before it. A walk may also see later ones. A `prefix` is folded.
    A folder exists while it holds a file.
    """

    async def resolve(self, path: str) -> Resolved | None:
        """Where a path leads, or None in a tree that has no links and needs no look-up to say so."""

    async def read(self, wanted: Sequence[str]) -> list[File | None]:
        """The file at each path."""

    async def locate(self, wanted: Sequence[str]) -> list[PathStatus]:
        """What is at each path."""

    async def versions(self, prefix: str, keep: Keep) -> list[tuple[str, str, str]] | None:
        """The key, path and version of each kept file under a folder. None if that would mean reading them all."""

    async def names(self, most_on_disk: int, sampled: Keep | None) -> list[Name]:
        """Every file in key order, without reading any.

        A real folder gives only the first `most_on_disk`, and only one from each folder whose prefix is `sampled`.
        """

    def last_names(self, folder: str) -> AsyncIterator[str]:
        """The folded names directly in a folder, from the last to the first."""

    async def paths_under(self, folder: str) -> list[str]:
        """Every file under a folder, in key order. If one could not be moved with the rest, that is an error."""

    async def children(self, prefix: str, keep: Keep, limit: int) -> list[Entry]:
        """The first kept files directly in a folder, and its subfolders that hold a kept file, in key order."""

    async def some_paths(self, prefix: str, keep: Keep, most: int) -> list[str]:
        """Some kept files under a folder, those directly in it above all. The work is in proportion to `most`."""

    async def newest(self, prefix: str, keep: Keep, limit: int, sketch: Sketch) -> list[Entry]:
        """The kept files under a folder that changed last, newest first. Each one's key fits `sketch`."""

    def walk(self, prefix: str, keep: Keep) -> AsyncIterator[list[Content]]:
        """The kept files under a folder in key order, a few megabytes at a time. No batch is empty."""
