"""Costly work has a deadline and a share for each agent, can be cancelled, and stays out of the write lock."""

import asyncio
import gc
import os
import random
import time
import weakref
from contextlib import suppress
from functools import partial

import pytest

from agentshelf import ShelfError, open_shelf
from agentshelf.offload import Job, jobs, shares, stop_jobs, workers
from tests.effort import slow

SHORT, LONG = 0.1, 100
"""Estimates that put a step in each lane."""

FOR_EVER = partial(time.sleep, 3600)


@pytest.fixture
def started(monkeypatch):
    """A queue that gets the process of each worker that is given a step."""
    # One that an earlier test left idle may have ended since, and its step would be given out twice.
    workers._close_idle()
    processes, run_in = asyncio.Queue(), workers._run_in

    def watched(worker, *arguments):
        processes.put_nowait(worker._process)
        return run_in(worker, *arguments)

    monkeypatch.setattr(workers, "_run_in", watched)
    return processes


async def cancel(*tasks):
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def test_long_work_holds_up_only_its_own_agents_long_work_and_is_killed_when_cancelled(started):
    first, second = (asyncio.create_task(Job("ann").run(LONG, FOR_EVER)) for _ in range(2))
    process = await started.get()
    assert await Job("ann").run(SHORT, len, "abc") == 3
    assert await Job("ann").scan(SHORT, len, "abc") == 3
    assert started.empty()
    assert await Job("bob").run(LONG, os.getpid) != os.getpid()
    await cancel(second, first)
    assert await asyncio.to_thread(process.wait, 30)
    with pytest.raises(ValueError, match="invalid literal"):
        await Job("ann").run(LONG, int, "x")


async def test_work_and_waiting_each_have_a_deadline(started, monkeypatch):
    monkeypatch.setattr(jobs, "DEADLINE_SECONDS", 0.05)
    monkeypatch.setattr(shares, "QUEUE_SECONDS", 0.01)
    calls = [Job("ann", "Do less.").run(LONG, FOR_EVER) for _ in range(2)]
    running, waiting = await asyncio.gather(*calls, return_exceptions=True)
    assert (running.code, waiting.code) == ("too_large", "busy")
    assert running.message.endswith("was stopped. Do less.")
    assert await asyncio.to_thread(started.get_nowait().wait, 30)


async def test_the_steps_that_wait_hold_only_so_much_memory(started, monkeypatch):
    monkeypatch.setattr(shares, "_UNMEASURED_STEPS", 1)
    monkeypatch.setattr(shares, "_MOST_WAITING_BYTES", 250_000)
    for _ in range(2):
        running = asyncio.create_task(Job("ann").run(LONG, FOR_EVER))
        await started.get()
        *waiting, refused = (asyncio.create_task(Job("ann").run(LONG, len, bytes(100_000))) for _ in range(4))
        with pytest.raises(ShelfError, match="Too many of your costly calls"):
            await refused
        assert not any(task.done() for task in waiting)
        assert await Job("ann").run(SHORT, len, bytes(100_000)) == 100_000
        await cancel(*waiting, running)


async def test_a_worker_that_dies_or_a_server_that_stops_fails_the_call(started, monkeypatch):
    monkeypatch.setattr(workers, "_idle", {})
    monkeypatch.setattr(shares, "_of_loops", {})
    with pytest.raises(ShelfError, match="The system stopped the work"):
        await Job("ann").run(LONG, os._exit, 1)
    calls = asyncio.gather(*(Job("ann").run(LONG, FOR_EVER) for _ in range(2)), return_exceptions=True)
    await asyncio.sleep(0)
    stop_jobs()
    assert [error.code for error in await calls] == ["unavailable"] * 2


@pytest.mark.both_stores
@pytest.mark.parametrize("interruptions", [1, 3])
async def test_what_was_worked_out_outside_the_lock_loses_nothing_that_came_meanwhile(
    shelf, monkeypatch, interruptions
):
    """After three interruptions the work is done under the lock."""
    async with open_shelf(store=shelf.url or shelf.store) as opened:
        ws = opened.workspace()
        first = await ws.write_file("a.md", "# A\none\n\n# B\ntwo\n\n# C\nthree\n\n# Log\nstart\n")
        appended, left, outcome = [], 0, Job._outcome

        async def interrupted(job, estimate, step):
            nonlocal left
            result = await outcome(job, estimate, step)
            if left:
                # It would wait for ever if the lock were held.
                before, left = left, 0
                appended.append(f"line {len(appended)}\n")
                await asyncio.wait_for(ws.write_file("a.md", appended[-1], append=True), 30)
                left = before - 1
            return result

        monkeypatch.setattr(jobs, "_WHILE_HOLDING", -1)
        monkeypatch.setattr(Job, "_outcome", interrupted)
        section = await ws.read_file("a.md", section="C")
        merged = "# A\nONE\n\n# B\ntwo\n\n# C\nthree\n\n# Log\nstart\n"
        for call in (
            partial(ws.edit_file, "a.md", "two", "TWO"),
            partial(ws.write_file, "a.md", merged, version=first.version, merge=True),
            partial(ws.write_file, "a.md", "# C\nTHREE\n", section="C", version=section.version),
        ):
            left = interruptions
            last = await call()
            assert not left
        left = interruptions
        await ws.undo_change(last.change)
        left = 0
        text = (await ws.read_text("a.md")).text
        assert text == "# A\nONE\n\n# B\nTWO\n\n# C\nthree\n\n# Log\nstart\n" + "".join(appended)
        assert len(appended) == 4 * interruptions


async def test_a_call_that_failed_keeps_no_file_until_the_garbage_is_collected(monkeypatch):
    monkeypatch.setattr(jobs, "_WHILE_HOLDING", -1)
    made = weakref.WeakSet()

    class WatchedJob(Job):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            made.add(self)

    monkeypatch.setattr("agentshelf.operations.edit.Job", WatchedJob)
    async with open_shelf(store="memory") as opened:
        await opened.workspace().write_file("a.md", "one\n")
        gc.disable()
        try:
            with suppress(ShelfError):
                await opened.workspace().edit_file("a.md", "two", "three")
            assert not made
        finally:
            gc.enable()


@slow
async def test_a_costly_search_and_a_recall_of_large_files_run_in_workers(started, monkeypatch):
    # On a busy machine, a worker gets little of the processor, and recall would stop waiting for it.
    monkeypatch.setattr("agentshelf.access.indexed.INDEXING_SECONDS", 600)
    async with open_shelf(store="memory") as opened:
        ws = opened.workspace()
        await ws.write_file("line.txt", "".join(random.Random(1).choices("abcdefghij ", k=1_000_000)))
        search = asyncio.create_task(ws.search_files(r"[a-e].{1000}.{1000}.{1000}\d"))
        process = await started.get()
        await ws.write_file("a.md", "walrus\n" + "\n" * 500_000)
        shares.current().of("default").spend(1)
        assert [passage.path for passage in (await ws.recall("walrus")).passages] == ["a.md"]
        assert not search.done()
        await cancel(search)
        assert await asyncio.to_thread(process.wait, 30)
