"""Whose workspace the viewer shows, and with which folders."""

import json

import pytest
from mcp import Client, StdioServerParameters
from playwright.async_api import expect

from tests.effort import slow
from tests.rig import Agent
from tests.viewer.controls import PHONE, assert_fits_and_is_text, enter, unfold

pytestmark = slow


async def test_links_keep_to_one_agent_whoever_writes_next(shelf, visit):
    you = await visit()
    mia = await shelf.agent("mia")
    await mia.write("notes.md", "by mia\n")
    await expect(you.page.locator(".changes")).to_contain_text("notes.md")
    await you.click("Files")
    for name in ("abe", "default"):
        await (await shelf.agent(name)).write("notes.md", f"by {name}\n")
    await you.click("notes.md")
    assert (await you.text(".prose"), "agent=mia" in you.page.url) == ("by mia", True)
    await you.go("/files?path=notes.md")
    assert await you.text(".prose") == "by mia"

    await you.page.set_viewport_size(PHONE)
    await you.go("/search?q=BY&how=regex&glob=*.md&case=on")
    await unfold(you, "#agents")
    await enter(you, "abe")
    assert you.page.url.endswith("/search?q=BY&how=regex&glob=%2A.md&case=on&agent=abe")
    await enter(you, you.page.locator(".brand"))
    await you.click("Files")
    assert await you.text("#agents summary") == "Agent abe"

    for route in ("/files?agent=mai", "/tasks?agent=mai"):
        await you.go(route)
        you.was_refused(404)
        assert await you.text("[role=alert]") == "There is no agent called mai. Choose abe, default or mia."
    await assert_fits_and_is_text(you)
    form = {"agent": "mai", "path": "a.md", "text": "typed words", "anew": "1"}
    refused = await you.page.request.post(f"{you.viewer.top}/edit", form=form, headers={"Origin": you.viewer.top})
    assert (refused.status, "typed words" in await refused.text()) == (404, True)


async def test_a_plain_viewer_has_the_folders_that_connected_clients_mount(shelf, visit):
    vault = shelf.folder("Notes", {"Bees.md": "# Bees\n\nThe hive swarmed.\n", "tasks/feed.md": "# Feed the bees\n"})
    twin, manual = shelf.folder("work", {"Notes/w.md": "w\n"}) / "Notes", shelf.folder("manual", {"m.md": "m\n"})
    you = await visit()
    # They are connected while it runs, as its first page advises.
    shelf.run("connect", "cursor", "--folder", vault)
    shelf.run("connect", "vscode", "--folder", twin, "--read-folder", manual)
    shelf.run("connect", "codex", "--agent", "bob")
    shelf.run("connect", "gemini", "--store", shelf.root / "other.db", "--folder", shelf.folder("foreign", {}))
    shelf.run("connect", "claude-code", "--project", "--folder", shelf.folder("committed", {}))
    await you.go("/")
    assert "Connected: " in await you.text()
    entry = json.loads((shelf.home / ".cursor/mcp.json").read_bytes())["mcpServers"]["agentshelf"]
    server = StdioServerParameters(command=entry["command"], args=entry["args"], env=shelf.env, cwd=shelf.home)
    cursor = Agent(await shelf.stack.enter_async_context(Client(server, cache=None)))
    await cursor.edit("shared/Notes/Bees.md", "swarmed", "is calm")

    await you.go(f"/?path={vault.resolve() / 'Bees.md'}")
    assert (await you.text("[role=alert]")).endswith("Use shared/Notes/Bees.md.")
    for route in ("/?path=Notes", "/"):
        await you.go(route)
        assert await you.texts(".changes .what") == ["edit shared/Notes/Bees.md"]
    await you.click("Bees.md")
    await you.click("shared/Notes/Bees.md")
    assert await you.text(".prose") == "Bees The hive is calm."
    mounts = ["Own files read, write", "shared/Notes read, write", "shared/manual read only"]
    assert await you.texts(".mount") == [*mounts, "shared/Notes-2 read, write"]
    for route, shown in {"/search?q=hive": "Bees.md", "/tasks": "Feed the bees", "/context": "shared/Notes/"}.items():
        await you.go(route)
        assert shown in await you.text(), route
    for place, count in {"Notes": 1, "bees.md": 1, "tasks": 0, "nowhere": 0}.items():
        await you.go(f"/search?q=hive&glob={place}")
        assert len(await you.texts(".passage")) == count, place
    await you.go("/files?agent=bob")
    assert await you.texts(".mount") == mounts[:1]
    await you.go("/undo-all?by=default&since=1h&path=Bees.md")
    await you.press("Undo these changes")
    assert b"swarmed" in (vault / "Bees.md").read_bytes()

    shelf.run("disconnect", "cursor")
    (shelf.home / ".codex/config.toml").write_bytes(b"[broken")
    await you.go("/?by=default")
    assert await you.text(".changes .what") == f"edit Bees.md of {vault.resolve()} undone by #3"


@pytest.mark.parametrize("kind", ["postgres"])
async def test_the_pages_and_forms_work_on_postgresql(team, visit):
    ann, bob = team
    await ann.write("projects/pump/tasks/seal.md", "---\nstate: todo\n---\n# Fit the seal\n")
    await ann.write("shared/team/plans/plan.md", "Ship on Tuesday.\n")
    await bob.edit("shared/team/plans/plan.md", "Tuesday", "Friday")
    you = await visit()
    await you.go("/?path=plan.md&by=bob&since=yesterday")
    assert await you.texts(".changes .number") == ["#3"]
    await you.click("Undo all by bob")
    await you.press("Undo these changes")
    await you.click("shared/team/plans/plan.md")
    await you.click("Edit")
    await you.retype("Ship", "Sail")
    await you.press("Save")
    assert await bob.lines("shared/team/plans/plan.md") == ["Sail on Tuesday."]
    await you.go("/tasks?project=pump")
    await you.page.click(".task summary")
    await you.page.select_option("[name=new_state]", "active")
    await you.press("Save")
    await you.go("/context?project=pump&client=codex")
    assert "seal.md (active, ready): Fit the seal" in await you.text("#block")
    await you.go("/search?q=sailing")
    assert await you.texts("mark") == ["Sail"]
    await you.go("/")
    assert await you.texts(".changes .tag") == ["undone by #4"]
