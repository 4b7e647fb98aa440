"""Which files a recall keeps to, which come last, and which line of a passage is its best."""

import os

import pytest

from agentshelf import ShelfError, open_workspace
from tests.search.test_recall import files


@pytest.mark.both_stores
@pytest.mark.parametrize("config", ["", "workspace: {folder: docs}"])
async def test_since_keeps_to_files_that_changed_after_a_moment(shelf, config):
    shelf.configure(config)
    shelf.folder("docs", {})
    ann = await shelf.agent()
    first = (await ann.write("Old.md", "boiler 1200\n"))["change"]
    second = (await ann.write("New.md", "boiler 7731\n"))["change"]
    assert await files(ann, "boiler", since=first) == ["New.md"]
    assert await files(ann, "boiler", since=str(second)) == []
    assert sorted(await files(ann, "boiler", since="2h")) == ["New.md", "Old.md"]
    assert "without glob, since or tag" in (await ann.ok("recall", query="boiler", since="2999-01-01")).notes
    await ann.edit("Old.md", "1200", "1300")
    assert await files(ann, "boiler", since=second) == ["Old.md"]
    assert await ann.code("recall", query="boiler", since="lately") == "bad_argument"


async def test_since_goes_by_the_date_of_a_file_that_another_program_saved(shelf):
    shelf.configure("workspace: {folder: docs}")
    docs = shelf.folder("docs", {"old.md": "boiler\n", "new.md": "boiler\n"})
    os.utime(docs / "old.md", (1e9, 1e9))
    assert await files(await shelf.agent(), "boiler", since="2020-01-01") == ["new.md"]


def test_the_command_takes_since(scratch):
    scratch.run("write", "old.md", stdin=b"boiler\n")
    scratch.run("write", "new.md", stdin=b"boiler\n")
    assert scratch.run("recall", "boiler", "--since", 1).out == "new.md:1-1\t0.58\t<time>\n  boiler\n"


def test_starter_files_come_last_until_they_are_changed(scratch):
    def found(limit):
        rows = scratch.run("recall", "tasks", "--limit", limit).out.splitlines()
        return [row.partition(":")[0] for row in rows if not row.startswith(" ")]

    scratch.run("init", "--template", "agent")
    scratch.run("write", "a.md", stdin=b"One task among a great many other words. " + b"Lorem ipsum. " * 40)
    assert found(1) == ["a.md"]
    assert "tasks/README.md" in found(8)[1:]
    scratch.run("write", "tasks/README.md", stdin=b"Tasks, tasks, tasks.\n")
    assert found(2) == ["tasks/README.md", "a.md"]


async def test_the_best_line_has_the_rarest_words():
    async with open_workspace(store="memory") as workspace:
        await workspace.write_file("a.md", "\r\n# House\r\n- the gate code\r\n- the boilers hum\r\n- a code\r\n")
        await workspace.write_file("b.md", "code\n")
        queries = ["boiler code", "gate code", "house"]
        assert [(await workspace.recall(query)).passages[0].line for query in queries] == [4, 3, 2]


async def test_an_unknown_language_is_refused_with_the_likely_one():
    with pytest.raises(ShelfError, match=r"no language called germn.*german"):
        async with open_workspace(store="memory", config={"recall": {"language": "germn"}}):
            pass
