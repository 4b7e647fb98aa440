"""Who is let in over HTTP, and as whom."""

import json
import os

import pytest

from agentshelf.storage import tokens
from tests.server.wire import HELLO, Caller, call, head_of, request

WEB_ROUTES = ["http-handshake", "http-stateless", "sse-handshake", "sse-stateless"]


@pytest.fixture
async def web(shelf):
    return await shelf.web()


@pytest.fixture
async def caller(shelf, web):
    return Caller(shelf, web.url, await web.token("ann"))


@pytest.mark.parametrize("route", WEB_ROUTES)
async def test_one_server_gives_each_agent_its_own_tools_instructions_and_files(shelf):
    shelf.configure("""
        agents:
          ann: {workspace: {shared: {plans: plans}}}
          bob: {tools: [read_file], tool_prefix: shelf_}
    """)
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")
    await ann.write("MEMORY.md", "tea\n")
    assert set(await bob.tools()) == {"shelf_get_context", "shelf_read_file"}
    assert "write_file" in await ann.tools()
    assert "shared/plans/" in ann.client.instructions
    assert "plans" not in bob.client.instructions
    assert bob.client.instructions.startswith("Call shelf_get_context first")
    assert await bob.code("shelf_read_file", path="MEMORY.md") == "not_found"
    assert await bob.code("write_file", path="a.md", content="x") == "bad_argument"
    blocks = [(await agent.client.read_resource("agentshelf://context")).contents[0].text for agent in (ann, bob)]
    assert ["tea" in block for block in blocks] == [True, False]


@pytest.mark.parametrize("route", WEB_ROUTES)
async def test_history_has_the_clients_name(shelf, ann):
    await ann.write("a.md")
    assert json.loads(shelf.run("log", "--json").out)[0]["client"] == "tests"


async def test_the_name_from_a_handshake_stays_text_and_a_made_up_session_id_is_harmless(shelf, caller):
    hello = HELLO | {"clientInfo": {"name": "森\n" + "x" * 200, "version": "1"}}
    given = (await caller.post(request("initialize", **hello))).headers["mcp-session-id"]
    for session_id in (given, "made-up", "a.b", "a._w=="):
        await caller.post(call("write_file", path="a.md", content="x", append=True), **{"Mcp-Session-Id": session_id})
    names = [change.get("client") for change in json.loads(shelf.run("log", "--json").out)]
    assert names == [None, None, None, "森 " + "x" * 98]


async def test_routes_answer_with_or_without_a_last_slash(shelf, web, caller):
    nobody = Caller(shelf, web.url)
    for end in ("", "/"):
        assert await caller.status(path=f"/mcp{end}") == 200
        for path in ("/health", "/readiness"):
            assert (await nobody.http.get(path + end)).json() == {"status": "ok"}
            assert (await nobody.http.head(path + end)).status_code == 200
        async with caller.http.stream("GET", f"/sse{end}") as response:
            assert (response.status_code, response.headers["content-type"]) == (200, "text/event-stream")
    assert (await nobody.http.get("/")).status_code == 404
    assert (await caller.http.get("/mcp")).headers["allow"] == "POST"
    assert await caller.status(path="/sse") == 405
    assert (await caller.http.head("/sse")).headers["allow"] == "GET"
    assert await caller.status(path="/mcp//") == 404
    assert (await nobody.http.get("/mcp")).status_code == 401
    assert (await nobody.post(path="/health")).json() == {"error": "/health takes GET or HEAD."}


async def test_all_but_health_needs_a_token_in_the_header(shelf, web):
    nobody, token = Caller(shelf, web.url), await web.token("ann")
    for path in ("/mcp", "/sse", "/messages/", f"/mcp?access_token={token}"):
        refused = await nobody.post(path=path)
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    for header in (
        "Bearer",
        "Bearer wrong",
        f"Basic {token}",
        token,
        f"Bearer {tokens.hash_of(token)}",
        b"Bearer \xff",
    ):
        assert await nobody.status(Authorization=header) == 401
    assert await nobody.status(Authorization=f"bearer  {token}") == 200


async def test_a_token_whose_agent_has_left_the_config_is_told_so(shelf):
    shelf.configure("agents: {ann: }")
    web = await shelf.web()
    refused = await Caller(shelf, web.url, await web.token("bob")).post()
    assert (refused.status_code, refused.json()["error"]) == (
        403,
        "This token is for bob, who has no workspace in the server's config. Add one and restart.",
    )


@pytest.mark.parametrize("kind", ["sse", "listen"])
async def test_revoking_refuses_the_next_request_and_ends_only_that_tokens_stream(shelf, web, caller, kind):
    (token,) = await tokens.listed(web.store.database)
    other = Caller(shelf, web.url, await web.token("ann"))
    stream, kept = await caller.stream(kind), await other.session()
    assert stream.first
    await tokens.revoke((await shelf.view()).store.database, token.id)
    assert await caller.status() == 401
    assert await stream.next() is None
    await other.post(request("ping", 7), kept.first)
    assert (await kept.next())["id"] == 7


async def test_a_session_takes_messages_only_from_the_token_that_opened_it(shelf, web, caller):
    session = await caller.session()
    for agent in ("bob", "ann"):
        other = Caller(shelf, web.url, await web.token(agent))
        assert await other.status(call("write_file", path="a.md", content="x"), session.first) == 404
    assert await caller.status(call("list_files"), session.first) == 202
    assert head_of(await session.next())["count"] == 0


async def test_a_foreign_origin_is_refused_even_with_a_token(web, caller):
    for origin in ("https://elsewhere.example", "null", "http://127.0.0.1:1", f"{web.url}.example"):
        assert await caller.status(Origin=origin) == 403
    assert await caller.status(Origin=web.url) == 200
    assert await caller.status(Host="shelf.example", Origin="https://shelf.example") == 200


async def test_without_tokens_only_loopback_names_are_answered(shelf):
    web = await shelf.web(agent="ann", no_auth=True)
    nobody = Caller(shelf, web.url)
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"):
        assert await nobody.status(request("initialize", **HELLO), Host=host) == 200
    for host in ("elsewhere.example", "localhost.example", "127.0.0.1.example", "localhost:1@example", ""):
        assert await nobody.status(Host=host, Origin=f"http://{host}") == 421
    assert await nobody.status(Origin="https://elsewhere.example") == 403
    await nobody.post(call("write_file", path="a.md", content="x"))
    assert await shelf.bytes_of("a.md", "ann") == b"x"


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open file be moved")
async def test_readiness_follows_the_store_and_health_does_not(shelf, web):
    nobody, away = Caller(shelf, web.url), shelf.root / "away.db"
    shelf.store.rename(away)
    assert [(await nobody.http.get(path)).status_code for path in ("/readiness", "/health")] == [503, 200]
    away.rename(shelf.store)
    assert (await nobody.http.get("/readiness")).status_code == 200
