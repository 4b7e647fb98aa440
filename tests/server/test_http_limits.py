"""Requests that are malformed, too large or too many."""

import asyncio
import json
import tracemalloc
from types import SimpleNamespace

import pytest

from agentshelf.server.http import limits, revocation, sse
from agentshelf.storage import tokens
from tests.server.wire import LISTEN_HEADERS, PATIENCE, Caller, begin_post, call, head_of, listen, request

JSON = {"Content-Type": "application/json"}


async def serve(shelf, settings=""):
    shelf.configure(f"limits: {{{settings}}}")
    web = await shelf.web()
    return web, Caller(shelf, web.url, await web.token("ann"))


async def status_of(reader):
    return int((await asyncio.wait_for(reader.readline(), PATIENCE)).split()[1])


async def test_by_default_there_is_room_for_a_whole_file_of_escapes(shelf):
    _, ann = await serve(shelf)
    assert head_of((await ann.post(call("write_file", path="a", content="\x01" * 4 * 2**20))).json())["ok"]
    assert await shelf.bytes_of("a") == b"\x01" * 4 * 2**20


async def test_a_body_may_be_as_long_as_the_limit_and_no_longer(shelf):
    _, ann = await serve(shelf, "body_bytes: 1 KiB")
    ping = json.dumps(request("ping"))
    for path, accepted in (("/mcp", 200), ((await ann.session()).first, 202)):
        answers = [await ann.http.post(path, content=ping.ljust(size), headers=JSON) for size in (1024, 1025)]
        assert [answer.status_code for answer in answers] == [accepted, 413]
        assert answers[1].json()["error"] == "A request may be 1 KiB at most (limits.body_bytes). Send less at a time."


async def test_a_refusal_does_not_wait_for_the_body(shelf):
    web, _ = await serve(shelf, "body_bytes: 1 KiB")
    token = await web.token("ann")
    for sent, framing, body, status in (
        ("wrong", "Content-Length: 100", b"", 401),
        (token, "Content-Length: 9999999999", b"", 413),
        (token, "Content-Length: 2000\r\nExpect: 100-continue", b"", 413),
        (token, "Transfer-Encoding: chunked", (b"200\r\n" + b" " * 512 + b"\r\n") * 3, 413),
    ):
        reader, writer = await begin_post(shelf, web, sent, framing)
        writer.write(body)
        assert await status_of(reader) == status
        writer.close()


async def test_a_client_that_sends_all_before_it_reads_gets_its_status_and_nothing_is_kept(shelf, monkeypatch):
    monkeypatch.setattr("agentshelf.server.http.body._LINGER_SECONDS", PATIENCE)
    web, _ = await serve(shelf, "body_bytes: 1 KiB")
    reader, writer = await begin_post(shelf, web, await web.token("ann"), "Transfer-Encoding: chunked")
    tracemalloc.start()
    try:
        for _ in range(512):
            writer.write(b"10000\r\n" + b" " * 2**16 + b"\r\n")
            await writer.drain()
        writer.write(b"0\r\n\r\n")
        assert (await reader.read()).startswith(b"HTTP/1.1 413")
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


async def test_a_body_that_stops_coming_is_given_up(shelf, monkeypatch):
    monkeypatch.setattr("agentshelf.server.http.body._STALL_SECONDS", 0.05)
    web, _ = await serve(shelf)
    reader, _ = await begin_post(shelf, web, await web.token("ann"), "Content-Length: 100")
    assert await status_of(reader) == 408


async def test_a_slow_body_does_not_outlast_its_token(shelf, monkeypatch):
    monkeypatch.setattr(revocation, "_RECHECK_SECONDS", 0)
    web = await shelf.web()
    token, secret = await tokens.create(web.store.database, "ann")
    body = json.dumps(call("write_file", path="a", content="x")).encode()
    reader, writer = await begin_post(shelf, web, secret, f"Content-Length: {len(body)}\r\nExpect: 100-continue")
    assert b" 100 " in await reader.readuntil(b"\r\n\r\n")
    await tokens.revoke(web.store.database, token.id)
    writer.write(body)
    assert await status_of(reader) == 401


async def test_what_is_malformed_is_refused_and_the_session_lives_on(shelf):
    _, ann = await serve(shelf)
    session = await ann.session()
    bodies = [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"jsonrpc":"2.0","id":null,"method":"ping"}']
    for path, era in (("/mcp", "2025-11-25"), ("/mcp", "2026-07-28"), (session.first, "2025-11-25")):
        for body in bodies:
            answer = await ann.http.post(path, content=body, headers=JSON | {"MCP-Protocol-Version": era})
            assert answer.status_code == 400, (path, era, body[:50])
        assert (await ann.http.post(path, content="{}", headers={"Content-Type": "text/plain"})).status_code == 415
    await ann.post(request("ping", 7), session.first)
    assert (await session.next())["id"] == 7


async def test_a_session_takes_no_more_requests_while_its_answers_go_unread(shelf, monkeypatch):
    stuck, reading, make_session = asyncio.Event(), asyncio.Event(), sse.Session

    def session_with_slow_reader(token_hash, send):
        async def send_once_read(message):
            if not reading.is_set():
                stuck.set()
                await reading.wait()
            await send(message)

        return make_session(token_hash, send_once_read)

    monkeypatch.setattr(sse, "Session", session_with_slow_reader)
    _, ann = await serve(shelf)
    reading.set()
    session = await ann.session()
    reading.clear()
    await ann.post(request("ping", 1), session.first)
    await stuck.wait()
    second = asyncio.create_task(ann.status(request("ping", 2), session.first))
    taken, _ = await asyncio.wait([second], timeout=0.2)
    reading.set()
    assert (taken, await second) == (set(), 202)
    assert [(await session.next())["id"] for _ in range(2)] == [1, 2]


async def test_a_token_that_is_too_fast_waits_and_others_do_not(shelf, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(limits, "time", clock)
    now = 0.0
    web, ann = await serve(shelf, "requests_per_second: 2")
    assert [await ann.status() for _ in range(3)] == [200, 200, 429]
    assert (await ann.post()).headers["retry-after"] == "1"
    assert await Caller(shelf, web.url, await web.token("ann")).status() == 200
    now = 0.5
    assert [await ann.status() for _ in range(2)] == [200, 429]
    now = 100.0
    assert [await ann.status() for _ in range(3)] == [200, 200, 429]


@pytest.mark.parametrize("closed", ["sse", "listen"])
async def test_streams_are_counted_by_token_until_they_close(shelf, closed):
    web, ann = await serve(shelf, "open_streams: 2")
    streams = {kind: await ann.stream(kind) for kind in ("sse", "listen")}
    assert [(await ann.stream(kind)).response.status_code for kind in streams] == [429, 429]
    assert await ann.status() == 200
    assert (await Caller(shelf, web.url, await web.token("bob")).stream("sse")).first
    await streams[closed].response.aclose()
    async with asyncio.timeout(PATIENCE):
        while not (await ann.stream(closed)).first:
            pass


async def test_a_stream_cannot_be_opened_uncounted_under_another_methods_name(shelf):
    _, ann = await serve(shelf)
    for headers in ({"MCP-Protocol-Version": "2026-07-28"}, LISTEN_HEADERS | {"Mcp-Method": "tools/list"}):
        assert await ann.status(listen(), **headers) == 400
    assert "error" in (await ann.post(listen(), **{"MCP-Protocol-Version": "2025-11-25"})).json()
