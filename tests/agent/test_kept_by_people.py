"""Tasks and lessons as people and other tools keep them."""

from datetime import UTC, datetime, timedelta

from agentshelf.context import task_file
from agentshelf.text import frontmatter
from tests.agent.test_projects import repository
from tests.agent.test_tasks import task


def read(*fields):
    return task_file.read("tasks/a.md", frontmatter.read("\n".join(["---", *fields, "---", ""])))


def lesson(text):
    return f"---\nmatch:\n  keywords: [prune]\n---\n{text}\n"


def test_a_state_is_read_in_its_usual_spellings():
    states = {
        "status: To Do": "todo",
        "Status: IN-PROGRESS": "active",
        "status: ✅ Done": "done",
        "status: [Completed]": "done",
        "status: Won't do": "cancelled",
        "state: On Hold": "paused",
        "state:\nstatus: done": "done",
        "state: todo\nstatus: done": "todo",
    }
    assert {fields: read(fields).state for fields in states} == states
    assert "There is no state simmering" in read("status: Simmering").problems[0]


def test_a_tag_may_have_its_hash():
    ways = [
        'tags: ["#garden", shed]',
        "tags: [#garden, #shed]",
        "tags: #garden #shed",
        'tags: "#garden #shed"',
        "tags: garden, #shed",
        "tags: #mine\n  - #garden\n  - shed # and a comment",
    ]
    assert [(read(way).tags, read(way).problems) for way in ways] == [(("garden", "shed"), ())] * len(ways)


async def test_a_requirement_is_found_by_its_path_and_in_the_archive(shelf):
    met = ["buy", "tasks/buy.md", "tasks/archive/buy.md", "archive/buy", "old", "./dig.md", "[[Dig|the beds]]"]
    met += ["shared/team/tasks/plan.md", "projects/pump/tasks/seal"]
    unmet = {"dropped": "dropped", "plan": "plan (missing)", "../../x.md": "../../x.md (missing)"}
    files = {f"tasks/{n}.md": task("todo", f"requires: ['{name}']") for n, name in enumerate([*met, *unmet])}
    done = ["tasks/archive/buy.md", "tasks/archive/2025/old.md", "tasks/dig.md", "projects/pump/tasks/seal.md"]
    files |= dict.fromkeys(done, task("done")) | {"tasks/archive/dropped.md": task("todo")}
    shelf.folder("own", files)
    shared = {"tasks/plan.md": task("done"), "tasks/z.md": task("todo", "requires: [../../../tasks/dig.md]")}
    shelf.folder("team", shared)
    shelf.configure("workspace: {folder: own, shared: {team: {folder: team, mode: write}}}")
    listed = await (await shelf.agent()).ok("list_tasks")
    found = dict(zip(listed.column(0), listed.column(3), strict=True))
    assert found.pop("shared/team/tasks/z.md") == "blocked by ../../../tasks/dig.md (missing)"
    expected = ["ready"] * len(met) + [f"blocked by {name}" for name in unmet.values()]
    assert found == {f"tasks/{n}.md": readiness for n, readiness in enumerate(expected)}


def test_a_task_is_added_to_a_project_that_is_named_or_begun_and_found_by_its_id(scratch):
    scratch.configure("workspace: {shared: {team: acme}}")
    in_pump = ["--project-name", "pump"]
    repository(scratch.home, '[remote "origin"]\nurl = /srv/pump.git\n')
    scratch.run("tasks", "add", "Buy")
    scratch.run("tasks", "add", "Seal", "--requires", "buy", *in_pump)
    scratch.run("tasks", "add", "Plan", "--in", "team")
    scratch.run("tasks", "add", "Oil")
    scratch.run("tasks", "add", "Test", "--in", "team", *in_pump)
    scratch.run("tasks", "set", "test", "paused", "--in", "team", *in_pump)
    rows = [row.split("\t") for row in scratch.run("tasks", *in_pump).out.splitlines()]
    assert {row[0]: row[3] for row in rows} == {
        "tasks/buy.md": "ready",
        "projects/pump/tasks/seal.md": "blocked by buy",
        "projects/pump/tasks/oil.md": "ready",
        "shared/team/tasks/plan.md": "ready",
        "shared/team/projects/pump/tasks/test.md": "-",
    }


async def test_a_wait_holds_a_task_back_and_copies_are_no_tasks(shelf):
    now = datetime.now(UTC)
    shelf.configure("timezone: UTC")
    await shelf.put(
        {
            "tasks/a.md": task("todo", f"wait: {now.date()}", "tags: [garden]"),
            "tasks/b.md": task("todo", f"wait: {now.isoformat()}") + "In the #garden/shed.\n",
            "tasks/c.md": task("todo", f"wait: {(now + timedelta(days=2)).date()}"),
            "tasks/d.md": task("todo", "wait: soon") + "Not `#garden`.\n",
            "tasks/._a.md": b"\0\5\26\7",
            "tasks/a (conflicted copy 2026-03-01).md": task("todo"),
        }
    )
    ann = await shelf.agent()
    listed = await ann.ok("list_tasks")
    assert listed.column(3) == ["ready", "ready", "ready", f"waiting until {(now + timedelta(days=2)).date()}"]
    assert listed.notes == "tasks/d.md: wait is not a date, so it is ignored. Write it as year-month-day."
    assert (await ann.ok("list_tasks", tag="#garden")).column(0) == ["tasks/a.md", "tasks/b.md"]
    # The block is the same before and after a time of day.
    assert f"tasks/b.md (todo, waiting until {now.isoformat(timespec='minutes')})" in await ann.context()


async def test_lessons_come_from_shared_trees_and_named_folders_once_each(shelf):
    shelf.configure("""
        workspace: {shared: {team: acme, gone: {folder: gone}}}
        policy: {deny: [read_file(shared/team/lessons/hr.md)]}
    """)
    await shelf.put(
        {
            "gptme.toml": '[lessons]\ndirs = ["./Common/", "common/more", "lessons", "../outside"]\n',
            "common/more/plum.md": lesson("Summer only."),
            "common/._plum.md": lesson("A side file."),
            "commoner/x.md": lesson("Another folder."),
            "shared/team/lessons/saw.md": lesson("Clean the saw."),
            "shared/team/lessons/hr.md": lesson("Hidden."),
        }
    )
    ann = await shelf.agent()
    block = (await ann.ok("get_context", topic="Can I prune?")).body
    shown = [line for line in block.splitlines() if line.startswith("### ") and line.endswith(".md")]
    assert shown == ["### common/more/plum.md", "### shared/team/lessons/saw.md"]
    assert "names dirs outside the workspace: ../outside" in block
    for path in ("lessons/a.md", "common/a.md", "shared/team/lessons/a.md"):
        assert "never shown" in (await ann.write(path, "---\nmatch: {tools: [shell], keywords: ['*']}\n---\n")).notes
    assert not (await ann.write("lessons/b.md", "---\nstatus: archived\n---\n")).notes
