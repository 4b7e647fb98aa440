"""The commands and hooks on a laptop, with the store on a server."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest

from agentshelf.internal import copying, files, history
from agentshelf.remote import connection
from agentshelf.transfer import importing
from tests.remote.conftest import mock_server

START = b'{"hook_event_name": "SessionStart", "session_id": "1"}'


def files_in(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def version_of(served, path):
    return served.run("cat", path, "--show-version").err.split()[-1]


@pytest.mark.both_stores
def test_commands_act_as_the_tokens_agent_and_print_what_they_do_on_the_server(served, monkeypatch):
    monkeypatch.setattr(files, "PAGE_BYTES", 1)
    monkeypatch.setattr(history, "PAGE_CHANGES", 2)
    served.start()
    run = served.run
    run("write", "a.md", stdin="tea\nmilk\ntea, 茶\nsugar\n".encode())
    run("write", "a.md", "--append", "--reason", "more", stdin=b"honey\n")
    run("write", "b.bin", stdin=b"\0\xff")
    run("mv", "b.bin", "c.bin")
    run("tasks", "add", "Mend the gate", "--tag", "yard")
    assert "active, assigned to ann" in run("tasks", "update", "mend-the-gate", "--state", "active").err
    run("tasks", "set", "mend-the-gate", "todo")
    assert "The command `agentshelf undo 8` takes this back." in run("rm", "c.bin").err
    assert run("undo", "8", "--dry-run").out == run("undo", "8").out == "create c.bin\n"
    assert run("cat", "c.bin").stdout == b"\0\xff"
    for words in (
        *(
            "ls",
            "ls . --json",
            "cat a.md --change 1",
            "grep tea -C 2",
            "recall honey",
            "blame a.md",
            "tasks",
            "context",
        ),
        *("log --patch", "log -n 3", "log a.md --client agentshelf-cli"),
    ):
        there = served.scratch.run(*words.split(), "--agent", "ann")
        assert run(*words.split()).out == there.out != "", words
    changes = json.loads(run("log", "--json").out)
    assert {(each["author"], each["client"], each.get("tree")) for each in changes} == {("ann", "agentshelf-cli", None)}
    assert "There is no gone.md" in run("rm", "gone.md", status=1).err
    assert "There is no state" in run("tasks", "set", "mend-the-gate", "soon", status=2).err
    assert not served.laptop.store.exists()


def test_replacing_a_file_needs_its_version_and_an_edit_is_merged(served):
    served.start()
    served.run("write", "a.md", stdin=b"1\n")
    assert "--version" in served.run("write", "a.md", stdin=b"blind\n", status=1).err
    version = version_of(served, "a.md")
    served.run("write", "a.md", "--version", version, stdin=b"1\n2\n3\n4\n")
    assert "is not at version" in served.run("write", "a.md", "--version", version, stdin=b"stale\n", status=1).err

    def editor(copy):
        # Another writer comes between.
        other = [sys.executable, "-m", "agentshelf", "write", "a.md", "--append"]
        subprocess.run(other, input=b"5\n", check=True, capture_output=True, env=os.environ, timeout=120)
        copy.write_bytes(copy.read_bytes().replace(b"1", b"one"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("agentshelf.cli.editor._run_editor", editor)
        assert "merged" in served.run("edit", "a.md").err
    assert served.run("cat", "a.md").out == "one\n2\n3\n4\n5\n"


def test_the_owners_commands_say_to_run_them_on_the_server_and_a_flag_beats_the_variable(served):
    served.start()
    for words in (
        *("forget a.md --yes", "prune --older-than 1d --yes", "token list", "restore --at 1", "diff --since 1"),
        *("backup b.db", "undo --by ann --since 1h", "import . --overwrite", "import . --git", "export out --git"),
        *("check", "init --template agent"),
    ):
        for flag in ([], ["--url", served.url]):
            refused = served.run(*words.split(), *flag, status=2)
            assert "run it on the server" in refused.err, words
            assert refused.out == "", words
    assert not served.laptop.store.exists()
    assert "The token is for ann" in served.run("ls", "--agent", "bob", status=2).err
    assert "Leave out --store" in served.run("ls", "--url", served.url, "--store", "memory", status=2).err
    served.run("write", "here.md", "--store", "memory", stdin=b"x")
    assert served.run("ls").out == ""
    served.laptop.env["AGENTSHELF_TOKEN"] = "wrong"
    assert "unknown, revoked or expired" in served.run("ls", status=1).err
    del served.laptop.env["AGENTSHELF_TOKEN"]
    assert "AGENTSHELF_TOKEN" in served.run("ls", status=1).err


def test_import_and_export_keep_every_byte_and_replace_nothing(served, monkeypatch):
    monkeypatch.setattr(importing, "BATCH_FILES", 2)
    monkeypatch.setattr(copying, "PAGE_FILES", 1)
    served.start("limits: {file_bytes: 2000}\nworkspace: {shared: {team: acme}}")
    given = {"a.md": b"\xef\xbb\xbftea\r\n", "b/c.bin": b"\0\xff", "b/é.md": b"", "Z.md": b"z"}
    source = served.laptop.folder("notes", given | {"huge.md": b"x" * 2001})
    assert served.run("import", source, "--dry-run").out.endswith("Would import 4 files, 1 skipped.\n")
    assert served.run("import", source).out == "Imported 4 files in changes 1 to 2, 1 skipped.\n"
    served.run("import", source / "a.md", "--to", "shared/team/new.md")
    assert served.run("cat", "shared/team/new.md").stdout == given["a.md"]
    (source / "Z.md").write_bytes(b"other")
    assert "3 already there, 1 skipped, 1 clashed" in served.run("import", source, status=1).out

    out = served.laptop.root / "out"
    assert served.run("export", out).out == "Exported 4 files.\n"
    assert files_in(out) == given
    blocked = served.laptop.folder("blocked", {"Z.md": "mine"})
    assert "Clash: Z.md" in served.run("export", blocked, status=1).err
    assert files_in(blocked) == {"Z.md": b"mine"}


def test_another_programs_memory_moves_in_from_the_laptop_once(served):
    served.start()
    served.run("write", "MEMORY.md", stdin=b"Likes tea.\n")
    home = served.laptop.folder("claude", {"CLAUDE.md": "Use tabs.\n"})
    served.run("import", home, "--from", "claude-code")
    assert served.run("cat", "MEMORY.md").out == "Likes tea.\n\nUse tabs.\n"
    served.run("write", "MEMORY.md", "--version", version_of(served, "MEMORY.md"), stdin=b"Prefers tabs.\n")
    assert served.run("import", home, "--from", "claude-code").out == "Imported 0 files, 1 already there.\n"


@pytest.mark.skipif(os.name == "nt", reason="Making a link needs a privilege there.")
def test_an_import_does_not_get_round_the_policy_through_a_link_in_a_real_folder(served):
    vault = served.scratch.folder("vault", {"hr/pay.md": "90000\n", "a.md": "tea\n"})
    (vault / "open").symlink_to("hr")
    served.start("workspace: {folder: vault}\npolicy: {deny: [read_file(hr), write_file(hr)]}")
    source = served.laptop.folder("in", {"open/new.md": "x", "b.md": "x", "CLAUDE.md": "x"})
    assert "Clash: open/new.md: The policy" in served.run("import", source, status=1).err
    assert "The policy" in served.run("import", source, "--from", "claude-code", "--to", "open", status=1).err
    assert list(files_in(vault / "hr")) == ["pay.md"]
    served.run("export", served.laptop.root / "out")
    assert sorted(files_in(served.laptop.root / "out")) == ["CLAUDE.md", "a.md", "b.md"]
    assert "vault" not in served.run("log", "--json").out


def test_commands_get_no_more_than_the_policy_gives(served):
    served.start("policy: {deny: [read_file(hr), write_file(rules)]}\ncontext: {max_bytes: 3000}")
    for path, text in {"hr/pay.md": "salary 90000\n", "MEMORY.md": "a line of memory\n" * 400}.items():
        served.scratch.run("write", path, "--agent", "ann", stdin=text.encode())
    out = served.laptop.root / "out"
    for words in (["ls"], ["grep", "salary"], ["recall", "salary"], ["log", "-p"], ["context"], ["export", out]):
        done = served.run(*words)
        assert not re.search("pay.md|90000", done.out + done.err), words
    assert list(files_in(out)) == ["MEMORY.md"]
    for words in ("cat hr/pay.md", "cat hr/pay.md --change 1", "blame hr/pay.md", "edit hr/pay.md", "undo 1"):
        assert served.run(*words.split(), status=1).out == "", words
    assert len(served.run("context", "--max-bytes", "20000").stdout) <= 3001
    # A right guess at what a hidden file holds gets the answer that a wrong one does.
    answers = []
    for guess in ("salary 90000\n", "salary 1\n"):
        done = served.run("import", served.laptop.folder("in", {"hr/pay.md": guess, "rules/a.md": "x"}), status=1)
        answers.append(done.out + done.err)
    assert answers[0] == answers[1]
    assert "Imported 0 files, 2 clashed" in answers[0]


def test_a_hook_uses_the_api_or_else_the_call_that_earlier_servers_have(served):
    served.start()
    served.run("write", "MEMORY.md", stdin=b"Likes tea.\n")
    served.laptop.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = served.run("context", "--hook", "claude-code", stdin=START)
    del served.laptop.env["PYTHONPROFILEIMPORTTIME"]
    assert "Likes tea." in json.loads(done.out)["hookSpecificOutput"]["additionalContext"]
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "agentshelf.remote.connection" in imported
    assert not imported & {"mcp", "starlette", "httpx2", "agentshelf.clients.remote"}

    assert "is for ann" in served.run("context", "--hook", "claude-code", "--agent", "bob", stdin=START).out

    # An earlier release, and three proxies that pass on only /mcp.
    refusals = [(404, {"error": "There is nothing here."}), (403, "Forbidden"), (302, ""), (200, "Welcome")]

    def released(path, body):
        if path != "/mcp":
            return refusals.pop()
        assert body["params"]["name"] == "hook_briefing"
        return 200, {"result": {"content": [{"text": '{"ok":true,"told":[]}\nLikes coffee.'}]}}

    with mock_server(released) as url:
        for _ in range(len(refusals)):
            assert "Likes coffee." in served.run("context", "--hook", "claude-code", "--url", url, stdin=START).out


def test_a_hook_gives_up_on_a_silent_server_before_its_client_does(served, monkeypatch):
    monkeypatch.setattr(connection, "BRIEF_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "timed out" in served.run("context", "--hook", "claude-code", "--url", url, stdin=START).out


def test_an_export_writes_nothing_outside_its_folder_and_ends_whatever_the_server_sends(served):
    about = {"agent": "ann", "tools": [], "tool_prefix": "", "shared": [], "recalls_by_meaning": False}
    answer = about | {"file_bytes": 9, "body_bytes": 99, "last_change": 1, "skipped": [], "notes": []}
    with mock_server(lambda path, body: (200, answer)) as url:
        for name, next_after, says in (("../a.md", None, "`..`"), ("b\\a.md", None, "a path"), ("a.md", "a", "again")):
            answer.update(files=[{"name": name, "data": "eA=="}], next_after=next_after)
            assert says in served.run("export", served.laptop.root / "out", "--url", url, status=1).err
    assert not list(served.laptop.root.rglob("*a.md"))


def test_an_export_in_pages_is_of_one_moment_or_says_that_it_is_not(served, monkeypatch):
    served.start("workspace: {shared: {away: {folder: not-there}}}")
    served.run("write", "b.md", stdin=b"b")
    served.run("write", "z.md", stdin=b"z")
    monkeypatch.setattr(copying, "PAGE_FILES", 1)
    fetch_page, moves = copying.export_page, []

    async def fetch_and_move(workspace, after):
        page = await fetch_page(workspace, after)
        if moves and not after:
            await workspace.move_file(*moves.pop(0))
        return page

    monkeypatch.setattr(copying, "export_page", fetch_and_move)
    moves.append(("z.md", "a.md"))
    assert served.run("export", served.laptop.root / "calm").err == ""
    assert files_in(served.laptop.root / "calm") == {"a.md": b"z", "b.md": b"b"}
    moves += [("a.md", "c.md"), ("c.md", "d.md"), ("d.md", "e.md")]
    assert "not of one moment" in served.run("export", served.laptop.root / "busy").err
