"""A process that freezes while it works on an index holds up no one for long."""

import asyncio
import os
import sqlite3
from contextlib import AsyncExitStack, closing

import pytest

from agentshelf import ShelfError, open_shelf
from agentshelf.search.index import file
from agentshelf.search.index.interface import Mark, NoIndexError
from agentshelf.storage import lock

pytestmark = pytest.mark.skipif(os.name == "nt", reason="On Windows a lock's file cannot be taken from its holder.")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "FROZEN_SECONDS", 0.15)
    monkeypatch.setattr(lock, "SIGN_OF_LIFE_SECONDS", 0.02)
    monkeypatch.setattr("agentshelf.search.index.indexer.Indexer.work_when_idle", lambda self: None)
    return request.getfixturevalue("store_url") if request.param == "postgres" else tmp_path / "shelf.db"


async def hold_and_freeze(stack, tables):
    """Take a lock, and stop the task that gives its signs of life."""
    before = asyncio.all_tasks()
    assert await stack.enter_async_context(tables.writing(0))
    (signs,) = asyncio.all_tasks() - before
    signs.cancel()


async def found(shelf, word):
    return [hit.path for hit in (await shelf.workspace().recall(word)).passages]


async def test_a_frozen_holder_loses_its_locks_and_can_write_no_more(store):
    async with open_shelf(store=store) as frozen, open_shelf(store=store) as other:
        await other.workspace().write_file("a.md", "walrus")
        assert await found(other, "walrus") == ["a.md"]
        await other.workspace().write_file("b.md", "narwhal")
        index = frozen._indexer.index
        with pytest.raises((NoIndexError, ShelfError)):  # noqa: PT012
            async with AsyncExitStack() as stack:
                await hold_and_freeze(stack, index)
                await hold_and_freeze(stack, frozen._indexer.embedder.store.tables)
                results = [await found(other, "narwhal"), (await other.forget("a.md")).count]
                await index.update("words", "agents/default", [], [], Mark())
        assert results == [["b.md"], 1]
        assert await found(frozen, "narwhal") == ["b.md"]


async def test_a_holder_that_is_only_slow_keeps_its_lock(store, monkeypatch):
    monkeypatch.setattr(lock, "FROZEN_SECONDS", 0.6)
    async with open_shelf(store=store) as slow, open_shelf(store=store) as other, slow._indexer.index.writing(0):
        async with other._indexer.index.writing(1) as held:
            assert not held
        await slow._indexer.index.update("words", "agents/default", [], [], Mark())


async def test_one_that_froze_inside_a_transaction_on_the_index_is_left_behind(store, monkeypatch):
    monkeypatch.setattr(file, "_WAIT_SECONDS", 0.2)
    async with open_shelf(store=store) as frozen, open_shelf(store=store) as other, AsyncExitStack() as stack:
        await other.workspace().write_file("a.md", "walrus")
        await other.workspace().write_file("b.md", "narwhal")
        assert await found(other, "walrus") == ["a.md"]
        if isinstance(store, str):
            snapshot = await stack.enter_async_context(frozen._store.database.snapshot())
            await snapshot.fetch("SELECT * FROM index_documents")
        else:
            await hold_and_freeze(stack, frozen._indexer.index)
            stack.enter_context(closing(sqlite3.connect(f"{store}-index"))).execute("BEGIN EXCLUSIVE")
        assert await found(other, "narwhal") == ["b.md"]
        assert (await other.forget("a.md")).count == 1
        assert await found(other, "walrus") == []
