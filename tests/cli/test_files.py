import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from inline_snapshot import snapshot

from agentshelf.cli.commands import COMMANDS, application
from tests.rig import COMMAND, PNG


def on_a_terminal(shelf, *arguments, pager="cat"):
    """What a command writes to a real terminal."""
    pty = pytest.importorskip("pty", reason="needs a Unix terminal")
    ours, theirs = pty.openpty()
    env = shelf.env | {"TERM": "xterm", "PAGER": pager}
    with subprocess.Popen([*COMMAND, *arguments], env=env, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs):
        os.close(theirs)
        output = b""
        try:
            while chunk := os.read(ours, 4096):
                output += chunk
        except OSError:
            pass
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def test_write_and_cat_keep_exact_bytes_and_no_policy_binds_the_owner(scratch):
    scratch.configure("policy: {deny: [read_file, write_file]}\nworkspace: {shared: {books: {tree: b, mode: read}}}")
    assert scratch.run("write", "shared/books/a", stdin=b"one\r\n").err == snapshot(
        "Wrote shared/books/a as change 1.\n"
    )
    scratch.run("write", "shared/books/a", stdin=PNG)
    scratch.run("write", "shared/books/a", "--append", stdin=b"\n\xff")
    assert scratch.run("cat", "shared/books/a").stdout == PNG + b"\n\xff"
    assert scratch.run("ls").out == "shared/books/a\t19\t<time>\tuser\n"
    assert scratch.run("rm", "shared/books/a").err == snapshot(
        "Deleted shared/books/a. The command `agentshelf undo 4` takes this back.\n"
    )
    assert scratch.run("rm", "shared/books/a", status=1).err == snapshot(
        "agentshelf: shared/books/a was deleted by user in change 4. List the files to see what there is.\n"
    )


async def test_appending_text_does_not_wreck_a_utf_16_file(shelf):
    await shelf.put({"a": "one\n".encode("utf-16")}, agent="default")
    shelf.run("write", "a", "--append", stdin="é\n".encode())
    assert await shelf.bytes_of("a", "default") == "one\né\n".encode("utf-16")


async def test_ls_and_grep_print_all_there_is(shelf):
    await shelf.put({"d/a.md": "hit\n" * 300, "b.md": "Hit" + "." * 500}, agent="default")
    assert len(shelf.run("grep", "hit").out.splitlines()) == 300
    assert shelf.run("grep", "-i", "hit", "b.md").out == "b.md:1:Hit" + "." * 500 + "\n"
    assert json.loads(shelf.run("grep", "hit", "d", "--json").out)[0] == snapshot(
        {"path": "d/a.md", "line": 1, "text": "hit", "matched": True}
    )
    assert json.loads(shelf.run("ls", ".", "--json").out) == snapshot(
        [{"path": "d/"}, {"path": "b.md", "bytes": 503, "time": "<time>", "author": "user"}]
    )


async def test_control_characters_reach_a_pipe_and_never_a_terminal(shelf):
    await shelf.put({"MEMORY.md": "a\x1b[2Jb\x9b\n"}, agent="default")
    assert shelf.run("grep", "a").out == "MEMORY.md:1:a\x1b[2Jb\x9b\n"
    assert on_a_terminal(shelf, "grep", "a") == "MEMORY.md:1:a\\x1b[2Jb\\x9b\n"
    assert "\x1b" not in on_a_terminal(shelf, "context")


def test_errors_are_short_with_status_1_or_2(scratch):
    scratch.configure("limits: {file_bytes: 10}\nagents: {ann: , bob: }")
    failures = [
        scratch.run("cat", "a.md", "--agent", "ann", status=1),
        scratch.run("write", "a.md", "--agent", "ann", stdin=b"x" * 11, status=1),
        scratch.run("grep", "(", "--agent", "ann", status=1),
        scratch.run("ls", status=2),
        scratch.run("cat", status=2),
        scratch.run("lss", status=2),
        scratch.run("context", "--max-bytes", "5", status=2),
        scratch.run("ls", "--agent", "ann", "--store", "redis://me:secret@host", status=2),
    ]
    assert [done.err for done in failures] == snapshot(
        [
            "agentshelf: There is no file a.md. List the files to see what there is.\n",
            "agentshelf: a.md would be over 10 bytes, the most for a file (limits.file_bytes). Split it.\n",
            "agentshelf: The pattern is not RE2 syntax (missing ): (), nor found as text. Escape special characters with \\, or search for the exact text. There is no look-around or backreference.\n",
            "agentshelf: <root>/config.yaml has no agent called default. Choose ann or bob with --agent, or add it there.\n",
            """\
agentshelf: Missing argument 'PATH'.
See `agentshelf cat --help`.
""",
            """\
agentshelf: No such command 'lss'. Did you mean 'ls'?
See `agentshelf --help`.
""",
            """\
agentshelf: Invalid value for '--max-bytes': Input should be greater than or equal to 1024
See `agentshelf context --help`.
""",
            "agentshelf: The store must be a SQLite file, `memory`, or a URL like postgresql://user:password@host:5432/database.\n",
        ]
    )
    assert {done.out for done in failures} == {""}


def test_a_flag_beats_the_environment_which_beats_the_config(scratch):
    scratch.run("write", "config.md")
    scratch.env |= {"AGENTSHELF_STORE": "env.db", "AGENTSHELF_AGENT": "ann"}
    scratch.run("write", "env.md")
    scratch.run("write", "flag.md", "--store", "~/flag.db")
    places = [(scratch.store, "default"), (scratch.home / "env.db", "ann"), (scratch.home / "flag.db", "ann")]
    listed = [scratch.run("ls", "--store", store, "--agent", agent).out.split("\t")[0] for store, agent in places]
    assert listed == ["config.md", "env.md", "flag.md"]


def test_with_no_config_the_per_user_folders_serve_and_the_working_one_does_not(scratch):
    del scratch.env["AGENTSHELF_CONFIG"]
    (scratch.home / "config.yaml").write_text("broken: [")
    scratch.run("write", "a.md")
    assert scratch.run("init").out == "Wrote <root>/home/config/config.yaml.\n"
    (scratch.home / "config" / "config.yaml").write_text("workspace: {shared: {team: acme}}")
    assert scratch.run("init").out == snapshot(
        "<root>/home/config/config.yaml is there already, and is left as it is.\n"
    )
    scratch.env["AGENTSHELF_MODEL"] = "none"
    assert scratch.run("check").out == snapshot("""\
Config: <root>/home/config/config.yaml
Agent default:
  The top is the tree agents/default (write)
  shared/team/ is the tree acme (write)
Store: <root>/home/data/shelf.db
Recall goes by words alone. The model is set to `none`.
Sound: 1 file and 1 revision.
""")


def test_init_writes_down_the_store_that_it_is_given(scratch):
    scratch.config.unlink()
    scratch.run("init", "--store", "my: é.db")
    assert "Store: <root>/home/my: é.db\n" in scratch.run("check").out


def test_check_fails_on_a_flipped_byte(scratch):
    scratch.run("write", "a.md", stdin=b"a rare sentence")
    scratch.store.write_bytes(scratch.store.read_bytes().replace(b"a rare", b"a bare"))
    assert scratch.run("check", status=1).err == snapshot("""\
a.md in the tree agents/default: its bytes at change 1 are damaged.
agentshelf: The store is damaged: 1 fault. Keep a copy of it, and go back to a backup.
""")


def test_a_command_that_does_not_serve_imports_no_protocol_or_web_framework(scratch):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "context"]
    imported = set(
        re.findall(r"\| +(\w+)", subprocess.run(command, env=scratch.env, capture_output=True, text=True).stderr)
    )
    assert "aiosqlite" in imported
    assert not imported & {"mcp", "mcp_types", "starlette", "uvicorn", "dulwich"}


def test_every_command_and_option_is_in_the_manual(scratch):
    commands = typer.main.get_command(application()).commands
    assert sorted(commands) == sorted(name for names in COMMANDS.values() for name in names)
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "commands.md").read_text("utf-8")
    for name, command in commands.items():
        rows = "".join(re.findall(rf"(?m)^\| `{name}\b.*", manual))
        options = {parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")}
        options -= {"--config", "--store", "--agent", "--folder", "--read-folder", "--project-name", "--url"}
        assert rows, name
        assert [option for option in options if option not in rows] == [], name
    assert re.fullmatch(r"agentshelf \d+\.\d+\.\d+\n", scratch.run("--version").out)


def test_a_section_is_printed_and_a_folder_is_deleted(scratch):
    scratch.run("write", "d/a.md", stdin=b"# One\n1\n# Two\n2\n")
    assert scratch.run("cat", "d/a.md", "--section", "two").stdout == b"# Two\n2\n"
    assert "3\t# Two" in scratch.run("cat", "d/a.md", "--section", "three", status=1).err
    assert "recursive" in scratch.run("rm", "d", status=1).err
    assert scratch.run("rm", "-r", "d").err.startswith("Deleted d with its 1 file.")
    assert scratch.run("ls").out == ""
