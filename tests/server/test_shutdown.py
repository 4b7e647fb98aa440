import json
import os
import signal

import httpx2
import pytest

from tests.effort import slow
from tests.server.wire import Caller, NewPython, begin_post, call, head_of, request, writes_held

TOKEN = "k" * 40
WRITE = call("write_file", path="a.md", content="x\n", append=True)

needs_signals = pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without telling it")


async def stop(server, number=signal.SIGTERM):
    server.process.send_signal(number)
    await server.logs("Stopping")


@needs_signals
async def test_over_http_calls_in_flight_are_answered_and_streams_end(shelf):
    server = await NewPython.http(shelf, "--agent", "ann", AGENTSHELF_TOKEN=TOKEN)
    ann = Caller(shelf, server.url, TOKEN)
    busy, idle, listening = await ann.session(), await ann.stream("sse"), await ann.stream("listen")
    async with writes_held(shelf):
        body = json.dumps(WRITE)
        reader, writer = await begin_post(shelf, server, TOKEN, f"Content-Length: {len(body)}")
        writer.write(body.encode())
        assert await ann.status(WRITE, busy.first) == 202
        await stop(server)
        assert "result" in await listening.next()
        assert [await idle.next(), await listening.next()] == [None, None]
    assert head_of(json.loads((await reader.read()).partition(b"\r\n\r\n")[2]))["ok"]
    assert head_of(await busy.next())["ok"]
    assert await busy.next() is None
    assert await server.ended() == 0
    assert await shelf.bytes_of("a.md") == b"x\nx\n"
    assert server.log.count("outcome=ok") == 2
    assert "Exception" not in server.log


@needs_signals
async def test_a_request_that_never_arrives_whole_does_not_keep_the_process(shelf):
    server = await NewPython.http(shelf, AGENTSHELF_TOKEN=TOKEN)
    reader, _ = await begin_post(shelf, server, TOKEN, "Content-Length: 100\r\nExpect: 100-continue")
    assert b" 100 " in await reader.readline()
    await stop(server)
    assert await server.ended() == 0
    assert "Exception" not in server.log


@slow
@needs_signals
async def test_nor_does_a_probe_that_was_abandoned_while_it_waited_for_the_lock(shelf):
    server = await NewPython.http(shelf, AGENTSHELF_TOKEN=TOKEN)
    async with writes_held(shelf):
        with pytest.raises(httpx2.ReadTimeout):
            await Caller(shelf, server.url).http.get("/readiness", timeout=0.3)
        await stop(server)
        assert await server.ended() == 0


@needs_signals
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_on_stdio_a_call_in_flight_is_answered_though_input_stays_open(shelf, number):
    server = await NewPython.stdio(shelf)
    async with writes_held(shelf):
        server.send(WRITE)
        assert (await server.ask(request("ping", 2)))["id"] == 2
        await stop(server, number)
    assert head_of(await server.receive())["ok"]
    assert await server.ended() == 0


@needs_signals
async def test_a_call_that_cannot_finish_does_not_keep_the_process(shelf):
    server = await NewPython.stdio(shelf)
    async with writes_held(shelf):
        server.send(WRITE)
        await server.ask(request("ping", 2))
        await stop(server)
        # Had it waited for the lock's own time limit, there would be an answer, `busy`.
        assert (await server.ended(), server.out) == (1, "")
    assert "Stopping without waiting longer" in server.log
