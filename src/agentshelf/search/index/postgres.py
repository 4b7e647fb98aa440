"""The index of a PostgreSQL store: tables beside the store's, so that all replicas share it."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.offload import upkeep
from agentshelf.search.index import counting
from agentshelf.search.index.counting import COUNT_COLUMNS, FileCounts, Totals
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
from agentshelf.storage import lock
from agentshelf.storage.database import Reader, Row
from agentshelf.storage.postgres import PostgresDatabase
from agentshelf.storage.postgres.connection import Connection
from agentshelf.storage.postgres.locks import INDEX, connection_with_lock

_MOST_RUNS = 64
# Other calls wait while the rows of one COPY are encoded.
_PASSAGES_IN_A_COPY = 200
# pg_trgm makes trigrams of letters and digits alone, and only of the ASCII ones whatever the database's locale.
_RUN = re.compile("[a-z0-9]{3,}")
_SOURCE = "FROM index_sources WHERE part = ? AND tree = ?"
_HAS_TRIGRAMS = "SELECT to_regclass('index_documents_by_trigram') IS NOT NULL"
_NO_TRIGRAMS = (
    "The database lacks the extension pg_trgm, so searches scan every file. To speed them up, have its owner run"
    " CREATE EXTENSION pg_trgm, then restart agentshelf."
)


class _Passage(NamedTuple):
    """A passage's `terms`, with a space before each, and their signed counts."""

    terms: str
    counts: list[int]


class _Extract(NamedTuple):
    """What one part of the index holds of a file: its runs of letters and digits, or the terms of its passages."""

    file: IndexedFile
    runs: str | None
    terms: int
    passages: list[tuple[int, _Passage]]


class PostgresIndex:
    """An `Index` in the store's own database. Call `prepare` before using it."""

    def __init__(self, database: PostgresDatabase, language: str) -> None:
        self._language = language
        self._database = database
        self._queue = asyncio.Lock()
        self._writer: Connection | None = None
        self._has_trigrams = False
        self.shortcoming: str | None = None

    async def prepare(self) -> None:
        """Index trigrams if the database can. It is tried at every start, as pg_trgm may have come since."""
        ((self._has_trigrams,),) = await self._database.fetch(_HAS_TRIGRAMS)
        if not self._has_trigrams:
            with suppress(ShelfError):
                async with self.writing(lock.BRIEF_SECONDS) as held:
                    if held and self._writer:
                        await _add_trigram_index(self._writer)
                        self._has_trigrams = True
        self.shortcoming = None if self._has_trigrams else _NO_TRIGRAMS

    @asynccontextmanager
    async def writing(self, patience: float) -> AsyncIterator[bool]:
        deadline = time.monotonic() + patience
        async with self._queue, connection_with_lock(self._database.pool, INDEX, deadline) as self._writer:
            try:
                yield self._writer is not None
            finally:
                self._writer = None

    async def mark(self, part: IndexPart, tree: str) -> Mark | None:
        rows = await self._database.fetch(f"SELECT change, key, seal, newest {_SOURCE}", self._name(part), tree)
        return Mark(*rows[0]) if rows else None

    async def files(self, part: IndexPart, tree: str) -> list[IndexedFile]:
        query = f"SELECT {FILE_COLUMNS} FROM index_documents WHERE source = (SELECT id {_SOURCE})"
        return list(map(IndexedFile._make, await self._database.fetch(query, self._name(part), tree)))

    async def update(
        self, part: IndexPart, tree: str, files: Sequence[FileToIndex], gone: Sequence[str], mark: Mark
    ) -> None:
        writer = self._writer
        assert writer
        extracts, vocabulary = await upkeep(counting.seconds_to_count(files), _extract, part, files, self._language)
        # What a crash loses of the index is simply indexed again.
        await writer.run("BEGIN", "SET LOCAL synchronous_commit = off")
        source = await writer.insert(
            "INSERT INTO index_sources (part, tree, change, key, seal, newest) VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (part, tree) DO UPDATE SET (change, key, seal, newest)"
            " = (excluded.change, excluded.key, excluded.seal, excluded.newest)",
            *(self._name(part), tree, *mark),
        )
        dropped = await writer.fetch(
            f"DELETE FROM index_documents WHERE source = ? AND name = ANY (?) RETURNING {COUNT_COLUMNS}",
            *(source, [*gone, *(each.file.name for each in files)]),
        )
        await writer.execute("DELETE FROM index_passages WHERE document = ANY (?)", [row[0] for row in dropped])
        more = counting.totals_of(await _add(writer, source, extracts))
        if vocabulary:
            insert = "INSERT INTO index_vocabulary SELECT ?, unnest(?::text[]) ON CONFLICT DO NOTHING"
            await writer.execute(insert, source, vocabulary)
        less = counting.totals_of(dropped)
        await writer.execute(
            "UPDATE index_sources SET files = files + ?, passages = passages + ?, terms = terms + ? WHERE id = ?",
            more.files - less.files,
            more.passages - less.passages,
            more.terms - less.terms,
            source,
        )
        await writer.run("COMMIT")

    async def candidates(self, tree: str, required: RequiredLiterals, limit: int) -> tuple[Mark, dict[str, int]] | None:
        patterns: list[str] = []
        test = _condition(required, patterns)
        if not self._has_trigrams or not test:
            return None
        # The mark and the files in one query, so that they are of one moment. The subquery leaves the planner no
        # choice but the trigrams: it has no way to tell that a word is rare.
        rows = await self._database.fetch(
            "SELECT change, key, seal, newest, name, size FROM index_sources AS s LEFT JOIN"
            f" (SELECT source, name, size FROM index_documents WHERE {test} OFFSET 0) AS found ON source = s.id"
            " WHERE part = 'trigrams' AND tree = ? LIMIT ?",
            *(*patterns, tree, limit + 1),
        )
        found = {name: size for *_, name, size in rows if name}
        if len(found) > limit:
            return None
        mark = Mark(*rows[0][:4]) if rows else Mark()
        return mark, found

    async def best_passages(self, scopes: Sequence[Scope], query: Query, rank: Ranking) -> list[RankedPassage]:
        counter = QueryCounter(query, self._language)
        scope_of_source, sieves = {}, {}
        async with self._database.snapshot() as reader:
            for scope in scopes:
                select = f"SELECT id, files, passages, terms {_SOURCE}"
                rows = await reader.fetch(select, self._name("words"), scope.tree)
                if not rows:
                    raise NoIndexError("it was discarded meanwhile")
                source, *of_tree = rows[0]
                scope_of_source[source] = scope
                totals, sieves[source] = await _measure(reader, source, Totals(*of_tree), scope)
                counter.add_totals(totals)
            await _add_postings(reader, counter, sieves, query.terms)
            if counter.unknown_words():
                vocabulary: set[str] = set()
                for condition, values in await asyncio.to_thread(counter.vocabulary_conditions):
                    select = f"SELECT term FROM index_vocabulary WHERE source = ANY (?) AND ({condition})"
                    vocabulary.update(term for (term,) in await reader.fetch(select, list(sieves), *values))
                guessed = await asyncio.to_thread(counter.guess, vocabulary)
                await _add_postings(reader, counter, sieves, guessed)
                counter.choose_guesses()
            shortlist = await asyncio.to_thread(counter.shortlist)
            rows = await reader.fetch(f"SELECT {SHORTLIST_COLUMNS} FROM index_documents WHERE id = ANY (?)", shortlist)
        return await asyncio.to_thread(counter.ranked, rows, scope_of_source, rank)

    async def damage(self) -> list[str]:
        wrong = await self._database.fetch(
            "SELECT tree FROM index_sources AS s WHERE passages <> (SELECT count(*) FROM index_documents AS d"
            " JOIN index_passages ON document = d.id WHERE source = s.id)"
        )
        return [f"it lacks passages of the tree {tree}" for (tree,) in wrong]

    async def discard(self) -> None:
        assert self._writer
        # In the order in which readers come to them, so that neither waits for the other.
        await self._writer.run("TRUNCATE index_sources, index_documents, index_passages, index_vocabulary")

    def move_to_memory(self) -> None:
        """Nothing to do: the index has no disk of its own that could fail."""

    def close(self) -> None:
        """Nothing to do: the store closes the connections."""

    def _name(self, part: IndexPart) -> str:
        return counting.stored_name(part, self._language)


async def _add_trigram_index(writer: Connection) -> None:
    await writer.run("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    ((home,),) = await writer.fetch(
        "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_trgm'"
    )
    await writer.run(
        "CREATE INDEX IF NOT EXISTS index_documents_by_trigram ON index_documents"
        f" USING gin (runs {home}.gin_trgm_ops) WITH (gin_pending_list_limit = 512) WHERE runs IS NOT NULL"
    )


def _extract(part: IndexPart, files: Sequence[FileToIndex], language: str) -> tuple[list[_Extract], list[str]]:
    """The extract of each file, and the vocabulary of them all."""
    if part == "trigrams":
        return [_Extract(each.file, _runs_of(each), 0, []) for each in files], []
    words, vocabulary = counting.words_of(files, language, _passage_of)
    return [_Extract(each.file, None, each.terms, each.passages) for each in words], vocabulary


def _passage_of(counts: dict[str, int]) -> _Passage:
    return _Passage(" ".join(["", *counts]), list(counts.values()))


def _runs_of(file: FileToIndex) -> str:
    return " ".join(set(_RUN.findall(counting.trigram_text(file))))


async def _add(writer: Connection, source: int, extracts: Sequence[_Extract]) -> list[FileCounts]:
    """Insert files and their passages, and return the counts of each file."""
    next_numbers = "SELECT nextval(pg_get_serial_sequence('index_documents', 'id')) FROM generate_series(1, ?)"
    numbers = await writer.fetch(next_numbers, len(extracts))
    added: list[FileCounts] = []
    file_rows: list[Row] = []
    numbered: list[tuple[int, int, int, _Passage]] = []
    for (file_number,), (file, runs, terms, passages) in zip(numbers, extracts, strict=True):
        added.append((file_number, file.name, len(passages), terms))
        file_rows.append((file_number, len(passages), terms, source, runs, *file))
        numbered += [(file_number, number, *passage) for number, passage in enumerate(passages)]
    await writer.copy("index_documents", ("id", "passages", "terms", "source", "runs", *IndexedFile._fields), file_rows)
    for start in range(0, len(numbered), _PASSAGES_IN_A_COPY):
        rows: list[Row] = [
            (file_number, number, length, terms.replace(" ", f" {source}_").split(" ")[1:], counts)
            for file_number, number, length, (terms, counts) in numbered[start : start + _PASSAGES_IN_A_COPY]
        ]
        await writer.copy("index_passages", ("document", "number", "length", "terms", "times"), rows)
    return added


async def _measure(reader: Reader, source: int, tree: Totals, scope: Scope) -> tuple[Totals, Sieve]:
    """The size of a scope, and a sieve for its passages."""
    if scope.whole:
        return tree, all_but(set())
    select = f"SELECT {COUNT_COLUMNS} FROM index_documents WHERE source = ? AND name >= ? AND name < ? AND passages > 0"
    files = await reader.fetch(select, source, scope.prefix, paths.end_of(scope.prefix))
    kept = [file for file in files if scope.keep(file[1])]
    return counting.totals_of(kept), only({file[0] for file in kept})


async def _add_postings(
    reader: Reader, counter: QueryCounter, sieves: Mapping[int, Sieve], terms: Iterable[str]
) -> None:
    key = f"document * {FILE_STEP} + number * {PASSAGE_STEP} + length"
    select = f"SELECT times[array_position(terms, ?)], array_agg({key}) FROM index_passages WHERE terms @> ? GROUP BY 1"
    for term in terms:
        for source, sieve in sieves.items():
            token = f"{source}_{term}"
            for signed_count, keys in await reader.fetch(select, token, [token]):
                counter.add_postings(term, signed_count, sieve(keys))


def _condition(required: RequiredLiterals, patterns: list[str]) -> str | None:
    """SQL that is true of every file with the required literals, or None if no file can be ruled out.

    The values for its placeholders are added to `patterns`.
    """
    start = len(patterns)
    if isinstance(required, str):
        runs = _RUN.findall(required)[: _MOST_RUNS - start]
        patterns += [f"%{run}%" for run in runs]
        return " AND ".join("runs LIKE ?" for _ in runs) or None
    conditions = [_condition(part, patterns) for part in required.parts]
    tests = [f"({condition})" for condition in conditions if condition]
    if isinstance(required, AllOf):
        return " AND ".join(tests) or None
    if None in conditions:
        # One of the choices may be in any file.
        del patterns[start:]
        return None
    return " OR ".join(tests)
