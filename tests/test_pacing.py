"""An agent whose calls keep others waiting has to rest. The rests are recorded here, and not waited for."""

import asyncio
import os
import time
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest
from mcp.shared.exceptions import MCPError

from agentshelf import ShelfError, open_shelf, open_workspace
from agentshelf.globs import compile_glob, compile_in_pieces
from agentshelf.offload import Job, debts, pacing, shares, upkeep
from agentshelf.offload.starts import StartQueue
from agentshelf.storage.locked_tree import LockedTree
from tests.effort import slow

LARGE = "x" * 3_000_000
LONG_GLOB = "notes/{plan,budget,travel/2026}/**/{minutes,agenda,a-draft-of-the-letter}-*.{md,txt}"


@pytest.fixture
async def rests(monkeypatch):
    """The seconds of each rest that was taken. No agent owes any at first."""
    taken, fresh = [], shares.Shares()

    async def record(seconds):
        taken.append(seconds)

    monkeypatch.setattr(fresh, "sleep", record)
    monkeypatch.setattr(shares, "current", lambda: fresh)
    # However slow the machine is, others count as being at work.
    monkeypatch.setattr(debts, "_AT_WORK_SECONDS", 3600)
    return taken


def costing(seconds):
    async def work():
        pacing.charge(seconds)
        return seconds

    return work


async def test_only_repeated_costs_beside_an_ordinary_agent_are_rested_for(rests):
    for _ in range(3):
        assert await pacing.paced("ann", costing(1)) == 1
    assert rests == []
    await pacing.paced("bob", costing(0))
    await pacing.paced("cat", costing(0.25))
    assert rests == []
    await pacing.paced("cat", costing(0.25))
    # Thirty-nine times the quarter of a second before.
    assert rests == [pytest.approx(9.75, abs=2)]
    await pacing.paced("cat", costing(0.5))
    await pacing.paced("cat", costing(0.5))
    assert rests[0] < rests[1] <= 20

    rests.clear()
    await pacing.paced("cat", costing(0))
    await pacing.paced("cat", costing(0.006))
    assert len(rests) >= 1
    assert max(rests) < 10


async def test_time_on_the_event_loop_counts_and_so_does_a_call_that_fails(rests):
    async def spin():
        for _ in range(2):
            end = time.thread_time() + 0.05
            while time.thread_time() < end:
                pass
            await asyncio.sleep(0)
        raise KeyError

    await pacing.paced("bob", costing(0))
    for _ in range(2):
        with pytest.raises(KeyError):
            await pacing.paced("ann", spin)
    assert len(rests) == 1


async def test_a_short_call_does_not_pay_for_a_whole_tick_of_a_coarse_clock(rests, monkeypatch):
    clocks = SimpleNamespace(thread_time=count(step=0.016).__next__, perf_counter=count(step=0.001).__next__)
    monkeypatch.setattr(pacing, "time", clocks)
    for agent in ("bob", "ann", "ann", "ann"):
        await pacing.paced(agent, costing(0))
    assert rests == []


async def test_the_calls_of_an_agent_in_debt_start_one_by_one(rests, monkeypatch):
    monkeypatch.setattr(pacing, "_BETWEEN_STARTS_SECONDS", 3600)
    await pacing.paced("bob", costing(0))
    await pacing.paced("ann", costing(1))
    may_end = asyncio.Event()
    first, second = (asyncio.create_task(pacing.paced("ann", work)) for work in (may_end.wait, costing(0)))
    await asyncio.create_task(pacing.paced("bob", costing(0)))
    assert not second.done()
    may_end.set()
    await asyncio.gather(first, second)

    monkeypatch.setattr(pacing, "_BETWEEN_STARTS_SECONDS", 0)
    endless = asyncio.create_task(pacing.paced("ann", asyncio.Event().wait))
    await asyncio.create_task(pacing.paced("ann", costing(0)))
    assert endless.cancel()
    await asyncio.wait([endless])


async def test_neither_the_newest_call_nor_the_oldest_waits_for_a_whole_burst(rests, monkeypatch):
    monkeypatch.setattr(pacing, "_BETWEEN_STARTS_SECONDS", 3600)
    await pacing.paced("bob", costing(0))
    await pacing.paced("ann", costing(1))
    started = []

    async def work(number):
        started.append(number)
        await asyncio.sleep(0)

    await asyncio.gather(*(pacing.paced("ann", partial(work, number)) for number in range(6)))
    assert started == [0, 5, 1, 4, 2, 3]


async def test_a_cancelled_call_passes_its_turn_to_start_on():
    queue = StartQueue()
    await queue.acquire()
    oldest, given_the_turn, newest = (asyncio.create_task(queue.acquire()) for _ in range(3))
    await asyncio.sleep(0)
    newest.cancel()
    queue.release()
    given_the_turn.cancel()
    await asyncio.wait_for(oldest, 30)
    assert given_the_turn.cancelled()
    queue.release()
    await asyncio.wait_for(queue.acquire(), 30)


async def test_a_paced_call_can_be_cancelled(rests):
    never = asyncio.get_running_loop().create_future()
    call = asyncio.create_task(pacing.paced("ann", lambda: asyncio.wait_for(never, 3600)))
    await asyncio.sleep(0)
    call.cancel()
    await asyncio.wait([call])
    assert call.cancelled()
    assert never.cancelled()


async def test_a_server_paces_small_appends_to_a_large_file_and_large_requests_that_fail(shelf, rests):
    shelf.route = "http-stateless"
    await shelf.put({"large.txt": LARGE})
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")
    await bob.write("a.md")
    for _ in range(3):
        await ann.ok("write_file", path="large.txt", content="y", append=True)
    assert rests
    rests.clear()
    assert await ann.code("write_file", path="../large.txt", content=LARGE) == "bad_path"
    assert rests
    assert await shelf.bytes_of("large.txt") == f"{LARGE}\ny\ny\ny".encode()


class HeldRests:
    """Rests that last until the test ends them. `begun` gets an event for each, to be set."""

    def __init__(self):
        self.begun = asyncio.Queue()

    async def sleep(self, seconds):
        end = asyncio.Event()
        self.begun.put_nowait(end)
        await end.wait()

    async def next(self):
        return await asyncio.wait_for(self.begun.get(), 30)


@pytest.fixture
async def in_debt(rests, monkeypatch):
    """Ann owes a long rest while Bob is at work. Only her rests before large work are taken."""
    await pacing.paced("bob", costing(0))
    await pacing.paced("ann", costing(100))
    held = HeldRests()
    monkeypatch.setattr(debts, "_MOST_OWED_SECONDS", 3600)
    monkeypatch.setattr(debts.Debts, "rest_after", lambda *arguments: 0)
    monkeypatch.setattr(shares.current(), "sleep", held.sleep)
    return held


@pytest.fixture
async def files(tmp_path):
    async with open_shelf(store=tmp_path / "shelf.db") as shelf:
        workspace = shelf.workspace("ann")
        await workspace.write_file("large.txt", f"{LARGE}\n")
        yield workspace


def by_ann(work, *arguments, **options):
    return asyncio.create_task(pacing.paced("ann", partial(work, *arguments, **options)))


async def test_large_changes_rest_one_after_another_before_they_are_made(files, in_debt):
    appends = [by_ann(files.write_file, "large.txt", "y\n", append=True) for _ in range(3)]
    for made in range(3):
        end = await in_debt.next()
        while sum(append.done() for append in appends) < made:
            await asyncio.sleep(0.01)
        # They block neither the write lock nor their agent's small changes.
        await asyncio.wait_for(by_ann(files.write_file, f"small-{made}.md", "x\n"), 30)
        assert in_debt.begun.empty()
        assert (await files.read_text("large.txt")).text == f"{LARGE}\n" + "y\n" * made
        end.set()
    await asyncio.gather(*appends)
    assert (await files.read_text("large.txt")).text == f"{LARGE}\ny\ny\ny\n"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "new.txt", "content": LARGE}),
        ("write_file", {"path": "large.txt", "content": "y", "append": True}),
        ("edit_file", {"path": "large.txt", "old": "x\n", "new": "y\n"}),
        ("move_file", {"path": "large.txt", "to": "moved.txt"}),
        ("delete_file", {"path": "large.txt"}),
        ("undo_change", {"change": 1}),
    ],
    ids=["create", "append", "edit", "move", "delete", "undo"],
)
async def test_a_large_change_whose_turn_never_comes_is_busy_and_can_be_made_later(
    files, in_debt, monkeypatch, tool, arguments
):
    monkeypatch.setattr(shares, "QUEUE_SECONDS", 0.01)
    async with shares.current().of("ann").large:
        with pytest.raises(ShelfError, match="changed nothing") as refusal:
            await by_ann(getattr(files, tool), **arguments)
    assert refusal.value.code == "busy"
    # The first in line is not refused, however long its own rest is.
    later = by_ann(getattr(files, tool), **arguments)
    end = await in_debt.next()
    await asyncio.sleep(0.02)
    end.set()
    assert (await asyncio.wait_for(later, 60)).change == 2


async def test_a_change_reads_no_large_file_before_its_rest(files, in_debt, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(LockedTree, "files")
        move = by_ann(files.move_file, "large.txt", "moved.txt")
        end = await in_debt.next()
    end.set()
    assert (await asyncio.wait_for(move, 60)).change == 2


async def test_a_large_request_whose_turn_never_comes_is_told_why_and_a_small_one_goes_through(
    shelf, in_debt, monkeypatch
):
    monkeypatch.setattr(shares, "QUEUE_SECONDS", 0.01)
    shelf.route = "http-stateless"
    ann, web = await shelf.agent("ann"), await shelf.web()
    async with shares.current().of("ann").large, open_workspace(url=web.url, token=await web.token("ann")) as remote:
        with pytest.raises(MCPError, match="one at a time"):
            await ann.ok("write_file", path="large.txt", content=LARGE)
        with pytest.raises(ShelfError, match="one at a time") as refusal:
            await remote.write_file("large.txt", LARGE)
        assert refusal.value.code == "busy"
        assert (await remote.write_file("small.txt", "x")).change == 1


async def test_a_large_write_rests_once_before_its_request_and_not_again(shelf, rests):
    shelf.route = "http-stateless"
    ann, web = await shelf.agent("ann"), await shelf.web()
    await pacing.paced("bob", costing(0))
    await pacing.paced("ann", costing(1))
    await ann.ok("write_file", path="a.txt", content=LARGE)
    async with open_workspace(url=web.url, token=await web.token("ann")) as remote:
        await remote.write_file("b.txt", LARGE)
    assert rests == [20, 20]


async def test_reading_a_large_file_counts_though_it_is_done_in_a_thread(files, rests, monkeypatch):
    monkeypatch.setattr(pacing, "time", SimpleNamespace(thread_time=float, perf_counter=float))
    await pacing.paced("bob", costing(0))
    await pacing.paced("ann", costing(1))
    await by_ann(files.read_bytes, "large.txt")
    assert len(rests) == 1


@slow
async def test_a_long_scan_leaves_the_servers_process_only_while_others_are_at_work(rests):
    assert await Job("ann").scan(2, os.getpid) == os.getpid()
    await pacing.paced("bob", costing(0))
    assert await Job("ann").scan(0.5, os.getpid) == os.getpid()
    assert await Job("ann").scan(2, os.getpid) != os.getpid()


async def test_other_work_goes_on_while_a_long_glob_is_compiled():
    other = asyncio.create_task(asyncio.sleep(0))
    glob = await compile_in_pieces(LONG_GLOB)
    assert other.done()
    assert glob.prefix == "notes/"
    for key in ("notes/plan/minutes-1.md", "notes/travel/2026/may/june/a-draft-of-the-letter-.txt"):
        assert glob.matches(key)
    for key in ("notes/travel/minutes-1.md", "plan/minutes-1.md", "notes/plan/minutes-1.md/a", "notes/plan/agenda.md"):
        assert not glob.matches(key)
    assert compile_glob(LONG_GLOB, covering=True).matches("notes/plan/minutes-1.md/a")


@slow
async def test_long_upkeep_is_done_in_another_process():
    assert await upkeep(0, os.getpid) == os.getpid()
    assert await upkeep(100, os.getpid) != os.getpid()
