"""The index of a SQLite store: two FTS5 tables, which hold no text.

Deleting from such a table needs the old text. So each indexed revision gets a new number, and the rows of a
replaced or deleted ("dead") one are ignored. The index is made anew once dead text outweighs live text.
"""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple

from agentshelf import paths
from agentshelf.offload import upkeep
from agentshelf.search.index import counting
from agentshelf.search.index.counting import COUNT_COLUMNS, Totals, Words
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
from agentshelf.search.index.query_counter import SHORTLIST_COLUMNS, QueryCounter, Sieve, all_but, only
from agentshelf.search.literals import AllOf, RequiredLiterals
from agentshelf.search.query import Query
from agentshelf.search.ranking import FILE_STEP, PASSAGE_STEP
from agentshelf.storage.database import Row, in_chunks, placeholders

FORMAT = 6
DEAD_BYTES_IGNORED = 32 * 2**20

_TABLES = (
    # One part of the index, for one tree: its mark, the sums over its documents, and the size of its dead ones.
    "TABLE sources (id INTEGER PRIMARY KEY, part, tree, change, key, seal, newest,"
    " files DEFAULT 0, passages DEFAULT 0, terms DEFAULT 0, live DEFAULT 0, dead DEFAULT 0, UNIQUE (part, tree))",
    "TABLE documents (id INTEGER PRIMARY KEY AUTOINCREMENT, source, name, version, size, time, stamp, passages, terms)",
    "UNIQUE INDEX documents_by_name ON documents (source, name)",
    "TABLE dead_documents (source, id, PRIMARY KEY (source, id)) WITHOUT ROWID",
    "TRIGGER added AFTER INSERT ON documents BEGIN UPDATE sources SET files = files + (new.passages > 0),"
    " passages = passages + new.passages, terms = terms + new.terms, live = live + new.size WHERE id = new.source; END",
    "TRIGGER dropped AFTER DELETE ON documents BEGIN UPDATE sources SET files = files - (old.passages > 0),"
    " passages = passages - old.passages, terms = terms - old.terms, live = live - old.size,"
    " dead = dead + old.size WHERE id = old.source; INSERT INTO dead_documents VALUES (old.source, old.id); END",
    # A row for each document.
    "VIRTUAL TABLE trigrams USING fts5 (text, content='', detail=none, columnsize=0,"
    " tokenize='trigram case_sensitive 1')",
    # A row for each passage, whose number is the passage's key. Its tokens are `source_term_count`. So one range of
    # tokens tells all that BM25 asks, and of one tree alone.
    "VIRTUAL TABLE words USING fts5 (text, content='', detail=none, columnsize=0,"
    " tokenize=\"ascii tokenchars '_-./:+#'\")",
    "VIRTUAL TABLE postings USING fts5vocab (words, instance)",
    # The terms that a misspelt word is compared with, also those of dead documents.
    "TABLE vocabulary (source, term, PRIMARY KEY (source, term)) WITHOUT ROWID",
)
_MOST_TRIGRAMS = 12


class _Source(NamedTuple):
    """One part of the index, for one tree."""

    id: int
    mark: Mark


class SqliteIndex:
    """An `Index` in a file beside the store, or in memory if the store has no file."""

    shortcoming: str | None = None

    def __init__(self, store: Path | None, language: str) -> None:
        self._language = language
        self._file = IndexFile(store, FORMAT, _prepare)

    def writing(self, patience: float) -> AbstractAsyncContextManager[bool]:
        return self._file.writing(patience)

    async def mark(self, part: IndexPart, tree: str) -> Mark | None:
        source = await self._file.read(lambda connection: _source(connection, self._name(part), tree))
        return source.mark if source else None

    async def files(self, part: IndexPart, tree: str) -> list[IndexedFile]:
        source = "SELECT id FROM sources WHERE (part, tree) = (?, ?)"
        query = f"SELECT {FILE_COLUMNS} FROM documents WHERE source = ({source})"
        rows = await self._file.read(lambda connection: connection.execute(query, (self._name(part), tree)).fetchall())
        return list(map(IndexedFile._make, rows or ()))

    async def update(
        self, part: IndexPart, tree: str, files: Sequence[FileToIndex], gone: Sequence[str], mark: Mark
    ) -> None:
        if part == "words":
            cost = counting.seconds_to_count(files)
            words, vocabulary = await upkeep(cost, counting.words_of, files, self._language, _tokens_of)

        def work(connection: sqlite3.Connection) -> bool:
            which = (self._name(part), tree)
            connection.execute("INSERT OR IGNORE INTO sources (part, tree) VALUES (?, ?)", which)
            ((source,),) = connection.execute("SELECT id FROM sources WHERE part = ? AND tree = ?", which)
            names = [(source, name) for name in (*gone, *(each.file.name for each in files))]
            connection.executemany("DELETE FROM documents WHERE source = ? AND name = ?", names)
            if part == "words":
                _add_words(connection, source, words, vocabulary)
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
            scope_of_source = {}
            for scope in scopes:
                source = _source(connection, self._name("words"), scope.tree)
                if source is None:
                    return None
                scope_of_source[source.id] = scope
            counter = QueryCounter(query, self._language)
            _fill(connection, counter, scope_of_source, query)
            rows: list[Row] = []
            for numbers in in_chunks(counter.shortlist()):
                rows += connection.execute(
                    f"SELECT {SHORTLIST_COLUMNS} FROM documents WHERE id IN ({placeholders(numbers)})", numbers
                )
            return counter.ranked(rows, scope_of_source, rank)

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

    def _name(self, part: IndexPart) -> str:
        return counting.stored_name(part, self._language)


def _prepare(connection: sqlite3.Connection) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE {table}")


def _source(connection: sqlite3.Connection, part: str, tree: str) -> _Source | None:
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


def _tokens_of(counts: dict[str, int]) -> str:
    """A passage's tokens without their source. A space stands before each."""
    return "".join([f" {term}_{count}" for term, count in counts.items()])


def _add_words(connection: sqlite3.Connection, source: int, words: Sequence[Words[str]], vocabulary: list[str]) -> None:
    for each in words:
        file = _add(connection, source, each.file, len(each.passages), each.terms)
        rows = (
            (file * FILE_STEP + number * PASSAGE_STEP + length, tokens.replace(" ", f" {source}_"))
            for number, (length, tokens) in enumerate(each.passages)
        )
        connection.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)
    connection.executemany("INSERT OR IGNORE INTO vocabulary VALUES (?, ?)", ((source, term) for term in vocabulary))


def _fill(
    connection: sqlite3.Connection, counter: QueryCounter, scope_of_source: Mapping[int, Scope], query: Query
) -> None:
    """Give a counter all that it asks for."""
    sieves = {}
    for source, scope in scope_of_source.items():
        totals, sieves[source] = _measure(connection, source, scope)
        counter.add_totals(totals)
    _add_postings(connection, counter, sieves, query.terms)
    if counter.unknown_words():
        vocabulary: set[str] = set()
        for condition, values in counter.vocabulary_conditions():
            select = f"SELECT term FROM vocabulary WHERE source IN ({placeholders([*sieves])}) AND ({condition})"
            vocabulary.update(term for (term,) in connection.execute(select, (*sieves, *values)))
        _add_postings(connection, counter, sieves, counter.guess(vocabulary))
        counter.choose_guesses()


def _measure(connection: sqlite3.Connection, source: int, scope: Scope) -> tuple[Totals, Sieve]:
    """The size of a scope, and a sieve for its passages."""
    if scope.whole:
        (totals,) = connection.execute("SELECT files, passages, terms FROM sources WHERE id = ?", (source,))
        ((dead,),) = connection.execute("SELECT group_concat(id) FROM dead_documents WHERE source = ?", (source,))
        return Totals(*totals), all_but(set(json.loads(f"[{dead or ''}]")))
    select = f"SELECT {COUNT_COLUMNS} FROM documents WHERE source = ? AND name >= ? AND name < ?"
    files = connection.execute(select, (source, scope.prefix, paths.end_of(scope.prefix)))
    kept = [file for file in files if scope.keep(file[1])]
    return counting.totals_of(kept), only({file[0] for file in kept})


def _add_postings(
    connection: sqlite3.Connection, counter: QueryCounter, sieves: Mapping[int, Sieve], terms: Iterable[str]
) -> None:
    # One text for each token takes half the time of a row for each passage.
    select = "SELECT term, group_concat(doc) FROM postings WHERE term >= ? AND term <= ? GROUP BY term"
    for term in terms:
        for source, sieve in sieves.items():
            start = f"{source}_{term}_"
            for token, keys in connection.execute(select, (start, f"{start}:")):
                counter.add_postings(term, int(token.removeprefix(start)), sieve(json.loads(f"[{keys}]")))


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
