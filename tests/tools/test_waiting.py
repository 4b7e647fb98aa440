"""`file_history` with `wait`."""

import asyncio
import time

import pytest

from tests.rig import http_client


async def start_waiting(agent, **arguments):
    waiting = asyncio.create_task(agent.call("file_history", wait=50, **arguments))
    await asyncio.sleep(0.15)
    assert not waiting.done(), waiting.result()
    return waiting


async def test_a_wait_ends_with_the_first_change_that_matches_and_may_be_seen(shelf):
    shelf.configure(
        "workspace: {shared: {team: acme}}\nagents: {bob: {}, ann: {policy: {deny: [read_file(**/hr.md)]}}}"
    )
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")
    since = (await ann.write("shared/team/ask.md"))["change"]
    for_folder = await start_waiting(ann, path="shared/team", since=since, by="bob")
    for_new_file = await start_waiting(ann, path="shared/team/out/result.md", since=since)
    await bob.write("own.md")
    await bob.write("shared/team/hr.md")
    await ann.write("shared/team/more.md")
    await asyncio.sleep(0.15)
    assert not for_folder.done()
    await bob.write("shared/team/out/result.md")
    for waiting in (for_folder, for_new_file):
        assert (await asyncio.wait_for(waiting, 20)).column(4) == ["shared/team/out/result.md"]
    assert (await asyncio.wait_for(ann.history(since=since, wait=50), 20))["count"] == 2


@pytest.mark.stored_only
@pytest.mark.sqlite_only
async def test_a_wait_has_its_limits(shelf, ann):
    wrong = [{"wait": 1}, {"wait": 51, "since": 0}, {"wait": -1, "since": 0}, {"wait": 1, "since": 0, "change": 1}]
    assert [await ann.code("file_history", **call) for call in wrong] == ["bad_argument"] * len(wrong)
    start = time.monotonic()
    result = await (await shelf.library()).workspace("ann").file_history("new.md", since=0, wait=0.1)
    assert time.monotonic() - start >= 0.1
    assert (result.count, result.notes) == (
        0,
        ("No such change has come yet. To wait longer, call again with the same since.",),
    )


@pytest.mark.stored_only
@pytest.mark.sqlite_only
async def test_a_wait_sees_what_another_program_saves_in_a_real_folder(shelf):
    folder = shelf.folder("own", {"notes/old.md": "Never read."})
    shelf.configure("workspace: {folder: own}")
    ann = await shelf.agent()
    await asyncio.sleep(0.05)
    since = (await ann.write("notes/ask.md"))["change"]
    await ann.read("notes/old.md")
    waiting = await start_waiting(ann, path="notes", since=since)
    (folder / "notes/result.md").write_bytes(b"42\n")
    found = await asyncio.wait_for(waiting, 20)
    assert [row.split("\t")[2:5] for row in found.rows] == [["outside", "create", "notes/result.md"]]


@pytest.mark.stored_only
@pytest.mark.sqlite_only
async def test_over_http_a_wait_ends_when_its_token_is_revoked_or_the_server_stops(shelf):
    web = await shelf.web()
    call = {"name": "file_history", "arguments": {"since": "0", "wait": 50}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    async with http_client(headers={"Accept": "application/json, text/event-stream"}) as client:

        async def start(agent):
            headers = {"Authorization": f"Bearer {await web.token(agent)}"}
            return asyncio.create_task(client.post(f"{web.url}/mcp", json=request, headers=headers))

        revoked, stopped = await start("ann"), await start("bob")
        await asyncio.sleep(0.2)
        library = await shelf.library()
        await library.revoke_token(next(token.id for token in await library.list_tokens() if token.agent == "ann"))
        assert (await asyncio.wait_for(revoked, 20)).status_code == 401
        await shelf.stack.aclose()
        assert (await stopped).json()["result"]["content"][0]["text"].startswith('{"ok":true,"count":0')
