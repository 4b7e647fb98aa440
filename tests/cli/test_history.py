import asyncio
import json
import os
import sys

import pytest
from inline_snapshot import snapshot

from agentshelf import ShelfError
from agentshelf.access.rights import Access
from agentshelf.operations import forget
from agentshelf.storage import lock
from tests.cli.test_files import on_a_terminal

pytestmark = pytest.mark.both_stores

PLAN = "shared/team/plan.md"


@pytest.fixture
async def wrecked(team):
    """Ann's plan, which Bob wrecks in changes 2 to 5, and which she edits again in change 6."""
    ann, bob = team
    await ann.write(PLAN, "mon\ntue\nwed\n", reason="the week")
    await bob.edit(PLAN, "mon", "junk", reason="tidy\x1b[2J\nup")
    await bob.write("own.md", "junk\n")
    await bob.edit(PLAN, "junk", "more junk")
    await bob.move(PLAN, "shared/team/old.md")
    await ann.edit("shared/team/old.md", "wed", "WED")
    return ann, bob


async def test_log_covers_the_store_or_a_workspace(shelf, wrecked):
    def changes(*arguments):
        return [record["change"] for record in json.loads(shelf.run("log", "--json", *arguments).out)]

    assert shelf.run("log", "--since", "3", "--patch").out == snapshot("""\
change 6
Author: ann (through tests)
Date:   <time>

edit   acme:old.md

--- a/acme:old.md
+++ b/acme:old.md
@@ -1,3 +1,3 @@
 more junk
 tue
-wed
+WED

change 5
Author: bob (through tests)
Date:   <time>

move   acme:plan.md -> acme:old.md

rename from acme:plan.md
rename to acme:old.md

change 4
Author: bob (through tests)
Date:   <time>

edit   acme:plan.md

--- a/acme:plan.md
+++ b/acme:plan.md
@@ -1,3 +1,3 @@
-junk
+more junk
 tue
 wed

""")
    assert json.loads(shelf.run("log", "--json", "--by", "ann").out)[1] == snapshot(
        {
            "change": 1,
            "time": "<time>",
            "author": "ann",
            "action": "create",
            "path": "plan.md",
            "reason": "the week",
            "client": "tests",
            "tree": "acme",
        }
    )
    assert changes("--agent", "ann") == changes("shared/team/old.md") == [6, 5, 4, 2, 1]
    assert changes("--by", "bob", "--client", "tests", "--since", "1h", "-n", "2") == [5, 4]
    assert changes("--client", "other") == changes("--since", "2999-01-01") == []


@pytest.mark.sqlite_only
async def test_on_a_terminal_it_is_coloured_paged_and_safe(shelf, wrecked):
    shown = on_a_terminal(shelf, "log", "--patch", pager="sed s/^/paged:/")
    assert "paged:\x1b[33mchange 2" in shown
    assert "paged:\x1b[32m+junk" in shown
    assert "tidy\\x1b[2J" in shown


async def test_diff_and_cat_look_back(shelf, wrecked):
    assert shelf.run("diff", "--since", "2").out == snapshot("""\
--- /dev/null
+++ b/acme:old.md
@@ -0,0 +1,3 @@
+more junk
+tue
+WED
--- a/acme:plan.md
+++ /dev/null
@@ -1,3 +0,0 @@
-junk
-tue
-wed
--- /dev/null
+++ b/agents/bob:own.md
@@ -0,0 +1 @@
+junk
""")
    assert shelf.run("diff", "shared/team/old.md", "--since", "4").out == snapshot("""\
--- a/shared/team/old.md
+++ b/shared/team/old.md
@@ -1,3 +1,3 @@
 more junk
 tue
-wed
+WED
""")
    assert shelf.run("cat", PLAN, "--change", "1").out == "mon\ntue\nwed\n"


async def test_one_authors_work_is_taken_back_and_the_others_stays(shelf, wrecked):
    ann, bob = wrecked
    before = await bob.files()
    rehearsal = shelf.run("undo", "--by", "bob", "--since", "1h", "--dry-run")
    assert (rehearsal.out, rehearsal.err) == snapshot(
        (
            """\
move   acme:old.md -> acme:plan.md
delete agents/bob:own.md
""",
            "That is 2 files. Nothing was changed, as this is a dry run.\n",
        )
    )
    assert await bob.files() == before
    done = shelf.run("undo", "--by", "bob", "--since", "1h")
    assert (done.out, done.err) == (rehearsal.out, "Done as change 7. `agentshelf undo 7` takes it back.\n")
    assert await ann.files() == await bob.files() == {PLAN: "mon tue WED"}
    shelf.run("undo", "7")
    assert await bob.files() == before


async def test_restore_touches_the_own_tree_unless_given_a_path(shelf, wrecked):
    _, bob = wrecked
    assert shelf.run("restore", "--at", "1", "--agent", "bob").out == "delete own.md\n"
    shelf.run("restore", "shared/team/old.md", "--at", "2")
    assert await bob.files() == {"shared/team/old.md": "junk tue wed"}
    shelf.run("restore", "shared/team", "--at", "1", "--dry-run")
    shelf.run("restore", "shared/team", "--at", "1")
    assert await bob.files() == {PLAN: "mon tue wed"}


@pytest.mark.sqlite_only
async def test_mistakes_get_a_clear_error(shelf, wrecked):
    failures = [
        shelf.run("undo", "2", status=1),
        shelf.run("undo", "99", status=1),
        shelf.run("undo", "--by", "bob", status=2),
        shelf.run("undo", "--by", "cy", "--since", "0", status=1),
        shelf.run("restore", "--at", "99", status=1),
        shelf.run("log", "--since", "last week", status=2),
        shelf.run("mv", "none.md", "b.md", status=1),
        shelf.run("prune", "--older-than", "30", status=2),
        shelf.run("forget", "--text", "abc", "--yes", status=1),
        shelf.run("forget", "--text", "junk", status=1),
    ]
    assert [done.err for done in failures] == snapshot(
        [
            """\
agentshelf: Undoing change 2 would overwrite later work, so nothing was changed.
shared/team/old.md was changed by bob in change 4 (line 1).
  See what it held: agentshelf cat shared/team/plan.md --change 1
  Mend it by hand: agentshelf edit shared/team/old.md
""",
            "agentshelf: There is no change 99 in this workspace. Look it up in the history.\n",
            "agentshelf: Give either a change's number, or --by (or --client) with --since.\n",
            "agentshelf: There is no change by cy in that time. Look at the log.\n",
            "agentshelf: There is no change 99. Look it up in the history.\n",
            "agentshelf: last week is not a moment. Give a change's number, a date like 2026-03-01 or 2026-03-01T09:30, today, yesterday, or an age like 90m, 2h, 3d or 1w.\n",
            "agentshelf: There is no file none.md. List the files to see what there is.\n",
            "agentshelf: --older-than needs a unit, as in 30d for days.\n",
            "agentshelf: The text to erase must be 4 characters or more, and no part of [erased].\n",
            "agentshelf: Put [erased] in place of that text in every file, revision, name and reason? That cannot be undone, so add --yes, or run this on a terminal.\n",
        ]
    )


@pytest.mark.parametrize(("theirs", "status"), [("one\\ntwo\\nTHREE\\n", 0), ("1\\ntwo\\nthree\\n", 1)])
@pytest.mark.sqlite_only
def test_edit_merges_what_was_written_meanwhile_or_keeps_the_persons_text(scratch, theirs, status):
    (scratch.root / "editor.py").write_text(
        "import pathlib, subprocess, sys\n"
        f"subprocess.run([sys.executable, '-m', 'agentshelf', 'write', 'my notes.md'], input=b'{theirs}', capture_output=True)\n"
        "pathlib.Path(sys.argv[1]).write_bytes(b'ONE\\ntwo\\nthree\\n')\n"
    )
    scratch.env |= {"EDITOR": f'"{sys.executable}" "{scratch.root / "editor.py"}"', "TMPDIR": str(scratch.home)}
    scratch.run("write", "my notes.md", stdin=b"one\ntwo\nthree\n")
    done = scratch.run("edit", "my notes.md", status=status)
    kept = [file.read_bytes() for file in scratch.home.glob("agentshelf-*/*")]
    if status:
        assert "at line 1, as you did. Your text is kept in <root>/home/agentshelf-" in done.err
        assert (kept, scratch.run("cat", "my notes.md").out) == ([b"ONE\ntwo\nthree\n"], "1\ntwo\nthree\n")
    else:
        assert (kept, scratch.run("cat", "my notes.md").out) == ([], "ONE\ntwo\nTHREE\n")


async def test_a_forgotten_text_is_in_no_file_and_the_rest_reads_back(shelf, team):
    ann, bob = team
    secret = "Otter7Gate"
    await ann.write(PLAN, f"before\nkey {secret}\nafter\n", reason=f"saved {secret}")
    await bob.edit(PLAN, f"key {secret}\n", "")
    await bob.write(f"keys/{secret}.md")
    await shelf.put({"wide.txt": f"a {secret}".encode("utf-16")})
    assert shelf.traces(secret)
    assert shelf.run("forget", "--text", "-", "--yes", stdin=f"{secret}\n".encode()).out == snapshot(
        "Erased it from 4 places.\n"
    )
    assert shelf.traces(secret) == []
    assert await ann.lines(PLAN, change=1) == ["before", "key [erased]", "after"]
    assert await ann.lines("wide.txt") == ["a [erased]"]
    assert (await bob.paths("keys"))[0].startswith("keys/erased-")
    await bob.write(PLAN, "more\n", append=True)
    shelf.run("check")


async def test_a_forgotten_file_is_gone_under_every_name_it_had(shelf, ann):
    await ann.write("walrus.md", "walrus one\n", reason="walrus")
    await ann.move("walrus.md", "d/b.md")
    await ann.write("d/b.md", "walrus two\n", append=True)
    last = await ann.write("d/kept.md")
    assert shelf.traces("walrus")
    assert shelf.run("forget", "d/b.md", "--yes", "--agent", "ann").out == snapshot("Erased 1 file and 4 revisions.\n")
    assert shelf.traces("walrus") == []
    assert (await ann.history()).column(4) == await ann.paths() == ["d/kept.md"]
    shelf.run("forget", "d", "--yes", "--agent", "ann")
    assert (await ann.write("new.md"))["change"] == last["change"] + 1
    shelf.run("check")


async def test_forget_spares_another_file_that_once_had_the_same_name(shelf, ann):
    for text, to in (("essay\n", "essay.md"), ("walrus\n", "key.md")):
        await ann.write("draft.md", text)
        await ann.move("draft.md", to)
    assert (await ann.history("key.md")).column(0) == ["4", "3"]
    shelf.run("forget", "key.md", "--yes", "--agent", "ann")
    assert (await ann.history()).column(0) == ["2", "1"]
    assert await ann.lines("essay.md", change=1) == ["essay"]


async def test_prune_keeps_the_files_and_refuses_to_guess_at_what_it_dropped(shelf, wrecked):
    ann, _ = wrecked
    assert shelf.run("prune", "--older-than", "1d", "--yes").out == "Dropped 0 revisions.\n"
    assert shelf.run("prune", "--older-than", "0s", "--yes").out == "Dropped 5 revisions.\n"
    later = await ann.edit("shared/team/old.md", "tue", "TUE")
    assert (await ann.call("undo_change", change=6)).error == snapshot(
        {"code": "not_found", "message": "History was pruned up to change 6. Choose a later change."}
    )
    assert "pruned" in shelf.run("restore", "shared/team", "--at", "3", status=1).err
    assert "was pruned" in shelf.run("log", "--patch").out
    await ann.undo(later)
    assert await ann.files() == {"shared/team/old.md": "more junk tue WED"}
    shelf.run("check")


async def test_a_backup_taken_while_four_processes_write_is_whole(shelf):
    shelf.route = "stdio-handshake"
    acknowledged, copy, stop = [], shelf.root / "copies" / "a.db", asyncio.Event()

    async def write(agent, name):
        while not stop.is_set():
            line = f"{name}.{len(acknowledged)}"
            await agent.write("log.md", line, append=True)
            acknowledged.append(line)

    agents = [await shelf.agent("default") for _ in range(4)]
    version = (await agents[0].write("a.md", "kept\n"))["version"]
    async with asyncio.TaskGroup() as writers:
        for name, agent in enumerate(agents):
            writers.create_task(write(agent, name))
        while len(acknowledged) < 40:
            await agents[0].read("a.md")
        before = set(acknowledged)
        await asyncio.to_thread(shelf.run, "backup", copy)
        stop.set()
    assert [file.name for file in copy.parent.iterdir()] == ["a.db"]
    assert os.name == "nt" or copy.stat().st_mode & 0o777 == 0o600
    shelf.run("check", "--store", copy)
    assert before <= set(shelf.run("cat", "log.md", "--store", copy).out.split())
    shelf.configure("context: a.md")
    assert version in shelf.run("context", "--store", copy).stdout.decode()
    assert "already exists" in shelf.run("backup", copy, status=1).err


async def test_an_erasure_during_a_backup_says_how_to_finish_it(shelf, ann, monkeypatch):
    await ann.write("a.md", "walrus\n")
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.1)
    owner = await shelf.view(access=Access.of_owner)
    async with (await shelf.view()).store.database.snapshot() as backup:
        await backup.fetch("SELECT * FROM shelf")
        with pytest.raises(ShelfError, match=r"traces stay.*a backup") as caught:
            await forget.forget_files(owner, await forget.files_to_forget(owner, "a.md"))
    assert shelf.traces("walrus")
    shelf.run(*caught.value.message.split("`")[1].split()[1:], "--yes")
    assert shelf.traces("walrus") == []
