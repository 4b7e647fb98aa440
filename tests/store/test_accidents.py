"""Files of a store that are deleted, moved or overwritten while it is open, and stores that cannot be written."""

import asyncio
import os
import shutil
import sqlite3
from contextlib import AsyncExitStack, closing
from pathlib import Path

import pytest

from agentshelf import ShelfError, open_shelf, open_workspace
from agentshelf.storage.sqlite import database, guard

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows lets no one delete or move a file that is open")


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(database, "WATCH_SECONDS", 0.01)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "shelf.db"


async def files_in(store):
    """The names in a store, which must be sound."""
    async with open_shelf(store=store) as shelf:
        assert (await shelf.check()).damage == []
        return sorted(entry.path for entry in (await shelf.workspace().list_files()).entries)


async def refusal(shelf):
    with pytest.raises(ShelfError) as caught:
        await shelf.workspace().write_file("refused.md", "x")
    return caught.value.message


@pytest.mark.parametrize("pattern", ["shelf.db-*", "shelf.db-wal", "shelf.db-shm", "shelf.db-lock"])
async def test_deleted_side_files_lose_nothing(store, pattern):
    async with open_shelf(store=store) as first, open_shelf(store=store) as second:
        await first.workspace().write_file("a.md", "only in the WAL")
        for file in store.parent.glob(pattern):
            file.unlink()
        # It opens only once both have saved the WAL and let go.
        async with open_workspace(store=store) as newcomer:
            await newcomer.write_file("b.md", "x")
            for shelf in (first, second):
                assert "Restart agentshelf" in await refusal(shelf)
                assert (await shelf.workspace().read_file("b.md")).text == "x"
                assert "Restart agentshelf" in await refusal(shelf)
            with pytest.raises(ShelfError, match="deleted or replaced while in use"):
                await first.check()
    assert await files_in(store) == ["a.md", "b.md"]


async def test_no_one_opens_a_store_whose_latest_writes_a_stuck_process_has(store, monkeypatch):
    monkeypatch.setattr(database, "WATCH_SECONDS", 1000)
    monkeypatch.setattr(guard, "LET_GO_SECONDS", 0)
    async with open_workspace(store=store) as stuck:
        await stuck.write_file("a.md", "x")
        Path(f"{store}-wal").unlink()
        with pytest.raises(ShelfError, match="Stop every agentshelf"):
            await files_in(store)
    assert await files_in(store) == ["a.md"]


@pytest.mark.parametrize("is_replaced", [False, True])
async def test_a_deleted_store_is_saved_beside_its_place(store, tmp_path, is_replaced):
    async with open_shelf(store=store) as first, open_shelf(store=store) as second:
        await first.workspace().write_file("a.md", "x")
        await first.backup(tmp_path / "backup.db")
        await second.workspace().write_file("b.md", "x")
        if is_replaced:
            (tmp_path / "backup.db").replace(store)
        else:
            store.unlink()
        async with open_shelf(store=store) as newcomer:
            await newcomer.workspace().write_file("c.md", "x")
            assert "moved, deleted or replaced" in await refusal(first)
            (rescued,) = tmp_path.glob("shelf-rescued-*.db")
            assert rescued.name in "".join((await newcomer.check()).notes)
    assert await files_in(store) == (["a.md", "c.md"] if is_replaced else ["c.md"])
    assert await files_in(rescued) == ["a.md", "b.md"]


async def test_a_moved_store_takes_its_latest_writes_along_and_works_again_when_back(store, tmp_path):
    async with open_shelf(store=store) as shelf:
        await shelf.workspace().write_file("a.md", "x")
        away = store.rename(tmp_path / "away.db")
        assert "moved, deleted or replaced" in await refusal(shelf)
        assert await files_in(away) == ["a.md"]
        away.rename(store)
        await shelf.workspace().write_file("b.md", "x")
    assert await files_in(store) == ["a.md", "b.md"]


@pytest.mark.parametrize("later", [["b.md"], []])
@pytest.mark.parametrize("pattern", ["nothing", "shelf.db-*"])
async def test_a_backup_that_is_copied_over_the_store_is_noticed_and_stays_whole(store, tmp_path, later, pattern):
    async with open_shelf(store=store) as shelf:
        await shelf.workspace().write_file("a.md", "x")
        await shelf.backup(tmp_path / "backup.db")
    async with open_shelf(store=store) as first, open_shelf(store=store) as second:
        for path in later:
            await first.workspace().write_file(path, "x" * 20_000)
        for file in tmp_path.glob(pattern):
            file.unlink()
        shutil.copyfile(tmp_path / "backup.db", store)
        assert "copied over the store" in await refusal(second)
        assert await files_in(store) == ["a.md"]
        assert "Restart agentshelf" in await refusal(first)
    assert await files_in(store) == ["a.md"]
    async with open_shelf(store=store) as shelf:
        assert ("was overwritten while in use" in "".join((await shelf.check()).notes)) == bool(later)


@pytest.mark.parametrize("is_emptied", [False, True])
async def test_no_write_is_acknowledged_on_top_of_a_wal_that_has_lost_its_end(store, is_emptied):
    wal = Path(f"{store}-wal")
    async with open_workspace(store=store) as workspace:
        await workspace.write_file("a.md", "x")
    async with open_shelf(store=store) as first, open_shelf(store=store) as second:
        await first.workspace().write_file("b.md", "x")
        earlier = wal.read_bytes()
        await first.workspace().write_file("c.md", "x")
        wal.write_bytes(b"" if is_emptied else earlier)
        for shelf in (second, first):
            assert "or one of them was emptied" in await refusal(shelf)
    assert await files_in(store) == ["a.md"]
    async with open_shelf(store=store) as shelf:
        assert "".join((await shelf.check()).notes).count("was overwritten while in use") == 1


async def test_a_wal_that_a_crash_left_is_used_only_with_its_own_file(store, tmp_path, monkeypatch):
    monkeypatch.setattr(guard, "LET_GO_SECONDS", 0)
    async with open_shelf(store=store) as shelf:
        await shelf.workspace().write_file("a.md", "x")
        await shelf.backup(tmp_path / "backup.db")
        await shelf.workspace().write_file("b.md", "x")
        for crashed in (tmp_path / "kept", tmp_path / "mixed"):
            crashed.mkdir()
            for file in tmp_path.glob("shelf.db*"):
                shutil.copy(file, crashed)
    assert await files_in(tmp_path / "kept/shelf.db") == ["a.md", "b.md"]
    shutil.copyfile(tmp_path / "backup.db", tmp_path / "mixed/shelf.db")
    with pytest.raises(ShelfError, match="belongs to the one before"):
        await files_in(tmp_path / "mixed/shelf.db")


async def test_checkpoints_erasing_and_touching_are_no_accidents(store):
    async with open_shelf(store=store) as first, open_shelf(store=store) as second, AsyncExitStack() as reading:
        for number in range(12):
            for shelf in (first, second):
                await shelf.workspace().write_file(f"{number}.md", os.urandom(number * 3000).hex(), append=True)
            if number == 1:
                snapshot = await reading.enter_async_context(first._store.database.snapshot())
                await snapshot.fetch("SELECT * FROM shelf")
            if number == 5:
                await reading.aclose()
            if number == 8:
                await second.forget("7.md")
            with closing(sqlite3.connect(store)) as other:
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")
            os.utime(store)
            await asyncio.sleep(0)
    assert len(await files_in(store)) == 11
