"""The Context page against each client's hook, and the Tasks page against the command."""

import json
import re
import shlex
from urllib.parse import urlencode

from tests.effort import slow
from tests.viewer.controls import MARKUP, PHONE, assert_fits_and_is_text, enter, tab_to, unfold

pytestmark = slow

HOOK_FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}


def task(title, **fields):
    return "".join(["---\n", *(f"{key}: {value}\n" for key, value in fields.items()), f"---\n# {title}\n"])


def hook_says(shelf, client, **event):
    """Run the hook that `connect` wrote."""
    hook = json.loads((shelf.home / HOOK_FILES[client]).read_bytes())["hooks"]["SessionStart"][0]["hooks"][0]
    words = hook.get("args") or shlex.split(hook["command"])
    done = shelf.run(*words[words.index("context") :], stdin=json.dumps({"session_id": "s"} | event).encode())
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


async def test_context_is_what_each_clients_hook_says_with_the_true_cuts(shelf, ann, visit):
    await ann.write("MEMORY.md", "".join(f"Fact {n:03} is <b>caf\xe9</b> & more\rof it.\n" for n in range(340)))
    await ann.write("ABOUT.md", f"{MARKUP} <file> &lt;file\n")
    await ann.write("projects/pump/MEMORY.md", "The pump leaks.\n")
    await ann.write("projects/pump/journal/2026-01-05.md", "".join(f"Entry {n:05} of the day\n" for n in range(9000)))
    for n in range(78):
        await ann.write(f"tasks/{n:02}.md", task(f"Job {n}", state="todo"))
    for n in range(7):
        await ann.write(f"lessons/{n}.md", task(f"Advice <{n}>", match="{keywords: [deploy]}"))
    vault = shelf.folder("vault", {"Bees.md": "# Bees\n"})
    repository = shelf.folder("pump", {".git/HEAD": "ref: refs/heads/main\n", ".git/config": ""})
    shelf.run("connect", "claude-code", "--hooks", "--agent", "ann", "--folder", vault)
    shelf.run("connect", "codex", "--hooks", "--agent", "ann", "--project-name", "pump")
    shelf.run("connect", "gemini", "--hooks", "--agent", "ann")
    shelf.run("connect", "cursor", "--agent", "ann")
    you = await visit()

    said = {}
    for client in HOOK_FILES:
        for project, directory in (("none", shelf.home), ("pump", repository)):
            await you.go(f"/context?client={client}&project={project}&topic=deploy+it")
            said[client, project] = hook_says(shelf, client, cwd=str(directory))
            assert await you.page.text_content("#block") == said[client, project], (client, project)
            at_prompt = hook_says(shelf, client, cwd=str(directory), prompt="deploy it")
            assert await you.page.text_content("#at-prompt") == at_prompt, (client, project)
            assert re.search(r" 48 tasks\b.* 2 lessons\b", await you.text("#cuts"))
    # Only Codex, which keeps to one project, says the same twice.
    assert len(set(said.values())) == 5
    lost = 9000 - said["gemini", "pump"].count("of the day\n")
    assert (await you.text("#shares tr:has-text('Journal in')")).endswith(f" {lost:,} lines")

    await you.page.set_viewport_size(PHONE)
    await you.go("/context")
    assert await you.page.text_content("#block") == said["claude-code", "none"]
    lost = 340 - len(re.findall(r"^Fact \d+ .*\rof it\.$", said["claude-code", "none"], re.MULTILINE))
    assert (await you.text("#shares tr:has-text('MEMORY.md')")).endswith(f" {lost} lines")
    await tab_to(you, you.page.locator("[name=client]"))
    await you.page.keyboard.type("Cu")
    await enter(you, "Show")
    assert await you.page.text_content("#block") == await ann.context()
    await unfold(you, "#projects")
    await enter(you, "pump")
    assert await you.page.text_content("#block") == (await ann.ok("get_context", project="pump")).body
    await assert_fits_and_is_text(you)


async def test_tasks_agree_with_the_command_and_can_be_changed(shelf, team, visit):
    ann, bob = team
    for path, text in {
        "tasks/sand.md": task("Sand it", state="active", tags="[wood]"),
        "tasks/paint.md": task("Paint it", state="todo", requires="[sand]", priority="high", tags="[wood]"),
        "tasks/later.md": task("Much later", state="todo", wait="2999-01-01"),
        "tasks/shut.md": task("Shut", state="done"),
        "tasks/odd.md": task(MARKUP, state="todo", assigned_to=json.dumps(MARKUP), tags=json.dumps([MARKUP])),
        "shared/team/tasks/dig.md": task("Dig", state="todo"),
        "shared/team/tasks/mow.md": task("Mow", state="todo", priority="low"),
        "projects/pump/tasks/seal.md": task("Seal", state="todo"),
    }.items():
        await ann.write(path, text)
    for n in range(7):
        await ann.write(f"tasks/faulty-{n}.md", task("Faulty", state="soonish"))
    await bob.ok("update_task", path="dig", state="active")
    you = await visit()
    for fields in (
        {},
        *({"state": state} for state in ("ready", "blocked", "all", "in progress")),
        {"tag": "wood"},
        {"assignee": "bob"},
        {"state": "ready", "project": "pump"},
    ):
        flags = [f"--{name.replace('project', 'project-name')}={value}" for name, value in fields.items()]
        done = shelf.run("tasks", "--json", "--agent", "ann", *flags)
        listed = json.loads(done.stdout)
        await you.go(f"/tasks?{urlencode(fields)}")
        assert await you.texts(".task .path") == [each["path"] for each in listed] != [], fields
        assert await you.texts(".task .title") == [each["title"] for each in listed]
        assert await you.texts(".task .state") == [each["state"] for each in listed]
        for each, row in zip(listed, await you.texts(".task"), strict=True):
            assert (" ready " in row) == (each["readiness"] == "ready")
            assert each["readiness"] in ("-", "ready") or each["readiness"] in row.lower()
        assert await you.texts(".warnings li") == done.err.splitlines()
        assert len(done.err.splitlines()) == 7
        assert (await you.text(".chips [aria-current]")).endswith(f" {len(listed)}")

    await you.page.set_viewport_size(PHONE)
    await you.go("/tasks")
    await enter(you, "Ready")
    await unfold(you, "#projects")
    await enter(you, "pump")
    await unfold(you, ".task:has-text('Seal')")
    await assert_fits_and_is_text(you)
    for keys in ("active", "bob"):
        await you.page.keyboard.press("Tab")
        await you.page.keyboard.type(keys)
    await enter(you, "Save")
    assert await you.text(".task:has-text('Seal') .holder") == "held by bob"
    assert await you.text("[role=status]") == "Saved, as change 17."
    assert "state=ready" in you.page.url
    assert await ann.lines("projects/pump/tasks/seal.md") == [
        "---",
        "state: active",
        "assigned_to: bob",
        "---",
        "# Seal",
    ]

    async def set_state(title, state):
        await you.page.click(f".task:has-text('{title}') summary")
        await you.page.select_option("details[open] [name=new_state]", state)
        await you.press("Save")

    # Making a task active is no claim for the agent that happens to be shown.
    await set_state("onerror", "active")
    assert await you.text(".task:has-text('onerror') .holder") == f"held by {MARKUP}"
    await bob.ok("update_task", path="mow", state="active")
    await set_state("Mow", "cancelled")
    you.was_refused(409)
    assert "It is now active, and assigned to bob." in await you.text("[role=alert]")
    await you.go("/tasks?path=tasks/sand.md&old_state=active&new_state=done")
    await you.page.click(".task:has-text('Dig') summary")
    await you.page.fill("details[open] [name=new_assignee]", "")
    await you.press("Save")
    assert await bob.lines("shared/team/tasks/dig.md") == ["---", "state: todo", "---", "# Dig"]
    assert await you.text("[role=status]") == "Saved, as change 20."
