"""A vault's notes in the browser: what they show, where they lead, who wrote them, and what links to them."""

import pytest

from agentshelf.internal.links import link_targets, links_to
from tests.effort import slow
from tests.viewer.controls import PHONE, enter
from tests.viewer.test_pages import DOT

NOTE = """---
related: [[Ada]]
Due Date: soon
---
[[Budget]] and [[Ideas]][^1]
a second line, ==marked==, at https://example.org/a_b_.

![[logo.png|40]] [[Budget#^sum|The sum]]

> [!warning]- Hot
> Mind the pan.

[^1]: Tentative.
[^2]: Never used.
"""


@slow
async def test_a_note_shows_all_that_it_holds_and_its_links_stay_in_the_vault(shelf, visit):
    files = {
        "money/2026/Budget.md": "live ^sum",
        "a/Ideas.md": "of the vault",
        "people/Ada.md": "her",
        "a/b/c/logo.png": DOT,
    }
    trash = {".trash/Budget.md": "old", ".trash/logo.png": "old", ".obsidian/app.json": "{}"}
    shelf.configure(f"workspace: {{shared: {{vault: {{folder: '{shelf.folder('vault', files | trash)}'}}}}}}")
    ann = await shelf.agent()
    await ann.write("Ideas.md", "of the agent")
    await ann.write("shared/vault/Home.md", NOTE)
    await ann.write("rules.md", "---\n# Between\n---\ntext\n")
    you = await visit()
    await you.page.set_viewport_size(PHONE)
    for name, text in {"Budget": "live ^sum", "Ideas": "of the vault", "Ada": "her"}.items():
        await you.go("/files?path=shared/vault/Home.md")
        await enter(you, name)
        assert await you.text(".prose") == text
    await you.go("/files?path=shared/vault/Home.md")
    assert await you.texts(".front div") == ["related Ada", "Due Date soon"]
    assert "[1]\na second line" in await you.page.inner_text(".prose p")
    assert await you.texts(".prose mark, .callout, .footnote") == [
        "marked",
        "Warning Hot Mind the pan.",
        "[1] Tentative.",
        "[2] Never used.",
    ]
    assert await you.page.get_attribute(".prose a[rel]", "href") == "https://example.org/a_b"
    assert await you.page.locator(".prose img").evaluate("it => [it.naturalWidth, it.width]") == [1, 40]
    await enter(you, "[1]")
    assert await you.text(":target") == "[1] Tentative."
    await enter(you, "The sum")
    assert await you.text("p:has(:target)") == "live ^sum"
    await you.go("/files?path=rules.md")
    assert await you.texts(".prose h1") == ["Between"]

    await ann.ok("delete_file", path="shared/vault/people/Ada.md")
    await you.go("/files?path=shared/vault/Home.md")
    await enter(you, "Ada")
    you.was_refused(404)
    link = await you.page.get_by_role("link", name="Create it").get_attribute("href")
    assert link.endswith("path=shared/vault/Ada.md")
    await enter(you, "Look for it in Activity")
    assert await you.texts(".changes .what") == ["delete shared/vault/people/Ada.md"]
    await you.go("/authors?path=shared/vault/people/Ada.md")
    you.was_refused(404)
    await enter(you, "See its history")
    await enter(you, "Restore")
    assert await you.text("[role=status]") == "Restored."


@slow
async def test_who_wrote_each_line_and_what_links_here(team, visit):
    ann, bob = team
    plan = "shared/team/plan.md"
    await ann.write(plan, "one\ntwo\nthree\nfour\n", reason="A start")
    await bob.edit(plan, "two", "2")
    await bob.write("shared/team/log.md", "Monday\nSee [[plan]].\n")
    you = await visit("--agent", "ann")
    await you.page.set_viewport_size(PHONE)
    await you.go(f"/files?path={plan}")
    await enter(you, "Who wrote it")
    assert await you.texts(".authors .who") == ["ann", "bob", "ann"]
    assert await you.texts(".authors .code") == ["1 one", "2 2", "3 three 4 four"]
    await enter(you, "bob")
    assert await you.text("h1") == "Change 2"
    await you.page.go_back()
    await enter(you, "Links here")
    assert await you.texts(".hits") == ["shared/team/log.md 2 See [[plan]]."]
    await enter(you, "2")
    assert await you.text(":target") == "2 See [[plan]]."


@pytest.mark.both_stores
async def test_only_links_that_lead_to_the_file_count_and_none_leads_into_the_trash(shelf):
    links = "`[[plan]]`\r\n[[plan]] [[plan#Top|twice]]\r\n[[other/plan]]\r\n[it](../work/plan.md) plan"
    await shelf.put({"work/plan.md": "[[plan]]", "other/plan.md": "", "log/May.md": links, "other/near.md": "[[plan]]"})
    await shelf.put({".trash/Gone.md": ""})
    owner = (await shelf.library()).as_owner("ann")
    found, _ = await links_to(owner, "work/plan.md")
    assert [(line.path, line.line) for line in found] == [("log/May.md", 2), ("log/May.md", 4)]
    assert await link_targets(owner, "work/plan.md", ["Gone.md", ".trash/Gone.md"]) == {
        "Gone.md": "work/Gone.md",
        ".trash/Gone.md": ".trash/Gone.md",
    }
