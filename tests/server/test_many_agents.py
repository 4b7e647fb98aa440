"""A server with many agents, who come and go while it runs."""

import asyncio
import gc
from datetime import timedelta

import pytest

from agentshelf.search.index import indexer
from agentshelf.server.handlers import _Handlers
from agentshelf.server.http import recent
from agentshelf.server.http.auth import Caller as KnownCaller
from agentshelf.storage import tokens
from tests.server.wire import PATIENCE, Caller, call, head_of


@pytest.mark.both_stores
async def test_a_token_works_at_once_and_ends_with_its_time_or_its_agent(shelf):
    web, library = await shelf.web(), await shelf.library()
    token, secret = await library.create_token("newcomer", expires=timedelta(hours=1))
    short, lasting = Caller(shelf, web.url, secret), Caller(shelf, web.url, await web.token("newcomer"))
    assert head_of((await short.post(call("write_file", path="a.md", content="tea"))).json())["ok"]
    stream = await short.session()

    async with web.store.database.transaction([]) as transaction:
        await transaction.execute("UPDATE tokens SET expires = created WHERE id = ?", token.id)
    refused = await short.post()
    assert (refused.status_code, "expired" in refused.text) == (401, True)
    assert await stream.next() is None
    assert (await lasting.post()).status_code == 200
    await library.erase_agent("newcomer")
    assert (await lasting.post()).status_code == 401
    assert await tokens.listed(web.store.database) == []


async def test_the_server_forgets_quiet_agents_but_not_the_streams_that_one_has_open(shelf, monkeypatch):
    monkeypatch.setattr(recent, "MOST_KEPT", 2)
    monkeypatch.setattr(recent, "LEAST_SECONDS", 0)
    shelf.configure("limits: {open_streams: 1}")
    web = await shelf.web()
    listener = Caller(shelf, web.url, await web.token("listener"))
    await listener.session()
    for number in range(8):
        token = await web.token(f"visitor {number}")
        assert (await listener.post(Authorization=f"Bearer {token}")).status_code == 200
    gc.collect()
    names = {each.agent.name for each in gc.get_objects() if type(each) is KnownCaller}
    names |= {each._agent for each in gc.get_objects() if type(each) is _Handlers}
    assert {name for name in names if name.startswith("visitor")} == {"visitor 6", "visitor 7"}
    async with asyncio.timeout(PATIENCE):
        assert (await listener.http.get("/sse")).status_code == 429


def test_a_caller_is_not_forgotten_before_its_allowance_is_full_again(monkeypatch):
    monkeypatch.setattr(recent, "LEAST_SECONDS", 3600)
    kept = recent.Recent()
    for number in range(2 * recent.MOST_KEPT):
        kept.get(number, lambda: {"spent"})
    assert kept.get(0, set) == {"spent"}


@pytest.mark.both_stores
async def test_the_indexer_looks_only_at_trees_that_change_and_keeps_no_trigrams_of_small_ones(shelf, monkeypatch):
    monkeypatch.setattr(indexer, "TREES_AT_START", 2)
    monkeypatch.setattr(indexer, "SMALL_TREE_FILES", 1)
    library = await shelf.library()
    for name in "abcd":
        await library.workspace(name).write_file("a.md", "walrus\n")
    background, batches = library._indexer, []
    index_batch = background._index_batch

    async def note_batch(part, tree, patience):
        batches.append(f"{part} of {tree}")
        return await index_batch(part, tree, patience)

    async def look():
        batches.clear()
        await background._note_changes()
        await background._catch_up()
        return batches

    monkeypatch.setattr(background, "_index_batch", note_batch)
    monkeypatch.setattr(indexer, "_IDLE_SECONDS", 0)
    assert await look() == ["words of agents/d", "words of agents/c"]
    assert await look() == []
    await library.workspace("a").write_file("b.md", "seal\n")
    assert await look() == ["words of agents/a", "trigrams of agents/a"]
    assert await background.candidates(library._store.database, "agents/a", "walrus") == {"a.md": 7}
    assert await background.candidates(library._store.database, "agents/b", "walrus") is None
    assert await look() == []
