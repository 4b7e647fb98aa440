"""The bridge, with a real server behind it and a line between them that fails."""

import asyncio
import random
from collections import Counter

import mcp_types as types
import pytest
from mcp import Client
from mcp.shared.exceptions import MCPError

from agentshelf.server import subscriptions as server_subscriptions
from agentshelf.server.bridge import offer, subscriptions, upstream
from tests.bridges import Line, bridge_to
from tests.commands import run_in_this_process
from tests.effort import RUNS_ALL, slow
from tests.rig import ERAS, Agent
from tests.server.wire import ENVELOPE, HELLO, PATIENCE, Caller, Process, call, head_of, listen, request

pytestmark = pytest.mark.filterwarnings("ignore:resources/(un)?subscribe is removed")
both_eras = pytest.mark.parametrize("era", ERAS)

CONTEXT, FILES = "agentshelf://context", "agentshelf://files/"
IN_DOUBT = "may or may not have been made"
CUTS = ("before", "within", "after", "answer", "late")


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(offer, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(offer, "PATIENCE_SECONDS", PATIENCE)
    monkeypatch.setattr(subscriptions, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(server_subscriptions, "POLL_SECONDS", 0.01)


async def bridged(shelf, url, token, era="handshake", project=None):
    """An agent behind a bridge. The notifications that it gets go in its queue `heard`."""
    heard = asyncio.Queue()
    bridge = await shelf.stack.enter_async_context(bridge_to(url, token, shelf.root / "bridge", project))
    about = types.Implementation(name=f"app-{era}", version="1")
    client = Client(bridge, mode=ERAS[era], client_info=about, cache=None, message_handler=heard.put)
    agent = Agent(await shelf.stack.enter_async_context(client))
    agent.heard = heard
    return agent


async def next_of(agent, kind):
    async with asyncio.timeout(PATIENCE):
        while not isinstance(message := await agent.heard.get(), kind):
            pass
    return message


async def behind_a_line(shelf, era="handshake"):
    web = await shelf.web()
    line = await Line.to(shelf, web)
    await line.open()
    return await bridged(shelf, line.url, await web.token("ann"), era), line


async def latest_client(library):
    return (await library.workspace("ann").file_history()).entries[0].client


def status(number, body=b"", headers=b""):
    return b"HTTP/1.1 %d X\r\nConnection: close\r\nContent-Length: %d\r\n%s\r\n%s" % (number, len(body), headers, body)


async def test_the_command_passes_on_the_clients_name_and_its_project_and_keeps_no_store(shelf):
    await shelf.put({"projects/pümp/MEMORY.md": "Seals leak.", "projects/shed/MEMORY.md": "Roof next."})
    web = await shelf.web()
    repository = shelf.folder("pümp", {".git/HEAD": "ref: refs/heads/main\n", ".git/config": ""})
    token = await web.token("ann")
    library = await shelf.library()
    shelf.config.write_text("A bridge reads: no: config")
    flags = ("--url", f"{web.url}/sse", "--project-dir", repository)
    bridge = await Process.start(shelf, *flags, AGENTSHELF_TOKEN=token, HTTP_PROXY="socks9://127.0.0.1:9")
    assert "get_context" in (await bridge.ask(request("initialize", **HELLO)))["result"]["instructions"]
    assert (await bridge.ask(request("tools/list")))["result"]["tools"]
    block = (await bridge.ask(call("get_context")))["result"]["content"][0]["text"]
    assert ("Seals leak." in block, "Roof next." in block) == (True, False)
    change = head_of(await bridge.ask(call("write_file", path="a.md", content="x")))["change"]
    assert await latest_client(library) == "tests"

    # A call that waits is answered when the input ends, and does not hold up the end.
    bridge.send(call("file_history", since=str(change), wait=50))
    bridge.process.stdin.close()
    assert head_of(await bridge.receive())["count"] == 0
    assert (await bridge.ended(), bridge.out, bridge.log) == (0, "", "")
    assert [file.name for file in (shelf.home / "data").iterdir()] == ["bridge"]
    assert not any(token.encode() in file.read_bytes() for file in (shelf.home / "data/bridge").iterdir())


@slow
async def test_a_subscription_gets_its_closing_result_when_the_input_ends(shelf):
    web = await shelf.web()
    bridge = await Process.start(shelf, "--url", web.url, AGENTSHELF_TOKEN=await web.token("ann"))
    assert (await bridge.ask(listen(CONTEXT)))["params"]["notifications"] == {"resourceSubscriptions": [CONTEXT]}
    bridge.process.stdin.close()
    assert (await bridge.receive())["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"] == 1
    assert (await bridge.ended(), bridge.out, bridge.log) == (0, "", "")


def test_options_that_a_bridge_cannot_honour_are_refused(scratch):
    for flags, advice in [
        (["--url", ""], "not a web address"),
        (["--url", "http://127.0.0.1:9", "--http"], "Leave out"),
        (["--url", "http://127.0.0.1:9", "--folder", "."], "its own mounts"),
    ]:
        done = run_in_this_process(["serve", *flags], scratch.env, scratch.home, b"")
        assert (done.returncode, advice in done.stderr.decode()) == (2, True)


@both_eras
async def test_each_request_has_its_own_client_and_project(shelf, era):
    await shelf.put({"projects/pump/MEMORY.md": "Seals leak.", "projects/shed/MEMORY.md": "Roof next."})
    web = await shelf.web()
    token = await web.token("ann")
    inside, outside = await bridged(shelf, web.url, token, era, "pump"), await bridged(shelf, web.url, token, era)
    resource = (await inside.client.read_resource(CONTEXT)).contents[0].text
    prompt = (await inside.client.get_prompt("context")).messages[0].content.text
    assert all("Seals leak." in block for block in (await inside.context(), resource, prompt))
    assert "Seals leak." not in await outside.context()
    assert "Roof next." in (await inside.ok("get_context", project="shed")).body
    await inside.write("a.md")
    assert await latest_client(await shelf.library()) == f"app-{era}"

    with pytest.raises(MCPError) as missing:
        await inside.client.read_resource(f"{FILES}absent é.md")
    assert missing.value.code == {"handshake": -32002, "stateless": -32602}[era]
    template = types.ResourceTemplateReference(uri=FILES + "{+path}")
    assert (await inside.client.complete(template, {"name": "path", "value": "a"})).completion.values == ["a.md"]
    for name in ("a/b", 5):
        message = request("tools/call", name="get_context", _meta=ENVELOPE | {"agentshelf/project": name})
        headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "get_context"}
        assert (await Caller(shelf, web.url, token).post(message, **headers)).json()["error"]["code"] == -32602


@both_eras
async def test_it_starts_while_the_server_is_away_and_recovers(shelf, era):
    shelf.configure("tool_prefix: my_")
    web = await shelf.web()
    line, token = await Line.to(shelf, web), await web.token("ann")
    ann = await bridged(shelf, line.url, token, era)
    if era == "stateless":
        await shelf.stack.enter_async_context(ann.client.listen(tools_list_changed=True))
    assert ann.client.instructions.startswith("Call get_context first")
    assert {"get_context", "write_file"} < set(await ann.tools())
    assert [prompt.name for prompt in (await ann.client.list_prompts()).prompts] == ["context"]
    assert (await ann.client.list_resources()).resources[0].uri == CONTEXT
    for answer in (await ann.call("get_context"), await ann.call("write_file", path="a.md", content="x")):
        assert (answer.code, "Nothing was sent" in answer.text) == ("unavailable", True)
    with pytest.raises(MCPError) as away:
        await ann.client.read_resource(CONTEXT)
    assert away.value.data["code"] == "unavailable"

    await line.open()
    await next_of(ann, types.ToolListChangedNotification)
    tools = await ann.tools()
    assert "my_write_file" in tools
    await ann.ok("my_write_file", path="a.md", content="x")

    # Later bridges know what the server said, unless they have another token or the file is spoilt.
    await bridged(shelf, line.url, token, era)
    await line.close()
    later = await bridged(shelf, line.url, token, era)
    assert (await later.tools(), later.client.instructions[:19]) == (tools, "Call my_get_context")
    assert "write_file" in await (await bridged(shelf, line.url, "another", era)).tools()
    (kept,) = (shelf.root / "bridge").iterdir()
    kept.write_bytes(b'{"tools": \xff')
    assert "write_file" in await (await bridged(shelf, line.url, token, era)).tools()


async def test_a_silent_server_delays_nothing_for_long(shelf, monkeypatch):
    monkeypatch.setattr(offer, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(upstream, "ANSWER_SECONDS", 0.3)
    line = await Line.to(shelf, await shelf.web())
    line.fate = lambda request: "silence"
    await line.open()
    ann = await bridged(shelf, line.url, "any")
    assert IN_DOUBT in (await ann.call("write_file", path="a.md", content="x")).text
    assert "get_context" in await ann.tools()


async def test_only_a_change_that_may_have_arrived_is_in_doubt_and_only_a_read_is_sent_again(shelf):
    ann, line = await behind_a_line(shelf)
    sent = []

    def fail_calls(*fates):
        def fate(request):
            if b"tools/call" not in request:
                return None
            sent.append(request)
            return (*fates, None)[len(sent) - 1]

        sent.clear()
        line.fate = fate

    for fate, code, is_in_doubt in [
        *((cut, "unavailable", True) for cut in CUTS),
        (status(502, b"<html>"), "unavailable", True),
        (status(200, b"<html>"), "unavailable", True),
        (status(200, b'{"jsonrpc": "2.0", "id": 1, "result": {"content": 5}}'), "unavailable", True),
        (status(307, headers=b"Location: /mcp\r\n"), "unavailable", False),
        (status(404, b"[]"), "unavailable", False),
        (status(413), "too_large", False),
        (status(429, b'{"error": "Slow down."}'), "busy", False),
    ]:
        fail_calls(fate)
        answer = await ann.call("write_file", path="a.md", content="x", append=True)
        assert (answer.code, IN_DOUBT in answer.text, len(sent)) == (code, is_in_doubt, 1), fate
    assert "Slow down." in answer.text
    fail_calls("after")
    assert (await ann.paths(), len(sent)) == (["a.md"], 2)

    # Once a proxy has said that the server is away, no change is risked.
    line.fate = lambda request: status(502)
    assert await ann.code("get_context") == "unavailable"
    assert "This change was not sent" in (await ann.call("delete_file", path="a.md")).text


async def test_a_wrong_token_is_named_as_the_fault(shelf):
    ann = await bridged(shelf, (await shelf.web()).url, "wrong")
    answer = await ann.call("write_file", path="a.md", content="x")
    assert (answer.code, "check AGENTSHELF_TOKEN" in answer.text) == ("denied", True)


@both_eras
async def test_a_subscription_outlasts_an_outage(shelf, era):
    shelf.configure("policy: {deny: [read_file(hr)]}")
    ann, line = await behind_a_line(shelf, era)
    plan, hidden = f"{FILES}plan.md", f"{FILES}hr/pay.md"
    if era == "stateless":
        stream = await shelf.stack.enter_async_context(ann.client.listen(resource_subscriptions=[hidden, plan]))
        assert stream.honored.resource_subscriptions == [plan]
    else:
        await ann.client.subscribe_resource(f"{FILES}dropped.md")
        await ann.client.subscribe_resource(plan)
        await ann.client.unsubscribe_resource(f"{FILES}dropped.md")
        with pytest.raises(MCPError, match="will not watch"):
            await ann.client.subscribe_resource(hidden)
    await shelf.put({"dropped.md": "x", "plan.md": "one"})
    assert (await next_of(ann, types.ResourceUpdatedNotification)).params.uri == plan
    await line.close()
    await shelf.put({"plan.md": "two"})
    await line.open()
    assert (await next_of(ann, types.ResourceUpdatedNotification)).params.uri == plan


async def test_with_the_connection_cut_at_random_each_acknowledged_append_is_there_once(shelf, record_property):
    count = 1000 if RUNS_ALL else 60
    ann, line = await behind_a_line(shelf)
    chance = random.Random(19)
    line.fate = lambda request: chance.choice(CUTS) if chance.random() < 0.25 else None
    answers = {}

    async def append(numbers):
        for number in numbers:
            answers[str(number)] = await ann.call("write_file", path="log.md", content=f"{number}\n", append=True)

    await asyncio.gather(*(append(range(first, count, 4)) for first in range(4)))
    await line.finish_late_requests()
    stored = Counter((await shelf.bytes_of("log.md")).decode().split())
    acknowledged = {number for number, answer in answers.items() if answer.code is None}
    in_doubt = {number for number, answer in answers.items() if IN_DOUBT in answer.text}
    assert {answer.code for answer in answers.values()} == {None, "unavailable"}
    assert set(stored.values()) == {1}
    assert acknowledged <= set(stored) <= acknowledged | in_doubt
    # The doubt is real: some of those appends were made, and some were not.
    assert set() < in_doubt & set(stored) < in_doubt
    record_property("appends", f"{len(acknowledged)} acknowledged, {len(in_doubt)} in doubt, {len(stored)} stored")
