"""Later work that an undo must notice, and later work that must not stop it."""

from contextlib import suppress

import pytest

from agentshelf import ShelfError, open_workspace


async def replace(agent, path, content):
    return await agent.write(path, content, version=(await agent.read(path))["version"])


@pytest.mark.parametrize("later", ["# B\nb\n# C\nc\n# A\na\nwrong\n", "# A\na\n# B\nb\n# C\nc\nwrong\n"])
async def test_an_added_line_that_was_moved_since_is_not_said_to_be_gone(ann, later):
    await ann.write("a.md", "# A\na\n# B\nb\n# C\nc\n")
    added = await ann.edit("a.md", "a\n", "a\nwrong\n")
    await replace(ann, "a.md", later)
    assert "a.md was changed by ann in change 3" in (await ann.undo(added)).error["message"]


async def test_an_added_line_that_was_moved_twice_is_not_said_to_be_gone(ann):
    await ann.write("a.md", "a\nb\nc\nd\n")
    added = await ann.edit("a.md", "a\n", "wrong\na\n")
    await replace(ann, "a.md", "a\nb\nwrong\nc\nd\n")
    await replace(ann, "a.md", "a\nb\nc\nd\nwrong\n")
    assert "a.md was changed by ann in change 3" in (await ann.undo(added)).error["message"]


async def test_undoing_a_reordering_does_not_bring_back_a_line_that_was_deleted_since(ann):
    await ann.write("a.md", "- a\n- b\n- c\n")
    reordering = await replace(ann, "a.md", "- b\n- c\n- a\n")
    await ann.edit("a.md", "- a\n", "")
    assert "a.md was changed by ann in change 3" in (await ann.undo(reordering)).error["message"]
    assert await ann.lines("a.md") == ["- b", "- c"]


@pytest.mark.parametrize("kind", ["tree", "folder"])
@pytest.mark.parametrize("detour", [["day: Sunday\n"], ["", "other\n", "", "more\n"]])
@pytest.mark.parametrize("appended", [[], ["hour: 9"]])
async def test_writes_that_led_back_to_the_same_bytes_are_no_obstacle(ann, detour, appended):
    await ann.write("a.md", "day: Monday\n")
    wrong = await ann.edit("a.md", "Monday", "Friday")
    for text in [*detour, "day: Friday\n"]:
        await replace(ann, "a.md", text)
    for line in appended:
        await ann.write("a.md", f"{line}\n", append=True)
    undo = await ann.undo(wrong)
    assert await ann.lines("a.md") == ["day: Monday", *appended]
    await ann.undo(undo)
    assert await ann.lines("a.md") == ["day: Friday", *appended]


@pytest.mark.parametrize("is_moved", [True, False], ids=["moved to a mount", "deleted"])
@pytest.mark.parametrize(("old", "new"), [("two", "2"), ("three", "3"), ("three\n", ""), ("one\n", "")])
async def test_an_edit_is_undone_after_its_file_came_back_with_an_append(team, is_moved, old, new):
    ann, _ = team
    await ann.write("a.md", "one\ntwo\nthree\n")
    wrong = await ann.edit("a.md", old, new)
    if is_moved:
        away = await ann.move("a.md", "shared/team/a.md")
        await ann.write("shared/team/a.md", "four\n", append=True)
    else:
        away = await ann.ok("delete_file", path="a.md")
        await ann.write("a.md", "four\n", append=True)
    await ann.undo(away)
    await ann.undo(wrong)
    assert await ann.files() == {"a.md": "one two three four"}


async def test_a_line_that_was_changed_in_another_mount_stays_in_the_way(team):
    ann, bob = team
    await ann.write("a.md", "one\ntwo\n")
    wrong = await ann.edit("a.md", "two", "2")
    away = await ann.move("a.md", "shared/team/a.md")
    await bob.edit("shared/team/a.md", "2", "deux")
    await ann.undo(away)
    assert (await ann.undo(wrong)).code == "conflict"


async def test_a_folder_moves_back_without_the_file_that_was_deleted_from_it(ann):
    await ann.write("d/a.md", "a\n")
    await ann.write("d/b.md", "b\n")
    move = await ann.move("d", "e")
    deletion = await ann.ok("delete_file", path="e/b.md")
    await ann.undo(move)
    assert await ann.files() == {"d/a.md": "a"}
    assert "e/b.md was deleted by ann in change 4" in (await ann.undo(move)).error["message"]
    await ann.undo(deletion)
    await ann.undo(move)
    assert await ann.files() == {"d/a.md": "a", "d/b.md": "b"}


async def test_a_mistyped_path_is_refused_also_when_some_changes_stand_undone(shelf, ann):
    await ann.undo(await ann.write("a.md"))
    await ann.write("b.md")
    chosen = ("undo", "--by", "ann", "--since", 0, "--until", 1, "--path")
    assert "None of those changes touched c.md" in shelf.run(*chosen, "c.md", status=1).err
    assert "Nothing to do" in shelf.run(*chosen, "a.md").err


def records(names, divider, is_closed):
    """Tasks with a divider between them and, if `is_closed`, after the last."""
    text = "".join(f"## {name}\nstatus: todo\nsize: {len(name) % 2}\n{divider}" for name in names)
    return text if is_closed else text.removesuffix(divider)


@pytest.mark.parametrize("divider", ["\n", "\n\n", "\n---\n\n"])
@pytest.mark.parametrize(("below", "is_closed"), [([], True), ([], False), (["Omega"], True), (["Omega"], False)])
async def test_a_record_that_comes_back_has_its_divider(divider, below, is_closed):
    """Some records were replaced by more, and one of those was deleted since."""
    undone = 0
    async with open_workspace(store="memory") as ws:
        for old, new in [
            (["Ada"], ["Bo", "Cyd"]),
            (["Ada"], ["Bo", "Cyd", "Dora"]),
            (["Ada", "Al"], ["Bo", "Cyd", "Dora"]),
        ]:
            for deleted in new:
                path, left = f"{len(old)}-{len(new)}-{deleted}.md", [name for name in new if name != deleted]
                first, second, third = (
                    records(["Alpha", *names, *below], divider, is_closed) for names in (old, new, left)
                )
                written = await ws.write_file(path, first)
                wrong = await ws.write_file(path, second, version=written.version)
                await ws.write_file(path, third, version=wrong.version)
                with suppress(ShelfError):
                    await ws.undo_change(wrong.change)
                    undone += 1
                assert (await ws.read_text(path)).text in (first, third), path
    assert undone
