"""Activity's filters, and taking back what they show."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from agentshelf.text.moments import parse_moment
from tests.effort import slow
from tests.viewer.controls import MARKUP, PHONE, assert_fits_and_is_text, enter

PLAN = "shared/team/plan.md"


def test_a_day_ends_at_the_next_midnight_of_its_zone():
    # It is the 30th already in Lisbon, whose clocks went forward on the 29th.
    now, zone = datetime(2026, 3, 29, 23, 30, tzinfo=UTC), ZoneInfo("Europe/Lisbon")
    for text, start, end in [
        ("Yesterday", "29 00:00", "29 23:00"),
        ("2026-03-29", "29 00:00", "29 23:00"),
        ("today", "29 23:00", "30 23:00"),
        ("2026-03-29T00:00", "29 00:00", "29 00:00"),
    ]:
        assert [f"{parse_moment(text, now, zone, end_of_day=each):%d %H:%M}" for each in (False, True)] == [start, end]
    assert parse_moment("#100", now, zone) == 100


@slow
async def test_filters_take_what_people_type_and_every_row_opens(shelf, visit):
    # In this zone it is about noon, so the day does not end during the test.
    hours = 12 - datetime.now(UTC).hour
    shelf.configure(f"timezone: Etc/GMT{-hours:+}")
    today = (datetime.now(UTC) + timedelta(hours=hours)).date()
    ann = await shelf.agent()
    for path in ("plan.md", "notes/deep/Plan.md", "notes/old-plan.md", "more/notes/a.md"):
        await ann.write(path)
    await ann.move("notes/old-plan.md", "done.md")
    you = await visit()
    for fields, numbers in [
        ({"since": today, "until": today}, "#5 #4 #3 #2 #1"),
        ({"since": "yesterday", "until": "yesterday"}, ""),
        ({"since": "yesterday", "until": "#2"}, "#2 #1"),
        ({"since": "#3"}, "#5 #4"),
        ({"path": "plan.md"}, "#2 #1"),
        ({"path": "plan.md", "in": "ann"}, "#2 #1"),
        ({"path": "./plan.md"}, "#1"),
        ({"path": "notes"}, "#5 #3 #2"),
        ({"path": "old-plan.md"}, "#5 #3"),
    ]:
        await you.go(f"/?{urlencode(fields)}")
        assert (await you.text(".changes .number"), await you.text("[role=alert]")) == (numbers, ""), fields
    assert (await you.texts(".changes .what"))[0] == "move notes/old-plan.md → done.md"
    assert "ignores Workspace, Path" in await you.text("figcaption")
    await you.go("/?by=ann")
    assert "ignores" not in await you.text("figcaption")
    async with you.page.expect_navigation():
        await you.page.click(".chart svg a")
    assert [await you.page.input_value(f"[name={name}]") for name in ("since", "until")] == [str(today)] * 2
    assert len(await you.texts(".changes li")) == 5
    await you.go("/?path=*lan.md")
    assert await you.texts(".changes .number") == ["#1"]
    await you.click("Look in every folder")
    assert await you.texts(".changes .number") == ["#5", "#3", "#2", "#1"]
    await you.go("/?path=plan")
    assert "Path takes a whole name" in await you.text(".empty")
    for query, said in {
        "in=anne": "no agent called anne",
        "by=anne": "No change is by anne",
        "since=today&until=yesterday": "Since must be earlier than Until.",
        "since=3&until=3": "for change 3 alone, give #2 and #3.",
    }.items():
        await you.go(f"/?{query}")
        assert said in await you.text("[role=alert]")

    await ann.ok("delete_file", path="plan.md")
    await ann.write("new.md")
    shelf.run("restore", "--at", "4", "--agent", "ann")
    await you.go("/")
    restored = ["undo deleted new.md", "undo moved done.md → notes/old-plan.md", "undo brought back plan.md"]
    assert (await you.texts(".changes li:has(#change-8) .what > span"))[:3] == restored
    await you.click("#8")
    assert await you.texts(".bar") == [restored[1], restored[0], restored[2]]

    shelf.run("prune", "--older-than", "0s", "--yes")
    await you.go("/")
    await you.click("#2")
    assert await you.texts(".bar") == ["create notes/deep/Plan.md"]
    assert "was pruned" in await you.text("#pruned")
    assert await you.page.locator("main button").count() == 0
    await you.go("/change?number=1")
    you.was_refused(404)
    assert "was pruned or erased" in await you.text("[role=alert]")


@slow
async def test_undo_all_keeps_to_the_filters_and_says_what_it_left(team, visit):
    ann, bob = team
    odd = f"shared/team/{MARKUP}.md"
    await ann.write(PLAN, "one\ntwo\n")
    await ann.write(odd, "one\n")
    await bob.write("good.md")
    await bob.edit(PLAN, "one", "wrong")
    await bob.edit(odd, "one", "wrong")
    await bob.write("shared/team/junk.md")
    await bob.write("shared/team/good.md")
    await ann.edit(odd, "wrong", "mended")
    you = await visit()
    await you.page.set_viewport_size(PHONE)
    await you.go("/?by=bob&path=shared/team&since=1h&until=%236")
    await enter(you, "Undo all by bob")
    assert [await you.page.input_value(f".filters [name={name}]") for name in ("path", "until")] == [
        "shared/team",
        "#6",
    ]
    assert (await you.text("#matching")).startswith("bob made 3 changes to shared/team after ")
    assert "take back 2 changes, in 2 files. Later work is in the way in 1 other file." in await you.text("#confirm")
    assert await you.texts(".bar") == [f"conflict {odd}", "delete shared/team/junk.md", f"change {PLAN}"]
    assert "--" not in await you.text()
    await assert_fits_and_is_text(you)
    await enter(you, "Skip 1 file, undo the rest")
    assert await you.texts("[role=status]") == [
        "Undid 2 changes by bob, in 2 files. This new change did it, and can be undone in its turn.",
        "Skipped 1 file, with later work in the way.",
    ]
    await assert_fits_and_is_text(you)
    assert await bob.files() == {"good.md": "x", odd: "mended", "shared/team/good.md": "x", PLAN: "one two"}
    await enter(you, "See change 8")
    assert await you.texts(".diff td:last-child") == ["wrong", "mended"]
    await you.go("/")
    assert await you.texts(".changes li:has(.tag) .number") == ["#6", "#4"]
    await you.click("#4")
    assert await you.text("#undone") == "This change was undone by change 9."
    assert await you.page.locator("main button").count() == 0

    # What happens between the preview and the button is neither lost nor passed over in silence.
    await you.go("/undo-all?by=bob&since=0&path=good.md&in=bob")
    await ann.edit("shared/team/good.md", "x", "better")
    await bob.write("later/good.md")
    await you.press("Undo these changes")
    you.was_refused(409)
    assert "have changed since the preview" in await you.text("[role=alert]")
    assert await you.texts(".bar") == ["conflict shared/team/good.md", "delete good.md of bob"]
    await you.press("Skip 1 file, undo the rest")
    assert "After the preview, bob made 1 more change, which this did not undo." in await you.text()
    await you.click("1 more change")
    assert await you.texts(".changes .number") == ["#11"]
    assert [path for path in await bob.paths() if "good" in path] == ["later/good.md", "shared/team/good.md"]
    await you.go("/undo-all?by=bob&since=0&path=nowhere/")
    assert "bob made 0 changes" in await you.text("#matching")


@slow
async def test_a_refusal_links_to_what_is_in_the_way_and_offers_the_rest(ann, visit):
    await ann.write("a.md", "one\n")
    await ann.write("b.md", "one\n")
    await ann.ok("edit_file", edits=[{"path": path, "old": "one", "new": "two"} for path in ("a.md", "b.md")])
    await ann.edit("a.md", "two", "three")
    you = await visit()
    await you.page.set_viewport_size(PHONE)
    await you.go("/change?number=3")
    await you.press("Undo")
    you.was_refused(409)
    links = await you.page.eval_on_selector_all(".conflict a", "all => all.map(a => a.getAttribute('href'))")
    assert links == ["/files?agent=ann&path=a.md", "/change?agent=ann&number=4", "/history?agent=ann&path=a.md"]
    assert not re.search("--|agentshelf", await you.text())
    await assert_fits_and_is_text(you)
    await enter(you, "Undo the other files")
    assert await ann.files() == {"a.md": "three", "b.md": "one"}
    assert await you.texts(".bar") == ["undo changed b.md"]
    await you.click("change 3")
    assert await you.text("#undone") == "This change was partly undone by change 5."
    assert await you.texts(".bar") == ["edit a.md", "edit b.md undone by #5"]

    await ann.move("b.md", "c.md")
    await you.go("/history?path=c.md")
    moved, undo, edit, _ = await you.texts(".revisions .what")
    assert moved.endswith("b.md → c.md")
    assert undo.startswith("undo changed user")
    assert edit.endswith("Undone by change 5")
    await ann.write("d/e.md")
    await ann.ok("delete_file", path="d/e.md")
    await ann.write("d")
    await you.go("/history?path=d/e.md")
    await you.press("Restore")
    you.was_refused(409)
    assert await you.texts(".conflict li a") == ["See change 9", "d", "Find the earlier text in its history"]
    assert not re.search("--|agentshelf", await you.text())
    await you.click("See change 9")
    await you.page.go_back()
    assert await you.page.title() == "History of d/e.md · agentshelf"


@slow
async def test_a_move_is_not_lost_among_the_links_that_it_mended(ann, visit):
    for name in "abcde":
        await ann.write(f"{name}.md", "[[old]]\n")
    await ann.write("old.md")
    await ann.undo(await ann.move("old.md", "new.md", links=True))
    you = await visit()
    moves = ["undo moved new.md → old.md", "move old.md → new.md undone by #8"]
    assert (await you.texts(".changes .what > :first-child"))[:2] == moves
    await you.click("#7")
    assert (await you.texts(".bar"))[:2] == [moves[1], "edit a.md undone by #8"]
