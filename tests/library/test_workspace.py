import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import agentshelf
from agentshelf import ShelfError, Workspace, open_workspace
from agentshelf.config.settings import MOST_CONTEXT_BYTES
from agentshelf.paging.pager import BODY_BYTES
from agentshelf.tools.catalog import TOOLS, offered

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_each_tool_is_a_documented_method_with_the_same_arguments(tool):
    parameters = list(inspect.signature(getattr(Workspace, tool.name)).parameters)
    assert parameters == ["self", *tool.arguments.model_fields]
    table = (ROOT / "docs" / "reference" / "tools.md").read_text("utf-8").partition("\n## ")[0]
    (row,) = re.findall(rf"(?m)^\| \[?`{tool.name}`.*", table)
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


async def test_the_environment_may_hold_numbers_and_unset_names():
    config = {"workspace": {"shared": {"team": "team-${TEAM}"}}}
    async with agentshelf.open_shelf(store="memory", config=config, env={"TEAM": 7, "UNSET": None}) as shelf:
        await shelf.workspace().write_file("shared/team/a.md", "x")
        assert [change.files[0].tree async for change in shelf.log()] == ["team-7"]
    with pytest.raises(ShelfError, match="env must be a mapping, not list"):
        await open_workspace(store="memory", env=["TEAM"]).__aenter__()


async def test_an_agent_that_may_change_nothing_is_offered_just_the_tools_that_only_read():
    async with open_workspace(store="memory", config={"policy": {"deny": "write_file(**)"}}) as ws:
        assert set(offered(ws)) == {tool.name for tool in TOOLS if tool.read_only}


@pytest.mark.parametrize("page", ["README.md", "docs/reference/library.md"])
def test_the_examples_in_the_manual_run(scratch, page):
    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text("utf-8"))
    assert examples
    for example in examples:
        subprocess.run([sys.executable, "-W", "error", "-c", example], cwd=scratch.home, env=scratch.env, check=True)


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
async def test_a_long_file_is_read_whole_and_written_back_in_its_own_style(start):
    async with open_workspace(store="memory") as ws:
        await ws.write_bytes("long.md", start + b"a fact\r\n" * 9000)
        whole = await ws.read_text("LONG.md")
        assert (whole.path, whole.text) == ("long.md", "a fact\r\n" * 9000)
        await ws.write_file("long.md", "# Facts\n" + whole.text, version=whole.version)
        assert (await ws.read_bytes("long.md")).data == start + b"# Facts\r\n" + b"a fact\r\n" * 9000
        past = await ws.read_text("long.md", change=1)
        assert (past.text, past.version) == (whole.text, None)


async def test_bytes_follow_the_rules_of_text():
    async def code(call):
        with pytest.raises(ShelfError) as caught:
            await call
        return caught.value.code

    config = {"policy": {"append_only": "log.bin"}, "limits": {"file_bytes": "64 KiB"}}
    async with open_workspace(store="memory", config=config) as ws:
        first = await ws.write_bytes("a.bin", bytearray(b"\0\xff"))
        assert await code(ws.write_bytes("a.bin", b"x")) == "exists"
        assert await code(ws.read_text("a.bin")) == "not_text"
        assert (await ws.write_bytes("a.bin", b"\1", append=True)).version is None
        assert await code(ws.write_bytes("a.bin", b"x", version=first.version)) == "conflict"
        now = await ws.read_bytes("a.bin")
        assert now.data == b"\0\xff\1"
        assert await code(ws.write_bytes("a.bin", bytes(70_000), version=now.version)) == "too_large"
        log = await ws.write_bytes("log.bin", b"\0")
        assert await code(ws.write_bytes("log.bin", b"", version=log.version)) == "denied"

        rows = [b"fact %d\n" % number for number in range(3000)]
        long = await ws.write_bytes("long.md", b"".join(rows))
        first_page = b"".join(rows[:2000])
        assert await code(ws.write_file("long.md", first_page.decode(), version=long.version)) == "bad_argument"
        assert (await ws.write_bytes("long.md", first_page, version=long.version)).change


@pytest.mark.parametrize(
    ("method", "arguments", "named", "message"),
    [
        ("write_file", ["a.md", b"x"], {}, "content must be str, not bytes."),
        ("write_bytes", ["a.md", "x"], {}, "data must be bytes or bytearray or memoryview, not str."),
        ("read_text", [Path("a.md")], {}, f"path must be str, not {type(Path()).__name__}."),
        ("read_file", ["a.md"], {"offset": "2"}, "offset must be int, not str."),
        ("write_file", ["a.md", "x"], {"append": "no"}, "append must be bool, not str."),
        ("edit_file", ["a.md", "x", 1], {}, "new must be str, not int."),
        ("edit_file", ["a.md", "x", None], {}, "new is missing. Give it as a string."),
        ("edit_file", ["a.md"], {"edits": [{"old": "x", "new": 1}]}, "In edit 1: Give new as a string."),
        ("edit_file", ["a.md"], {"edits": ["x"]}, "edits must be a list of objects, each with old and new."),
        ("read_file", [], {"paths": "a.md"}, "paths must be a list of strings."),
        ("file_history", [], {"since": 1.5}, "since must be str or int or datetime, not float."),
        ("undo_change", ["1"], {}, "change must be int, not str."),
    ],
)
async def test_a_wrong_type_is_a_bad_argument(method, arguments, named, message):
    async with open_workspace(store="memory") as ws:
        with pytest.raises(ShelfError) as caught:
            await getattr(ws, method)(*arguments, **named)
        assert (caught.value.code, caught.value.message) == ("bad_argument", message)
        assert (await ws.list_files()).entries == ()


def test_every_exported_name_and_public_method_is_in_the_manual():
    manual = (ROOT / "docs" / "reference" / "library.md").read_text("utf-8")
    methods = [name for name in vars(agentshelf.Shelf) if not name.startswith("_")]
    methods += [name for name in vars(Workspace) if not name.startswith("_") and name not in {t.name for t in TOOLS}]
    assert [name for name in (*agentshelf.__all__, *methods) if not re.search(rf"`(\w+\.)?{name}\b", manual)] == []


def test_the_longest_context_block_fits_in_an_answer():
    assert MOST_CONTEXT_BYTES <= BODY_BYTES
