"""A database that goes away, and comes back."""

import asyncio
import os
import signal

import pytest

from agentshelf import ShelfError, open_workspace
from agentshelf.storage.postgres import pool, receipts
from agentshelf.storage.postgres.connection import Connection
from agentshelf.storage.postgres.failures import UnreachableError
from tests.cluster import Cluster
from tests.rig import Shelf
from tests.server.test_subscriptions import FILES, Subscriber
from tests.server.wire import PATIENCE, Caller, call

pytestmark = pytest.mark.filterwarnings("ignore:resources/(un)?subscribe is removed")


@pytest.fixture
async def own(tmp_path, postgres_installed):
    """A shelf on a server that the test may stop."""
    with Cluster() as cluster:
        shelf = Shelf(tmp_path, cluster=cluster, url=cluster.new_database())
        async with shelf.stack:
            yield shelf


async def test_calls_fail_while_it_is_down_and_work_again_without_a_restart(own):
    agents = []
    for own.route in ("stdio-handshake", "http-handshake", "http-stateless", "sse-handshake"):
        agents.append(await own.agent())
    watcher = await Subscriber.to(own, f"{FILES}log.md")
    web = await own.web()
    caller = Caller(own, web.url, await web.token("ann"))

    await asyncio.to_thread(own.cluster.stop)
    async with asyncio.timeout(PATIENCE):
        for agent in agents:
            assert await agent.code("write_file", path="log.md", content="lost", append=True) == "unavailable"
            assert await agent.code("search_files", pattern="lost") == "unavailable"
    assert [(await caller.http.get(route)).status_code for route in ("/health", "/readiness")] == [200, 503]
    assert await caller.status() == 503
    assert await caller.status(call("write_file", path="big.md", content="x" * 2**20)) == 503
    assert "cannot be reached" in (await asyncio.to_thread(own.run, "ls", status=1)).err

    await asyncio.to_thread(own.cluster.start)
    for agent in agents:
        await agent.write("log.md", "kept", append=True)
    assert await agents[0].lines("log.md") == ["kept"] * 4
    assert await watcher.next() == f"{FILES}log.md"
    assert (await caller.http.get("/readiness")).status_code == 200


async def test_a_restart_between_two_calls_goes_unnoticed(own):
    ann = await own.agent()
    await asyncio.gather(*(ann.write(f"{number}.md") for number in range(5)))
    own.cluster.stop()
    own.cluster.start()
    await ann.write("after.md")
    assert len(await ann.paths()) == 6


@pytest.mark.skipif(os.name == "nt", reason="needs SIGSTOP")
async def test_a_server_that_freezes_is_given_up_on(own, monkeypatch):
    monkeypatch.setattr(pool, "_SLOW_SECONDS", 0)
    monkeypatch.setattr("agentshelf.storage.postgres.connection.CONNECT_SECONDS", 1)
    ann = await own.agent()
    await ann.write("a.md")
    processes = [
        own.cluster.process.pid,
        *map(int, own.cluster.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'agentshelf'").split()),
    ]
    try:
        for process in processes:
            os.kill(process, signal.SIGSTOP)
        async with asyncio.timeout(PATIENCE):
            codes = await asyncio.gather(*(ann.code("write_file", path=f"{n}.md", content="x") for n in range(40)))
    finally:
        for process in processes:
            os.kill(process, signal.SIGCONT)
    assert set(codes) == {"unavailable"}
    assert await ann.paths() == ["a.md"]


@pytest.mark.parametrize("arrived", [True, False])
async def test_a_commit_whose_answer_is_lost_is_reported_as_what_it_was(url, monkeypatch, arrived):
    run = Connection.run

    async def cut(connection, *statements):
        if statements[-1] != "COMMIT":
            return await run(connection, *statements)
        if arrived:
            await run(connection, *statements)
        connection.close()
        raise UnreachableError

    async with open_workspace(store=url) as workspace:
        await workspace.write_file("log.md", "one\n")
        monkeypatch.setattr(Connection, "run", cut)
        (outcome,) = await asyncio.gather(workspace.write_file("log.md", "two\n", append=True), return_exceptions=True)
        text = (await workspace.read_file("log.md")).text
    if arrived:
        assert (outcome.change, text) == (2, "one\ntwo\n")
    else:
        assert (outcome.code, text) == ("unavailable", "one\n")
        assert "nothing was changed" in outcome.message


async def test_a_commit_that_cannot_be_asked_about_is_owned_up_to(own, monkeypatch):
    commit = receipts.commit

    async def as_it_stops(connection):
        own.cluster.stop()
        await commit(connection)

    async with open_workspace(store=own.url) as workspace:
        monkeypatch.setattr(receipts, "SETTLE_SECONDS", 0.2)
        monkeypatch.setattr(receipts, "commit", as_it_stops)
        with pytest.raises(ShelfError, match="may or may not have been made"):
            await workspace.write_file("a.md", "x")
