"""Clients that send and do not read, or that hang up."""

import asyncio
import json
import subprocess

import mcp_types as types
import pytest
from uvicorn.protocols.http.h11_impl import H11Protocol

from agentshelf.server import backlog, resources
from agentshelf.server.http import delivery, responses, revocation
from agentshelf.workspace import Workspace
from tests.effort import slow
from tests.rig import COMMAND, http_client
from tests.server.wire import HELLO, PATIENCE, Caller, begin_post, call, head_of, request

READ_LARGE = request("resources/read", uri=f"{resources.FILE_PREFIX}large.txt")


async def is_waiting(task):
    for _ in range(10):
        await asyncio.sleep(0)
    return not task.done()


async def test_a_connection_admits_few_large_calls_and_none_while_an_answer_is_not_taken(monkeypatch):
    monkeypatch.setattr(backlog, "_COUNTED_SECONDS", PATIENCE)
    calls = backlog.Backlog()

    def admit(message):
        return asyncio.create_task(calls.admit(types.JSONRPCRequest(**message)))

    large_write = call("write_file", 4, path="a", content="x" * (backlog.LARGE_BYTES + 1))
    await asyncio.gather(*(admit(READ_LARGE | {"id": number}) for number in range(4)))
    fifth = admit(large_write)
    assert await is_waiting(fifth)
    assert not await is_waiting(admit(call("list_files")))
    calls.answered(2)
    assert not await is_waiting(fifth)
    async with calls.writing:
        small = admit(call("list_files"))
        assert await is_waiting(small)
    assert not await is_waiting(small)


async def test_few_large_answers_are_kept_for_a_token_and_its_small_reads_go_on():
    reads, is_reading = delivery.Reads(), asyncio.Event()
    large = b"x" * (2 * backlog.LARGE_BYTES + 1)
    runs, checks = [], []

    async def read(body, reads_at_once):
        received = []

        async def answer(send):
            runs.append(body)
            await send({"type": "http.response.body", "body": body})

        async def send(message):
            if not reads_at_once:
                await is_reading.wait()
            received.append(message["body"])

        async def check_token():
            checks.append(body)

        await reads.deliver(answer, send, check_token)
        return b"".join(received)

    unread = asyncio.gather(*(read(large, False) for _ in range(10)))
    assert await is_waiting(unread)
    assert await read(b"small", True) == b"small"
    is_reading.set()
    assert await unread == [large] * 10
    # All but four were dropped, and read again once the token was found to be still good.
    assert (runs.count(large), len(checks)) == (16, 6)


async def test_a_request_that_was_held_back_is_dropped_if_its_client_has_hung_up(shelf, monkeypatch):
    is_resting, has_hung_up, was_refused = asyncio.Event(), asyncio.Event(), asyncio.Event()
    lose_connection = H11Protocol.connection_lost

    async def rest(agent, size):
        is_resting.set()
        await has_hung_up.wait()

    def note_hang_up(protocol, error):
        lose_connection(protocol, error)
        has_hung_up.set()

    monkeypatch.setattr(revocation, "pace_request", rest)
    monkeypatch.setattr(revocation, "_RECHECK_SECONDS", 0)
    monkeypatch.setattr(H11Protocol, "connection_lost", note_hang_up)
    monkeypatch.setattr(responses, "log_refusal", lambda *_: was_refused.set())
    web = await shelf.web()
    body = json.dumps(call("write_file", path="late.md", content="x")).encode()
    _, writer = await begin_post(shelf, web, await web.token("ann"), f"Content-Length: {len(body)}")
    writer.write(body)
    await asyncio.wait_for(is_resting.wait(), PATIENCE)
    writer.close()
    await asyncio.wait_for(was_refused.wait(), PATIENCE)
    assert await (await shelf.agent()).code("read_file", path="late.md") == "not_found"


async def test_a_large_request_rests_before_its_body_is_read(shelf, monkeypatch):
    sizes = asyncio.Queue()
    monkeypatch.setattr(revocation, "pace_request", lambda agent, size: sizes.put(size))
    web = await shelf.web()
    body = json.dumps(call("write_file", path="a.md", content="x" * 300_000)).encode()
    _, writer = await begin_post(shelf, web, await web.token("ann"), f"Content-Length: {len(body)}")
    assert await asyncio.wait_for(sizes.get(), PATIENCE) == len(body)
    writer.write(body)
    assert await asyncio.wait_for(sizes.get(), PATIENCE) == 0

    _, writer = await begin_post(shelf, web, await web.token("ann"), "Transfer-Encoding: chunked")
    writer.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
    assert [await asyncio.wait_for(sizes.get(), PATIENCE) for _ in range(2)] == [0, len(body)]

    async with http_client() as http:
        headers = {"Authorization": f"Bearer {await web.token('ann')}", "Content-Type": "text/plain"}
        assert (await http.post(f"{web.url}/mcp", content=body, headers=headers)).status_code == 415
    assert sizes.empty()


async def test_a_call_is_stopped_when_its_client_hangs_up(shelf, monkeypatch):
    monkeypatch.setattr(delivery, "_UNWATCHED_SECONDS", 0)
    has_started, was_stopped = asyncio.Event(), asyncio.Event()

    async def endless(*arguments, **options):
        has_started.set()
        try:
            await asyncio.Event().wait()
        finally:
            was_stopped.set()

    monkeypatch.setattr(Workspace, "search_files", endless)
    web = await shelf.web()
    token = await web.token("ann")
    body = json.dumps(call("search_files", pattern="x")).encode()
    _, writer = await begin_post(shelf, web, token, f"Content-Length: {len(body)}")
    writer.write(body)
    await asyncio.wait_for(has_started.wait(), PATIENCE)
    writer.close()
    await asyncio.wait_for(was_stopped.wait(), PATIENCE)
    assert head_of((await Caller(shelf, web.url, token).post(call("list_files"))).json())["ok"]


@slow
@pytest.mark.parametrize("closes_input", [False, True])
def test_a_server_whose_answers_no_one_can_read_ends_quietly(scratch, closes_input):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "serve"], env=scratch.env, **pipes) as server:
        try:
            server.stdout.close()
            server.stdin.write(json.dumps(request("initialize", 0, **HELLO)).encode() + b"\n")
            server.stdin.flush()
            if closes_input:
                server.stdin.close()
            assert server.wait(PATIENCE) == 0
        finally:
            server.kill()
        assert b"Traceback" not in server.stderr.read()
