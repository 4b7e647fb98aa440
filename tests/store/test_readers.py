"""Those who only read wait for no writer, need no right to write, and make no store."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from agentshelf import ShelfError, open_shelf, open_workspace
from agentshelf.internal.store import create_first_token
from agentshelf.storage import lock
from agentshelf.storage import store as opening

FORMAT_1 = Path(__file__).parent / "formats" / "1.db"


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_no_reader_waits_for_a_writer(tmp_path, database, request, monkeypatch):
    store = request.getfixturevalue("store_url") if database == "postgres" else tmp_path / "shelf.db"
    (tmp_path / "vault").mkdir()
    (tmp_path / "vault" / "MEMORY.md").write_text("saved by an editor", encoding="utf-8")
    config = {"workspace": {"shared": {"vault": {"folder": str(tmp_path / "vault")}}}}
    # A reader that waited as writers do would never end, and this test would time out.
    monkeypatch.setattr(lock, "WAIT_SECONDS", 3600)
    monkeypatch.setattr(lock, "BRIEF_SECONDS", 0.01)

    async def read_everything(shelf):
        workspace = shelf.workspace()
        assert (await workspace.read_file("shared/vault/MEMORY.md")).text == "saved by an editor"
        assert (await workspace.list_files()).count == 2
        assert (await workspace.recall("walrus")).count == 1
        assert "walrus" in await workspace.get_context()
        assert await create_first_token(shelf, "default") is None

    async with open_shelf(store=store, config=config) as writer, asyncio.timeout(60):
        await writer.workspace().write_file("MEMORY.md", "walrus")
        await writer.create_token("default")
        async with writer._store.database.transaction(None):
            await read_everything(writer)
            async with open_shelf(store=store, config=config) as reader:
                await read_everything(reader)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_command_that_only_reads_makes_no_store(scratch, database, request):
    store = request.getfixturevalue("url") if database == "postgres" else scratch.root / "new" / "shelf.db"
    for command in (["ls"], ["log"], ["context"], ["recall", "x"], ["tasks"], ["token", "list"]):
        scratch.run(*command, "--store", store)
    scratch.run("cat", "a.md", "--store", store, status=1)
    answer = scratch.run("context", "--hook", "claude-code", "--store", store, stdin=b"{}")
    assert json.loads(answer.out)["hookSpecificOutput"]["additionalContext"]
    if database == "postgres":
        tables = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"
        assert request.getfixturevalue("cluster").sql(tables, store) == "0"
    else:
        assert not store.parent.exists()


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """A folder that is taken for a read-only one. The tests may run as root, who can write anywhere."""
    folder = tmp_path / "read-only"
    folder.mkdir()
    monkeypatch.setattr(opening, "is_read_only", lambda file: file.parent == folder)
    return folder


@pytest.mark.parametrize("state", ["backup", "format 1", "crashed"])
async def test_a_store_that_cannot_be_written_is_read_checked_and_copied(disk, tmp_path, state):
    store = disk / "shelf.db"
    if state == "format 1":
        shutil.copy(FORMAT_1, store)
    else:
        async with open_shelf(store=tmp_path / "live.db") as shelf:
            await shelf.workspace().write_file("a.md", "x")
            if state == "backup":
                await shelf.backup(store)
            else:
                for suffix in ("", "-wal"):
                    shutil.copy(tmp_path / f"live.db{suffix}", f"{store}{suffix}")
    before = {file: file.read_bytes() for file in disk.iterdir()}
    async with open_shelf(store=store) as shelf:
        changes = [change async for change in shelf.log()]
        await shelf.backup(tmp_path / "copy.db")
        with pytest.raises(ShelfError, match="The store cannot be written"):
            await shelf.workspace().write_file("b.md", "x")
        assert {file: file.read_bytes() for file in disk.iterdir()} == before
        assert (await shelf.check()).damage == []
    async with open_shelf(store=tmp_path / "copy.db") as copy:
        assert [change async for change in copy.log()] == changes != []


async def test_one_who_cannot_write_sees_what_another_writes_meanwhile(disk, monkeypatch):
    store = disk / "shelf.db"

    async def names(workspace):
        return sorted(entry.path for entry in (await workspace.list_files()).entries)

    def as_its_owner():
        monkeypatch.setattr(opening, "is_read_only", lambda file: False)
        return open_workspace(store=store)

    async with open_shelf(store="memory") as shelf:
        await shelf.backup(store)
    async with open_workspace(store=store) as reader:
        assert await names(reader) == []
        async with as_its_owner() as owner:
            await owner.write_file("a.md", "x")
        assert await names(reader) == ["a.md"]
        async with as_its_owner() as owner:
            await owner.write_file("b.md", "x")
            assert await names(reader) == ["a.md", "b.md"]
