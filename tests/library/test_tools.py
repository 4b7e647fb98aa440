"""The tools in a program's own loop."""

import json
import subprocess
import sys

import pytest

from agentshelf import ShelfError, Tools, open_workspace
from tests.rig import PNG


async def test_the_definitions_and_answers_are_the_servers(shelf):
    shelf.configure("tools: [files]\ntool_prefix: my_")
    client, tools = await shelf.agent("ann"), Tools((await shelf.library()).workspace("ann"))
    assert tools.definitions == [
        {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
        for tool in (await client.tools()).values()
    ]
    await tools.call("my_write_file", json.dumps({"path": "a.md", "content": "tea\n"}))
    for name, arguments in (("my_read_file", {"path": "a.md"}), ("my_read_file", {"path": "b.md"}), ("recall", {})):
        ours, served = await tools.call(name, arguments), await client.call(name, **arguments)
        assert (ours.text, ours.is_error, ours.code) == (served.text, bool(served.code), served.code)
    await shelf.put({"logo.png": PNG})
    assert (await tools.call("my_read_file", {"path": "logo.png"})).image.data == PNG


async def test_no_mistake_of_a_model_raises():
    async with open_workspace(store="memory") as workspace:
        tools = Tools(workspace)
        for arguments in ('{"path": "a', "[1]", "7", "[" * 10**5, [1], {1: 2}, {"path": ["a"]}, {"\ud800": 1}, None):
            answer = await tools.call("read_file", arguments)
            assert (answer.is_error, answer.code) == (True, "bad_argument"), arguments
            answer.text.encode()
        for name in (None, "", ["read_file"], "_view", "\ud800"):
            assert "You have no tool called" in (await tools.call(name, {})).text
        for arguments in ("", "{}", "null", None):
            assert not (await tools.call("list_files", arguments)).is_error
    with pytest.raises(ShelfError, match="needs a workspace"):
        Tools(open_workspace(store="memory"))


def test_importing_the_library_imports_no_framework_and_an_adapter_names_its_extra():
    script = """
import importlib, sys, agentshelf
print(sorted({"anthropic", "deepagents", "mcp", "pydantic"} & set(sys.modules)))
for name in ("anthropic", "deepagents"):
    sys.modules[name] = None
    try:
        importlib.import_module(f"agentshelf.adapters.{name}")
    except ImportError as error:
        print(error)
"""
    imported, *errors = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert imported == "[]"
    assert [error.split()[-1] for error in errors] == ["'.[anthropic]'.", "'.[deepagents]'."]
