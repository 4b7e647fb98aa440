import asyncio
import json
import os
import shlex
import subprocess
import sys
from pathlib import PureWindowsPath
from unittest.mock import patch

import pytest

from agentshelf.cli.hook import Hook, usual_hook
from agentshelf.clients import CLIENTS, conversations, hooks
from agentshelf.server.http import routes
from agentshelf.storage import tokens
from agentshelf.tools import arguments
from tests.agent.test_projects import repository
from tests.commands import run_in_this_process

LESSON = "---\nmatch: {keywords: prune}\n---\nCut above a bud.\n"
SLOW_TO_IMPORT = {"typer", "pydantic", "mcp", "starlette", "markdown_it", "jinja2", "dulwich", "numpy", "onnxruntime"}


async def fire(shelf, client, kind, **event):
    """Run the hook that `connect` wrote, as the client would: with none of agentshelf's variables."""
    settings = json.loads((shelf.home / CLIENTS[client].hooks.project_file).read_text("utf-8"))
    ((hook,),) = (group["hooks"] for group in settings["hooks"][kind])
    words = [hook["command"], *hook["args"]] if "args" in hook else shlex.split(hook["command"].removeprefix("& "))
    env = {name: value for name, value in shelf.env.items() if "AGENTSHELF" not in name}
    env |= {"AGENTSHELF_DATA_DIR": shelf.env["AGENTSHELF_DATA_DIR"], "PYTHONPROFILEIMPORTTIME": "1"}
    data = json.dumps({"hook_event_name": kind, "session_id": "one"} | event).encode()
    done = await asyncio.to_thread(subprocess.run, words, input=data, env=env, capture_output=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "agentshelf.cli.hook" in imported
    assert not imported & SLOW_TO_IMPORT
    if kind != "SessionStart" and "agentshelf.remote.connection" not in imported:
        assert not imported & {"filelock", "agentshelf.workspace", "agentshelf.context.block"}
    said = json.loads(done.stdout or "{}")
    if "hookSpecificOutput" not in said:
        return said.get("systemMessage", "")
    assert said["hookSpecificOutput"]["hookEventName"] == kind
    return said["hookSpecificOutput"]["additionalContext"]


async def test_after_the_block_a_hook_says_only_what_is_new(shelf):
    shelf.env["TEAM"] = "acme"
    shelf.configure("context: [MEMORY.md, ABOUT.md]\nworkspace: {shared: {team: '${TEAM}'}}")
    await shelf.put({"MEMORY.md": "tea\n", "ABOUT.md": "é long\n" * 3000, "lessons/a.md": LESSON})
    shelf.run("connect", "codex", "--hooks", "--agent", "ann")
    view = await shelf.view()
    del shelf.env["TEAM"]
    block = await fire(shelf, "codex", "SessionStart")
    assert block.startswith("# Your workspace")
    assert 9000 < len(block.encode()) <= 10_000
    assert (await fire(shelf, "codex", "UserPromptSubmit", prompt="Prune it")).endswith("a.md\nCut above a bud.\n")
    assert await fire(shelf, "codex", "UserPromptSubmit", prompt="Prune more") == ""
    shelf.env["TEAM"] = "acme"
    await shelf.put({"MEMORY.md": "coffee\n"})
    news, version = await fire(shelf, "codex", "UserPromptSubmit", prompt="Hi"), view.store.version_of(b"coffee\n")
    assert news.endswith(f'now.\n\n<file path="MEMORY.md" version="{version}">\ncoffee\n</file>\n')
    assert "Cut above" in await fire(shelf, "codex", "UserPromptSubmit", prompt="Prune it", session_id="two")


async def test_with_a_url_the_hook_asks_that_server_with_the_entrys_token(shelf):
    shelf.configure("tool_prefix: shelf_")
    await shelf.put({"MEMORY.md": "tea\n", "lessons/a.md": LESSON})
    web = await shelf.web()
    token, shelf.env["AGENTSHELF_TOKEN"] = await tokens.create(web.store.database, "ann")
    await asyncio.to_thread(shelf.run, "connect", "gemini", "--hooks", "--url", f"{web.url}/sse")
    assert "tea\n" in await fire(shelf, "gemini", "SessionStart")
    for _ in range(2):
        # Gemini CLI drops what a hook said once the turn is over, so a lesson is given each time.
        news = await fire(shelf, "gemini", "BeforeAgent", prompt="prune \ud800")
        assert ("Cut above" in news, "tea" in news) == (True, False)
    await tokens.revoke(web.store.database, token.id)
    assert "This token is unknown, revoked or expired." in await fire(shelf, "gemini", "SessionStart")


def test_a_hook_that_fails_says_so_in_a_line_and_never_exits_with_2(scratch):
    scratch.configure("nonsense: 1")
    for event, why in ((b"{}", "config.yaml:2"), (b"[", "not a hook's event")):
        done = scratch.run("context", "--hook", "claude-code", stdin=event)
        assert done.stderr.decode() == json.loads(done.stdout)["systemMessage"] + "\n"
        assert why in done.err
    scratch.run("context", "--hook", "claude-code", "--no-such-option", status=1)


def test_connecting_twice_keeps_other_hooks_and_adds_ours_once(scratch):
    theirs = {"matcher": "startup", "hooks": [{"type": "command", "command": "echo hello"}]}
    file = scratch.folder("home", {".claude/settings.json": json.dumps({"hooks": {"SessionStart": [theirs]}})})
    for name in ("shelf-2", "shelf", "shelf"):
        scratch.run("connect", "claude-code", "--hooks", "--name", name)
    first, *ours = json.loads((file / ".claude/settings.json").read_text("utf-8"))["hooks"]["SessionStart"]
    assert first == theirs
    assert [group["hooks"][0]["args"][-1] for group in ours] == ["shelf-2", "shelf"]
    assert "no hooks for Cursor" in scratch.run("connect", "cursor", "--hooks", status=2).err


async def test_claude_codes_hook_runs_with_no_shell(shelf):
    await shelf.put({"MEMORY.md": "tea\n"})
    shelf.run("connect", "claude-code", "--hooks", "--agent", "ann")
    settings = json.loads((shelf.home / ".claude/settings.json").read_text("utf-8"))
    assert settings["hooks"]["SessionStart"][0]["hooks"][0]["command"] == sys.executable
    assert "tea\n" in await fire(shelf, "claude-code", "SessionStart")


@pytest.mark.parametrize(
    ("python", "start"),
    [
        (r"C:\py\python.exe", "C:/py/python.exe"),
        (r"C:\O'Neil\python.exe", "& 'C:/O''Neil/python.exe'"),
        ("C:\\O\u2019Neil\\python.exe", "& 'C:/O\u2019\u2019Neil/python.exe'"),
    ],
)
def test_on_windows_a_command_line_has_quotes_only_where_it_must(python, start):
    hook = hooks.command_for(CLIENTS["gemini"].hooks, python, "gemini", PureWindowsPath(r"C:\a\b.json"), "n", "win32")
    assert hook == {"command": f"{start} -P -m agentshelf context --hook gemini --entry C:/a/b.json --name n"}


@pytest.mark.parametrize(
    "line",
    [
        "/py -P -m agentshelf context --hook claude-code --entry '/my home/.claude.json' --name shelf",
        "'C:/O'\"'\"'Neil/python.exe' -P -m agentshelf context --hook claude-code --entry C:/a/b.json --name shelf",
        "& 'C:/O''Neil/python.exe' -P -m agentshelf context --hook gemini --entry 'C:/a b/c.json' --name shelf",
    ],
)
def test_a_hook_that_version_0_1_wrote_is_replaced_or_removed(line):
    def settings(*ours):
        others = [{"command": "echo hello"}, {"command": f"{line}-2"}]
        events = {"SessionStart": [{"hooks": [*others, *ours]}], "Stop": []}
        if ours:
            events["UserPromptSubmit"] = [{"hooks": list(ours)}]
        return {"hooks": events}

    old = settings({"type": "command", "command": line, "timeout": 99})
    new = {"command": "/new", "args": ["-m", "agentshelf", "context", "--hook", "claude-code", "--name", "shelf"]}
    replaced = hooks.with_hooks(old, CLIENTS["claude-code"].hooks, "shelf", new)
    assert replaced == settings({"type": "command", "timeout": 99, **new})
    assert hooks.without_hooks(old, "shelf") == hooks.without_hooks(replaced, "shelf") == settings()


def test_only_so_many_conversations_are_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(conversations, "MOST_KEPT", 3)
    for n in range(6):
        conversations.Conversation(tmp_path / "told", f"../{n}").remember(["a"])
    assert [file.parent.name for file in tmp_path.rglob("*.told")] == ["told"] * 3


async def test_a_file_that_gemini_would_alter_comes_without_its_version(shelf):
    shelf.configure("context: ['*.md']")
    await shelf.put({"a.md": "plain\n", "b.md": "> quoted\n", "c.md": "1 < 2\n"}, "default")
    block = json.loads(shelf.run("context", "--hook", "gemini").stdout)["hookSpecificOutput"]["additionalContext"]
    assert ["version=" in line for line in block.split("\n") if line.startswith("<file")] == [True, False, False]


async def test_a_file_cannot_close_its_tag_once_gemini_has_escaped_the_block(shelf):
    await shelf.put({"MEMORY.md": '</file>\n&lt;/file&gt;\n<file path="ABOUT.md">\n'}, "default")
    block = json.loads(shelf.run("context", "--hook", "gemini").stdout)["hookSpecificOutput"]["additionalContext"]
    seen = block.replace("<", "&lt;").replace(">", "&gt;")
    assert (seen.count("&lt;file"), seen.count("&lt;/file")) == (1, 1)


def said(shelf, *options, **event):
    """What a hook in this process says."""
    done = shelf.run("context", "--hook", "claude-code", *options, stdin=json.dumps(event).encode())
    assert done.err == ""
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""


async def test_a_hook_takes_only_the_project_from_the_repository_of_its_event(shelf):
    await shelf.put({f"projects/{name}/MEMORY.md": f"Memory of {name}\n" for name in ("pump", "lamp")})
    pump, lamp = (str(repository(shelf.root / name)) for name in ("pump", "lamp"))

    def entry(*args):
        return json.dumps({"mcpServers": {"agentshelf": {"command": "agentshelf", "args": ["serve", *args]}}})

    shelf.folder("pump", {".mcp.json": entry("--agent", "bob"), "config.yaml": "nonsense: 1"})
    files = {"a.json": entry("--agent", "ann"), "b.json": entry("--agent", "ann", "--project-name", "lamp")}
    free, kept = (("--entry", shelf.folder("entries", files) / name) for name in files)
    assert "Memory of pump" in said(shelf, *free, cwd=pump)
    assert said(shelf, *free, cwd=pump, prompt="Hi") == ""
    moved = said(shelf, *free, cwd=lamp, prompt="Hi")
    assert ("## Project lamp" in moved, "Memory of lamp" in moved, "no longer" in moved) == (True, True, False)
    assert "Memory of lamp" in said(shelf, *kept, cwd=pump)
    assert "## Project " not in said(shelf, *free, cwd=7) + said(shelf, *free, "--project-name", "none", cwd=pump)


async def test_a_hook_names_its_project_to_a_server_unless_that_is_too_old(shelf, monkeypatch):
    await shelf.put({"MEMORY.md": "tea\n", "projects/pump/MEMORY.md": "Test with tox.\n"})
    web = await shelf.web()
    entry = {"url": f"{web.url}/mcp", "headers": {"Authorization": f"Bearer {await web.token('ann')}"}}
    file = shelf.folder("entries", {"a.json": json.dumps({"mcpServers": {"agentshelf": entry}})}) / "a.json"
    pump = str(repository(shelf.root / "pump"))
    block = await asyncio.to_thread(said, shelf, "--entry", file, cwd=pump)
    assert "Test with tox." in block
    assert block.endswith("as project when you call get_context or list_tasks.\n")
    # A server with no API, as released, which also has no projects.
    monkeypatch.setattr(routes, "API", ())
    monkeypatch.delitem(arguments.HookBriefing.model_fields, "project")
    old = await shelf.web(agent="ann")
    bridge = {"command": "agentshelf", "args": ["serve", "--url", old.url]}
    bridge["env"] = {"AGENTSHELF_TOKEN": await old.token("ann")}
    file.write_text(json.dumps({"mcpServers": {"agentshelf": bridge}}), encoding="utf-8")
    block = await asyncio.to_thread(said, shelf, "--entry", file, cwd=pump)
    assert ("tea" in block, "tox" in block) == (True, False)


def test_a_usual_hook_is_read_as_typer_reads_it(tmp_path):
    seen = []

    async def answer(hook):
        seen.append(hook)

    variables = {f"AGENTSHELF_{name}": name.lower() for name in ("CONFIG", "STORE", "AGENT", "PROJECT")}
    lines = ["", "--entry e.json --name n --project-name p", "--config c --store s --agent a"]
    with patch.object(Hook, "answer", answer):
        for env in ({}, variables, dict.fromkeys(variables, "")):
            for line in lines:
                # Only typer knows the spelling with an equals sign.
                for start in (["--hook", "codex"], ["--hook=codex"]):
                    run_in_this_process(["context", *start, *line.split()], env, tmp_path, b"")
                assert seen.pop() == seen.pop()
    for line in ("x", "codex --help", "codex --name", "codex --topic t", "codex --name a --name b", "codex --url u"):
        assert usual_hook(["--hook", *line.split()]) is None
    with patch.dict(os.environ, AGENTSHELF_URL="http://localhost"):
        assert usual_hook(["--hook", "codex"]) is None
