"""The index as two FTS5 tables, which hold no text.

Deleting from such a table needs the old text. So each indexed revision gets a new number, the rows of a dead one
are ignored, and the whole is made anew once the dead outweigh the living.
"""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from agentshelf import paths
from agentshelf.search import literals
from agentshelf.search.literals import AllOf, Need
from agentshelf.search.ranking import Counts, Posting
from agentshelf.search.scan import searchable
from agentshelf.store.database import in_chunks, placeholders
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
from agentshelf.store.index.file import IndexFile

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
_PASSAGE_BITS, _LENGTH_BITS = 20, LONGEST_PASSAGE.bit_length()
_LAST_PASSAGE = 2**_PASSAGE_BITS - 1
_MOST_TRIGRAMS = 12


class SqliteIndex:
    shortcoming: str | None = None

    def __init__(self, store: Path | None) -> None:
        self._file = IndexFile(store, FORMAT, _prepare)

    def writing(self, patience: float) -> AbstractAsyncContextManager[bool]:
        return self._file.writing(patience)

    async def mark(self, part: Part, tree: str) -> Mark | None:
        source = await self._file.read(lambda connection: _source(connection, part, tree))
        return source[1] if source else None

    async def documents(self, part: Part, tree: str) -> list[Document]:
        source = "SELECT id FROM sources WHERE (part, tree) = (?, ?)"
        query = f"SELECT {DOCUMENT_COLUMNS} FROM documents WHERE source = ({source})"
        rows = await self._file.read(lambda connection: connection.execute(query, (part, tree)).fetchall())
        return list(map(Document._make, rows or ()))

    async def update(self, part: Part, tree: str, texts: Sequence[Text], gone: Sequence[str], mark: Mark) -> None:
        def work(connection: sqlite3.Connection) -> bool:
            found = _source(connection, part, tree)
            new = "INSERT INTO sources (part, tree) VALUES (?, ?)"
            source = found[0] if found else connection.execute(new, (part, tree)).lastrowid or 0
            names = [(source, name) for name in (*gone, *(text.document.name for text in texts))]
            connection.executemany("DELETE FROM documents WHERE source = ? AND name = ?", names)
            (_add_words if part == "words" else _add_trigrams)(connection, source, texts)
            move = "UPDATE sources SET change = ?, key = ?, seal = ?, newest = ? WHERE id = ?"
            connection.execute(move, (*mark, source))
            ((excess,),) = connection.execute("SELECT sum(dead) - sum(live) FROM sources")
            return bool(excess > DEAD_BYTES_IGNORED)

        if await self._file.write(work):
            await self.discard()
            raise NoIndexError("it was mostly dead")

    async def candidates(self, tree: str, need: Need, limit: int) -> tuple[Mark, dict[str, int]] | None:
        def work(connection: sqlite3.Connection) -> tuple[Mark, dict[str, int]]:
            if not (source := _source(connection, "trigrams", tree)):
                return Mark(), {}
            rows = connection.execute(
                "SELECT name, size FROM trigrams CROSS JOIN documents ON id = trigrams.rowid"
                " WHERE trigrams MATCH ? AND source = ? LIMIT ?",
                (_expression(need), source[0], limit + 1),
            ).fetchall()
            return source[1], dict(rows)

        mark, found = await self._file.read(work) or (Mark(), {})
        return (mark, found) if len(found) <= limit else None

    async def best(
        self, scopes: Sequence[Scope], terms: Sequence[str], rank: Callable[[Counts], Sequence[tuple[float, int, int]]]
    ) -> list[Hit]:
        def work(connection: sqlite3.Connection) -> list[Hit] | None:
            counts, by_source = Counts(), {}
            for scope in scopes:
                if not (source := _source(connection, "words", scope.tree)):
                    return None
                by_source[source[0]] = scope
                _count(connection, source[0], scope, terms, counts)
            hits = []
            for score, file, passage in rank(counts):
                ((owner, *fields),) = connection.execute(
                    f"SELECT source, {DOCUMENT_COLUMNS} FROM documents WHERE id = ?", (file,)
                )
                hits.append(Hit(by_source[owner], Document(*fields), passage, score))
            return hits

        if (hits := await self._file.read(work)) is None:
            raise NoIndexError("it was discarded meanwhile")
        return hits

    async def damage(self) -> list[str]:
        def work(connection: sqlite3.Connection) -> list[str]:
            found = [row[0] for row in connection.execute("PRAGMA integrity_check(3)") if row[0] != "ok"]
            for table in ("trigrams", "words"):
                connection.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
            return found

        return await self._file.read(work) or []

    async def discard(self) -> None:
        await self._file.discard()

    def do_without_disk(self) -> None:
        self._file.on_disk = self._file.spoilt = False

    def close(self) -> None:
        self._file.close()


def _prepare(connection: sqlite3.Connection) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE {table}")


def _source(connection: sqlite3.Connection, part: Part, tree: str) -> tuple[int, Mark] | None:
    query = "SELECT id, change, key, seal, newest FROM sources WHERE part = ? AND tree = ?"
    row = connection.execute(query, (part, tree)).fetchone()
    return (row[0], Mark(*row[1:])) if row else None


def _add(connection: sqlite3.Connection, source: int, document: Document, passages: int = 0, terms: int = 0) -> int:
    insert = f"INSERT INTO documents (source, {DOCUMENT_COLUMNS}, passages, terms) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    return connection.execute(insert, (source, *document, passages, terms)).lastrowid or 0


def _add_trigrams(connection: sqlite3.Connection, source: int, texts: Sequence[Text]) -> None:
    rows = [(_add(connection, source, text.document), literals.folded(searchable(text.data) or b"")) for text in texts]
    connection.executemany("INSERT INTO trigrams (rowid, text) VALUES (?, ?)", rows)


def _add_words(connection: sqlite3.Connection, source: int, texts: Sequence[Text]) -> None:
    rows = []
    for text in texts:
        passages = passages_of(text)[:_LAST_PASSAGE]
        lengths = [passage.total() for passage in passages]
        first = _add(connection, source, text.document, len(passages), sum(lengths)) << _PASSAGE_BITS
        for number, (passage, length) in enumerate(zip(passages, lengths, strict=True), first):
            tokens = " ".join([f"{source}_{term}_{times}" for term, times in passage.items()])
            rows.append((number << _LENGTH_BITS | min(length, LONGEST_PASSAGE), tokens))
    connection.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)


def _count(connection: sqlite3.Connection, source: int, scope: Scope, terms: Sequence[str], counts: Counts) -> None:
    found = {term: _postings(connection, f"{source}_{term}_") for term in terms}
    if scope.whole:
        sums = connection.execute("SELECT files, passages, terms FROM sources WHERE id = ?", (source,)).fetchone()
        lengths: dict[int, int] = {}
        for files in in_chunks(sorted({posting[0] for postings in found.values() for posting in postings})):
            query = f"SELECT id, name, terms FROM documents WHERE id IN ({placeholders(files)})"
            lengths |= {file: length for file, name, length in connection.execute(query, files) if scope.keep(name)}
    else:
        query = "SELECT id, passages, terms, name FROM documents WHERE source = ? AND name >= ? AND name < ?"
        rows = connection.execute(query, (source, scope.prefix, paths.end_of(scope.prefix)))
        kept = [row for row in rows if row[1] and scope.keep(row[3])]
        lengths = {row[0]: row[2] for row in kept}
        sums = len(kept), sum(row[1] for row in kept), sum(lengths.values())
    counts.add(sums, lengths, found)


def _postings(connection: sqlite3.Connection, start: str) -> list[Posting]:
    # A row for each token takes half the time of a row for each passage.
    query = "SELECT term, group_concat(doc) FROM postings WHERE term >= ? AND term <= ? GROUP BY term"
    return [
        (row >> (_PASSAGE_BITS + _LENGTH_BITS), row >> _LENGTH_BITS & _LAST_PASSAGE, row & LONGEST_PASSAGE, times)
        for token, rows in connection.execute(query, (start, f"{start}:"))
        for times in [int(token.removeprefix(start))]
        for row in map(int, rows.split(","))
    ]


def _expression(need: Need) -> str:
    """Without positions FTS5 cannot look for a phrase, so a string is asked for by trigrams spread along it."""
    if not isinstance(need, str):
        return "(" + (" AND " if isinstance(need, AllOf) else " OR ").join(map(_expression, need.parts)) + ")"
    last = len(need) - 3
    trigrams = {need[start : start + 3] for start in (*range(0, last, last // _MOST_TRIGRAMS + 1), last)}
    return "(" + " AND ".join('"' + trigram.replace('"', '""') + '"' for trigram in sorted(trigrams)) + ")"
