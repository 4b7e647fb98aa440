"""The index of a SQLite store: two FTS5 tables, which hold no text.

Deleting from such a table needs the old text. So each indexed revision gets a new number, and the rows of a
replaced or deleted ("dead") one are ignored. The index is made anew once dead text outweighs live text.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple

from agentshelf import paths
from agentshelf.search.index import counting
from agentshelf.search.index.counting import COUNT_COLUMNS, LONGEST_PASSAGE, FileCounts, Totals
from agentshelf.search.index.file import IndexFile
from agentshelf.search.index.interface import (
    FILE_COLUMNS,
    FileToIndex,
    IndexedFile,
    IndexPart,
    Mark,
    NoIndexError,
    RankedPassage,
    Ranking,
    Scope,
)
from agentshelf.search.literals import AllOf, RequiredLiterals
from agentshelf.search.query import Query
from agentshelf.search.ranking import Counts, Posting
from agentshelf.storage.database import in_chunks, placeholders

FORMAT = 2
DEAD_BYTES_IGNORED = 32 * 2**20

_TABLES = (
    # One part of the index, for one tree: its mark, the sums over its documents, and the size of its dead ones.
    "TABLE sources (id INTEGER PRIMARY KEY, part, tree, change, key, seal, newest,"
    " files DEFAULT 0, passages DEFAULT 0, terms DEFAULT 0, live DEFAULT 0, dead DEFAULT 0, UNIQUE (part, tree))",
    "TABLE documents (id INTEGER PRIMARY KEY AUTOINCREMENT, source, name, version, size, time, stamp, passages, terms)",
    "UNIQUE INDEX documents_by_name ON documents (source, name)",
    "TRIGGER added AFTER INSERT ON documents BEGIN UPDATE sources SET files = files + (new.passages > 0),"
    " passages = passages + new.passages, terms = terms + new.terms, live = live + new.size WHERE id = new.source; END",
    "TRIGGER dropped AFTER DELETE ON documents BEGIN UPDATE sources SET files = files - (old.passages > 0),"
    " passages = passages - old.passages, terms = terms - old.terms, live = live - old.size,"
    " dead = dead + old.size WHERE id = old.source; END",
    # A row for each document.
    "VIRTUAL TABLE trigrams USING fts5 (text, content='', detail=none, columnsize=0,"
    " tokenize='trigram case_sensitive 1')",
    # A row for each passage. Its tokens are `source_term_times`, and its number is made of the document's, the
    # passage's and the passage's length. So one range of tokens tells all that BM25 asks, and of one tree alone.
    "VIRTUAL TABLE words USING fts5 (text, content='', detail=none, columnsize=0, tokenize=\"ascii tokenchars '_'\")",
    "VIRTUAL TABLE postings USING fts5vocab (words, instance)",
)
_PASSAGE_BITS = 20
_LENGTH_BITS = LONGEST_PASSAGE.bit_length()
_FILE_SHIFT = _PASSAGE_BITS + _LENGTH_BITS
_LAST_PASSAGE = 2**_PASSAGE_BITS - 1
_MOST_TRIGRAMS = 12


class _Source(NamedTuple):
    """One part of the index, for one tree."""

    id: int
    mark: Mark


class SqliteIndex:
    """An `Index` in a file beside the store, or in memory if the store has no file."""

    shortcoming: str | None = None

    def __init__(self, store: Path | None) -> None:
        self._file = IndexFile(store, FORMAT, _prepare)

    def writing(self, patience: float) -> AbstractAsyncContextManager[bool]:
        return self._file.writing(patience)

    async def mark(self, part: IndexPart, tree: str) -> Mark | None:
        source = await self._file.read(lambda connection: _source(connection, part, tree))
        return source.mark if source else None

    async def files(self, part: IndexPart, tree: str) -> list[IndexedFile]:
        source = "SELECT id FROM sources WHERE (part, tree) = (?, ?)"
        query = f"SELECT {FILE_COLUMNS} FROM documents WHERE source = ({source})"
        rows = await self._file.read(lambda connection: connection.execute(query, (part, tree)).fetchall())
        return list(map(IndexedFile._make, rows or ()))

    async def update(
        self, part: IndexPart, tree: str, files: Sequence[FileToIndex], gone: Sequence[str], mark: Mark
    ) -> None:
        def work(connection: sqlite3.Connection) -> bool:
            connection.execute("INSERT OR IGNORE INTO sources (part, tree) VALUES (?, ?)", (part, tree))
            ((source,),) = connection.execute("SELECT id FROM sources WHERE part = ? AND tree = ?", (part, tree))
            names = [(source, name) for name in (*gone, *(each.file.name for each in files))]
            connection.executemany("DELETE FROM documents WHERE source = ? AND name = ?", names)
            if part == "words":
                _add_words(connection, source, files)
            else:
                _add_trigrams(connection, source, files)
            move = "UPDATE sources SET change = ?, key = ?, seal = ?, newest = ? WHERE id = ?"
            connection.execute(move, (*mark, source))
            ((excess,),) = connection.execute("SELECT sum(dead) - sum(live) FROM sources")
            return bool(excess > DEAD_BYTES_IGNORED)

        is_mostly_dead = await self._file.write(work)
        if is_mostly_dead:
            await self.discard()
            raise NoIndexError("it was mostly dead")

    async def candidates(self, tree: str, required: RequiredLiterals, limit: int) -> tuple[Mark, dict[str, int]] | None:
        def work(connection: sqlite3.Connection) -> tuple[Mark, dict[str, int]]:
            source = _source(connection, "trigrams", tree)
            if source is None:
                return Mark(), {}
            rows = connection.execute(
                "SELECT name, size FROM trigrams CROSS JOIN documents ON id = trigrams.rowid"
                " WHERE trigrams MATCH ? AND source = ? LIMIT ?",
                (_expression(required), source.id, limit + 1),
            ).fetchall()
            return source.mark, dict(rows)

        mark, found = await self._file.read(work) or (Mark(), {})
        return (mark, found) if len(found) <= limit else None

    async def best_passages(self, scopes: Sequence[Scope], query: Query, rank: Ranking) -> list[RankedPassage]:
        def work(connection: sqlite3.Connection) -> list[RankedPassage] | None:
            counts = Counts()
            scope_of_source = {}
            for scope in scopes:
                source = _source(connection, "words", scope.tree)
                if source is None:
                    return None
                scope_of_source[source.id] = scope
                _count(connection, source.id, scope, list(query.terms), counts)
            passages = []
            weights = counts.passage_weights()
            select = f"SELECT source, {FILE_COLUMNS} FROM documents WHERE id = ?"
            for score, file, number in rank(counts):
                ((source_id, *fields),) = connection.execute(select, (file,))
                passages.append(RankedPassage(scope_of_source[source_id], IndexedFile(*fields), number, score, weights))
            return passages

        passages = await self._file.read(work)
        if passages is None:
            raise NoIndexError("it was discarded meanwhile")
        return passages

    async def damage(self) -> list[str]:
        def work(connection: sqlite3.Connection) -> list[str]:
            found = [row[0] for row in connection.execute("PRAGMA integrity_check(3)") if row[0] != "ok"]
            for table in ("trigrams", "words"):
                connection.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
            return found

        return await self._file.read(work) or []

    async def discard(self) -> None:
        await self._file.discard()

    def move_to_memory(self) -> None:
        self._file.on_disk = False
        self._file.damaged = False

    def close(self) -> None:
        self._file.close()


def _prepare(connection: sqlite3.Connection) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE {table}")


def _source(connection: sqlite3.Connection, part: IndexPart, tree: str) -> _Source | None:
    query = "SELECT id, change, key, seal, newest FROM sources WHERE part = ? AND tree = ?"
    row = connection.execute(query, (part, tree)).fetchone()
    return _Source(row[0], Mark(*row[1:])) if row else None


def _add(connection: sqlite3.Connection, source: int, file: IndexedFile, passages: int = 0, terms: int = 0) -> int:
    """Record a file, and return its new number."""
    insert = f"INSERT INTO documents (source, {FILE_COLUMNS}, passages, terms) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    return connection.execute(insert, (source, *file, passages, terms)).lastrowid or 0


def _add_trigrams(connection: sqlite3.Connection, source: int, files: Sequence[FileToIndex]) -> None:
    rows = [(_add(connection, source, each.file), counting.trigram_text(each)) for each in files]
    connection.executemany("INSERT INTO trigrams (rowid, text) VALUES (?, ?)", rows)


def _add_words(connection: sqlite3.Connection, source: int, files: Sequence[FileToIndex]) -> None:
    rows = []
    for each in files:
        passages = counting.terms_by_passage(each)[:_LAST_PASSAGE]
        file = _add(connection, source, each.file, len(passages), sum(terms.total() for terms in passages))
        for number, terms in enumerate(passages):
            rowid = (file << _PASSAGE_BITS | number) << _LENGTH_BITS | counting.passage_length(terms)
            tokens = " ".join([f"{source}_{term}_{times}" for term, times in terms.items()])
            rows.append((rowid, tokens))
    connection.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)


def _count(connection: sqlite3.Connection, source: int, scope: Scope, terms: Sequence[str], counts: Counts) -> None:
    """Fetch what `count_scope` needs to add a scope to `counts`."""
    (totals,) = connection.execute("SELECT files, passages, terms FROM sources WHERE id = ?", (source,))
    postings = {term: _postings(connection, f"{source}_{term}_") for term in terms}
    select = f"SELECT {COUNT_COLUMNS} FROM documents WHERE"
    files: list[FileCounts] = []
    if scope.whole:
        for numbers in in_chunks(counting.files_in(postings)):
            files += connection.execute(f"{select} id IN ({placeholders(numbers)})", numbers)
    else:
        under_prefix = f"{select} source = ? AND name >= ? AND name < ?"
        files += connection.execute(under_prefix, (source, scope.prefix, paths.end_of(scope.prefix)))
    counting.count_scope(counts, scope, Totals(*totals), files, postings)


def _postings(connection: sqlite3.Connection, start: str) -> list[Posting]:
    """The passages that have a token which begins with `start`."""
    # A row for each token takes half the time of a row for each passage.
    query = "SELECT term, group_concat(doc) FROM postings WHERE term >= ? AND term <= ? GROUP BY term"
    postings = []
    for token, rowids in connection.execute(query, (start, f"{start}:")):
        times = int(token.removeprefix(start))
        postings += [
            (rowid >> _FILE_SHIFT, rowid >> _LENGTH_BITS & _LAST_PASSAGE, rowid & LONGEST_PASSAGE, times)
            for rowid in map(int, rowids.split(","))
        ]
    return postings


def _expression(required: RequiredLiterals) -> str:
    """An FTS5 query that finds every file with the required literals."""
    if isinstance(required, str):
        # Without positions FTS5 cannot look for a phrase, so a string is asked for by trigrams spread along it.
        last = len(required) - 3
        starts = [*range(0, last, last // _MOST_TRIGRAMS + 1), last]
        trigrams = {required[start : start + 3].replace('"', '""') for start in starts}
        return "(" + " AND ".join(f'"{trigram}"' for trigram in sorted(trigrams)) + ")"
    operator = " AND " if isinstance(required, AllOf) else " OR "
    return "(" + operator.join(map(_expression, required.parts)) + ")"
