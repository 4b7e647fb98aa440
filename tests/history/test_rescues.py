"""Taking a change back: what comes back and where, what is refused, and whether a refusal leads anywhere."""

import json
import os
import shlex
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.rig import PNG

on_every_tree = pytest.mark.parametrize("kind", ["tree", "folder", "postgres"])


def put(shelf, path, data, *options):
    shelf.run("write", path, "--agent", "ann", *options, stdin=data)


def cat(shelf, path):
    return shelf.run("cat", path, "--agent", "ann").stdout


async def replace(agent, path, content):
    return await agent.write(path, content, version=(await agent.read(path))["version"])


@pytest.mark.parametrize("kept", [0, 1, None], ids=["emptied", "cut", "deleted"])
@pytest.mark.parametrize(
    ("end", "codec"), [("\n", "utf-8"), ("\r\n", "utf-8"), ("\r\n", "utf-16"), ("\n", "utf-8-sig")]
)
@pytest.mark.parametrize("is_finished", [True, False])
async def test_what_was_cut_from_the_end_comes_back_before_a_later_append(shelf, ann, kept, end, codec, is_finished):
    lines = [f"# 森{end}", f"- one{end}", f"- two{end}" if is_finished else "- two"]
    put(shelf, "log.md", "".join(lines).encode(codec))
    if kept is None:
        await ann.ok("delete_file", path="log.md")
    else:
        await replace(ann, "log.md", "".join(lines[:kept]))
    await ann.write("log.md", "- three\n", append=True)
    await ann.ok("undo_change", change=2)
    assert cat(shelf, "log.md") == f"# 森{end}- one{end}- two{end}- three{end}".encode(codec)


async def test_a_record_that_was_cut_comes_back_before_one_that_an_edit_put_at_the_end(ann):
    await ann.write("a.md", "## A\nstatus: todo\n## B\nstatus: todo\n")
    cut = await ann.edit("a.md", "## B\nstatus: todo\n", "")
    await ann.edit("a.md", "todo\n", "todo\n## C\nstatus: todo\n")
    await ann.undo(cut)
    assert await ann.files() == {"a.md": "## A status: todo ## B status: todo ## C status: todo"}


async def test_a_binary_file_is_not_joined_with_an_append_and_the_refusal_leads_to_it(shelf, ann):
    put(shelf, "logo", PNG)
    await ann.ok("delete_file", path="logo")
    await ann.write("logo", "text\n", append=True)
    (see,) = commands_in(shelf.run("undo", 2, status=1).err)
    assert shelf.run(*see).stdout == PNG
    assert cat(shelf, "logo") == b"text\n"


async def test_one_of_many_identical_appends_is_taken_back(ann):
    appends = [await ann.write("log.md", "ok\n\n" * 100, append=True) for _ in range(5)]
    await ann.write("log.md", "end\n", append=True)
    await ann.undo(appends[2])
    assert await ann.lines("log.md") == ["ok", ""] * 400 + ["end"]


@on_every_tree
async def test_a_change_is_undone_once_until_its_undo_is_undone(shelf, ann):
    await ann.write("a.md", "rent\ncall\nflight\n")
    bad = await ann.edit("a.md", "call\n", "")
    undo = await ann.undo(bad)
    await ann.edit("a.md", "call", "call DONE")
    again = await ann.undo(bad)
    assert again.code == "conflict"
    assert "already undone, by change 3" in again.text
    assert "a.md (undone by change 3)" in shelf.run("log").out
    assert (await ann.history("a.md")).notes == "Already undone: 2 (by 3)."

    await ann.ok("undo_change", change=4)
    await ann.undo(undo)
    assert "(undone by change 3)" not in shelf.run("log").out
    await ann.undo(bad)
    assert await ann.lines("a.md") == ["rent", "call", "flight"]


@pytest.mark.parametrize("wrecked", ["a\nc\n", "a\njunk\nc\n", "a\nb\njunk\nc\n", "", None])
async def test_what_was_mended_by_hand_is_no_obstacle_and_is_not_doubled(shelf, ann, wrecked):
    for path in ("mended", "other"):
        put(shelf, path, b"a\nb\nc\n")
    await (ann.ok("delete_file", path="mended") if wrecked is None else replace(ann, "mended", wrecked))
    await ann.edit("other", "b", "junk")
    put(shelf, "mended", b"a\nb\nc\n")
    put(shelf, "mended", b"d\n", "--append")
    shelf.run("undo", "--by", "ann", "--since", 2)
    assert await ann.files() == {"mended": "a b c d", "other": "a b c"}


async def test_what_a_restore_took_back_is_not_taken_back_again(shelf, ann):
    await ann.write("a.md", "## A\nopen\n")
    await ann.edit("a.md", "open", "started")
    emptied = await replace(ann, "a.md", "")
    shelf.run("restore", "--at", 1, "--agent", "ann")
    assert "nothing to undo" in (await ann.undo(emptied)).text
    assert await ann.files() == {"a.md": "## A open"}


async def test_undoing_a_files_creation_leaves_no_line_of_it_behind(ann):
    made = await ann.write("a.md", "## A\nstate: open\n")
    for old, new in (("open", "started"), ("started", "closed")):
        await ann.edit("a.md", old, new)
    assert (await ann.undo(made)).code == "conflict"


async def test_a_record_that_a_change_added_and_another_has_edited_is_in_the_way(ann):
    await ann.write("a.md", "state: open\nname: A\n")
    both = await replace(ann, "a.md", "state: started\nname: A\nstate: open\nname: B\n")
    await ann.edit("a.md", "open", "closed")
    assert (await ann.undo(both)).code == "conflict"


def commands_in(refusal):
    return [shlex.split(row.partition(": agentshelf ")[2]) for row in refusal.splitlines() if ": agentshelf " in row]


@on_every_tree
async def test_the_commands_of_a_refusal_work_as_they_are_printed(shelf, team):
    ann, bob = team
    changed, deleted, moved, taken = (
        f"shared/team/it's {name}.md" for name in ("changed", "deleted", "moved", "taken")
    )
    for path in (changed, deleted, moved, taken, "-own.md"):
        await ann.write(path, "good\n")
    for path in (changed, deleted):
        await bob.edit(path, "good", "junk")
    await bob.move(moved, "shared/team/second.md")
    await bob.ok("delete_file", path=taken)
    await bob.write("junk.md")
    await ann.edit(changed, "junk", "mine")
    await ann.ok("delete_file", path=deleted)
    await ann.move("shared/team/second.md", "shared/team/third.md")
    await ann.write(taken, "newcomer\n")
    before = await ann.files()

    undo = ["undo", "--by", "bob", "--since", 5]
    refusal = shelf.run(*undo, status=1).err
    assert all(f"by ann in change {change}" in refusal for change in (11, 12, 13, 14))
    assert (await ann.files(), await bob.paths("*.md")) == (before, ["junk.md"])
    editor = shelf.folder("editor", {"edit.py": "import sys; open(sys.argv[1], 'a').write('good')"}) / "edit.py"
    shelf.env["EDITOR"] = f'"{sys.executable}" "{editor}"'
    commands = commands_in(refusal)
    assert sorted(command[0] for command in commands) == ["cat", "cat", "edit", "mv", "mv"]
    for number, command in enumerate(commands):
        done = shelf.run(*(word.replace("NEW-PATH", f"shared/team/{number}.md") for word in command))
        assert command[0] != "cat" or done.out == "good\n"

    assert "--skip-conflicts" in refusal
    shelf.run(*undo, "--skip-conflicts")
    files = await ann.files()
    assert (files[changed], files[taken], await bob.paths("*.md")) == ("mine good", "good", [])
    assert "newcomer" in files.values()


async def test_a_dry_run_and_a_refusal_take_no_lock(shelf, ann):
    await ann.write("a.md", "one\n")
    await ann.edit("a.md", "one", "two")
    await ann.edit("a.md", "two", "three")
    hold = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('BEGIN IMMEDIATE'); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", hold, shelf.store], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        try:
            assert "a.md" in shelf.run("undo", 3, "--dry-run").out
            assert "a.md" in shelf.run("restore", "--at", 1, "--dry-run", "--agent", "ann").out
            assert (await ann.call("undo_change", change=2)).code == "conflict"
        finally:
            writer.communicate(b"\n")
    assert await ann.lines("a.md") == ["three"]


@on_every_tree
async def test_a_stale_write_is_not_merged_into_another_file_of_the_same_name(ann):
    first = await ann.write("i.md", "# Invoice 1\n\npaid: no\n")
    await ann.ok("delete_file", path="i.md")
    await ann.write("i.md", "# Invoice 2\n\npaid: no\n")
    stale = await ann.call(
        "write_file", path="i.md", content="# Invoice 1\n\npaid: yes\n", version=first["version"], merge=True
    )
    assert stale.code == "conflict"
    assert await ann.lines("i.md") == ["# Invoice 2", "", "paid: no"]


@on_every_tree
async def test_forget_erases_one_file_at_a_time_of_those_that_had_a_name(shelf, ann):
    for text in ("essay\n", "secret\n"):
        await ann.write("a.md", text)
        await ann.ok("delete_file", path="a.md")
    assert "1 other file that had this path is kept" in shelf.run("forget", "a.md", "--yes", "--agent", "ann").err
    past = shelf.run("log", "--patch").out
    assert "essay" in past
    assert "secret" not in past
    shelf.run("forget", "a.md", "--yes", "--agent", "ann")
    assert "essay" not in shelf.run("log", "--patch").out


def now():
    time.sleep(0.03)
    moment = datetime.now(UTC).isoformat()
    time.sleep(0.03)
    return moment


@pytest.mark.parametrize("wrong", [1, 2])
def test_a_change_that_a_wrong_clock_dated_in_the_future_does_not_mislead_restore(scratch, wrong):
    for path in ("a.md", "b.md"):
        put(scratch, path, b"good\n")
    moment = now()
    put(scratch, "junk.md", b"junk\n")
    with closing(sqlite3.connect(scratch.store)) as store, store:
        store.execute("UPDATE changes SET time = 2 * time WHERE id = ?", [wrong])
    assert scratch.run("restore", "--at", moment, "--agent", "ann").out.split() == ["delete", "junk.md"]


@pytest.mark.parametrize("kind", ["folder"])
@pytest.mark.parametrize("by_time", [True, False])
def test_restore_and_diff_see_an_old_copy_that_kept_its_date(scratch, by_time):
    put(scratch, "plan.md", b"new work\n")
    moment = now() if by_time else 1
    file = scratch.root / "trees" / "agents-ann" / "plan.md"
    file.write_bytes(b"old copy\n")
    os.utime(file, (time.time() - 86400,) * 2)
    assert "+old copy" in scratch.run("diff", "--since", moment, "--agent", "ann").out
    scratch.run("restore", "--at", moment, "--agent", "ann")
    assert file.read_bytes() == b"new work\n"


@on_every_tree
async def test_a_move_that_restore_took_back_does_not_cut_the_trail(shelf, ann):
    await ann.write("a.md", "one\n")
    more = await ann.write("a.md", "two\n", append=True)
    await ann.move("a.md", "b.md")
    shelf.run("restore", "--at", 2, "--agent", "ann")
    rows = json.loads(shelf.run("blame", "a.md", "--json", "--agent", "ann").out)
    assert [row["change"] for row in rows] == [1, 2]
    await ann.undo(more)
    assert await ann.files() == {"a.md": "one"}
