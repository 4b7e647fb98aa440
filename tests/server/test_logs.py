import logging
import re

from inline_snapshot import snapshot

from agentshelf.server import log
from tests.rig import masked
from tests.server.wire import Caller, Process, call, request


def steady(text):
    return re.sub(r"ms=\d+\.\d", "ms=N", masked(text))


async def test_each_call_is_one_line_whatever_the_caller_sends(shelf):
    server = await Process.stdio(shelf)
    for message in (
        call("write_file", path="notes/a.md", content="private", reason="private"),
        call("edit_file", file_path="notes/a.md", old="private!", new="private"),
        call("search_files", pattern="private"),
        call("read_file", path='a" outcome=ok\n\x1b[2J\u202e\x85'),
        call("read_file", path={"private": 1}),
        call("x" * 300),
        request("resources/read", uri="agentshelf://files/notes/a.md"),
    ):
        await server.ask(message)
    server.process.stdin.write(b'{"private\n')
    server.process.stdin.close()
    assert await server.ended() == 0
    assert steady(server.log).replace("x" * 200, "x*200") == snapshot("""\
<time> agent=ann tool=write_file path=notes/a.md outcome=ok ms=N
<time> agent=ann tool=edit_file path=notes/a.md outcome=not_found ms=N
<time> agent=ann tool=search_files outcome=ok ms=N
<time> agent=ann tool=read_file path="a\\" outcome=ok\\n\\u001b[2J\\u202e\\x85" outcome=bad_path ms=N
<time> agent=ann tool=read_file outcome=bad_argument ms=N
<time> agent=ann tool="x*200…" outcome=bad_argument ms=N
<time> agent=ann tool=resources/read path=agentshelf://files/notes/a.md outcome=ok ms=N
""")


async def test_over_http_refusals_are_logged_and_no_token_or_body_is(shelf):
    token = "private" * 4
    server = await Process.http(shelf, "--agent", "ann", AGENTSHELF_TOKEN=token)
    ann = Caller(shelf, server.url, token)
    await Caller(shelf, server.url, "private").post(path=f"/mcp?token={token}")
    await ann.post(path=f"/{token}")
    assert await ann.status(Connection="Upgrade", Upgrade="h2c") == 200
    for path in ("/mcp", (await ann.session()).first):
        await ann.post({"private": "private"}, path)
    await ann.post(request("tools/call", name="write_file", arguments="private"))
    await ann.post(call("write_file", path="a.md", content="private"))
    await server.logs("tool=write_file")
    assert steady(server.log).partition("\n")[2] == snapshot("""\
<time> route=/mcp status=401 peer=127.0.0.1 why="This token is unknown, revoked or expired. Make a new one with `agentshelf token create AGENT`."
<time> agent=ann route=/messages status=400 peer=127.0.0.1 why="That is not a JSON-RPC message. Send one message at a time."
<time> agent=ann tool=write_file path=a.md outcome=ok ms=N
""")


async def test_a_client_that_never_reads_the_log_does_not_stall_the_server(shelf):
    server = await Process.stdio(shelf)
    # Over half a megabyte of lines, which is more than the pipe and this end's buffer hold.
    for number in range(400):
        await server.ask(call("\x01" * 200, number, path="\x01" * 200))
    assert (await server.ask(request("ping", 1000)))["id"] == 1000


def test_a_fault_is_logged_with_its_place_and_without_its_message(capfd):
    content = "private"
    with log.to_standard_error():
        try:
            raise ExceptionGroup("several", [ValueError(content)])
        except Exception:
            logging.getLogger("agentshelf.tools").exception("read_file failed")
    written = capfd.readouterr().err
    assert all(part in written for part in ("read_file failed\n", "test_logs.py", "ValueError"))
    assert content not in written
