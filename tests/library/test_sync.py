"""The blocking twin of the library."""

import inspect
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import agentshelf
from agentshelf import ShelfError, sync


def public_names(cls):
    return {name for name in dir(cls) if not name.startswith("_")}


@pytest.mark.parametrize("name", ["Workspace", "Shelf", "Tools"])
def test_each_class_has_what_its_async_twin_has(name):
    ours, theirs = getattr(sync, name), getattr(agentshelf, name)
    lines = [f"{each} = _blocking(agentshelf.{name}.{each})" for each in public_names(theirs) - public_names(ours)]
    assert not lines, f"Add to the class {name} in src/agentshelf/sync.py: {', '.join(lines)}"
    assert public_names(ours) == public_names(theirs)
    for each in public_names(theirs):
        method, twin = getattr(ours, each), getattr(theirs, each)
        if callable(twin):
            assert method.__wrapped__ is twin
            assert not inspect.iscoroutinefunction(method)


@pytest.mark.parametrize("name", ["open_shelf", "open_workspace"])
def test_a_store_is_opened_with_the_same_arguments(name, monkeypatch):
    parameters = inspect.signature(getattr(agentshelf, name)).parameters
    assert inspect.signature(getattr(sync, name)).parameters == parameters
    given = {parameter: object() for parameter in parameters}

    def report(**named):
        raise LookupError(named)

    monkeypatch.setattr(agentshelf, name, report)
    with pytest.raises(LookupError) as caught, getattr(sync, name)(**given):
        pass
    assert caught.value.args == (given,)


@pytest.mark.both_stores
async def test_many_threads_share_a_shelf_inside_a_running_loop(scratch):
    with sync.open_shelf(store=scratch.url or scratch.store) as shelf, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: shelf.workspace(f"user {n % 2}").write_file("a", f"{n}\n", append=True), range(40)))
        odd = shelf.workspace("user 1")
        assert sorted(map(int, odd.read_text("a").text.split())) == list(range(1, 40, 2))
        assert [change.number for change in shelf.log(limit=3)] == [40, 39, 38]
        assert sync.Tools(odd).call("list_files").text.count("user 1") == 1
        with pytest.raises(ShelfError, match="cannot use the store that called it"):
            shelf.erase_agent("user 1", confirm=lambda question: odd.read_text("a"))
        with pytest.raises(ShelfError, match=r"agentshelf\.sync\.Tools"):
            agentshelf.Tools(odd)


def test_errors_pass_through_and_no_thread_is_left(tmp_path):
    threads = set(threading.enumerate())
    with pytest.raises(ShelfError, match="must be a file"), sync.open_workspace(store=tmp_path):
        pass
    with pytest.raises(ShelfError) as caught, sync.open_workspace(store=tmp_path / "shelf.db") as workspace:
        workspace.read_text("missing.md")
    assert caught.value.code == "not_found"
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
        assert not thread.is_alive()


def test_closing_under_busy_threads_keeps_every_write_that_returned(tmp_path):
    written, has_begun = [], threading.Event()

    def write_until_closed(name):
        with pytest.raises(ShelfError, match="The store is closed"):  # noqa: PT012
            while True:
                written.append(workspace.write_file(name, "x\n", append=True).change)
                has_begun.set()

    with ThreadPoolExecutor(4) as pool:
        with sync.open_workspace(store=tmp_path / "shelf.db") as workspace:
            writers = [pool.submit(write_until_closed, name) for name in "abcd"]
            has_begun.wait(30)
        for writer in writers:
            writer.result(30)
    with sync.open_shelf(store=tmp_path / "shelf.db") as shelf:
        assert sorted(change.number for change in shelf.log()) == sorted(written)


def test_a_program_that_forks_and_never_closes_its_store_ends(tmp_path):
    script = """
import contextlib, os, sys, agentshelf.sync
stack = contextlib.ExitStack()
workspace = stack.enter_context(agentshelf.sync.open_workspace(store=sys.argv[1]))
workspace.write_file("a.md", "tea")
if hasattr(os, "fork"):
    if os.fork() == 0:
        try:
            workspace.read_text("a.md")
        except agentshelf.ShelfError as error:
            print(error)
        sys.exit()
    os.wait()
"""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script, tmp_path / "shelf.db"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert ("Open it in each process" in done.stdout) == hasattr(os, "fork")


@pytest.mark.both_stores
@pytest.mark.parametrize("own", ["tree", "folder"])
async def test_every_method_of_a_closed_store_says_so(scratch, own):
    folder = scratch.folder("notes", {"a.md": "tea\n"})
    opening = {
        "store": scratch.url or scratch.store,
        "config": {"workspace": {own: {"tree": "t"}.get(own, str(folder))}},
    }
    async with agentshelf.open_shelf(**opening) as shelf:
        workspace = shelf.workspace()
    values = {"path": "a.md", "data": b"x", "change": 1, "since": 1, "at": 1, "older_than": "1d", "folder": folder}
    one_of_several = {
        "undo": {"change": 1},
        "read_file": {"path": "a.md"},
        "edit_file": {"path": "a.md", "old": "tea", "new": "milk"},
        "update_task": {"state": "done"},
    }

    async def use(method):
        parameters = inspect.signature(method).parameters.values()
        needed = [each.name for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD]
        extra = one_of_several.get(method.__name__, {})
        result = method(**{name: values.get(name, "text") for name in needed}, **extra)
        await (anext(result) if inspect.isasyncgen(result) else result)

    said = {}
    for thing in (shelf, workspace):
        for name in public_names(thing):
            try:
                await use(getattr(thing, name))
                said[name] = "nothing"
            except Exception as error:
                said[name] = repr(error)
    assert {name: text for name, text in said.items() if "The store is closed" not in text} == {}
    assert "The store is closed" in (await agentshelf.Tools(workspace).call("list_files")).text


def test_an_argument_that_is_not_a_number_is_not_taken_for_one_given_twice():
    with sync.open_workspace(store="memory") as workspace:
        answer = sync.Tools(workspace).call("read_file", '{"path": "a.md", "offset": NaN}')
    assert "offset must be a whole number." in answer.text
