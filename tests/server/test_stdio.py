import json
import subprocess

import pytest
from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError
from mcp_types import ResourceTemplateReference

from tests.rig import COMMAND, ERAS

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "pipe", "version": "1"}}


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}, ensure_ascii=False)


def append(number, content):
    return request(
        number, "tools/call", name="write_file", arguments={"path": "é.md", "content": content, "append": True}
    )


def test_piped_requests_are_all_answered_in_utf_8_and_nothing_else_is_printed(scratch):
    scratch.env |= {"PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0"}
    lines = [request(0, "initialize", **HELLO), "not JSON", append(99, "?").replace("?", "\\ud800")]
    lines += [append(n, f"森{n}") for n in range(1, 31)]
    replies = [
        json.loads(line) for line in scratch.run("serve", stdin="\n".join([*lines, ""]).encode()).stdout.splitlines()
    ]
    failed = {None: False, 99: False}
    assert {reply["id"]: "result" in reply for reply in replies} == dict.fromkeys(range(31), True) | failed
    assert scratch.run("cat", "é.md").out.split("\n") == [f"森{n}" for n in range(1, 31)]


def test_a_bad_config_stops_the_start(scratch):
    scratch.configure("contxt: [a.md]")
    done = scratch.run("serve", status=2)
    assert (done.out, done.err) == ("", "agentshelf: <root>/config.yaml:2: Unknown key contxt. Did you mean context?\n")
    assert not scratch.store.exists()


def test_files_can_stand_for_the_pipes_as_threads_do_on_windows(scratch):
    (scratch.root / "in").write_text("\n".join([request(0, "initialize", **HELLO), append(1, "x" * 600_000)]), "utf-8")
    with (scratch.root / "in").open() as given, (scratch.root / "out").open("w") as taken:
        subprocess.run([*COMMAND, "serve"], env=scratch.env, stdin=given, stdout=taken, check=True, timeout=60)
    assert [json.loads(line)["id"] for line in (scratch.root / "out").read_text().splitlines()] == [0, 1]
    assert len(scratch.run("cat", "é.md").out) == 600_000


@pytest.mark.parametrize("era", ["handshake", "stateless"])
async def test_a_new_python_answers_every_kind_of_request(shelf, era):
    """It builds the SDK's models only as they are used. A forked server has them all from the start."""
    await shelf.put({"a.md": "walrus\n", "dot.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + b"\0\0\0\1" * 2})
    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve", "--agent", "ann"], env=shelf.env)
    async with Client(server, mode=ERAS[era], cache=None) as client:
        assert "read_file" in [tool.name for tool in (await client.list_tools()).tools]
        assert "walrus" in (await client.call_tool("read_file", {"path": "a.md"})).content[0].text
        assert (await client.call_tool("read_file", {"path": "dot.png"})).content[1].mime_type == "image/png"
        assert (await client.call_tool("read_file", {"path": "b.md"})).is_error
        (context, *_) = (await client.list_resources()).resources
        assert "a.md" in (await client.read_resource(context.uri)).contents[0].text
        (template,) = (await client.list_resource_templates()).resource_templates
        files = ResourceTemplateReference(uri=template.uri_template)
        assert (await client.complete(files, {"name": "path", "value": "a"})).completion.values == ["a.md"]
        (prompt,) = (await client.list_prompts()).prompts
        assert "a.md" in (await client.get_prompt(prompt.name)).messages[0].content.text
        with pytest.raises(MCPError, match="The only prompt"):
            await client.get_prompt("another")
