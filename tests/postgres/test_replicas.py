"""Several servers on one database."""

import asyncio

import pytest

from agentshelf import ShelfError
from agentshelf.storage import lock, tokens
from agentshelf.storage.postgres import locks
from tests.server.test_subscriptions import FILES, Subscriber
from tests.server.wire import PATIENCE, Caller, Process, call, head_of, writes_held

pytestmark = pytest.mark.filterwarnings("ignore:resources/(un)?subscribe is removed")


async def test_a_token_a_write_and_a_revocation_on_one_replica_hold_on_the_other(shelf):
    shelf.route = "http-stateless"
    watcher, here = await Subscriber.to(shelf, f"{FILES}a.md"), await shelf.web()
    there = await Process.http(shelf)
    token, secret = await tokens.create(here.store.database, "ann")
    caller = Caller(shelf, there.url, secret)
    written = head_of((await caller.post(call("write_file", path="a.md", content="one\n"))).json())
    assert await watcher.next() == f"{FILES}a.md"
    await watcher.agent.write("a.md", "two\n", version=written["version"])
    await tokens.revoke(here.store.database, token.id)
    assert await caller.status() == 401


async def test_a_busy_tree_holds_up_no_other_and_says_so_in_the_end(shelf, monkeypatch):
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")
    async with writes_held(shelf), asyncio.timeout(PATIENCE):
        await bob.write("a.md")
        assert await ann.paths() == []
        monkeypatch.setattr(lock, "WAIT_SECONDS", 0.1)
        assert await ann.code("write_file", path="a.md", content="x") == "busy"
    await ann.write("a.md")


async def test_moves_in_opposite_directions_do_not_deadlock(shelf):
    shelf.configure("workspace: {shared: {east: east, west: west}}")

    async def shuttle(name, *ends):
        agent, (here, there) = await shelf.agent(name), (f"shared/{end}/{name}.md" for end in ends)
        await agent.write(here)
        return agent, here, there

    async def run(agent, here, there):
        for _ in range(20):
            await agent.move(here, there)
            here, there = there, here

    shuttles = [await shuttle("ann", "east", "west"), await shuttle("bob", "west", "east")]
    await asyncio.gather(*(run(*each) for each in shuttles))
    assert sorted(await shuttles[0][0].paths()) == ["shared/east/ann.md", "shared/west/bob.md"]


async def test_a_real_folder_has_its_history_in_the_database(shelf):
    notes = shelf.folder("notes", {"a.md": "mine\n"})
    shelf.configure(f"workspace: {{shared: {{notes: {{folder: '{notes}', mode: write}}}}}}")
    ann = await shelf.agent()
    moved = await ann.move("shared/notes/a.md", "a.md")
    assert not (notes / "a.md").exists()
    await (await shelf.agent()).undo(moved)
    assert (notes / "a.md").read_text() == "mine\n"


async def test_a_replica_that_stands_still_loses_its_lock_and_its_write(shelf, ann, monkeypatch):
    monkeypatch.setattr(locks, "STANDSTILL_SECONDS", 0.2)
    frozen = await shelf.view()

    async def stand_still():
        async with frozen.store.database.transaction(["agents/ann"]) as transaction:
            await transaction.execute("UPDATE shelf SET erased = 1")
            monkeypatch.undo()
            await ann.write("a.md")

    with pytest.raises(ShelfError, match=r"[Nn]othing was changed"):
        await stand_still()
    assert await frozen.store.database.fetch("SELECT erased FROM shelf") == [(0,)]
    assert await ann.paths() == ["a.md"]


async def test_a_replica_on_a_read_only_database_is_not_ready(shelf, ann):
    await ann.write("a.md")
    shelf.url += "?default_transaction_read_only=on"
    shelf.configure("")
    assert (await Caller(shelf, (await shelf.web()).url).http.get("/readiness")).status_code == 503
    reader = await shelf.agent()
    assert (await reader.lines("a.md"), await reader.code("delete_file", path="a.md")) == (["x"], "unavailable")
