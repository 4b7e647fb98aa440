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
from agentshelf.storage.sqlite.database import SqliteDatabase
from agentshelf.storage.store import Store


@asynccontextmanager
async def open_indexer(store: Store, settings: RecallSettings) -> AsyncIterator[Indexer]:
    index = await _index_of(store, settings.language)
    documents = Documents(store.database, _texts_of(store))
    indexer = Indexer(store.database, index, _vectors_of(store), documents, store.version_of, settings)
    async with indexer.running():
        yield indexer


async def _index_of(store: Store, language: str) -> Index:
    if isinstance(store.database, SqliteDatabase):
        return SqliteIndex(store.database.file, language)
    # Not at the top, as they need an extra.
    from agentshelf.search.index.postgres import PostgresIndex
    from agentshelf.storage.postgres import PostgresDatabase

    assert isinstance(store.database, PostgresDatabase)
    index = PostgresIndex(store.database, language)
    await index.prepare()
    return index


def _texts_of(store: Store) -> Cache:
    if isinstance(store.database, SqliteDatabase):
        return SqliteCache(store.database.file)
    from agentshelf.search.documents.postgres import PostgresCache
    from agentshelf.storage.postgres import PostgresDatabase

    assert isinstance(store.database, PostgresDatabase)
    return PostgresCache(store.database)


def _vectors_of(store: Store) -> Tables:
    if isinstance(store.database, SqliteDatabase):
        return SqliteTables(store.database.file)
    from agentshelf.search.meaning.postgres import PostgresTables
    from agentshelf.storage.postgres import PostgresDatabase

    assert isinstance(store.database, PostgresDatabase)
    return PostgresTables(store.database)
