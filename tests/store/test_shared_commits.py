"""Writers of one process that queue, and so share a commit."""

import asyncio
import random
from contextlib import suppress
from functools import partial
from unittest import mock

import pytest

from agentshelf import ShelfError, open_shelf, open_workspace
from agentshelf.access.draft import make_change
from agentshelf.operations.write import Write, write
from agentshelf.storage import shared_commits
from agentshelf.storage.postgres import receipts
from agentshelf.storage.sqlite.connection import Connection

pytestmark = pytest.mark.both_stores


@pytest.fixture
async def ws(shelf, monkeypatch):
    monkeypatch.setattr(shared_commits, "OPEN_SECONDS", 60)
    async with open_workspace(store=shelf.url or shelf.store, config={"limits": {"tree_bytes": 10_000}}) as workspace:
        yield workspace


@pytest.fixture
def commits(shelf, monkeypatch):
    """A mock that every commit passes through."""
    owner = receipts if shelf.url else Connection
    commit, seen = owner.commit, mock.AsyncMock()

    async def watched(connection):
        await seen()
        await commit(connection)

    monkeypatch.setattr(owner, "commit", watched)
    return seen


async def outcomes(*calls):
    """`ok`, or the code of the error, for each of some calls that are made at once."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    return [getattr(each, "code", type(each).__name__) if isinstance(each, BaseException) else "ok" for each in results]


def append(ws, line):
    return ws.write_file("log.md", line, append=True)


async def test_none_is_answered_before_the_one_commit_and_each_sees_those_before_it(ws, commits):
    calls = [append(ws, "1"), ws.write_file("log.md", "over it"), ws.edit_file("log.md", "1", "2"), append(ws, "3")]
    tasks = [asyncio.create_task(call) for call in calls]
    answered_early = []

    async def look():
        await asyncio.sleep(0.05)
        answered_early.extend(task for task in tasks if task.done())

    commits.side_effect = look
    assert await outcomes(*tasks) == ["ok", "exists", "ok", "ok"]
    assert (commits.await_count, answered_early) == (1, [])
    assert [tasks[index].result().change for index in (0, 2, 3)] == [1, 2, 3]
    assert (await ws.read_text("log.md")).text.split() == ["2", "3"]


async def test_a_writer_that_fails_or_is_cancelled_takes_no_other_change_with_it(ws, commits):
    too_large = ws.write_file("large.md", "x" * 20_000)
    assert await outcomes(append(ws, "1"), too_large, append(ws, "2")) == ["ok", "too_large", "ok"]

    view = ws._view
    place = await view.place("cancelled.md", "add")

    async def cancelled_in_a_query(draft):
        await write(draft, place, Write("never"))
        asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        await draft.view.reader.fetch("WITH one AS (SELECT 1) SELECT * FROM one")
        await asyncio.Event().wait()

    cancelled = make_change(view, [place.mount], None, cancelled_in_a_query)
    assert await outcomes(append(ws, "3"), cancelled, append(ws, "4")) == ["ok", "CancelledError", "ok"]

    # The refusal rests on a change that is never committed, so it must not be given.
    full = ShelfError("storage", "The disk is full.")
    commits.side_effect = [full, full, None]
    assert await outcomes(ws.write_file("a.md", "first"), ws.write_file("a.md", "second")) == ["storage", "ok"]

    assert sorted((await ws.read_text("log.md")).text.split()) == ["1", "2", "3", "4"]
    assert (await ws.read_text("a.md")).text == "second"
    assert (await ws.list_files()).count == 2


async def test_a_commit_in_doubt_is_not_made_again(ws, commits):
    commits.side_effect = ShelfError("unavailable", "It may or may not have been made.")
    assert await outcomes(append(ws, "1"), append(ws, "2")) == ["unavailable"] * 2
    assert commits.await_count == 1


async def test_the_first_writer_can_be_cancelled_at_any_moment(ws):
    for steps in range(25):
        first, second = (asyncio.create_task(append(ws, line)) for line in (f"first-{steps}", f"second-{steps}"))
        for _ in range(steps):
            await asyncio.sleep(0)
        first.cancel()
        assert (await outcomes(first, second))[1] == "ok"
    lines = (await ws.read_text("log.md")).text.split()
    assert len(lines) == len(set(lines))
    assert [line for line in lines if "second" in line] == [f"second-{steps}" for steps in range(25)]


@pytest.mark.sqlite_only
async def test_a_full_disk_that_one_writer_passes_over_commits_no_part_of_another(shelf, monkeypatch):
    monkeypatch.setattr(shared_commits, "OPEN_SECONDS", 60)
    old, new = (random.Random(seed).randbytes(200_000) for seed in (1, 2))
    async with open_shelf(store=shelf.store) as opened:
        view = opened.workspace()._view
        large, small = await view.place("large.bin", "add"), await view.place("small.md", "add")
        await make_change(view, [large.mount], None, partial(write, place=large, request=Write(old)))
        # There is room for the new bytes, but not for keeping the old ones too. That statement is deferred.
        async with view.store.database.transaction(None) as writer:
            ((pages,),) = await writer.fetch("PRAGMA page_count")
            await writer.fetch(f"PRAGMA max_page_count = {pages + 70}")

        async def careless(draft):
            with suppress(ShelfError):
                await draft.view.reader.fetch("SELECT 1")
            await write(draft, small, Write("x", append=True))

        replace = partial(write, place=large, request=Write(new, overwrite=True))
        changes = [make_change(view, [large.mount], None, operation) for operation in (replace, careless)]
        assert await outcomes(*changes) == ["storage", "ok"]
        assert [file.data for file in await view.read_unchecked([large, small])] == [old, b"x"]
        assert (await opened.check()).damage == []
        assert len([change async for change in opened.log()]) == 2


async def test_no_writer_waits_while_the_outcome_of_an_earlier_commit_is_sought(ws, shelf, commits, monkeypatch):
    if not shelf.url:
        pytest.skip("SQLite always knows the outcome.")
    monkeypatch.setattr(shared_commits, "_COMMIT_SECONDS", 0.01)
    is_sought, is_found = asyncio.Event(), asyncio.Event()

    async def settle(pool, doubt):
        is_sought.set()
        await is_found.wait()
        raise doubt

    monkeypatch.setattr(receipts, "settle", settle)
    commits.side_effect = [receipts.DoubtError("lost"), None]
    in_doubt = asyncio.create_task(append(ws, "1"))
    await is_sought.wait()
    try:
        await asyncio.wait_for(append(ws, "2"), 30)
    finally:
        is_found.set()
    assert await outcomes(in_doubt) == ["unavailable"]
