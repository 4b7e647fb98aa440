"""What MCP and JSON-RPC prescribe for bad requests and for shutdown, seen as bytes on each transport."""

import json
import os
import signal

import pytest

from tests.server.wire import ENVELOPE, HELLO, Caller, Process, call, head_of, listen, request

TOKEN = "k" * 40
PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS = -32700, -32600, -32602

both_eras = pytest.mark.parametrize("era", ["handshake", "stateless"])


class Wire:
    """A client that sends any bytes. An answer is a JSON-RPC message or, for a post that SSE refuses, the status."""

    def __init__(self, transport, era):
        self.transport, self.era = transport, era

    @classmethod
    async def open(cls, shelf, transport, era):
        wire = cls(transport, era)
        if transport == "stdio":
            wire.server = await Process.start(shelf, "--agent", "ann")
        else:
            web = await shelf.web()
            wire.caller = Caller(shelf, web.url, await web.token("ann"))
        if transport == "sse":
            wire.events = await wire.caller.stream("sse")
        if era == "handshake":
            await wire.ask(request("initialize", 0, **HELLO))
        return wire

    def encode(self, message):
        if self.era == "stateless":
            message = message | {"params": message["params"] | {"_meta": ENVELOPE}}
        return json.dumps(message).encode()

    async def ask(self, message, data=None):
        """Send a message, or `data` in its place."""
        data = data or self.encode(message)
        if self.transport == "stdio":
            self.server.process.stdin.write(data + b"\n")
            return await self.server.receive()
        headers = {"Content-Type": "application/json"}
        if self.transport == "sse":
            status = (await self.caller.http.post(self.events.first, content=data, headers=headers)).status_code
            return await self.events.next() if status == 202 else status
        headers["MCP-Protocol-Version"] = "2026-07-28" if self.era == "stateless" else "2025-11-25"
        headers["Mcp-Method"] = message["method"]
        headers["Mcp-Name"] = message["params"].get("name") or message["params"].get("uri", "")
        return (await self.caller.http.post("/mcp", content=data, headers=headers)).json()


def id_and_code(reply):
    return reply["id"], reply["error"]["code"]


@pytest.mark.parametrize(("era", "missing"), [("handshake", -32002), ("stateless", INVALID_PARAMS)])
@pytest.mark.parametrize("transport", ["stdio", "sse", "http"])
async def test_a_missing_resource_has_the_code_of_its_era(shelf, transport, era, missing):
    wire = await Wire.open(shelf, transport, era)
    for uri, code in [
        ("agentshelf://files/absent.md", missing),
        ("agentshelf://other", missing),
        ("agentshelf://files/../a.md", INVALID_PARAMS),
    ]:
        error = (await wire.ask(request("resources/read", uri=uri)))["error"]
        assert (error["code"], error["data"]["uri"]) == (code, uri)


@both_eras
@pytest.mark.parametrize("transport", ["stdio", "sse", "http"])
async def test_invalid_utf_8_is_refused_and_nothing_is_stored(shelf, transport, era):
    wire, write = await Wire.open(shelf, transport, era), call("write_file", 7, path="a.md", content="caf?")
    # Latin-1, a sequence that is cut short, an overlong one, and a surrogate.
    for bad in (b"\xe9", b"\xe2\x82", b"\xc0\xaf", b"\xed\xa0\x80"):
        reply = await wire.ask(write, wire.encode(write).replace(b"?", bad))
        if transport == "sse":
            assert reply == 400
        else:
            assert reply["error"]["code"] == PARSE_ERROR
        if transport == "stdio":
            assert reply["id"] == 7
    assert head_of(await wire.ask(call("list_files")))["count"] == 0

    assert head_of(await wire.ask(write, wire.encode(write).replace(b"?", "\ufffd".encode())))["ok"]
    assert await shelf.bytes_of("a.md") == b"caf\xef\xbf\xbd"


@both_eras
async def test_a_uri_in_invalid_utf_8_does_not_name_another_file(shelf, era):
    await shelf.put({"caf\ufffd.md": "x"})
    wire = await Wire.open(shelf, "http", era)
    reply = await wire.ask(request("resources/read", uri="agentshelf://files/caf%E9.md"))
    assert id_and_code(reply) == (1, INVALID_PARAMS)


@both_eras
async def test_on_stdio_each_malformed_request_gets_an_error_and_the_connection_lives_on(shelf, era):
    wire = await Wire.open(shelf, "stdio", era)
    for data, expected in [
        (b"not JSON", (None, PARSE_ERROR)),
        (b'{"jsonrpc": "2.0", "id": 3, "method": "tools/list"', (None, PARSE_ERROR)),
        (b"[" * 100_000, (None, PARSE_ERROR)),
        (b'{"jsonrpc": "2.0", "id": "a", "method": "raw\ttab"}', ("a", PARSE_ERROR)),
        (b'{"jsonrpc": "2.0", "id": "\xff", "method": "tools/list"}', (None, PARSE_ERROR)),
        (b"[]", (None, INVALID_REQUEST)),
        (b'{"jsonrpc": "2.0", "id": 4, "method": 5}', (4, INVALID_REQUEST)),
        (b'{"jsonrpc": "2.0", "id": true, "method": "tools/list"}', (None, INVALID_REQUEST)),
    ]:
        assert id_and_code(await wire.ask(None, data)) == expected, data[:60]

    # None of these may be answered, so the next answer is that of the request after them.
    for data in (b"", b" \r", b'{"method": "notifications/initialized", "params": 1}', b'{"id": 1, "result": 1}'):
        wire.server.process.stdin.write(data + b"\n")
    reply = await wire.ask(None, b"\xef\xbb\xbf" + wire.encode(request("tools/list", 9)) + b"\r")
    assert (reply["id"], "result" in reply) == (9, True)


def assert_closes_the_subscription(reply):
    assert reply["id"] == 1
    assert reply["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"] == 1


@pytest.mark.parametrize("how", ["end of input", "signal"])
async def test_on_stdio_a_subscription_gets_its_closing_result(shelf, how):
    if how == "signal" and os.name == "nt":
        pytest.skip("Windows ends a process without telling it")
    server = await Process.start(shelf)
    assert (await server.ask(listen("agentshelf://context")))["method"] == "notifications/subscriptions/acknowledged"
    if how == "signal":
        server.process.send_signal(signal.SIGTERM)
    else:
        server.process.stdin.close()
    assert_closes_the_subscription(await server.receive())
    assert (await server.ended(), server.out) == (0, "")


async def test_a_cancelled_subscription_gets_no_result_and_does_not_delay_the_end(shelf):
    server = await Process.start(shelf)
    await server.ask(listen("agentshelf://context"))
    server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    await server.ask(request("tools/list", 2, _meta=ENVELOPE))
    server.process.stdin.close()
    assert (await server.ended(), server.out, server.log) == (0, "", "")


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without telling it")
async def test_over_http_and_sse_a_subscription_gets_its_closing_result(shelf):
    server = await Process.http(shelf, AGENTSHELF_TOKEN=TOKEN)
    caller = Caller(shelf, server.url, TOKEN)
    streamable, sse = await caller.stream("listen"), await caller.stream("sse")
    await caller.post(listen("agentshelf://context"), sse.first)
    assert (await sse.next())["method"] == "notifications/subscriptions/acknowledged"
    server.process.send_signal(signal.SIGTERM)
    for events in (streamable, sse):
        assert_closes_the_subscription(await events.next())
        assert await events.next() is None
    assert await server.ended() == 0
