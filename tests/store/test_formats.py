"""A store of each format that there has been must open whole, and go on working."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentshelf.storage import tokens
from agentshelf.storage.schema import formats
from tests.rig import PNG
from tests.store.formats.make import CONFIG, PLAN, TOKEN, WIDE

VERSION_OF_THE_PLAN = {1: "51c55d2fb029", 2: "c3ba048f5368"}


# Opens the store, and dies when the given number of messages have gone to the database. It prints how many there were.
DYING = """
import asyncio, itertools, os, socket, sqlite3, sys
from agentshelf import open_workspace

messages, connect, send = itertools.count(1), sqlite3.connect, socket.socket.send

def count(*_):
    if next(messages) == int(sys.argv[1]):
        os._exit(9)

def traced_connect(*arguments, **named):
    connection = connect(*arguments, **named)
    connection.set_trace_callback(count)
    return connection

def counted_send(*arguments):
    count()
    return send(*arguments)

async def open_it():
    async with open_workspace(config=os.environ["AGENTSHELF_CONFIG"]):
        print(next(messages))

sqlite3.connect, socket.socket.send = traced_connect, counted_send
asyncio.run(open_it())
"""
KILLS = int(os.environ.get("AGENTSHELF_TEST_KILLS", "2"))

pytestmark = pytest.mark.both_stores


def take_out(shelf, name):
    """Give a shelf a fresh copy of a kept store."""
    kept = Path(__file__).with_name("formats") / f"{name}.db"
    if shelf.url:
        shelf.url = shelf.cluster.new_database()
        shelf.cluster.sql(kept.with_suffix(".sql").read_text("utf-8"), shelf.url)
    else:
        shutil.rmtree(shelf.store.parent, ignore_errors=True)
        shelf.store.parent.mkdir()
        shutil.copy(kept, shelf.store)
    shelf.configure(CONFIG)


def run_sql(shelf, statement):
    """As another program would. Closing a file of SQLite's in this process would drop the locks of its connections."""
    if shelf.url:
        shelf.cluster.sql(statement, shelf.url)
        return
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
    done = subprocess.run([sys.executable, "-c", script, shelf.store, statement], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)


def changes_of(shelf, path):
    return [row["change"] for row in json.loads(shelf.run("log", path, "--json", "--agent", "default").out)]


def writers_of(shelf, path):
    return [row["change"] for row in json.loads(shelf.run("blame", path, "--json").out)]


@pytest.mark.parametrize("number", range(1, formats.FORMAT + 1))
async def test_a_kept_store_opens_whole(shelf, number):
    take_out(shelf, number)
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")

    assert shelf.run("check").out.endswith("Sound: 3 files and 79 revisions.\n")
    assert await tokens.agent_of((await shelf.view()).store.database, tokens.hash_of(TOKEN)) == "bob"
    assert await shelf.bytes_of("Notes/森.txt") == WIDE
    assert await ann.lines(PLAN, change=3) == ["MONDAY", "tuesday", "wednesday", "junk"]
    history = await ann.history(PLAN)
    assert history.column(2) == ["ann", "ann", "bob", "ann"]
    assert history.rows[-1].endswith("最初の案")
    for count in range(1, 71):
        assert await bob.lines("log.md", change=8 + count) == [f"line number {n}" for n in range(count)]

    written = await ann.write(PLAN, "MONDAY\ntuesday\nwednesday\nthursday\n", version=VERSION_OF_THE_PLAN[number])
    assert written["change"] == 79
    for change in (2, 8):
        await ann.ok("undo_change", change=change)
    assert await bob.lines(PLAN) == ["monday", "tuesday", "wednesday", "thursday"]
    assert await shelf.bytes_of("logo.png") == PNG
    shelf.run("check")


def test_the_files_of_format_1_are_told_apart(scratch):
    take_out(scratch, "1-lives")
    assert changes_of(scratch, "keys.md") == [8, 7, 4, 3]
    assert writers_of(scratch, "keys.md") == [3]
    assert changes_of(scratch, "plan.md") == [13, 12, 11, 10, 9]
    assert writers_of(scratch, "plan.md") == [9, 10]
    assert writers_of(scratch, "todo.md") == [14, 14, 14]
    assert writers_of(scratch, "slot.md") == [17]
    assert writers_of(scratch, "d/a.md") == [25, 27]
    assert scratch.run("cat", "pruned.md", "--agent", "bob").out == "old\nkept\n"

    assert "already undone, by change 16" in scratch.run("undo", 15, status=1).err
    for change in (10, 24, 27):
        scratch.run("undo", change)
    assert [scratch.run("cat", path).out for path in ("plan.md", "ours.md", "d/a.md")] == ["monday\n", "ours\n", "a\n"]
    scratch.run("forget", "keys.md", "--yes")
    scratch.run("forget", "slot.md", "--yes")
    past = scratch.run("log", "--patch").out
    assert [word in past for word in ("7731", "first", "an essay", "second")] == [False, False, True, True]
    scratch.run("check")


def test_a_kill_during_the_upgrade_loses_nothing(scratch):
    def open_a_copy(dying_at):
        take_out(scratch, "1-lives")
        return subprocess.run([sys.executable, "-c", DYING, str(dying_at)], env=scratch.env, capture_output=True)

    def state():
        return (
            scratch.run("log", "--patch").out,
            writers_of(scratch, "plan.md"),
            scratch.run("check").out.splitlines()[-1],
        )

    messages = int(open_a_copy(0).stdout)
    expected = state()
    for kill in range(1, KILLS + 1):
        assert open_a_copy(max(messages * kill // (KILLS + 1), 1)).returncode == 9
        assert state() == expected


def test_a_write_of_format_1_is_refused_with_an_error_that_does_not_suggest_damage(scratch):
    scratch.run("write", "a.md", stdin=b"a\n")
    as_format_1_does = "INSERT INTO revisions (change, tree, key, path, action) VALUES (2, 1, 'a.md', 'a.md', 'delete')"
    with pytest.raises(RuntimeError, match="Restart this server" if scratch.url else "disk is full"):
        run_sql(scratch, as_format_1_does)
    scratch.run("check")


async def test_a_running_server_notices_a_later_format_and_says_so(shelf, ann):
    await ann.write("a.md")
    later = formats.FORMAT + 1
    run_sql(shelf, f"UPDATE agentshelf SET format = {later}" if shelf.url else f"PRAGMA user_version = {later}")
    refused = await ann.call("write_file", path="b.md", content="b\n")
    assert refused.code == "storage"
    assert f"upgraded the store to format {later}" in refused.error["message"]
