"""The index looks after itself, and holds nothing that the store does not."""

import asyncio
import logging
import os
import shutil
import stat
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime

import pytest

from agentshelf import ShelfError, open_workspace
from agentshelf.access.rights import Access
from agentshelf.operations import forget
from agentshelf.operations.check import check
from agentshelf.search.index import indexer, sqlite
from agentshelf.search.index.interface import PARTS, NoIndexError
from agentshelf.storage import lock
from agentshelf.transfer.backup import backup
from tests.search.conftest import TREE, in_index, index_all, index_file
from tests.search.test_recall import files


def holders(shelf, text):
    """The index's files that hold a text. The store's own must not be opened while this process uses it."""
    return [file.name for file in shelf.store.parent.glob("*-index*") if text in file.read_bytes().lower()]


async def test_an_idle_server_builds_the_index_and_builds_it_again_if_it_is_lost(shelf, monkeypatch):
    monkeypatch.setattr(indexer, "LOOK_SECONDS", 0.01)
    await shelf.put({"a.md": "walrus\n", "b.md": "seal\n"})
    view = await shelf.view()
    for _ in range(2):
        async with asyncio.timeout(60):
            while await view.indexer.candidates(view.reader, TREE, "walrus") != {"a.md": 7}:
                await asyncio.sleep(0.01)
        async with view.indexer.index.writing(60):
            index_file(shelf).unlink()


@pytest.mark.parametrize(("failure", "lines"), [(ValueError("no luck"), 2), (NoIndexError("no luck"), 1)])
async def test_background_indexing_logs_a_failure_and_goes_on(shelf, monkeypatch, caplog, failure, lines):
    monkeypatch.setattr(indexer, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(indexer, "_AFTER_FAILURE_SECONDS", 0.01)
    caplog.set_level(logging.INFO, indexer.__name__)
    failures, update = [failure] * 4, sqlite.SqliteIndex.update

    async def fail_at_first(*arguments):
        if failures:
            raise failures.pop()
        await update(*arguments)

    monkeypatch.setattr(sqlite.SqliteIndex, "update", fail_at_first)
    await shelf.put({"a.md": "walrus\n"})
    view = await shelf.view()
    async with asyncio.timeout(60):
        while await view.indexer.candidates(view.reader, TREE, "walrus") != {"a.md": 7}:
            await asyncio.sleep(0.01)
    assert (failures, caplog.text.count("Background indexing")) == ([], lines)
    assert "no luck" in caplog.text


async def test_writing_and_searching_make_no_index(shelf, ann):
    await ann.write("a.md", "walrus\n")
    assert await ann.grep("walrus") == ["a.md:1:walrus"]
    assert not index_file(shelf).exists()


async def test_one_process_indexes_at_a_time_and_holds_up_no_write(shelf, ann):
    one, other = [(await shelf.view()).indexer.index for _ in range(2)]
    async with one.writing(0) as first, other.writing(0) as second:
        assert (first, second) == (True, False)
        await ann.write("a.md", "walrus\n")
        assert await ann.grep("walrus") == ["a.md:1:walrus"]


async def test_the_index_is_private_and_out_of_reach_of_a_mount(shelf):
    shelf.configure("workspace: {shared: {data: {folder: data}}}")
    ann = await shelf.agent()
    await ann.write("a.md", "walrus\n")
    assert await files(ann, "walrus") == ["a.md"]
    assert await ann.paths() == ["a.md"]
    assert await ann.code("read_file", path="shared/data/shelf.db-index") == "bad_path"
    assert os.name == "nt" or stat.S_IMODE(index_file(shelf).stat().st_mode) == 0o600


@pytest.mark.parametrize("harm", ["garbage", "cut", "format", "table"])
async def test_a_damaged_index_is_made_anew(shelf, ann, harm):
    await ann.write("a.md", "walrus\n")
    await index_all(await shelf.view())
    if harm in ("garbage", "cut"):
        index_file(shelf).write_bytes(b"?" * 9000 if harm == "garbage" else index_file(shelf).read_bytes()[:9000])
    else:
        in_index(shelf, "PRAGMA user_version = 99" if harm == "format" else "DROP TABLE documents")
    assert await ann.grep("walrus") == ["a.md:1:walrus"]
    assert await files(ann, "walrus") == ["a.md"]
    assert in_index(shelf, "SELECT name FROM documents") == [("a.md",)]


async def test_recall_works_where_the_index_cannot_be_written(shelf, ann):
    await ann.write("a.md", "walrus\n")
    index_file(shelf).with_name("shelf.db-index-lock").mkdir()
    assert await files(ann, "walrus") == ["a.md"]
    assert await ann.grep("walrus") == ["a.md:1:walrus"]
    assert not index_file(shelf).exists()


@pytest.mark.parametrize("since", ["writes", "an erasure"])
async def test_an_index_is_not_trusted_with_a_store_that_went_back_to_a_backup(tmp_path, since):
    store, copy = tmp_path / "shelf.db", tmp_path / "copy.db"
    async with open_workspace(store=store, agent="ann") as workspace:
        view = workspace._view
        await workspace.write_file("a.md", "walrus\n")
        await workspace.write_file("b.md", "seal\n")
        await backup(view.store, str(copy))
        if since == "writes":
            await workspace.edit_file("a.md", "walrus", "badger")
        else:
            await forget.forget_text(view, "walrus", None)
        await index_all(view)
    shutil.copy(copy, store)
    async with open_workspace(store=store, agent="ann") as workspace:
        await workspace.write_file("c.md", "otter\n")
        assert [line.path for line in (await workspace.search_files("walrus")).lines] == ["a.md"]
        assert [passage.path for passage in (await workspace.recall("walrus")).passages] == ["a.md"]


@pytest.mark.parametrize("since", ["an edit", "a deletion"])
async def test_an_unfinished_index_is_not_trusted_with_a_backup_from_after_its_mark(tmp_path, monkeypatch, since):
    store, copy = tmp_path / "shelf.db", tmp_path / "copy.db"
    monkeypatch.setattr(indexer, "BATCH_FILES", 1)
    async with open_workspace(store=store, agent="ann") as workspace:
        await workspace.write_file("a.md", "walrus\n")
        await backup(workspace._view.store, str(copy))
        await (workspace.edit_file("a.md", "walrus", "badger") if since == "an edit" else workspace.delete_file("a.md"))
        for part in PARTS:
            assert await workspace._view.indexer._index_batch(part, TREE, patience=60)
    shutil.copy(copy, store)
    async with open_workspace(store=store, agent="ann") as workspace:
        assert [line.path for line in (await workspace.search_files("walrus")).lines] == ["a.md"]
        assert [passage.path for passage in (await workspace.recall("walrus")).passages] == ["a.md"]


@pytest.mark.parametrize("how", ["text", "path", "prune"])
async def test_erasing_reaches_the_index(shelf, ann, how):
    await shelf.put({"a.md": "Xylophoning\n", "b.md": "seal\n"})
    owner = await shelf.view(access=Access.of_owner)
    await index_all(owner)
    assert holders(shelf, b"ylophon") == ["shelf.db-index"]
    if how == "text":
        await forget.forget_text(owner, "Xylophoning", None)
    elif how == "path":
        await forget.forget_files(owner, await forget.files_to_forget(owner, "a.md"))
    else:
        await ann.ok("delete_file", path="a.md")
        await forget.prune(owner, datetime.max.replace(tzinfo=UTC))
    assert holders(shelf, b"ylophon") == []
    assert [await files(ann, query) for query in ("xylophone", "seal")] == [[], ["b.md"]]
    assert holders(shelf, b"ylophon") == []


@pytest.mark.parametrize("held_from", ["the start", "the commit"])
async def test_an_erasure_that_cannot_reach_the_index_says_what_is_left_to_do(shelf, ann, monkeypatch, held_from):
    await shelf.put({"a.md": "Xylophoning\n"})
    owner, other = await shelf.view(access=Access.of_owner), await shelf.view()
    transaction = owner.store.database.transaction

    async def index_and_hold():
        await index_all(other)
        await holding.enter_async_context(other.indexer.index.writing(0))

    @asynccontextmanager
    async def write_later(trees):
        await index_and_hold()
        async with transaction(trees) as begun:
            yield begun

    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.05)
    async with AsyncExitStack() as holding:
        if held_from == "the start":
            await index_and_hold()
        else:
            monkeypatch.setattr(owner.store.database, "transaction", write_later)
        with pytest.raises(ShelfError) as caught:
            await forget.forget_files(owner, await forget.files_to_forget(owner, "a.md"))
    assert holders(shelf, b"ylophon") == ["shelf.db-index"]
    if held_from == "the start":
        assert ("erased" in caught.value.message, await ann.paths()) == (False, ["a.md"])
    else:
        assert ("It is erased" in caught.value.message, await ann.paths()) == (True, [])
        shelf.run(*caught.value.message.split("`")[1].split()[1:], "--yes")
        assert holders(shelf, b"ylophon") == []


@pytest.mark.parametrize(
    "harm",
    [
        "DELETE FROM documents WHERE id = 1",
        "UPDATE sources SET seal = 'other'",
        "UPDATE trigrams_data SET block = x'ffff' WHERE id > 10",
    ],
)
async def test_check_finds_a_faulty_index_and_discards_it(shelf, harm):
    await shelf.put({"a.md": "walrus\n"})
    view = await shelf.view()
    await index_all(view)
    await shelf.put({"a.md": "seal\n", "b.md": "otter\n"} if "seal" in harm else {"b.md": "otter\n"})
    assert (await check(view)).notes == []
    in_index(shelf, harm)
    report = await check(view)
    assert (report.damage, len(report.notes)) == ([], 1)
    assert not index_file(shelf).exists()


async def test_dead_revisions_do_not_pile_up(shelf, ann, monkeypatch):
    monkeypatch.setattr(sqlite, "DEAD_BYTES_IGNORED", 20)
    await ann.write("a.md", "walrus 0\n")
    for n in range(12):
        await ann.edit("a.md", str(n), str(n + 1))
        assert await files(ann, "walrus") == ["a.md"]
        assert in_index(shelf, "SELECT count(*) FROM postings WHERE term LIKE '%walrus%'")[0][0] <= 4
