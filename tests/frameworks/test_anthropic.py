"""The memory tool, beside the SDK's own and with other writers about."""

import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from anthropic import AsyncAnthropic
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

import agentshelf
from agentshelf import ShelfError, sync
from agentshelf.adapters.anthropic import AsyncMemoryTool, MemoryTool
from tests.frameworks.disks import SEED, WORDS, files_in, files_on_disk, random_path, random_text

PLAN = "shared/team/plan.md"


def run(tool, command, path=None, **more):
    """The answer, with "!" before it if it is an error."""
    if path is not None:
        more["path"] = f"/memories/{path}"
    try:
        return tool.call({"command": command, **more})
    except ToolError as error:
        return f"!{error}"


def random_command(chance):
    path = random_path(chance)
    return chance.choice(
        [
            {"command": "view", "path": chance.choice([path, "", "notes"])},
            {"command": "view", "path": path, "view_range": [chance.randint(-1, 5), chance.randint(-2, 9)]},
            *[{"command": "create", "path": path, "file_text": random_text(chance)}] * 2,
            *[{"command": "str_replace", "path": path, "old_str": chance.choice([*filter(None, WORDS), "tea\nmilk"]), "new_str": chance.choice([*WORDS, "two\nlines"])}] * 2,
            {"command": "insert", "path": path, "insert_line": chance.randint(-1, 5), "insert_text": chance.choice(["x", "x\n", "y\nz\n\n", ""])},
            {"command": "delete", "path": path},
            {"command": "rename", "old_path": f"/memories/{path}", "new_path": f"/memories/{random_path(chance)}"},
        ]
    )  # fmt: skip


def comparable(answer):
    """An answer without the differences that the manual lists: the words of errors, and the sizes of folders."""
    if answer.startswith("!") and "No replacement was performed" not in answer:
        return "!"
    if answer.startswith("Here're"):
        answer = re.sub(r"(?m)^\S+(?=\t.*/$)", "", answer.replace(" and node_modules", ""))
        return re.sub(r"\n\S*\t", "\n\t", answer, count=1)
    return answer


def test_random_commands_give_what_the_sdks_own_tool_gives(workspace, tmp_path):
    chance, top, done = random.Random(SEED), tmp_path / "memories", Counter()
    theirs = BetaLocalFilesystemMemoryTool(str(tmp_path))
    for _ in range(600):
        command = random_command(chance)
        file = top / command.get("path", "")
        ended_blank = file.is_file() and (b"\n" + file.read_bytes()).endswith(b"\n\n")
        # A new tool has shown nothing, so its `create` replaces no text either.
        answer, expected = run(MemoryTool(workspace), **command), run(theirs, **command)
        if command["command"] == "create" and file.is_file() and file.read_text("utf-8") in ("", command["file_text"]):
            file.unlink()
            expected = run(theirs, **command)
        if command["command"] == "insert" and expected[0] != "!":
            ours = workspace.read_bytes(command["path"]).data
            if (ended_blank or not command["insert_text"]) and ours == file.read_bytes() + b"\n":
                file.write_bytes(ours)
        if "Multiple occurrences" in expected:
            expected = re.sub(r"(lines: (\d+, ){99}\d+)[\d, ]*", r"\1", expected)
        assert comparable(answer) == comparable(expected), command
        if command["command"] != "view":
            assert files_in(workspace) == files_on_disk(top), command
        done[command["command"], answer[0] == "!"] += 1
    assert len(done) == 12


def test_errors_have_the_words_of_the_documentation(workspace):
    tool = MemoryTool(workspace)
    assert run(tool, "view", "").splitlines() == [
        "Here're the files and directories up to 2 levels deep in /memories/, excluding hidden items and node_modules:",
        "0B\t/memories/",
    ]
    workspace.write_file("d/a.md", "one\ntwo\n")
    workspace.write_file("node_modules/b.md", "x" * 5624)
    assert run(tool, "view", "").splitlines()[1:] == ["5.5K\t/memories/", "8B\t/memories/d/", "8B\t/memories/d/a.md"]
    assert [
        run(tool, "view", "x"),
        run(tool, "create", "d/a.md", file_text="x").partition(". ")[0],
        run(tool, "str_replace", "d", old_str="a"),
        run(tool, "insert", "d", insert_line=0, insert_text="a"),
        run(tool, "insert", "d/a.md", insert_line=3, insert_text="a"),
        run(tool, "delete", "x"),
        run(tool, "rename", old_path="/memories/x", new_path="/memories/y"),
        run(tool, "rename", old_path="/memories/d", new_path="/memories/node_modules"),
    ] == [
        "!The path /memories/x does not exist. Please provide a valid path.",
        "!Error: File /memories/d/a.md already exists",
        "!Error: The path /memories/d does not exist. Please provide a valid path.",
        "!Error: The path /memories/d does not exist",
        "!Error: Invalid `insert_line` parameter: 3. It should be within the range of lines of the file: [0, 2]",
        "!Error: The path /memories/x does not exist",
        "!Error: The path /memories/x does not exist",
        "!Error: The destination /memories/node_modules already exists",
    ]


def test_a_wrong_command_is_an_error_that_changes_nothing(workspace):
    tool = MemoryTool(workspace)
    workspace.write_file("a.md", "one\n")
    for command in (
        *({"command": "delete", "path": path} for path in ("/memories", "/memories/./", "/memories/../a.md", "/memoriesa.md", "a.md", 7)),
        {"command": "rename", "old_path": "/memories", "new_path": "/memories/x"},
        {"command": "view"},
        {"command": "view", "path": "/memories/a.md", "view_range": [1]},
        {"command": "create", "path": "/memories/b.md"},
        {"command": "create", "path": "/memories/b/", "file_text": ""},
        {"command": "insert", "path": "/memories/a.md", "insert_line": "x", "insert_text": ""},
        {"command": "str_replace", "path": "/memories/a.md", "old_str": "one", "new_str": "\ud800"},
        {"command": "str_replace", "path": "/memories/a.md", "old_str": "", "new_str": "x"},
    ):  # fmt: skip
        with pytest.raises(ToolError):
            tool.call(command)
    assert files_in(workspace) == {"a.md": b"one\n"}


def test_an_overwrite_drops_nothing_that_the_model_was_not_shown(shelf):
    tool, bob = MemoryTool(shelf.workspace("ann")), shelf.workspace("bob")
    bob.write_file(PLAN, "".join(f"line {number} of a long file, which no page holds\n" for number in range(1000)))
    assert "You have not read it." in run(tool, "create", PLAN, file_text="mine\n")
    run(tool, "view", PLAN, view_range=[1, 609])
    run(tool, "view", PLAN, view_range=[700, -1])
    assert "its lines 610 to 699." in run(tool, "create", PLAN, file_text="mine\n")
    assert "1000\tline 999 " in run(tool, "view", PLAN)

    bob.write_file(PLAN, "bob's\n", append=True)
    run(tool, "insert", PLAN, insert_line=0, insert_text="top")
    assert "It has changed since you read it." in run(tool, "create", PLAN, file_text="mine\n")
    assert bob.read_text(PLAN).text.count("\n") == 1002

    run(tool, "view", PLAN)
    run(tool, "str_replace", PLAN, old_str="top\n")
    run(tool, "rename", old_path=f"/memories/{PLAN}", new_path="/memories/shared/team/old/plan.md")
    run(tool, "rename", old_path="/memories/shared/team/old", new_path="/memories/shared/team/new")
    assert run(tool, "create", "shared/team/new/PLAN.md", file_text="mine\n").startswith("File created")
    assert bob.read_text("shared/team/new/plan.md").text == "mine\n"
    assert next(shelf.log()).client == "anthropic-memory"


@pytest.mark.parametrize("kind", ["tree", "folder"])
def test_inserts_and_replacements_from_two_stores_at_once_are_all_kept(tmp_path, kind):
    (tmp_path / "notes").mkdir()
    opening = {"store": tmp_path / "shelf.db", "config": {"workspace": {kind: "notes"}}}

    def write(number):
        tool = MemoryTool((one, other)[number % 2])
        run(tool, "insert", "a.md", insert_line=0, insert_text=f"todo {number}.")
        run(tool, "str_replace", "a.md", old_str=f"todo {number}.", new_str=f"done {number}.")

    with sync.open_workspace(**opening) as one, sync.open_workspace(**opening) as other, ThreadPoolExecutor(8) as pool:
        one.write_file("a.md", "")
        list(pool.map(write, range(24)))
        assert sorted(one.read_text("a.md").text.splitlines()) == sorted(f"done {number}." for number in range(24))


def test_an_insert_among_like_lines_can_be_undone_after_later_work(shelf):
    ann = shelf.workspace("ann")
    ann.write_file("a.md", "# one\n- todo\n# two\n- todo")
    for line in (0, 2):
        run(MemoryTool(ann), "insert", "a.md", insert_line=line, insert_text="- todo")
    ann.edit_file("a.md", "# two", "# second")
    shelf.undo(3)
    assert ann.read_text("a.md").text == "- todo\n# one\n- todo\n# second\n- todo\n"


def test_a_file_keeps_its_style_and_a_picture_is_shown(workspace):
    tool = MemoryTool(workspace)
    workspace.write_bytes("a.md", "one\r\ntwo".encode("utf-16"))
    assert run(tool, "view", "a.md").endswith("     1\tone\n     2\ttwo")
    run(tool, "insert", "a.md", insert_line=1, insert_text="half\n")
    run(tool, "str_replace", "a.md", old_str="half\ntwo", new_str="2\n3")
    assert workspace.read_bytes("a.md").data == "one\r\n2\r\n3\r\n".encode("utf-16")
    workspace.write_bytes("a.png", b"\x89PNG\r\n\x1a\n\0\xff")
    assert run(tool, "view", "a.png")[0]["source"] == {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgoA/w=="}  # fmt: skip


def test_the_policy_holds_and_a_folder_goes_whole_or_not_at_all(shelf):
    owner = shelf.as_owner("ann")
    for path in ("d/open.md", "d/secret.md", "log.md", PLAN):
        owner.write_file(path, "one\n")
    tool = MemoryTool(shelf.workspace("ann", policy={"deny": "read_file(d/secret*)", "append_only": "log.md"}))
    assert "secret" not in run(tool, "view", "") + run(tool, "delete", "d")
    for command in ("view", "delete"):
        assert run(tool, command, "d/secret.md").replace(".md", "2.md") == run(tool, command, "d/secret2.md")
    assert "append-only" in run(tool, "insert", "log.md", insert_line=0, insert_text="no")
    run(tool, "insert", "log.md", insert_line=1, insert_text="two")
    before = files_in(owner)
    assert (before["log.md"], len(before)) == (b"one\ntwo\n", 4)

    MemoryTool(shelf.workspace("ann")).clear_all_memory()
    assert list(files_in(owner)) == [PLAN]
    shelf.undo(next(shelf.log()).number)
    assert files_in(owner) == before


async def test_the_async_runner_uses_the_async_tool(model):
    model.script = [
        ("memory", {"command": "create", "path": "/memories/a.md", "file_text": "tea\n"}),
        ("memory", {"command": "delete", "path": "/memories/b.md"}),
    ]
    async with AsyncAnthropic() as client, agentshelf.open_workspace(store="memory") as workspace:
        tool, messages = AsyncMemoryTool(workspace), [{"role": "user", "content": "Hello"}]
        await client.beta.messages.tool_runner(model="mock", max_tokens=9, tools=[tool], messages=messages).until_done()
        assert (await workspace.read_text("a.md")).text == "tea\n"
        with pytest.raises(ShelfError, match="use AsyncMemoryTool"):
            MemoryTool(workspace)
    assert model.results == ["File created successfully at: /memories/a.md", "Error: The path /memories/b.md does not exist"]  # fmt: skip
    assert model.requests[-1]["messages"][-1]["content"][0]["is_error"]
    with pytest.raises(ToolError, match="The store is closed"):
        await tool.call({"command": "view", "path": "/memories"})
