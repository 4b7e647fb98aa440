import json
import os

import pytest

from agentshelf import Task, open_workspace


def task(state, *more):
    return "\n".join(["---", f"state: {state}", *more, "---", ""])


async def test_tasks_come_active_first_then_ready_by_priority_then_oldest(shelf, own):
    await shelf.put(
        {
            "tasks/dig.md": task("done"),
            "tasks/Lapsed.md": task("expired"),
            "tasks/sow.md": task("new", "depends: [Dig.md, 'https://example.com/1']", "priority: low", "tags: a, B"),
            "tasks/late.md": task("todo", "priority: High", "created: 2026-03-02T00:30:00+00:00"),
            "tasks/soon.md": task("todo", "priority: high", "created: 2026-03-02T01:00:00+02:00"),
            "tasks/pick.md": task("todo", "requires: [sow, lapsed, ghost]", "depends: [dig]", "priority: high"),
            "tasks/post.md": task("todo", "waiting_for: the parcel") + "```\n# no\n```\n##\u00a0Post it\n",
            "tasks/fence.md": task("active", "title: no"),
            "tasks/plain.md": "Just words.\n",
            "tasks/README.md": task("todo"),
            "tasks/archive/old.md": task("todo"),
        }
    )
    ann = await shelf.agent()
    assert (await ann.ok("list_tasks")).rows == [
        "tasks/fence.md\tactive\t-\tready\tno",
        "tasks/soon.md\ttodo\thigh\tready\tsoon",
        "tasks/late.md\ttodo\thigh\tready\tlate",
        "tasks/sow.md\tnew\tlow\tready\tsow",
        "tasks/plain.md\tnew\t-\tready\tplain",
        "tasks/pick.md\ttodo\thigh\tblocked by sow, lapsed, ghost (missing)\tpick",
        "tasks/post.md\ttodo\t-\t-\tPost it",
    ]
    counts = [(await ann.ok("list_tasks", state=state))["count"] for state in ("ready", "blocked", "done", "all")]
    assert counts == [5, 1, 1, 9]
    assert (await ann.ok("list_tasks", tag="b")).column(4) == ["sow"]
    assert "Did you mean active?" in (await ann.call("list_tasks", state="activ")).error["message"]


async def test_each_fault_costs_a_note_at_the_write_in_the_list_and_in_the_block(ann):
    await ann.write("tasks/a.md", task("todo", "requires: [b]"))
    notes = [
        (await ann.write("tasks/b.md", task("todo", "requires: [a]"))).notes,
        (await ann.write("tasks/c.md", task("doen"))).notes,
        (await ann.write("tasks/d.md", task("active", "title: a: b"))).notes,
    ]
    assert "a → b → a" in notes[0]
    assert notes[1] == "tasks/c.md: There is no state doen. Did you mean done?"
    assert notes[2].startswith("tasks/d.md: line 3: ")
    listed, block = await ann.ok("list_tasks"), await ann.context()
    assert listed.column(1) == ["active", "todo", "todo", "doen"]
    assert all(note in listed.notes and note in block for note in notes)


async def test_a_change_by_another_process_is_seen_at_once(shelf, ann):
    await ann.write("tasks/a.md", task("todo", "title: secret-word"))
    assert "secret-word" in await ann.context()
    shelf.run("forget", "--text", "secret-word", "--yes")
    assert "secret-word" not in await ann.context()
    await ann.ok("move_file", path="tasks/a.md", to="tasks/b.md")
    assert (await ann.ok("list_tasks")).column(0) == ["tasks/b.md"]


async def test_an_editors_save_is_seen_though_size_and_time_stay_the_same(shelf):
    file = shelf.folder("own", {"tasks/a.md": task("todo")}) / "tasks/a.md"
    shelf.configure("workspace: {folder: own}")
    ann, before = await shelf.agent(), file.stat()
    assert (await ann.ok("list_tasks"))["count"] == 1
    file.write_bytes(task("done").encode())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (await ann.ok("list_tasks"))["count"] == 0


async def test_requirements_stay_in_their_folder_and_a_hidden_task_shows_nowhere(shelf):
    shelf.configure(
        "workspace: {shared: {team: acme, gone: {folder: gone}}}\npolicy: {deny: [read_file(shared/team/tasks/hr.md)]}"
    )
    await shelf.put(
        {
            "tasks/dig.md": task("done"),
            "shared/team/tasks/sow.md": task("todo", "requires: dig"),
            "shared/team/tasks/hr.md": task("broken"),
        }
    )
    ann = await shelf.agent()
    listed = await ann.ok("list_tasks")
    assert listed.rows == ["shared/team/tasks/sow.md\ttodo\t-\tblocked by dig (missing)\tsow"]
    assert "shared/gone/" in listed.notes
    assert "hr.md" not in listed.text + await ann.context()


async def test_a_long_chain_is_paged_whole(shelf):
    files = {f"tasks/{n}.md": task("todo", f"requires: [{(n + 1) % 1100}]", f"title: {'é' * 150}") for n in range(1100)}
    shelf.folder("own", files)
    shelf.configure("workspace: {folder: own}")
    ann, seen, offset = await shelf.agent(), [], 1
    while offset:
        page = await ann.ok("list_tasks", offset=offset)
        seen, offset = seen + page.column(0), page.head.get("next_offset")
    assert sorted(seen) == sorted(files)
    assert page.notes.count("cycle") == 1


async def test_the_library_gives_records():
    async with open_workspace(store="memory") as ws:
        await ws.write_file("tasks/a.md", task("todo", "tags: [x]"))
        assert (await ws.list_tasks()).tasks == (Task("tasks/a.md", "todo", None, "ready", "a", ("x",)),)


def test_the_commands_add_set_and_list(scratch):
    scratch.configure("workspace: {shared: {team: acme}}")
    scratch.run("tasks", "add", "Buy: hinges", "--in", "team")
    scratch.run(
        "tasks", "add", "Gate", "--in", "team", "--requires", "buy-hinges", "--tag", "a: b", "--priority", "low"
    )
    assert "--id" in scratch.run("tasks", "add", "gate", "--in", "team", status=1).err
    assert "Did you mean done?" in scratch.run("tasks", "set", "gate", "doen", status=2).err
    scratch.run("tasks", "set", "buy-hinges", "done")
    assert json.loads(scratch.run("tasks", "--json").out) == [
        {
            "path": "shared/team/tasks/gate.md",
            "state": "todo",
            "priority": "low",
            "readiness": "ready",
            "title": "Gate",
            "tags": ["a: b"],
        }
    ]


async def test_set_keeps_the_encoding_and_refuses_what_it_cannot_do_on_one_line(shelf):
    text = "---\r\nstate: todo # mine\r\n---\r\nÉ"
    await shelf.put({"tasks/a.md": text.encode("utf-16"), "tasks/b.md": "---\n{state: todo}\n---\n"}, "default")
    shelf.run("tasks", "set", "a", "done")
    assert await shelf.bytes_of("tasks/a.md", "default") == text.replace("todo", "done").encode("utf-16")
    assert "agentshelf edit" in shelf.run("tasks", "set", "b", "done", status=1).err


@pytest.mark.parametrize("slip", [r'dir: "C:\U20261225"', r'a: "\UFFFFFFFF"', r'a: {"\ud800": 1, "\ud800": 2}'])
async def test_an_escape_that_is_no_character_costs_a_note_and_not_the_block(ann, slip):
    assert "tasks/a.md: line 3: " in (await ann.write("tasks/a.md", task("active", slip))).notes
    assert "tasks/a.md (active, ready)" in await ann.context()


def test_an_id_keeps_the_vowel_signs_of_its_title(scratch):
    assert "tasks/किताब-पढो.md" in scratch.run("tasks", "add", "किताब, पढो!").err
