"""`open_workspace` with a `url`, and the JSON API beneath it."""

import asyncio
import inspect
import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest

from agentshelf import ShelfError, Tools, Workspace, open_workspace, sync
from agentshelf.adapters.files import Files
from agentshelf.config import server_url
from agentshelf.config.settings import ALL_TOOLS
from agentshelf.internal import adapting, api
from agentshelf.remote.calls import NEEDED_TOOLS
from agentshelf.server import waits
from agentshelf.text.splicing import Splice
from tests.remote.conftest import mock_server
from tests.rig import PNG, http_client

ABOUT = {"agent": "ann", "tools": [], "tool_prefix": "", "shared": [], "recalls_by_meaning": False}
ABOUT |= {"file_bytes": 9, "body_bytes": 99, "from_a_later_release": 1}


@asynccontextmanager
async def remote(shelf, agent="ann"):
    web = await shelf.web()
    async with open_workspace(url=f"{web.url}/mcp", token=await web.token(agent)) as workspace:
        yield workspace


@asynccontextmanager
async def plain_client(shelf, agent="ann"):
    web = await shelf.web()
    headers = {"Authorization": f"Bearer {await web.token(agent)}", "User-Agent": "curl/8"}
    async with http_client(base_url=f"{web.url}/api", headers=headers) as client:
        yield client


async def outcome(call):
    try:
        return await call
    except ShelfError as error:
        return error.code, error.message, error.body, error.version


def test_every_method_is_a_documented_call():
    methods = {name for name, _ in inspect.getmembers(Workspace, inspect.isfunction) if not name.startswith("_")}
    assert methods <= set(api.FUNCTIONS) == set(NEEDED_TOOLS)
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    assert methods <= set(re.findall(r"`(\w+)`", manual))


@pytest.mark.both_stores
async def test_a_remote_workspace_answers_as_a_local_one_does(shelf):
    shelf.configure("workspace: {shared: {team: acme}}\ntool_prefix: my_")
    local = (await shelf.library()).workspace("ann")
    async with remote(shelf) as far:
        first = await far.write_file("a.md", "# Tea\n茶\n", reason="why")
        await far.write_bytes("b.png", memoryview(PNG))
        await far.edit_file(edits=({"path": "a.md", "old": "茶", "new": "green"},))
        await far.write_file("tasks/gate.md", "---\nstate: todo\n---\n# Gate\n")
        assert (await far.update_task("gate", state="active")).assignee == "ann"
        moved = await far.move_file("b.png", "c.png")
        await far.undo_change((await far.delete_file("c.png")).change)
        for call in (
            lambda it: it.read_file("c.png"),
            lambda it: it.read_bytes("b.png", change=moved.change - 1),
            lambda it: it.read_text("a.md", section="Tea"),
            lambda it: it.list_files(),
            lambda it: it.search_files("green", context=1, literal=None),
            lambda it: it.recall("green"),
            lambda it: it.file_history(since=datetime(2020, 1, 1, tzinfo=UTC)),
            lambda it: it.list_tasks(),
            lambda it: it.get_context("tea", project="pump"),
            lambda it: it.write_file("a.md", "stale\n", version=first.version),
            lambda it: it.write_file("half.md", "\ud800"),
            lambda it: it.read_file(5),
            lambda it: Tools(it).call("my_read_file", {"paths": ["a.md", "gone.md"]}),
        ):
            assert await outcome(call(far)) == await outcome(call(local))
        assert (Tools(far).definitions, Tools(far).instructions) == (
            Tools(local).definitions,
            Tools(local).instructions,
        )
        assert {entry.client for entry in (await far.file_history()).entries} == {"agentshelf-library"}
        for wrong in ({"paths": "a.md"}, {"paths": [b"a.md"]}):
            assert (await outcome(far.read_file(**wrong)))[0] == "bad_argument"

        waits = [asyncio.create_task(far.file_history("new.md", since=moved.change, wait=30)) for _ in range(10)]
        await asyncio.sleep(0.1)
        await far.write_file("new.md", "x")
        assert [found.count for found in await asyncio.gather(*waits)] == [1] * 10
    assert (await outcome(far.list_files()))[0] == "unavailable"


def test_the_blocking_library_and_what_the_adapters_use_work_remotely(served):
    token = served.start("policy: {append_only: [log.md]}")
    with sync.open_workspace(url=served.url, token=token) as workspace:
        assert not sync.Tools(workspace).call("write_file", {"path": "a/b.md", "content": "tea\n"}).is_error
        workspace.write_file("log.md", "1\n")
        files = Files(workspace, "some-adapter")
        seen = []

        def find(text):
            seen.append(text)
            if len(seen) == 1:
                served.scratch.run("write", "a/b.md", "--append", "--agent", "ann", stdin=b"milk\n")
            return [Splice(0, 3, "coffee")]

        files.block(lambda: files.splice("model", "a/b.md", find))
        files.block(lambda: files.splice("model", "log.md", lambda text: [Splice(2, 2, "2\n")]))
        assert (workspace.read_text("a/b.md").text, workspace.read_text("log.md").text) == ("coffee\nmilk\n", "1\n2\n")
        assert workspace.file_history().entries[0].client == "some-adapter"
        assert [entry.path for entry in files.block(lambda: adapting.children(files.workspace, ""))] == ["a/", "log.md"]
        assert files.block(lambda: adapting.delete_all(files.workspace, ["a"])) == 1


async def test_the_api_is_plain_json_behind_the_gate(shelf):
    async with plain_client(shelf) as client:
        written = await client.post("write_bytes", json={"path": "a.bin", "data": "AP8="})
        assert (written.status_code, written.json()["change"]) == (200, 1)
        assert await shelf.bytes_of("a.bin") == b"\0\xff"
        assert (await client.post("file_history", json={})).json()["entries"][0]["client"] == "curl"
        for call, body, status, code in (
            ("read_text", {"path": "gone.md"}, 404, "not_found"),
            ("write_file", {"path": "a.bin", "content": ""}, 409, "exists"),
            ("write_bytes", {"path": "b.bin", "data": "not Base64!"}, 400, "bad_argument"),
            ("write_file", {"path": "b.md"}, 400, "bad_argument"),
            ("write_file", {"path": "b.md", "content": "", "overwrite": True}, 400, "bad_argument"),
            ("list_files", {"offset": "1"}, 400, "bad_argument"),
            ("list_files", [], 400, "bad_argument"),
            ("list_files?project=a/b", {}, 400, "bad_argument"),
        ):
            refusal = await client.post(call, json=body)
            assert (refusal.status_code, refusal.json()["code"]) == (status, code), body
        twins = [{"name": path, "data": ""} for path in ("c", "c/d.md", "C")]
        assert (await client.post("import_batch", json={"files": twins})).json()["paths"] == ["c"]
        twins = {"files": [{"name": name, "data": ""} for name in ("e", "e/f.md")], "to": "", "program": "other"}
        assert (await client.post("import_memory", json=twins)).json()["paths"] == ["e"]
        assert (await client.post("_with_notes", json={})).status_code == 404
        assert (await client.post("about", json={}, headers={"Origin": "https://example.com"})).status_code == 403
        del client.headers["Authorization"]
        assert {(await client.post(call, json={})).status_code for call in NEEDED_TOOLS} == {401}


async def test_a_call_needs_the_tools_that_would_do_as_much(shelf):
    shelf.configure("agents: {" + ", ".join(f"{tool}: {{tools: [{tool}]}}" for tool in ALL_TOOLS) + "}")
    beyond_the_tool = {
        "read_file": {"read_text", "read_bytes", "file_at"},
        "write_file": {"write_bytes", "add_task", "import_batch"},
        "list_files": {"all_entries", "is_folder", "children", "files_under"},
        "search_files": {"matches_page"},
        "recall": {"all_passages"},
        "delete_file": {"delete_all"},
        "file_history": {"log_page"},
        "undo_change": {"undo"},
        "list_tasks": {"all_tasks"},
        "update_task": {"change_task"},
    }
    library = await shelf.library()
    for tool in ALL_TOOLS:
        allowed = set()
        for call in api.FUNCTIONS:
            with pytest.raises(ShelfError) as refusal:
                api.read_call(library.workspace(tool), call, b"[]")
            if refusal.value.code != "denied":
                allowed.add(call)
        assert allowed == {
            tool,
            "get_context",
            "about",
            "brief",
            "context_within",
            "personal_file",
            *beyond_the_tool.get(tool, ()),
        }
    await shelf.put({"a.md": "secret"}, "undo_change")
    async with plain_client(shelf, "undo_change") as client:
        assert (await client.post("read_bytes", json={"path": "a.md"})).status_code == 403
        assert (await client.post("undo", json={"change": 1, "dry_run": True})).json()["files"][0]["old"] == ""


async def test_a_wait_for_a_new_file_gives_an_empty_page_when_the_server_stops(shelf):
    stopping = asyncio.Event()
    stopping.set()
    async with remote(shelf) as workspace:
        call = partial(Tools(workspace).call, "file_history")
        answer = await waits.call_until(stopping, call, {"path": "new.md", "since": "1", "wait": 30})
    assert not answer.is_error
    assert "No such change has come yet" in answer.text


async def test_a_write_whose_answer_is_lost_is_not_sent_again_and_says_so():
    for reply, says in (
        (None, "may or may not have been made"),
        ((504, "Gateway Timeout"), "may or may not have been made"),
        ((200, {"welcome": "to the hotel"}), "may or may not have been made"),
        ((307, {}), "redirects"),
        ((503, {"error": "The store is away."}), "The store is away"),
    ):
        sent = []

        def answer(path, body, reply=reply, sent=sent):
            sent.append(path.partition("?")[0])
            return (200, ABOUT) if "about" in path else reply

        with mock_server(answer) as url:
            async with open_workspace(url=f"{url}/under/mcp/") as workspace:
                with pytest.raises(ShelfError, match=says) as failure:
                    await workspace.write_file("log.md", "x\n", append=True)
        assert (failure.value.code, sent) == ("unavailable", ["/under/api/about", "/under/api/write_file"])


async def test_a_proxy_of_an_unknown_kind_is_an_error_and_no_crash(monkeypatch):
    monkeypatch.setattr(server_url, "is_on_loopback", lambda url: False)
    monkeypatch.setenv("no_proxy", "")
    with mock_server(lambda path, body: (200, ABOUT)) as url:
        monkeypatch.setenv("http_proxy", url.replace("http:", "socks5:"))
        with pytest.raises(ShelfError, match=r"cannot be reached.*socks5"):
            await open_workspace(url=url).__aenter__()


async def test_a_wrong_address_or_token_is_refused_at_once_and_plain_http_is_warned_of(shelf, monkeypatch):
    web = await shelf.web()
    token = await web.token("ann")
    for options, says in (
        ({"url": web.url, "token": "wrong"}, "unknown, revoked or expired"),
        ({"url": web.url, "token": "a\nb"}, "no token has"),
        ({"url": web.url, "token": token, "agent": "bob"}, "The token is for ann"),
        ({"url": web.url, "store": "memory"}, "Leave out store"),
        ({"url": f"{web.url}/elsewhere", "token": token}, "Check the address"),
        ({"url": ""}, "not a web address"),
        ({"token": token}, "Give its url"),
    ):
        with pytest.raises(ShelfError, match=says):
            await open_workspace(**options).__aenter__()
    for url, is_warned in {"http://nas:8000": True, "https://nas": False, "http://[::1]:8": False}.items():
        assert bool(server_url.plain_http_warning(url, token)) is is_warned
    monkeypatch.setattr(server_url, "is_unencrypted", lambda url: True)
    with pytest.warns(UserWarning, match="plain HTTP"):
        async with open_workspace(url=web.url, token=token):
            pass
