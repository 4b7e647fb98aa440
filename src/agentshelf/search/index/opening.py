"""Opening the index that belongs to a store."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agentshelf.config.settings import RecallSettings
from agentshelf.search.documents.cache import Cache, SqliteCache
from agentshelf.search.documents.reader import Documents
from agentshelf.search.index.indexer import Indexer
from agentshelf.search.index.interface import Index
from agentshelf.search.index.sqlite import SqliteIndex
from agentshelf.search.meaning.sqlite import SqliteTables
from agentshelf.search.meaning.vectors import Tables
from agentshelf.storage.database import Database
from agentshelf.storage.sqlite.database import SqliteDatabase
from agentshelf.storage.store import Store


@asynccontextmanager
async def open_indexer(store: Store, settings: RecallSettings) -> AsyncIterator[Indexer]:
    index, texts, vectors = await _open_parts(store.database, settings.language)
    indexer = Indexer(store.database, index, vectors, Documents(store.database, texts), store.version_of, settings)
    async with indexer.running():
        yield indexer


async def _open_parts(database: Database, language: str) -> tuple[Index, Cache, Tables]:
    """The index, the texts of documents and the vectors, each of the kind that suits the database."""
    if isinstance(database, SqliteDatabase):
        return SqliteIndex(database.file, language), SqliteCache(database.file), SqliteTables(database.file)
    # Not at the top, as they need an extra.
    from agentshelf.search.documents.postgres import PostgresCache
    from agentshelf.search.index.postgres import PostgresIndex
    from agentshelf.search.meaning.postgres import PostgresTables
    from agentshelf.storage.postgres import PostgresDatabase

    assert isinstance(database, PostgresDatabase)
    index = PostgresIndex(database, language)
    await index.prepare()
    return index, PostgresCache(database), PostgresTables(database)
