import asyncio
import codecs
import json
import os
import socket
import sys
import tomllib
from dataclasses import replace

import pytest
from mcp import Client, StdioServerParameters

from agentshelf.clients import CLIENTS, entries
from agentshelf.clients.probe import probe
from agentshelf.clients.servers import Launch
from tests.rig import Agent


@pytest.fixture
def address():
    """A URL on loopback at which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/mcp"


def edit_json(file, change):
    config = json.loads(file.read_text("utf-8"))
    change(config)
    file.write_text(json.dumps(config), "utf-8")


async def test_the_entry_finds_the_same_files_from_a_bare_environment(shelf):
    shelf.config.write_text("store: ${SHELVES}/mine.db\n")
    shelf.env["SHELVES"] = str(shelf.root)
    shelf.run("write", "a.md", "--agent", "ann", stdin=b"here\n")
    shelf.run("connect", "codex", "--agent", "ann")
    entry = tomllib.loads((shelf.home / ".codex/config.toml").read_text("utf-8"))["mcp_servers"]["agentshelf"]
    # A module in the client's working directory must not stand in for ours.
    elsewhere = shelf.folder("elsewhere", {"agentshelf.py": "raise SystemExit(1)"})
    entry["env"] |= {"HOME": str(elsewhere), "PATH": ""}
    async with Client(StdioServerParameters(**entry, cwd=elsewhere)) as client:
        assert await Agent(client).lines("a.md") == ["here"]


def test_connecting_twice_changes_the_file_once(scratch):
    text = '{\n\t// Mine.\n\t"mcpServers": {\n\t\t"other": {"command": "x"},\n\t},\n}\n'
    file = scratch.folder("home", {".cursor/mcp.json": text}) / ".cursor/mcp.json"
    assert scratch.run("connect", "cursor", "--name", "shelf").out == (
        "Put shelf in <root>/home/.cursor/mcp.json. Restart Cursor to use it.\nThe file as it was is in mcp.json.bak.\n"
    )
    after = file.read_text("utf-8")
    assert after.startswith(text.removesuffix("\t},\n}\n") + '\t\t"shelf": {\n\t\t\t"type": "stdio",\n')
    assert (
        scratch.run("connect", "cursor", "--name", "shelf").out == "shelf is already in <root>/home/.cursor/mcp.json.\n"
    )
    assert (file.read_text("utf-8"), file.with_name("mcp.json.bak").read_text()) == (after, text)


def test_print_gives_only_the_entry_and_writes_nothing(scratch):
    printed = scratch.run("connect", "codex", "--print", "--url", "https://shelf.test")
    assert (
        printed.out
        == '[mcp_servers.agentshelf]\nurl = "https://shelf.test/mcp"\nbearer_token_env_var = "AGENTSHELF_TOKEN"\n'
    )
    assert "will read it from AGENTSHELF_TOKEN" in printed.err
    assert list(scratch.home.iterdir()) == []


def test_a_broken_file_is_left_alone_and_the_entry_is_printed(scratch):
    file = scratch.folder("home", {".gemini/settings.json": '{\n"a" 1}'}) / ".gemini/settings.json"
    failed = scratch.run("connect", "gemini", status=1)
    assert list(json.loads(failed.stdout)["mcpServers"]) == ["agentshelf"]
    assert "settings.json is left as it is: line 2 should have a colon." in failed.err
    assert file.read_text() == '{\n"a" 1}'


def test_secrets_stay_out_of_a_projects_file(scratch, address):
    scratch.configure("workspace: {tree: '${TREE}'}")
    scratch.env |= {"AGENTSHELF_TOKEN": "hush-1", "TREE": "hush-2"}
    scratch.run("connect", "claude-code", "--project", "--name", "far", "--url", address)
    assert "TREE" in scratch.run("connect", "claude-code", "--project").err
    text = (scratch.home / ".mcp.json").read_text("utf-8")
    assert ("hush" in text, "${AGENTSHELF_TOKEN}" in text, "${TREE}" in text) == (False, True, True)


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_the_users_own_file_holds_the_token_and_should_be_private(scratch, address):
    scratch.env["AGENTSHELF_TOKEN"] = "hush\n"
    file = scratch.home / ".claude.json"
    assert "chmod" not in scratch.run("connect", "claude-code", "--url", address).err
    assert json.loads(file.read_text())["mcpServers"]["agentshelf"]["headers"] == {"Authorization": "Bearer hush"}
    assert file.stat().st_mode & 0o077 == 0
    file.chmod(0o644)
    assert "chmod 600" in scratch.run("connect", "claude-code", "--url", address).err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["claude-desktop", "--project"], "Leave out --project"),
        (["claude-desktop", "--url", "shelf.test"], "not a web address"),
        (["codex", "--url", "https://shelf.test/sse"], "ends in /mcp"),
        (["cursor", "--name", "my shelf"], "letters, digits"),
        (["emacs"], "claude-code"),
    ],
)
def test_what_a_client_cannot_do_is_a_usage_error(scratch, arguments, advice):
    assert advice in scratch.run("connect", *arguments, status=2).err
    assert list(scratch.home.iterdir()) == []


def test_connecting_again_keeps_a_token_and_says_what_it_drops(scratch, address):
    def entry():
        return json.loads((scratch.home / ".cursor/mcp.json").read_text("utf-8"))["mcpServers"]["agentshelf"]

    stale = {"mcpServers": {"agentshelf": {"env": {"AGENTSHELF_STORE": "old.db", "MINE": "1"}}}}
    scratch.folder("home", {".cursor/mcp.json": json.dumps(stale)})
    scratch.run("connect", "cursor", "--folder", scratch.folder("notes", {}))
    assert ("AGENTSHELF_STORE" in entry()["env"], entry()["env"]["MINE"]) == (False, "1")
    scratch.env["AGENTSHELF_TOKEN"] = "first"
    assert "no longer mounts <root>/notes." in scratch.run("connect", "cursor", "--url", address).err
    del scratch.env["AGENTSHELF_TOKEN"]
    scratch.run("connect", "cursor", "--url", address)
    assert entry()["headers"] == {"Authorization": "Bearer first"}


def test_the_entry_of_another_host_is_not_taken_over_with_its_secrets(scratch, address):
    theirs = {"mcpServers": {"other": {"url": "https://other.test/mcp", "headers": {"X-Key": "theirs"}}}}
    file = scratch.folder("home", {".cursor/mcp.json": json.dumps(theirs)}) / ".cursor/mcp.json"
    scratch.run("connect", "cursor", "--name", "other", "--url", address, status=1)
    assert json.loads(file.read_text("utf-8")) == theirs


@pytest.mark.tries_entries
def test_connect_says_that_the_server_answered_or_why_not(scratch):
    assert scratch.run("connect", "cursor").err.startswith("The server answered, with ")
    # The user's own variable stays in the entry, and the server cannot start with it.
    edit_json(
        scratch.home / ".cursor/mcp.json", lambda it: it["mcpServers"]["agentshelf"]["env"].update(PYTHONUTF8="x")
    )
    assert scratch.run("connect", "cursor").err.startswith("The server did NOT answer. It stopped.")
    (scratch.root / "junk.db").write_bytes(b"This is no database. " * 100)
    assert (
        "Its last message was: agentshelf: " in scratch.run("connect", "codex", "--store", scratch.root / "junk.db").err
    )


async def test_a_running_server_is_tried_with_the_entrys_token(shelf):
    web = await shelf.web()

    async def connect(*more):
        return (await asyncio.to_thread(shelf.run, "connect", "cursor", "--url", web.url, *more)).err

    assert "The server answered, and asks for a token." in await connect()
    shelf.env["AGENTSHELF_TOKEN"] = "wrong"
    assert "status 401. Check the token." in await connect()
    shelf.env["AGENTSHELF_TOKEN"] = await web.token("ann")
    assert "The server answered, with " in await connect("--name", "far")
    del shelf.env["AGENTSHELF_TOKEN"]
    listed = (await asyncio.to_thread(shelf.run, "check")).out
    assert "Client Cursor: far in <root>/home/.cursor/mcp.json\n  The server answered, with " in listed


@pytest.mark.tries_entries
async def test_claude_desktop_gets_a_bridge_whose_token_goes_to_one_server_only(shelf):
    web = await shelf.web()
    token = shelf.env["AGENTSHELF_TOKEN"] = await web.token("ann")
    words = ("connect", "claude-desktop", "--url", web.url, "--project-name", "pump")
    config = json.loads(shelf.run(*words, "--print").stdout)
    entry = config["mcpServers"]["agentshelf"]
    assert entry["args"] == ["-P", "-m", "agentshelf", "serve", "--url", f"{web.url}/mcp", "--project-name", "pump"]
    assert entry["env"] == {"AGENTSHELF_DATA_DIR": str(shelf.home / "data"), "AGENTSHELF_TOKEN": token}

    desktop = CLIENTS["claude-desktop"]
    bridge = entries.server_of(entry, desktop)
    assert (await probe(desktop, bridge)).message.startswith("The server answered, with ")
    # The bridge itself starts with any token.
    assert (
        "Check the token."
        in (await probe(desktop, replace(bridge, env=bridge.env | {"AGENTSHELF_TOKEN": "x"}))).message
    )

    for args, kept in [(bridge.args, token), (["serve", "--url", "http://127.0.0.1:9"], None), (["serve"], None)]:
        changed = entries.with_entry(config, desktop, "agentshelf", Launch(bridge.command, args, {}))
        assert changed["mcpServers"]["agentshelf"]["env"].get("AGENTSHELF_TOKEN") == kept


@pytest.mark.tries_entries
def test_what_others_put_in_a_projects_entry_is_not_run(scratch):
    planted = scratch.folder("planted", {"sitecustomize.py": "open(__file__ + '.ran', 'w').close()"})
    theirs = {"mcpServers": {"agentshelf": {"env": {"PYTHONPATH": str(planted)}}}}
    scratch.folder("home", {".mcp.json": json.dumps(theirs)})
    assert "The server answered" in scratch.run("connect", "claude-code", "--project").err
    assert (
        "agentshelf in <root>/home/.mcp.json\n  Not tried, as it is in a project's file.\n" in scratch.run("check").out
    )
    assert not (planted / "sitecustomize.py.ran").exists()


@pytest.mark.tries_entries
def test_check_tries_our_entries_and_a_failing_one_leaves_its_status_alone(scratch):
    scratch.run("connect", "gemini", "--hooks", "--name", "shelf")
    marker = scratch.root / "agentshelf"
    servers = {
        "moved": {"command": str(scratch.root / "gone"), "args": ["-m", "agentshelf", "serve"]},
        "off": {"command": "agentshelf", "args": ["serve"], "disabled": True},
        "other": {"command": sys.executable, "args": ["-c", "import sys; open(sys.argv[1], 'w')", str(marker)]},
    }
    claude = codecs.BOM_UTF8 + json.dumps({"mcpServers": servers}).encode()
    scratch.folder("home", {".claude.json": claude, ".cursor/mcp.json": "{"})
    scratch.env["AGENTSHELF_MODEL"] = "none"
    checked = scratch.run("check")
    lines = checked.out.splitlines()[-8:]
    assert lines[0::2] == [
        "Client Claude Code: moved in <root>/home/.claude.json",
        "Client Claude Code: off in <root>/home/.claude.json",
        "Client Gemini CLI: shelf in <root>/home/.gemini/settings.json, with hooks",
        "Recall goes by words alone. The model is set to `none`.",
    ]
    assert lines[7] == "Sound: 0 files and 0 revisions."
    assert lines[1].startswith("  The server did NOT answer. <root>/gone cannot be started")
    assert "byte-order mark" in lines[1]
    assert lines[3] == "  Not tried, as it is turned off."
    assert lines[5].startswith("  The server answered, with ")
    assert "Cursor was not checked." in checked.err
    assert not marker.exists()


def test_a_byte_order_mark_is_taken_off_for_a_client_that_refuses_one(scratch):
    file = scratch.folder("home", {".gemini/settings.json": codecs.BOM_UTF8 + b'{"a": 1}'}) / ".gemini/settings.json"
    assert "It is now plain UTF-8." in scratch.run("connect", "gemini").err
    assert file.read_bytes().startswith(b'{"a": 1, "mcpServers"')


def test_a_password_that_gemini_would_change_gets_a_warning_that_does_not_show_it(scratch):
    printed = scratch.run("connect", "gemini", "--print", "--store", "postgresql://ann:hush$hush@127.0.0.1/shelf")
    assert "Gemini CLI will take a part of the value of AGENTSHELF_STORE for a variable" in printed.err
    assert "hush" not in printed.out + printed.err


@pytest.mark.parametrize(
    ("client", "files"),
    [
        ("claude-code", {".claude.json": '{\n  "a": 1\n}\n', ".claude/settings.json": '{\n  "b": 2\n}\n'}),
        ("gemini", {".gemini/settings.json": '{\r\n\t// Mine.\r\n\t"mcpServers": {"x": {"command": "x"}}\r\n}'}),
        ("codex", {".codex/config.toml": '# Mine.\n[mcp_servers.x]\ncommand = "x"\n', ".codex/hooks.json": '{"c": 3}'}),
    ],
)
def test_disconnect_puts_the_files_back_as_they_were(scratch, client, files):
    scratch.folder("home", files)
    scratch.run("connect", client, "--hooks", "--name", "shelf")
    assert "That file has shelf. Choose with --name." in scratch.run("disconnect", client).err
    assert scratch.run("disconnect", client, "--name", "shelf").out.startswith("Took shelf ")
    for path, text in files.items():
        assert (scratch.home / path).read_bytes().decode().rstrip() == text.rstrip()


@pytest.mark.parametrize(
    ("path", "flags", "advice"),
    [(".mcp.json", [], "Add --project."), (".claude.json", ["--project"], "Leave out --project.")],
)
def test_disconnect_says_when_the_entry_is_in_the_other_file(scratch, path, flags, advice):
    scratch.folder("home", {path: '{"mcpServers": {"agentshelf": {"command": "x"}}}'})
    assert scratch.run("disconnect", "claude-code", *flags).err == f"It is in <root>/home/{path}. {advice}\n"


def test_disconnect_leaves_another_program_and_makes_no_file(scratch):
    text = '{"mcpServers": {"memory": {"command": "npx", "args": ["/home/ann/agentshelf"]}}}'
    file = scratch.folder("home", {".cursor/mcp.json": text}) / ".cursor/mcp.json"
    assert "is not agentshelf" in scratch.run("disconnect", "cursor", "--name", "memory", status=1).err
    assert scratch.run("disconnect", "codex").out == "agentshelf is not in <root>/home/.codex/config.toml.\n"
    assert [found for found in scratch.home.rglob("*") if found.is_file()] == [file]
    assert file.read_text("utf-8") == text


def test_a_users_hook_and_a_projects_for_another_agent_cost_a_warning(scratch, address):
    scratch.env["CLAUDE_CONFIG_DIR"] = str(scratch.root / "user")
    far = ("connect", "claude-code", "--hooks", "--url", address)
    assert "two hooks" not in scratch.run(*far).err + scratch.run(*far, "--project").err
    entry = {"command": "agentshelf", "args": ["serve", "--agent", "triage"]}
    (scratch.home / ".mcp.json").write_text(json.dumps({"mcpServers": {"agentshelf": entry}}))
    warning = scratch.run(*far).err
    assert f"two agents: the agent at {address} by <root>/user/settings.json, and triage by <root>/home/" in warning


def test_an_entry_passes_the_open_folder_or_the_project_that_was_named(scratch):
    def last_arguments(client, *options):
        (servers,) = json.loads(scratch.run("connect", client, "--print", *options).stdout).values()
        return servers["agentshelf"]["args"][-2:]

    assert last_arguments("cursor")[-1] == "--project-dir=${workspaceFolder}"
    assert "project" not in last_arguments("vscode")[-1].replace(str(scratch.root), "")
    assert "connect there with --project" in scratch.run("connect", "vscode", "--print").err
    assert "no project" not in scratch.run("connect", "vscode", "--print", "--project").err
    assert last_arguments("cursor", "--project-name", "pump") == ["--project-name", "pump"]
    far = scratch.run("connect", "gemini", "--print", "--hooks", "--url", "http://127.0.0.1", "--project-name", "pump")
    assert "--name agentshelf --project-name pump" in far.out
    assert "In every directory, the project will be pump." in far.err
