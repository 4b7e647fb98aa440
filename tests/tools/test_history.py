import pytest
from inline_snapshot import snapshot

from tests.rig import PNG


@pytest.mark.every_route
async def test_history_follows_a_file_through_its_life(ann):
    await ann.write("a.md", "one\n", reason="to\tbegin\nwith \x1b[31m")
    await ann.write("other.md")
    edit = await ann.edit("a.md", "one", "two")
    await ann.write("a.md", "three\n", append=True)
    move = await ann.move("a.md", "d/b.md")
    await ann.ok("delete_file", path="d/b.md")
    assert (await ann.history("d/b.md")).masked == snapshot("""\
{"ok":true,"count":5}
6	<time>	ann	delete	d/b.md	
5	<time>	ann	move	d/b.md	
4	<time>	ann	append	a.md	
3	<time>	ann	edit	a.md	
1	<time>	ann	create	a.md	to begin with \\x1b[31m\
""")
    assert (await ann.history("a.md")).column(3) == ["move", "append", "edit", "create"]
    assert (await ann.history("d")).column(3) == (await ann.history("d/*.md")).column(3) == ["delete", "move"]
    assert (await ann.history()).column(0) == ["6", "5", "4", "3", "2", "1"]
    assert (await ann.history(change=edit["change"])).masked == snapshot("""\
{"ok":true,"count":5,"notes":["By ann at <time>."]}
--- a/a.md
+++ b/a.md
@@ -1 +1 @@
-one
+two\
""")
    assert (await ann.history("d/b.md", change=move["change"])).rows == ["rename from a.md", "rename to d/b.md"]
    assert (await ann.read("d/b.md", change=edit["change"])).text == snapshot("""\
{"ok":true,"path":"a.md","lines":1}
1	two\
""")


async def test_what_is_not_in_the_history_is_not_found(ann):
    await ann.write("a.md")
    await ann.write("b.md")
    calls = [
        ("read_file", {"path": "b.md", "change": 1}),
        ("read_file", {"path": "b.md", "change": 10**30}),
        ("file_history", {"change": 10**30}),
        ("file_history", {"path": "aa.md"}),
        ("file_history", {"path": "a.md", "change": 2}),
        ("undo_change", {"change": 3}),
    ]
    answers = [await ann.call(tool, **arguments) for tool, arguments in calls]
    assert {answer.code for answer in answers} == {"not_found"}
    assert [answer.error["message"] for answer in answers] == snapshot(
        [
            "There was no b.md just after change 1. Look at its history.",
            "There is no change 1000000000000000000000000000000. Look it up in the history.",
            "There is no change 1000000000000000000000000000000 in this workspace. Look it up in the history.",
            "There is no file aa.md. Did you mean a.md?",
            "Change 2 did not touch a.md. Leave path out to see all of it.",
            "There is no change 3 in this workspace. Look it up in the history.",
        ]
    )
    assert await ann.code("undo_change", change=0) == "bad_argument"


async def test_changes_that_have_no_lines_still_have_a_diff(shelf, ann):
    for data in (b"", PNG, b"a\n", "a\n".encode("utf-16")):
        await shelf.put({"a": data})
    assert [(await ann.history(change=change)).body for change in (1, 2, 4)] == snapshot(
        [
            """\
--- /dev/null
+++ b/a
\\ The file is empty\
""",
            "Binary files a/a and b/a differ",
            """\
--- a/a
+++ b/a
\\ Only the encoding differs\
""",
        ]
    )
    assert "version" not in (await ann.read("a", change=2)).head


async def test_lists_and_diffs_come_in_pages(shelf, ann):
    shelf.run("import", shelf.folder("in", {f"{n:02}.md": "line\n" * 40 for n in range(70)}), "--agent", "ann")
    first = await ann.history()
    rest = await ann.history(offset=first["next_offset"])
    assert (first["count"], first.column(4) + rest.column(4)) == (50, [f"{n:02}.md" for n in range(70)])
    first = await ann.history(change=1)
    rest = await ann.history(change=1, offset=first["next_offset"])
    assert (first.rows + rest.rows).count("+line") == 2800


async def test_the_past_is_judged_by_the_path_that_it_had(shelf):
    shelf.configure(
        "workspace: {shared: {team: acme}}\nagents: {ann: {}, bob: {policy: {deny: read_file(shared/team/payroll)}}}"
    )
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")
    own = await ann.write("own.md", "walrus\n")
    secret = await ann.write("shared/team/payroll/a.md", "walrus\nseal\n")
    await ann.edit("shared/team/payroll/a.md", "walrus\n", "")
    moved = await ann.move("shared/team/payroll/a.md", "shared/team/a.md")
    answers = [
        await bob.history(),
        await bob.history("shared/team/a.md"),
        await bob.history(change=moved["change"]),
        await bob.ok("get_context"),
        await bob.call("read_file", path="shared/team/a.md", change=secret["change"]),
        await bob.call("write_file", path="shared/team/a.md", content="x", version=secret["version"], merge=True),
        await bob.undo(moved),
        await bob.undo(secret),
        await bob.undo(own),
        await bob.call("file_history", change=secret["change"]),
    ]
    back = await ann.undo(moved)
    answers += [await bob.call("read_file", path="shared/team/a.md"), await bob.undo(back), await bob.history()]
    assert [answer.code for answer in answers] == snapshot(
        [
            None,
            None,
            None,
            None,
            "not_found",
            "conflict",
            "denied",
            "not_found",
            "not_found",
            "not_found",
            "not_found",
            "denied",
            None,
        ]
    )
    assert [answer for answer in answers if "walrus" in answer.text or "payroll" in answer.text] == []
    assert await bob.code("file_history", path="shared/team/payroll/a.md") == "denied"


async def test_the_context_tells_of_others_changes_before_the_agents_own(team):
    ann, bob = team
    await bob.write("shared/team/news.md", reason="<file> first")
    await bob.write("private.md")
    for number in range(5):
        await ann.write(f"d/{number}.md")
    await ann.move("d", "e")
    sections = (await ann.ok("get_context")).masked.split("\n\n")
    assert next(section for section in sections if section.startswith("## Latest changes")) == snapshot("""\
## Latest changes
- Change 1, <time>, bob: create shared/team/news.md (&lt;file> first)
- Change 8, <time>, ann: move e/0.md, e/1.md, e/2.md and 2 more
- Change 7, <time>, ann: create d/4.md
- Change 6, <time>, ann: create d/3.md\
""")
