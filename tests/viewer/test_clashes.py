"""The editor, when an agent has changed, moved or replaced the file meanwhile."""

import pytest

from agentshelf.internal import editing
from agentshelf.internal.editing import Clash, Gone, Typed
from tests.effort import slow
from tests.viewer.controls import PHONE, enter, tab_to

PLAN = "shared/team/plan.md"


@slow
async def test_each_clash_is_listed_and_marked_and_none_can_be_saved_by_accident(team, visit):
    ann, bob = team
    await ann.write(PLAN, "day: Mon\n1\nroom: A\n2\nfood: none\n3\nhost: Jun\n4\n")
    you = await visit("--agent", "ann")
    await you.page.set_viewport_size(PHONE)
    await you.go(f"/edit?path={PLAN}")
    await you.page.fill("#text", "day: Tue\n1\nroom: B\n2\n3\nhost: Mara\n4\n")
    for old, new in [("Mon", "Fri"), ("room: A\n", ""), ("none", "soup"), ("Jun", "Mara")]:
        await bob.edit(PLAN, old, new)
    await you.press("Save")
    assert await you.texts("#clashes .what") == [
        "Clash 1, line 1. You both changed this, in different ways. day: Tue",
        "Clash 2, line 7. They deleted what you changed. room: B",
        "Clash 3, line 12. You deleted what they changed. food: soup",
        "Clash 4, line 17. You both made the same change, which is there once. host: Mara",
    ]
    assert (await you.page.input_value("#text")).startswith(
        "<<<<<<< clash 1: yours\nday: Tue\n======= clash 1: theirs\nday: Fri\n>>>>>>> clash 1: end\n1\n<<<<<<< clash 2"
    )
    for button in ("Keep theirs", "Keep yours"):
        await tab_to(you, button, "Shift+Tab")
        await you.page.keyboard.press("Enter")
    assert await you.texts("#clashes [role=status]:visible") == ["Kept yours", "Kept theirs"]
    await you.page.locator("#clashes").get_by_text("Show").last.press("Enter")
    assert await you.page.evaluate("text.value.slice(text.selectionStart)") == "host: Mara\n4\n"

    await enter(you, "Save")
    assert "markers of a clash are still there, at lines 1, 3 and 5" in await you.text("[role=alert]")
    assert (await ann.lines(PLAN))[0] == "day: Fri"
    await you.page.fill("#text", "day: Tue\n" + (await you.page.input_value("#text")).split("end\n")[1])
    await you.press("Save")
    assert await ann.lines(PLAN) == ["day: Tue", "1", "room: B", "2", "food: soup", "3", "host: Mara", "4"]

    for _ in range(2):
        assert (await you.page.go_back()).status == 200
        assert (await you.page.input_value("#text")).startswith("day: Tue\n1\n")


@slow
async def test_after_a_move_the_text_goes_to_the_new_name_or_the_old(team, visit):
    ann, bob = team
    await ann.write(PLAN, "one\ntwo\nthree\n")
    you = await visit("--agent", "ann")
    await you.page.set_viewport_size(PHONE)
    await you.go(f"/edit?path={PLAN}")
    await you.retype("one", "ONE")
    await bob.move(PLAN, "shared/team/b.md")
    await bob.edit("shared/team/b.md", "three", "3")
    await you.press("Save")
    assert "it was moved to shared/team/b.md" in await you.text("[role=alert]")
    await enter(you, "Save")
    assert await ann.files() == {"shared/team/b.md": "ONE two 3"}

    await you.click("Edit")
    await you.retype("two", "TWO")
    await bob.move("shared/team/b.md", "shared/team/c.md")
    await you.press("Save")
    await tab_to(you, "Its new path", "Shift+Tab")
    await you.page.keyboard.press("ArrowDown")
    await enter(you, "Save")
    assert await ann.files() == {"shared/team/b.md": "ONE TWO 3", "shared/team/c.md": "ONE two 3"}


@pytest.mark.both_stores
async def test_a_save_follows_its_own_file_and_never_merges_into_another(shelf, team):
    ann, _ = team
    owner = (await shelf.library()).as_owner("ann")
    version = (await ann.write("a.md", "one\ntwo\nthree\n"))["version"]

    async def save(to=""):
        return await editing.save_text(owner, Typed("a.md", version, "ONE\ntwo\nthree\n", to), None)

    await ann.move("a.md", "b.md")
    await ann.write("c.md", "a stranger\n")
    await ann.move("c.md", "a.md")
    assert await save() == Gone("While you were editing a.md, it was moved to b.md.", "b.md", is_path_free=False)
    await ann.move("b.md", PLAN)
    await ann.write("b.md", "one\ntwo\nthree\n")
    assert [(await save(to)).moved_to for to in ("a.md", "b.md")] == [PLAN, PLAN]
    await ann.edit(PLAN, "one", "1")
    clash = await save(PLAN)
    assert (clash.current.path, [place.kind for place in clash.places]) == (PLAN, ["both changed"])
    await ann.ok("delete_file", path=PLAN)
    clash = await save(PLAN)
    assert (type(clash), clash.is_merged) == (Clash, False)
    assert clash.message.endswith("it was deleted. Another file has its path now.")
    assert await ann.files() == {"a.md": "a stranger", "b.md": "one two three"}
