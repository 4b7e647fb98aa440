"""What search asks of an index. All in it is derived from files, and may be thrown away at any moment.

It has two parts, which advance separately: `trigrams` rule files out for a search, and `words` serve recall.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Literal, NamedTuple, Protocol

from agentshelf.search.literals import Need
from agentshelf.search.ranking import Counts
from agentshelf.search.scan import searchable

Part = Literal["trigrams", "words"]
PARTS: tuple[Part, ...] = ("words", "trigrams")

LONGEST_PASSAGE = 2**9 - 1
"""A passage of more terms is ranked as if it had this many."""


class NoIndexError(Exception):
    """The index cannot answer, or cannot be written. It has taken note, so that a later try may succeed."""


class Mark(NamedTuple):
    """How far a tree is indexed: its revisions are taken by rising change and, within one, by falling key.

    A revision that a later one replaced is passed over, so the index also rests on the changes up to `newest`.
    `seal` tells whether the store still has the history that led up to there.
    """

    change: int = 0
    key: str = ""
    seal: str = ""
    newest: int = 0


class Document(NamedTuple):
    """A file as it was indexed.

    In a stored tree `name` is its key. In a real folder it is its path, and `stamp` is what `stat` said of it.
    """

    name: str
    version: str
    size: int
    time: int
    stamp: str = ""


DOCUMENT_COLUMNS = ", ".join(Document._fields)


class Text(NamedTuple):
    """A file to be indexed."""

    document: Document
    path: str
    data: bytes


class Scope(NamedTuple):
    """Those files of a tree whose names start with `prefix` and pass `keep`. `whole` says that all do."""

    tree: str
    prefix: str
    keep: Callable[[str], object]
    whole: bool = False


class Hit(NamedTuple):
    scope: Scope
    document: Document
    passage: int
    score: float


class Index(Protocol):
    """Each call sees one state of the index, and may raise `NoIndexError`."""

    shortcoming: str | None
    """What keeps it from doing all its work, and how to mend that."""

    def writing(self, patience: float) -> AbstractAsyncContextManager[bool]:
        """Become the only writer in any process, if that takes at most `patience` seconds. Says whether it did.

        Files are read for indexing only while this is held, so that none that was erased can come back.
        """

    async def mark(self, part: Part, tree: str) -> Mark | None:
        """None if nothing of the tree is indexed."""

    async def documents(self, part: Part, tree: str) -> list[Document]: ...

    async def update(self, part: Part, tree: str, texts: Sequence[Text], gone: Sequence[str], mark: Mark) -> None:
        """Add or replace some files, drop the names that are `gone`, and move the mark, as one step. For the writer."""

    async def candidates(self, tree: str, need: Need, limit: int) -> tuple[Mark, dict[str, int]] | None:
        """The mark, and the size of each file up to it that may meet the need. None if they are over `limit`."""

    async def best(
        self, scopes: Sequence[Scope], terms: Sequence[str], rank: Callable[[Counts], Sequence[tuple[float, int, int]]]
    ) -> list[Hit]:
        """Count the terms within the scopes, and name the files of the passages that `rank` picks."""

    async def damage(self) -> list[str]:
        """What the index's own check finds wrong. For the writer."""

    async def discard(self) -> None:
        """Leave no trace of what was indexed. For the writer."""

    def do_without_disk(self) -> None:
        """Keep the index in this process's memory from now on."""

    def close(self) -> None: ...


def passages_of(text: Text) -> list[Counter[str]]:
    """The terms of each passage of a file."""
    # Imported late, as most commands rank nothing.
    from agentshelf.search import words

    data = searchable(text.data)
    return [] if data is None else words.terms_of_file(text.path, data)
