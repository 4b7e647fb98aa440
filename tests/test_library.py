import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import agentshelf
from agentshelf import ShelfError, Workspace, open_workspace
from agentshelf.tools.catalog import TOOLS

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_each_tool_is_a_documented_method_with_the_same_arguments(tool):
    parameters = list(inspect.signature(getattr(Workspace, tool.name)).parameters)
    assert parameters == ["self", *tool.arguments.model_fields]
    manual = (ROOT / "docs" / "tools.md").read_text("utf-8")
    (row,) = re.findall(rf"(?m)^\| \[?`{tool.name}`.*", manual)
    assert [name for name in parameters[1:] if not re.search(rf"\b{name}\b", row)] == []


async def test_records_hold_the_exact_text_and_errors_their_details():
    async with open_workspace(store="memory") as ws:
        made = await ws.write_file("a.md", "one\r\ntwo")
        read = await ws.read_file("A.md")
        assert (read.path, read.text, read.lines, read.version) == ("a.md", "one\r\ntwo", 2, made.version)
        await ws.edit_file("a.md", "two", "2")
        with pytest.raises(ShelfError) as stale:
            await ws.write_file("a.md", "x", version=made.version)
        assert (stale.value.code, stale.value.version) == ("conflict", (await ws.read_file("a.md")).version)
        assert "+2" in stale.value.body.split("\n")
        assert (await ws.search_files("2")).lines == (agentshelf.FoundLine("a.md", 2, "2"),)
        with pytest.raises(ShelfError, match="content is not valid Unicode at character 2"):
            await ws.write_file("b.md", "a\ud83d")
    with pytest.raises(ShelfError, match="The store is closed"):
        await ws.read_file("a.md")


async def test_it_reads_only_the_config_and_environment_that_it_is_given(scratch, monkeypatch, capfd):
    scratch.configure("workspace: {shared: {team: '${TEAM}'}}")
    for name, value in (scratch.env | {"TEAM": "acme", "AGENTSHELF_AGENT": "bob"}).items():
        monkeypatch.setenv(name, value)
    async with open_workspace(store="memory") as ws:
        await ws.write_file("a.md", "x")
        assert [(entry.path, entry.author) for entry in (await ws.list_files(".")).entries] == [("a.md", "default")]
    with pytest.raises(ShelfError, match="TEAM} has no value"):
        await open_workspace(config=scratch.config).__aenter__()
    async with open_workspace(config=scratch.config, env={"TEAM": "acme"}) as ws:
        assert "shared/team/" in await ws.get_context()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_examples_in_the_manual_run(scratch, page):
    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text("utf-8"))
    assert examples
    for example in examples:
        subprocess.run([sys.executable, "-W", "error", "-c", example], cwd=scratch.home, env=scratch.env, check=True)
