"""Finding who wrote a line."""

import json

import pytest

from tests.rig import PNG

PLAN = "shared/team/plan.md"

pytestmark = pytest.mark.parametrize("kind", ["tree", "folder", "postgres"])


@pytest.fixture
async def plan(team):
    """Bob changes the day in change 2, which Ann deletes in change 5 and brings back in change 6."""
    ann, bob = team
    await ann.write("shared/team/old.md", "# Deploys\r\nday: Monday\r\nend")
    await bob.edit("shared/team/old.md", "Monday", "Friday", reason="heard it")
    await ann.edit("shared/team/old.md", "# Deploys", "# Deploys\nhour: 9")
    await ann.move("shared/team/old.md", PLAN)
    await ann.undo(await ann.edit(PLAN, "day: Friday\n", ""))
    return ann


async def test_blame_gives_each_line_to_its_writer(shelf, plan):
    rows = json.loads(shelf.run("blame", PLAN, "--json").out)
    assert [row["change"] for row in rows] == [1, 3, 2, 1]
    assert rows[2] == {
        "line": 3,
        "change": 2,
        "time": "<time>",
        "author": "bob",
        "reason": "heard it",
        "text": "day: Friday",
    }
    assert shelf.run("blame", PLAN).out.splitlines()[2] == "3\t2\t<time>\tbob\theard it\tday: Friday"


async def test_history_is_narrowed_by_line_author_and_moment(plan):
    async def changes(**filters):
        return list(map(int, (await plan.history(PLAN, **filters)).column(0)))

    assert await changes(line=3) == [6, 2, 1]
    assert await changes(line=2) == [3]
    assert await changes(by="bob") == await changes(line=3, by="bob") == [2]
    assert await changes(since="4") == [6, 5]
    assert await changes(line=3, since="1") == [6, 2]
    assert await changes(since="1h") == [6, 5, 4, 3, 2, 1]
    assert await changes(since="2999-01-01") == await changes(by="nobody") == []


async def test_a_question_that_has_no_answer_is_refused(shelf, plan):
    for arguments in (
        {"line": 5},
        {"line": -1},
        {"line": 1, "path": None},
        {"since": "lately"},
        {"by": "bob", "change": 2},
    ):
        assert await plan.code("file_history", **{"path": PLAN} | arguments) == "bad_argument", arguments
    assert await plan.code("file_history", path="missing.md", line=1) == "not_found"
    shelf.run("write", "logo.png", stdin=PNG)
    assert "binary" in shelf.run("blame", "logo.png", status=1).err


async def test_what_a_file_was_under_a_hidden_name_is_not_told(shelf):
    shelf.configure("policy:\n  deny: read_file(private/**)")
    for text in (b"secret\nkept\n", b"kept\n"):
        shelf.run("write", "private/a.md", "--agent", "ann", "--reason", "private reason", stdin=text)
    shelf.run("mv", "private/a.md", "a.md", "--agent", "ann")
    ann = await shelf.agent()
    await ann.write("a.md", "more\n", append=True)
    for filters, changes in (
        ({"line": 1}, ["3"]),
        ({"line": 2}, ["4"]),
        ({"by": "user"}, ["3"]),
        ({"since": "1"}, ["4", "3"]),
    ):
        answer = await ann.history("a.md", **filters)
        assert answer.column(0) == changes
        assert "private" not in answer.text
