"""A merge or an undo lands on the record that it was meant for, in files of many shapes."""

from collections import Counter

import pytest

from agentshelf import ShelfError, open_workspace
from tests.text import records


async def merge(workspace, path, base, theirs, mine):
    version = (await workspace.write_file(path, base)).version
    await workspace.write_file(path, theirs, version=version)
    await workspace.write_file(path, mine, version=version, merge=True)


async def undo(workspace, path, base, theirs, mine):
    """Taking back the change from `mine` to `base` is like merging the one from `base` to `mine`."""
    change = await workspace.write_file(path, base, version=(await workspace.write_file(path, mine)).version)
    await workspace.write_file(path, theirs, version=change.version)
    await workspace.undo_change(change.change)


async def outcome(workspace, way, path, base, theirs, mine):
    try:
        await way(workspace, path, base, theirs, mine)
    except ShelfError as error:
        if error.code != "conflict":
            raise
    return (await workspace.read_file(path)).text


@pytest.mark.parametrize("twist", records.MOST_REFUSED)
async def test_an_undo_never_lands_on_another_record(twist):
    """The merge gets far more of these cases in tests/text, as it needs no store."""
    seen = Counter()
    async with open_workspace(store="memory") as workspace:
        for shape in records.SHAPES:
            for base, theirs, mine, right in records.cases(shape, 3, twist):
                text = await outcome(workspace, undo, f"{seen['cases']}.md", base, theirs, mine)
                assert text in (right, theirs), (shape, base, theirs, mine)
                seen["cases"] += 1
                seen["refused"] += right not in (None, text)
    assert 100 * seen["refused"] <= records.MOST_REFUSED[twist] * seen["cases"], seen


def rows(*names):
    return "".join(f"<tr>\n<td>{name}</td>\n<td>open</td>\n</tr>\n" for name in names)


def functions(*owners_and_names):
    return "".join(f'@by("{owner}")\ndef {name}():\n    return "open"\n\n\n' for owner, name in owners_and_names)


@pytest.mark.parametrize("way", [merge, undo])
@pytest.mark.parametrize(
    ("base", "theirs", "record"),
    [
        (
            "## A\nstatus: open\n## B\nstatus: open\n",
            "## A\nstatus: done\n## B\nstatus: open\n## C\nstatus: open\n",
            "## B",
        ),
        (rows("shed", "roof"), rows("gate", "shed", "roof", "well"), "roof"),
        (functions(("kim", "a"), ("lee", "b")), functions(("kim", "a"), ("lee", "c"), ("kim", "b")), "def b"),
    ],
)
async def test_a_record_is_found_among_new_ones_that_look_like_it(way, base, theirs, record):
    def cancelled(text):
        above, _, below = text.partition(record)
        return above + record + below.replace("open", "cancelled", 1)

    async with open_workspace(store="memory") as workspace:
        assert await outcome(workspace, way, "a.md", base, theirs, cancelled(base)) == cancelled(theirs)


@pytest.mark.parametrize("way", [merge, undo])
async def test_changes_far_apart_in_a_long_file_of_identical_lines_are_both_kept(way):
    def text(changed):
        return "".join(f"{changed.get(number, 'ok')}\n" for number in range(1500))

    async with open_workspace(store="memory") as workspace:
        found = await outcome(workspace, way, "a.md", text({}), text({100: "theirs"}), text({1400: "mine"}))
    assert found == text({100: "theirs", 1400: "mine"})
