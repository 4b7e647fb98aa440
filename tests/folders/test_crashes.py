"""Servers that die half way through a change."""

import json
import random
import subprocess
import sys
import threading

import pytest

from tests.folders.conftest import on_disk
from tests.forks import server_process
from tests.server.test_stdio import HELLO, request

# Runs a command, and dies at the given call of a function of `os`.
DYING = """
import os, sys
from agentshelf.cli.entry import run

name, calls, real = sys.argv[1], iter(range(int(sys.argv[2]), 0, -1)), getattr(os, sys.argv[1])
setattr(os, name, lambda *arguments, **named: os._exit(9) if next(calls) == 1 else real(*arguments, **named))
run(sys.argv[3:])
"""
BOTH = {"shared/v/d/a.md", "shared/v/d/b.md"}


@pytest.mark.parametrize(
    ("death", "command", "left", "recorded"),
    [
        ("replace 1", "write shared/v/d/a.md", BOTH, []),
        ("replace 2", "mv own shared/v/e", BOTH | {"shared/v/e/a.md"}, ["create shared/v/e/a.md"]),
        ("rename 2", "mv shared/v/d shared/v/e", {"shared/v/e/a.md", "shared/v/d/b.md"}, ["move shared/v/e/a.md"]),
        ("unlink 2", "mv shared/v/d e", BOTH, []),
        ("rmdir 1", "rm shared/v/d/a.md", {"shared/v/d/b.md"}, ["delete shared/v/d/a.md"]),
    ],
)
def test_the_next_start_makes_history_true_to_the_disk(scratch, vault, death, command, left, recorded):
    (vault / "n.md").unlink()
    scratch.folder("My Vault", {"d/a.md": "a", "d/b.md": "b"})
    scratch.run("import", scratch.folder("in", {"own/a.md": "a", "own/b.md": "b"}))
    dying = [sys.executable, "-c", DYING, *death.split(), *command.split()]
    assert subprocess.run(dying, env=scratch.env, input=b"new").returncode == 9
    log = json.loads(scratch.run("log", "--agent", "default", "--by", "user", "--since", "1", "--json").out)
    assert [f"{record['action']} {record['path']}" for record in log] == recorded
    assert {f"shared/v/{path}": text for path, text in on_disk(vault).items()} == {path: path[-4] for path in left}
    assert scratch.run("cat", "own/a.md").out == "a"


def test_a_server_killed_30_times_leaves_every_file_whole(scratch, vault):
    chance = random.Random(30)
    names = [f"{n}.md" for n in range(12)]
    scratch.folder("My Vault", {f"0/{name}": name * 5000 for name in names})

    def check_files():
        found = {path: text for path, text in on_disk(vault).items() if not path.endswith(".tmp")}
        blocks = found.pop("n.md").removeprefix("aaa\n").splitlines()
        assert set(blocks) <= {"x" * 20_000}
        assert sorted((path.rpartition("/")[2], text) for path, text in found.items()) == sorted(
            (name, name * 5000) for name in names
        )
        return len(blocks), sorted({path.split("/")[0] for path in found})

    appended = 0
    for life in range(1, 31):
        _, folders = check_files()
        calls = []
        for step in range(6):
            calls.append(("write_file", {"path": "shared/v/n.md", "content": "x" * 20_000, "append": True}))
            moves = [(folder, f"{life}.{step}.{index}") for index, folder in enumerate(folders)]
            calls += [("move_file", {"path": f"shared/v/{old}", "to": f"shared/v/{new}"}) for old, new in moves]
            folders = [new for _, new in moves]
        with server_process([], scratch.env) as server:

            def ask(line, server=server):
                print(line, file=server.stdin, flush=True)
                return server.stdout.readline()

            ask(request(0, "initialize", **HELLO))
            assert not list(vault.rglob("*.tmp"))
            killer = threading.Timer(chance.uniform(0.005, 0.1), server.kill)
            killer.start()
            try:
                for number, (tool, arguments) in enumerate(calls, 1):
                    reply = ask(request(number, "tools/call", name=tool, arguments=arguments))
                    if not reply.endswith("\n"):
                        break
                    assert not json.loads(reply)["result"]["isError"], reply
                    appended += tool == "write_file"
            except OSError:
                pass
            killer.join()
        assert check_files()[0] >= appended
    scratch.run("check")
    assert not list(vault.rglob("*.tmp"))
