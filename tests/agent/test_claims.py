"""Claiming, handing over and releasing tasks, and what the loser of a race is told."""

import asyncio
import random
import re
from datetime import date

import pytest

from agentshelf import open_workspace
from tests.agent.test_tasks import task
from tests.effort import slow
from tests.rig import masked

SOW = "shared/team/tasks/sow.md"


async def readiness(agent, **filters):
    listed = await agent.ok("list_tasks", **filters)
    return dict(zip(listed.column(0), listed.column(3), strict=True))


@pytest.mark.both_stores
async def test_a_task_is_claimed_seen_as_held_handed_over_and_released(team):
    ann, bob = team
    await ann.write(SOW, "# Sow\n")
    claimed = await ann.ok("update_task", path="sow", state="In Progress")
    assert claimed.head == {"ok": True, "path": SOW, "change": 2, "state": "active", "assignee": "ann"}
    await bob.ok("update_task", path=SOW, note="The seeds came.")
    lost = await bob.call("update_task", path=SOW, state="active", note="Mine.")
    assert (lost.code, masked(lost.error["message"])) == (
        "conflict",
        f"{SOW} is active already, and held by ann. That was set by ann through tests at <time> (change 2)."
        " Choose another task. Only if you were told to take this one over, give assignee.",
    )
    assert "another conversation" in (await ann.call("update_task", path=SOW, state="active")).error["message"]
    assert await readiness(bob) == await readiness(bob, assignee="Ann") == {SOW: "held by ann"}
    assert await readiness(bob, state="ready") == await readiness(bob, assignee="me") == {}
    assert await readiness(ann, assignee="me") == {SOW: "ready"}
    assert "held by ann" in await bob.context()

    await bob.ok("update_task", path=SOW, state="active", assignee="bob")
    assert await readiness(ann) == {SOW: "held by bob"}
    assert (await bob.ok("update_task", path=SOW, assignee="nobody"))["state"] == "todo"
    assert await readiness(ann, assignee="nobody") == {SOW: "ready"}
    assert await ann.lines(SOW) == ["---", "state: todo", "---", "# Sow", "", f"- {date.today()} bob: The seeds came."]

    await bob.ok("update_task", path=SOW, assignee="bob")
    assert (await ann.ok("update_task", path=SOW, state="active")).notes == "It was assigned to bob."


async def test_an_update_changes_only_its_lines():
    today = date.today()
    cases = [
        (
            "\ufeff---\r\n# mine\r\nStatus: 'To Do' # soon\r\nz: 007\r\n---\r\nBody",
            {"state": "active", "note": "One.\n\n- 2020-01-01 bob: Two."},
            "\ufeff---\r\n# mine\r\nStatus: 'active' # soon\r\nassigned_to: ann\r\nz: 007\r\n---\r\nBody\r\n\r\n"
            f"- {today} ann: One.\r\n\r\n  - 2020-01-01 bob: Two.\r\n",
        ),
        (
            "---\nassigned_to:\n  - bob\n  - cy\nstate: In Progress\n---\n- a\n",
            {"state": "active", "assignee": 'a: "#1"', "note": "b"},
            f'---\nassigned_to: "a: \\"#1\\""\nstate: In Progress\n---\n- a\n- {today} ann: b\n',
        ),
        ('---\nassigned_to: "#1" # why\nstate: done\n---\n', {"assignee": "nobody"}, "---\nstate: done\n---\n"),
        ("---\nassigned_to: bob\n---", {"assignee": "null"}, '---\nassigned_to: "null"\n---'),
        ("", {"note": "a"}, f"- {today} ann: a\n"),
    ]
    async with open_workspace(store="memory", agent="ann") as workspace:
        for number, (before, update, after) in enumerate(cases):
            await workspace.write_bytes(f"tasks/{number}.md", before.encode())
            await workspace.update_task(f"tasks/{number}.md", **update)
            assert (await workspace.read_bytes(f"tasks/{number}.md")).data == after.encode()


async def test_an_update_warns_of_what_is_in_the_way_and_refuses_what_is_wrong(ann):
    await ann.write("tasks/dig.md", "---\n{state: todo}\n---\n")
    await ann.write("tasks/sow.md", task("todo", "requires: [dig, ghost]", "wait: 2099-01-01"))
    assert (await ann.ok("update_task", path="tasks/sow.md", state="active"))["notes"] == [
        "This task is blocked by dig, ghost (missing).",
        "This task is waiting until 2099-01-01.",
    ]
    refused = [
        {"path": "tasks/sow.md"},
        {"path": "tasks/sow.md", "state": "doen"},
        {"path": "tasks/sow.md", "assignee": "a\nstate: done"},
        {"path": "tasks/dig.md", "state": "done"},
        {"path": "notes/a.md", "note": "x"},
        {"path": "tasks/ghost.md", "note": "x"},
    ]
    assert [await ann.code("update_task", **call) for call in refused] == [*["bad_argument"] * 5, "not_found"]
    assert (await ann.history())["count"] == 3


async def test_the_tool_comes_only_with_the_right_to_edit(shelf):
    shelf.configure("""
        agents:
          lister: {tools: [tasks, read_file, write_file]}
          filer: {tools: [files]}
          editor: {tools: [tasks, edit_file]}
          worker: {tools: [update_task]}
          reader: {policy: {deny: [edit_file]}}
          keeper: {policy: {append_only: [tasks]}}
    """)
    agents = {name: await shelf.agent(name) for name in ("lister", "filer", "editor", "worker", "reader", "keeper")}
    offered = [name for name, agent in agents.items() if "update_task" in await agent.tools()]
    assert offered == ["editor", "worker", "keeper"]
    await agents["keeper"].write("tasks/a.md", task("todo"))
    assert await agents["keeper"].code("update_task", path="a", state="done") == "denied"


def test_the_command_claims_for_the_agent(scratch):
    scratch.configure("workspace: {shared: {team: acme}}")
    scratch.run("tasks", "add", "Sow", "--in", "team")
    done = scratch.run("tasks", "update", "sow", "--state", "active", "--agent", "ann")
    assert done.err.strip() == f"Updated {SOW} as change 2: active, assigned to ann."
    assert "held by ann" in scratch.run("tasks", "update", "sow", "--state", "active", status=1).err
    assert "held by ann" in scratch.run("tasks", "--assignee", "ann").out
    assert scratch.run("tasks", "--assignee", "nobody").out == ""


async def test_an_edit_that_lost_a_race_says_who_won_and_asks_for_no_retry(team):
    ann, bob = team
    await ann.write(SOW, task("todo").replace("\n", "\r\n"))
    await ann.edit(SOW, "state: todo", "state: active")
    await bob.write(SOW, "More.\n", append=True)
    lost = await bob.call("edit_file", path=SOW, old="---\nstate: todo", new="---\nstate: active")
    assert (lost.code, masked(lost.error["message"])) == (
        "not_found",
        f"old is no longer in {SOW}: it was changed by ann through tests at <time> (change 2). Your edit was not made."
        " They got there first, so do not repeat it. Read the file, and decide whether anything is left to do.",
    )
    misquoted = await bob.call("edit_file", path=SOW, old="state: activ!", new="state: done")
    assert "quote them exactly" in misquoted.error["message"]


async def test_a_real_folder_tells_of_an_editors_save(shelf):
    file = shelf.folder("own", {}) / "tasks/a.md"
    shelf.configure("workspace: {folder: own}")
    ann = await shelf.agent()
    await ann.write("tasks/a.md", task("todo"))
    file.write_bytes(task("active").encode())
    assert "by another program" in (await ann.call("edit_file", path="tasks/a.md", old="todo", new="x")).text
    assert "by another program" in (await ann.call("update_task", path="a", state="active")).text


@slow
@pytest.mark.both_stores
async def test_twenty_processes_that_race_for_ten_tasks_hold_one_holder_each(shelf):
    shelf.configure("workspace: {shared: {team: acme}}")
    paths = [f"shared/team/tasks/{number}.md" for number in range(10)]
    await shelf.put(dict.fromkeys(paths, task("todo")))
    shelf.route = "stdio-handshake"
    names = [f"agent{number}" for number in range(20)]
    agents = dict(zip(names, await asyncio.gather(*map(shelf.agent, names)), strict=True))

    async def claim_all(name):
        order = random.Random(name).sample(paths, len(paths))
        return [(path, name, await agents[name].call("update_task", path=path, state="active")) for path in order]

    answers = [answer for answers in await asyncio.gather(*map(claim_all, agents)) for answer in answers]
    won = [(path, name) for path, name, answer in answers if answer.code is None]
    assert sorted(path for path, _ in won) == paths
    holders = dict(won)
    for path, name, answer in answers:
        if name != holders[path]:
            assert re.search(r"held by (\w+)\. That was set by \1 ", answer.error["message"])[1] == holders[path]
    for path, name in won:
        assert await shelf.bytes_of(path) == task("active", f"assigned_to: {name}").encode()
