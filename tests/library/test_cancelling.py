"""A write whose caller has given up."""

import asyncio
import gc
import threading
from contextlib import suppress

import anyio
import pytest

from agentshelf import ShelfError, open_workspace
from agentshelf.storage.trees.folder.writer import FolderWriter
from tests.server.wire import writes_held


@pytest.mark.parametrize("behind", ["the store's lock", "another write to the folder"])
async def test_a_queued_write_to_a_folder_is_called_off(shelf, behind):
    vault = shelf.folder("vault", {})
    async with open_workspace(store=shelf.store, config={"workspace": {"folder": str(vault)}}) as ws:
        async with writes_held(shelf):
            first = asyncio.create_task(ws.write_file("first.md", "x"))
            second = asyncio.create_task(ws.write_file("second.md", "x"))
            await asyncio.sleep(0.2)
            cancelled = [second] if behind == "another write to the folder" else [first, second]
            for call in cancelled:
                call.cancel()
        await asyncio.gather(first, second, return_exceptions=True)
        await ws.write_file("last.md", "x")
    expected = ["last.md"] if first in cancelled else ["first.md", "last.md"]
    assert sorted(file.name for file in vault.iterdir()) == expected


async def test_a_write_that_fails_after_its_caller_has_gone_prints_nothing(shelf, monkeypatch, caplog):
    begun, go_on = threading.Event(), threading.Event()

    def fail(writer, steps):
        begun.set()
        go_on.wait(30)
        raise ShelfError("storage", "The disk is full.")

    monkeypatch.setattr(FolderWriter, "apply", fail)
    async with open_workspace(store=shelf.store, config={"workspace": {"folder": str(shelf.folder("v", {}))}}) as ws:
        call = asyncio.create_task(ws.write_file("a.md", "x"))
        await asyncio.to_thread(begun.wait, 30)
        call.cancel()
        await asyncio.gather(call, return_exceptions=True)
        go_on.set()
    del call
    gc.collect()
    assert caplog.records == []


@pytest.mark.both_stores
async def test_a_cancel_scope_leaves_no_lock_held_and_no_half_of_a_move(shelf):
    async with open_workspace(store=shelf.url or shelf.store) as ws:
        for name in "abc":
            await ws.write_file(f"0/{name}.md", name)
        for number in range(1, 40):
            (folder,) = [entry.path for entry in (await ws.list_files(".")).entries]
            with anyio.move_on_after(number / 5000):
                await ws.move_file(folder, str(number))
            # This waits for a move that is still being committed.
            await ws.delete_file("none.md")
        assert (await ws.list_files()).count == 3


@pytest.mark.both_stores
async def test_closing_ends_though_other_tasks_keep_writing(shelf):
    written = []

    async def keep_writing(ws, path):
        with suppress(ShelfError):
            while True:
                await ws.write_file(path, "line", append=True)
                written.append(path)

    async with asyncio.timeout(60):
        async with open_workspace(store=shelf.url or shelf.store) as ws:
            writers = [asyncio.create_task(keep_writing(ws, path)) for path in ("a.md", "b.md")]
            while len(set(written)) < 2:
                await asyncio.sleep(0.01)
        await asyncio.gather(*writers)
    async with open_workspace(store=shelf.url or shelf.store) as ws:
        for path in ("a.md", "b.md"):
            assert (await ws.read_text(path)).text.count("line") == written.count(path)
