"""Work on a few files of a stored tree must not go through all of it."""

import math
from collections import Counter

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


async def undo_an_append(ws):
    appended = await ws.write_file("z/last.md", "y", append=True)
    await ws.undo_change(appended.change)


CALLS = {
    "read": lambda ws: ws.read_file("z/last.md"),
    "rare word": lambda ws: ws.search_files("quokka"),
    "recall": lambda ws: ws.recall("quokka"),
    "folder": lambda ws: ws.list_files("z/**"),
    "history": lambda ws: ws.file_history("z/last.md"),
    "create": lambda ws: ws.write_file("z/new.md", "x"),
    "append": lambda ws: ws.write_file("z/last.md", "x", append=True),
    "edit": lambda ws: ws.edit_file("z/last.md", old="quokka", new="wombat"),
    "undo": undo_an_append,
    "delete": lambda ws: ws.delete_file("z/last.md"),
}


async def steps_of_calls(folder, monkeypatch):
    """How many steps SQLite takes in the store for each call, in a tree that has these files and is indexed."""
    steps = Counter()
    async with open_shelf(store="memory") as shelf:
        ws = shelf.workspace()
        await shelf.import_files(folder)
        await ws.write_file("z/last.md", "A quokka.\n")
        for part in ("trigrams", "words"):
            await shelf._indexer.index_changes(part, "agents/default", math.inf)
        (connection,) = shelf._store.database._connections
        # On the event loop, a query has a handler of its own.
        monkeypatch.setattr(connection, "_is_worth_a_try", lambda sql: False)
        for name, call in CALLS.items():
            connection._raw.set_progress_handler(lambda name=name: steps.update([name]), 1)
            await call(ws)
    return steps


async def test_calls_on_one_file_take_no_more_steps_in_a_larger_tree(scratch, monkeypatch):
    small, large = [
        await steps_of_calls(scratch.folder(str(count), {f"a/{n}.md": "kale" for n in range(count)}), monkeypatch)
        for count in (200, 1000)
    ]
    assert list(small) == list(CALLS)
    # A scan takes several steps for each of the 800 more files.
    assert {name: large[name] - small[name] for name in CALLS if large[name] - small[name] >= 800} == {}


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
