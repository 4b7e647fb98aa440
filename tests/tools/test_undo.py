import pytest
from inline_snapshot import snapshot

from tests.rig import PNG

PLAN = "shared/team/plan.md"


@pytest.mark.every_route
async def test_undo_keeps_a_later_edit_by_someone_else_and_can_be_undone(team):
    ann, bob = team
    await ann.write(PLAN, "mon\ntue\nwed\n")
    bad = await ann.edit(PLAN, "mon\n", "")
    await bob.edit(PLAN, "tue", "TUE")
    undone = await ann.undo(bad)
    assert undone.text == snapshot('{"ok":true,"change":4,"notes":["This changed shared/team/plan.md."]}')
    assert await bob.lines(PLAN) == ["mon", "TUE", "wed"]
    assert (await ann.undo(bad)).code == "conflict"
    await bob.undo(undone)
    assert await bob.lines(PLAN) == ["TUE", "wed"]


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
@pytest.mark.parametrize("first", ["mon", None])
async def test_undo_of_an_append_keeps_the_next_one(shelf, team, first, end):
    ann, bob = team
    if first:
        await ann.write(PLAN, first + end)
    bad = await ann.write(PLAN, f"junk{end}", append=True)
    await bob.write(PLAN, f"tue{end}", append=True)
    await ann.undo(bad)
    assert (await shelf.bytes_of(PLAN)).decode() == (end or "\n").join(filter(None, [first, "tue"])) + end


async def test_undo_follows_the_file_to_its_new_name(ann):
    made = await ann.write("a.md", "one\ntwo\n")
    edit = await ann.edit("a.md", "one", "1")
    move = await ann.move("a.md", "b.md")
    await ann.write("a.md", "a newcomer\n")
    await ann.undo(edit)
    assert await ann.files() == {"a.md": "a newcomer", "b.md": "one two"}
    assert (await ann.undo(move)).error["message"] == snapshot(
        "Undoing change 3 would overwrite later work, so nothing was changed. a.md is now another file, put there by ann in change 4. Move a file that is in the way to a free path, then try again."
    )
    await ann.undo(made)
    assert await ann.files() == {"a.md": "a newcomer"}


async def test_a_move_goes_back_with_later_edits(ann):
    await ann.write("d/a.md", "a\n")
    await ann.write("d/b.md", "b\n")
    move = await ann.move("d", "e")
    await ann.write("e/a.md", "more\n", append=True)
    await ann.write("e/new.md", "new\n")
    await ann.undo(move)
    assert await ann.files() == {"d/a.md": "a more", "d/b.md": "b", "e/new.md": "new"}
    assert (await ann.history("d/a.md")).column(3) == ["undo", "append", "move", "create"]


async def test_a_refused_undo_names_all_that_is_in_the_way_and_changes_nothing(shelf, ann):
    names = ("clean", "edited", "deleted", "binary")
    await shelf.put(dict.fromkeys(names, "one\ntwo\nthree\n"))
    shelf.run("import", shelf.folder("in", dict.fromkeys(names, "one\n2\n3\n")), "--overwrite", "--agent", "ann")
    await ann.edit("edited", "2\n3", "II\nIII")
    await ann.ok("delete_file", path="deleted")
    await shelf.put({"binary": PNG})
    assert (await ann.call("undo_change", change=5)).error == snapshot(
        {
            "code": "conflict",
            "message": "Undoing change 5 would overwrite later work, so nothing was changed. binary was changed by user in change 8 (binary). deleted was deleted by ann in change 7. edited was changed by ann in change 6 (lines 2-3). To see the earlier text, call read_file with path binary and change 4. Then put back what is needed, and keep the later work.",
        }
    )
    assert await ann.lines("clean") == ["one", "2", "3"]


async def test_a_deleted_file_comes_back_unless_its_name_is_taken(shelf, ann):
    await shelf.put({"a": PNG})
    gone = await ann.ok("delete_file", path="a")
    for newcomer in ("a", "a/b"):
        await ann.write(newcomer)
        assert (await ann.undo(gone)).code == "conflict"
        await ann.ok("delete_file", path=newcomer)
    await ann.undo(gone)
    assert await shelf.bytes_of("a") == PNG


@pytest.mark.parametrize("policy", ["append_only: log.md", "deny: write_file(log.md)"])
async def test_undo_needs_the_rights_of_what_it_does(shelf, policy):
    shelf.configure(f"policy:\n  {policy}")
    for text in ("one\n", "one\ntwo\n"):
        await shelf.put({"log.md": text})
    ann = await shelf.agent()
    assert await ann.code("undo_change", change=2) == "denied"
    assert await ann.lines("log.md") == ["one", "two"]


async def test_undo_does_not_take_a_stranger_for_a_file_that_was_deleted(ann):
    await ann.write("a.md", "state: new\n")
    edit = await ann.edit("a.md", "new", "done")
    await ann.undo(await ann.ok("delete_file", path="a.md"))
    edit = await ann.undo(await ann.undo(edit))
    await ann.ok("delete_file", path="a.md")
    await ann.write("a.md", "another task\nstate: done\n")
    assert "a.md was deleted by ann in change 7" in (await ann.undo(edit)).error["message"]


async def test_a_move_between_mounts_goes_back_whole(team):
    ann, bob = team
    await ann.write("a.md", "one\n")
    move = await ann.move("a.md", PLAN)
    await bob.write(PLAN, "two\n", append=True)
    await ann.undo(move)
    assert await ann.files() == {"a.md": "one two"}
