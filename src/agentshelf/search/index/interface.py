"""What search asks of an index, and the records that pass between them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Literal, NamedTuple, Protocol

from agentshelf.search.literals import RequiredLiterals
from agentshelf.search.query import Query
from agentshelf.search.ranking import Counts, PassageScore

IndexPart = Literal["trigrams", "words"]
PARTS: tuple[IndexPart, ...] = ("words", "trigrams")

Ranking = Callable[[Counts], Sequence[PassageScore]]
"""Picks the best passages, best first."""


class NoIndexError(Exception):
    """The index cannot answer, or cannot be written. A damaged one is then made anew, so a later try may succeed."""


class Mark(NamedTuple):
    """How far a tree is indexed: up to the revision of the file `key` in the change `change`.

    Revisions are indexed by rising change and, within one change, by falling key. A revision that a later one replaced
    is skipped, so the index also depends on every change up to `newest`. `seal` is a hash by which the indexer tells
    whether the store still has that history.
    """

    change: int = 0
    key: str = ""
    seal: str = ""
    newest: int = 0


class IndexedFile(NamedTuple):
    """A file as it was when it was indexed.

    In a stored tree `name` is its key. In a real folder it is its path, and `stamp` is what `stat` said of it.
    """

    name: str
    version: str
    size: int
    time: int
    stamp: str = ""


FILE_COLUMNS = ", ".join(IndexedFile._fields)


class FileToIndex(NamedTuple):
    """What the index will record of a file, with the path and the bytes whose words it will hold."""

    file: IndexedFile
    path: str
    data: bytes


class Scope(NamedTuple):
    """The files of one tree that a recall searches: those whose names start with `prefix` and pass `keep`.

    `whole` says that every file of the tree does, which makes counting quicker.
    """

    tree: str
    prefix: str
    keep: Callable[[str], object]
    whole: bool = False


class RankedPassage(NamedTuple):
    """A passage that recall found. `number` is its place among the passages of its file, from 0.

    `weights` has every term that was looked for, with its weight.
    """

    scope: Scope
    file: IndexedFile
    number: int
    score: float
    weights: Mapping[str, float] = {}


class Index(Protocol):
    """The index of one store. Each call sees one state of it, and may raise `NoIndexError`."""

    shortcoming: str | None
    """A note for `check` on what keeps the index from doing all its work, and how to mend that."""

    def writing(self, patience: float) -> AbstractAsyncContextManager[bool]:
        """Take the lock that allows one writer among all processes. Gives False after `patience` seconds without it.

        Files are read for indexing only while the lock is held, so that no erased text can come back.
        """

    async def mark(self, part: IndexPart, tree: str) -> Mark | None:
        """How far a tree is indexed, or None if nothing of it is."""

    async def files(self, part: IndexPart, tree: str) -> list[IndexedFile]:
        """Every file of a tree that is indexed."""

    async def update(
        self, part: IndexPart, tree: str, files: Sequence[FileToIndex], gone: Sequence[str], mark: Mark
    ) -> None:
        """Add or replace some files, drop the names that are `gone`, and move the mark, as one step. Needs the lock."""

    async def candidates(self, tree: str, required: RequiredLiterals, limit: int) -> tuple[Mark, dict[str, int]] | None:
        """The mark, and the name and size of each indexed file that may hold the required literals.

        None if there are over `limit` such files, or if the index cannot rule any out.
        """

    async def best_passages(self, scopes: Sequence[Scope], query: Query, rank: Ranking) -> list[RankedPassage]:
        """Count the terms within the scopes, and give the passages that `rank` picks from those counts.

        A word that no file of the scopes has is guessed at, among the words that they do have.
        """

    async def damage(self) -> list[str]:
        """What the index's own check finds wrong. Needs the lock."""

    async def discard(self) -> None:
        """Delete all that was indexed, leaving no trace of it. Needs the lock."""

    def move_to_memory(self) -> None:
        """Give up on a disk that keeps failing, and keep the index in this process's memory from now on."""

    def close(self) -> None:
        """Free what the index holds in this process."""
