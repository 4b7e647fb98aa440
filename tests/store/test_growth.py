"""Work on a few files of a stored tree must not go through all of it."""

import pytest

from agentshelf import open_shelf
from agentshelf.storage.sqlite.connection import Connection
from agentshelf.storage.trees import stored

BY_AGE = "files_newest_first"


@pytest.fixture
def plans(monkeypatch):
    """The lines of SQLite's plan for each query that has been made."""
    lines, fetch = [], Connection.fetch

    async def explaining(connection, sql, *parameters):
        if sql.startswith("SELECT"):
            lines.extend(row[-1] for row in await fetch(connection, f"EXPLAIN QUERY PLAN {sql}", *parameters))
        return await fetch(connection, sql, *parameters)

    monkeypatch.setattr(Connection, "fetch", explaining)
    return lines


async def test_indexing_a_batch_looks_its_files_up(scratch, plans):
    async with open_shelf(store="memory") as shelf:
        await shelf.import_files(scratch.folder("notes", {f"{number}.md": "kale" for number in range(100)}))
        plans.clear()
        assert await shelf._indexer._read_files("agents/default", [f"{number}.md" for number in range(100)])
        assert plans
        assert not [line for line in plans if BY_AGE in line]


async def test_a_small_folder_is_listed_by_its_keys_in_the_same_order_as_a_large_one(scratch, plans, monkeypatch):
    async with open_shelf(store="memory") as shelf:
        ws = shelf.workspace()
        await shelf.import_files(scratch.folder("top", dict.fromkeys(["a/2.md", "a/1.md", "a/é.md", "a/x.txt"], "")))
        for path in ("a/z.md", "b/1.md", "a/deep/m.md"):
            await ws.write_file(path, "")
        for most, goes_by_age in [(6, False), (5, True)]:
            monkeypatch.setattr(stored, "_SMALL_FOLDER", most)
            plans.clear()
            listed = [entry.path for entry in (await ws.list_files("a/**/*.md")).entries]
            assert listed == ["a/deep/m.md", "a/z.md", "a/1.md", "a/2.md", "a/é.md"]
            assert any(BY_AGE in line for line in plans) == goes_by_age
