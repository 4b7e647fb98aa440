"""The index as tables beside the store's, so that all replicas share it."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.search import literals
from agentshelf.search.literals import AllOf, Need
from agentshelf.search.ranking import Counts
from agentshelf.search.scan import searchable
from agentshelf.store.database import Reader, Row
from agentshelf.store.index import (
    DOCUMENT_COLUMNS,
    LONGEST_PASSAGE,
    Document,
    Hit,
    Mark,
    NoIndexError,
    Part,
    Scope,
    Text,
    passages_of,
)
from agentshelf.store.postgres import PostgresDatabase
from agentshelf.store.postgres.connection import Connection
from agentshelf.store.postgres.locks import INDEX

_POLL_SECONDS = 0.005
_MOST_RUNS = 64
# pg_trgm makes trigrams of letters and digits alone, and only of the ASCII ones whatever the database's locale.
_RUN = re.compile("[a-z0-9]{3,}")
_SOURCE = "FROM index_sources WHERE part = ? AND tree = ?"
_HAS_TRIGRAMS = "SELECT to_regclass('index_documents_by_trigram') IS NOT NULL"
_NO_TRIGRAMS = (
    "The database lacks the extension pg_trgm, so searches scan every file. To speed them up, have its owner run"
    " CREATE EXTENSION pg_trgm, then restart agentshelf."
)


class PostgresIndex:
    def __init__(self, database: PostgresDatabase) -> None:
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
                async with self.writing(patience=5) as held:
                    if held and self._writer:
                        await _add_trigram_index(self._writer)
                        self._has_trigrams = True
        self.shortcoming = None if self._has_trigrams else _NO_TRIGRAMS

    @asynccontextmanager
    async def writing(self, patience: float) -> AsyncIterator[bool]:
        deadline = time.monotonic() + patience

        async def take(connection: Connection) -> bool:
            while not (await connection.fetch(f"SELECT pg_try_advisory_lock({INDEX ^ connection.schema})"))[0][0]:
                if time.monotonic() >= deadline:
                    return False
                await asyncio.sleep(_POLL_SECONDS)
            return True

        # Only the connection that holds the lock writes, so a writer that has lost the lock cannot go on.
        async with self._queue, self._database.pool.lend(take) as (connection, held):
            self._writer = connection if held else None
            try:
                yield held
                if held:
                    await connection.run(f"SELECT pg_advisory_unlock({INDEX ^ connection.schema})")
            except BaseException:
                connection.close()
                raise
            finally:
                self._writer = None

    async def mark(self, part: Part, tree: str) -> Mark | None:
        rows = await self._database.fetch(f"SELECT change, key, seal, newest {_SOURCE}", part, tree)
        return Mark(*rows[0]) if rows else None

    async def documents(self, part: Part, tree: str) -> list[Document]:
        query = f"SELECT {DOCUMENT_COLUMNS} FROM index_documents WHERE source = (SELECT id {_SOURCE})"
        return list(map(Document._make, await self._database.fetch(query, part, tree)))

    async def update(self, part: Part, tree: str, texts: Sequence[Text], gone: Sequence[str], mark: Mark) -> None:
        writer = self._writer
        assert writer
        digests = await asyncio.to_thread(lambda: [_digest(part, text) for text in texts])
        # What a crash loses of the index is simply indexed again.
        await writer.run("BEGIN", "SET LOCAL synchronous_commit = off")
        source = await writer.insert(
            "INSERT INTO index_sources (part, tree, change, key, seal, newest) VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (part, tree) DO UPDATE SET (change, key, seal, newest)"
            " = (excluded.change, excluded.key, excluded.seal, excluded.newest)",
            *(part, tree, *mark),
        )
        dropped = await writer.fetch(
            "DELETE FROM index_documents WHERE source = ? AND name = ANY (?) RETURNING id, passages, terms",
            *(source, [*gone, *(text.document.name for text in texts)]),
        )
        await writer.execute("DELETE FROM index_passages WHERE document = ANY (?)", [row[0] for row in dropped])
        added = await _add(writer, source, texts, digests)
        await writer.execute(
            "UPDATE index_sources SET files = files + ?, passages = passages + ?, terms = terms + ? WHERE id = ?",
            *(more - less for more, less in zip(_sums(added), _sums(dropped), strict=True)),
            source,
        )
        await writer.run("COMMIT")

    async def candidates(self, tree: str, need: Need, limit: int) -> tuple[Mark, dict[str, int]] | None:
        patterns: list[str] = []
        if not self._has_trigrams or not (test := _condition(need, patterns)):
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
        return (Mark(*rows[0][:4]) if rows else Mark(), found) if len(found) <= limit else None

    async def best(
        self, scopes: Sequence[Scope], terms: Sequence[str], rank: Callable[[Counts], Sequence[tuple[float, int, int]]]
    ) -> list[Hit]:
        counts, by_source = Counts(), {}
        async with self._database.snapshot() as reader:
            for scope in scopes:
                if not (
                    rows := await reader.fetch(f"SELECT id, files, passages, terms {_SOURCE}", "words", scope.tree)
                ):
                    raise NoIndexError("it was discarded meanwhile")
                by_source[rows[0][0]] = scope
                await _count(reader, rows[0], scope, terms, counts)
            ranked = await asyncio.to_thread(rank, counts)
            query = f"SELECT id, source, {DOCUMENT_COLUMNS} FROM index_documents WHERE id = ANY (?)"
            rows = await reader.fetch(query, [file for _, file, _ in ranked])
        files = {file: (by_source[source], Document(*fields)) for file, source, *fields in rows}
        return [Hit(*files[file], passage, score) for score, file, passage in ranked]

    async def damage(self) -> list[str]:
        wrong = await self._database.fetch(
            "SELECT tree FROM index_sources AS s WHERE passages <> (SELECT count(*) FROM index_documents AS d"
            " JOIN index_passages ON document = d.id WHERE source = s.id)"
        )
        return [f"it lacks passages of the tree {tree}" for (tree,) in wrong]

    async def discard(self) -> None:
        assert self._writer
        # In the order in which readers come to them, so that neither waits for the other.
        await self._writer.run("TRUNCATE index_sources, index_documents, index_passages")

    def do_without_disk(self) -> None:
        """It has no disk but the store's."""

    def close(self) -> None:
        """Its connections are the store's."""


async def _add_trigram_index(writer: Connection) -> None:
    await writer.run("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    ((home,),) = await writer.fetch(
        "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_trgm'"
    )
    await writer.run(
        "CREATE INDEX IF NOT EXISTS index_documents_by_trigram ON index_documents"
        f" USING gin (runs {home}.gin_trgm_ops) WITH (gin_pending_list_limit = 512) WHERE runs IS NOT NULL"
    )


def _digest(part: Part, text: Text) -> tuple[str | None, list[Counter[str]]]:
    if part == "words":
        return None, passages_of(text)
    return " ".join(set(_RUN.findall(literals.folded(searchable(text.data) or b"")))), []


async def _add(
    writer: Connection, source: int, texts: Sequence[Text], digests: Sequence[tuple[str | None, list[Counter[str]]]]
) -> list[Row]:
    """Returns each document's number, and its counts of passages and terms."""
    draw = "SELECT nextval(pg_get_serial_sequence('index_documents', 'id')) FROM generate_series(1, ?)"
    documents: list[Row] = []
    rows: list[Row] = []
    for (file,), text, (runs, passages) in zip(await writer.fetch(draw, len(texts)), texts, digests, strict=True):
        documents.append((file, len(passages), sum(map(Counter.total, passages)), source, runs, *text.document))
        rows += [
            (file, number, min(terms.total(), LONGEST_PASSAGE), [f"{source}_{t}" for t in terms], [*terms.values()])
            for number, terms in enumerate(passages)
        ]
    await writer.copy("index_documents", ("id", "passages", "terms", "source", "runs", *Document._fields), documents)
    if rows:
        await writer.copy("index_passages", ("document", "number", "length", "terms", "times"), rows)
    return documents


def _sums(documents: Sequence[Row]) -> tuple[int, int, int]:
    return sum(row[1] > 0 for row in documents), sum(row[1] for row in documents), sum(row[2] for row in documents)


async def _count(reader: Reader, source: Row, scope: Scope, terms: Sequence[str], counts: Counts) -> None:
    number, *sums = source
    query = "SELECT id, passages, terms, name FROM index_documents WHERE"
    if not scope.whole:
        within = f"{query} source = ? AND name >= ? AND name < ? AND passages > 0"
        files = await reader.fetch(within, number, scope.prefix, paths.end_of(scope.prefix))
    holding = "SELECT document, number, length, times[array_position(terms, ?)] FROM index_passages WHERE terms @> ?"
    found = {term: await reader.fetch(holding, f"{number}_{term}", [f"{number}_{term}"]) for term in terms}
    if scope.whole:
        files = await reader.fetch(f"{query} id = ANY (?)", list({row[0] for rows in found.values() for row in rows}))
    kept = [row for row in files if scope.keep(row[3])]
    counts.add(sums if scope.whole else _sums(kept), {row[0]: row[2] for row in kept}, found)


def _condition(need: Need, patterns: list[str]) -> str | None:
    """SQL that holds for every file which meets the need, if there is any such. Its values are added to `patterns`."""
    start = len(patterns)
    if isinstance(need, str):
        patterns += [f"%{run}%" for run in _RUN.findall(need)][: _MOST_RUNS - start]
        return " AND ".join(["runs LIKE ?"] * (len(patterns) - start)) or None
    tests = [f"({test})" for part in need.parts if (test := _condition(part, patterns))]
    if isinstance(need, AllOf) or len(tests) == len(need.parts):
        return (" AND " if isinstance(need, AllOf) else " OR ").join(tests) or None
    del patterns[start:]
    return None
