import json
import os
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from tests.rig import Agent

URL = "https://shelf.test/mcp"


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
    assert printed.out == f'[mcp_servers.agentshelf]\nurl = "{URL}"\nbearer_token_env_var = "AGENTSHELF_TOKEN"\n'
    assert "will read it from AGENTSHELF_TOKEN" in printed.err
    assert list(scratch.home.iterdir()) == []


def test_a_broken_file_is_left_alone_and_the_entry_is_printed(scratch):
    file = scratch.folder("home", {".gemini/settings.json": '{\n"a" 1}'}) / ".gemini/settings.json"
    failed = scratch.run("connect", "gemini", status=1)
    assert list(json.loads(failed.stdout)["mcpServers"]) == ["agentshelf"]
    assert "settings.json is left as it is: line 2 should have a colon." in failed.err
    assert file.read_text() == '{\n"a" 1}'


def test_secrets_stay_out_of_a_projects_file(scratch):
    scratch.configure("workspace: {tree: '${TREE}'}")
    scratch.env |= {"AGENTSHELF_TOKEN": "hush-1", "TREE": "hush-2"}
    scratch.run("connect", "claude-code", "--project", "--name", "far", "--url", URL)
    assert "TREE" in scratch.run("connect", "claude-code", "--project").err
    text = (scratch.home / ".mcp.json").read_text("utf-8")
    assert ("hush" in text, "${AGENTSHELF_TOKEN}" in text, "${TREE}" in text) == (False, True, True)


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_the_users_own_file_holds_the_token_and_should_be_private(scratch):
    scratch.env["AGENTSHELF_TOKEN"] = "hush\n"
    file = scratch.home / ".claude.json"
    assert scratch.run("connect", "claude-code", "--url", URL).err == ""
    assert json.loads(file.read_text())["mcpServers"]["agentshelf"]["headers"] == {"Authorization": "Bearer hush"}
    assert file.stat().st_mode & 0o077 == 0
    file.chmod(0o644)
    assert "chmod 600" in scratch.run("connect", "claude-code", "--url", URL).err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["claude-desktop", "--project"], "Leave out --project"),
        (["claude-desktop", "--url", URL], "Leave out --url"),
        (["codex", "--url", "https://shelf.test/sse"], "ends in /mcp"),
        (["cursor", "--name", "my shelf"], "letters, digits"),
        (["emacs"], "claude-code"),
    ],
)
def test_what_a_client_cannot_do_is_a_usage_error(scratch, arguments, advice):
    assert advice in scratch.run("connect", *arguments, status=2).err
    assert list(scratch.home.iterdir()) == []


def test_connecting_again_keeps_a_token_and_says_what_it_drops(scratch):
    def entry():
        return json.loads((scratch.home / ".cursor/mcp.json").read_text("utf-8"))["mcpServers"]["agentshelf"]

    stale = {"mcpServers": {"agentshelf": {"env": {"AGENTSHELF_STORE": "old.db", "MINE": "1"}}}}
    scratch.folder("home", {".cursor/mcp.json": json.dumps(stale)})
    scratch.run("connect", "cursor", "--folder", scratch.folder("notes", {}))
    assert ("AGENTSHELF_STORE" in entry()["env"], entry()["env"]["MINE"]) == (False, "1")
    scratch.env["AGENTSHELF_TOKEN"] = "first"
    assert "no longer mounts <root>/notes." in scratch.run("connect", "cursor", "--url", URL).err
    del scratch.env["AGENTSHELF_TOKEN"]
    scratch.run("connect", "cursor", "--url", URL)
    assert entry()["headers"] == {"Authorization": "Bearer first"}


def test_the_entry_of_another_host_is_not_taken_over_with_its_secrets(scratch):
    theirs = {"mcpServers": {"other": {"url": "https://other.test/mcp", "headers": {"X-Key": "theirs"}}}}
    file = scratch.folder("home", {".cursor/mcp.json": json.dumps(theirs)}) / ".cursor/mcp.json"
    scratch.run("connect", "cursor", "--name", "other", "--url", URL, status=1)
    assert json.loads(file.read_text("utf-8")) == theirs
