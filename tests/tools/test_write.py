import pytest
from inline_snapshot import snapshot

from tests.rig import PNG

PLAN = "shared/team/plan.md"


@pytest.mark.every_route
async def test_a_stale_write_gets_the_diff_and_recovers_in_one_call(team):
    ann, bob = team
    made = await ann.write(PLAN, "mon\ntue\n")
    assert made.masked == snapshot('{"ok":true,"path":"shared/team/plan.md","change":1,"version":"<version>"}')
    assert (await bob.write(PLAN, "wed\n", append=True)).masked == snapshot(
        '{"ok":true,"path":"shared/team/plan.md","change":2}'
    )
    stale = await ann.call("write_file", path=PLAN, content="MON\ntue\n", version=made["version"])
    assert stale.masked == snapshot("""\
{"ok":false,"error":{"code":"conflict","message":"shared/team/plan.md was changed by bob since that version. Keep the changes in the diff below, and try again with the version given here.","version":"<version>"}}
--- a/shared/team/plan.md
+++ b/shared/team/plan.md
@@ -1,2 +1,3 @@
 mon
 tue
+wed\
""")
    await ann.write(PLAN, "MON\ntue\nwed\n", version=stale.error["version"])
    assert await bob.lines(PLAN) == ["MON", "tue", "wed"]


async def test_without_a_version_nothing_is_replaced(ann):
    await ann.write("a.md", "kept\n")
    for absent in ({}, {"version": ""}, {"version": None}):
        refused = await ann.call("write_file", path="A.md", content="x", **absent)
        assert refused.text == snapshot(
            '{"ok":false,"error":{"code":"exists","message":"a.md already exists. Read it and pass its version, or set append."}}'
        )
    assert await ann.lines("a.md") == ["kept"]


async def test_a_version_of_another_file_gets_neither_diff_nor_version(ann):
    other = await ann.write("other.md", "one\n")
    await ann.write("a.md", "two\n")
    assert (await ann.call("write_file", path="a.md", content="x", version=other["version"])).text == snapshot(
        '{"ok":false,"error":{"code":"conflict","message":"That is not a version of a.md, which was last changed by ann. Read it again."}}'
    )


async def test_a_file_that_has_gone_is_a_conflict(team):
    ann, bob = team
    made = await ann.write(PLAN, "mon\n")
    await bob.ok("delete_file", path=PLAN)
    assert (await ann.call("write_file", path=PLAN, content="x", version=made["version"])).text == snapshot("""\
{"ok":false,"error":{"code":"conflict","message":"shared/team/plan.md was deleted by bob in change 2. To create it, write it with no version."}}
--- a/shared/team/plan.md
+++ /dev/null
@@ -1 +0,0 @@
-mon\
""")
    assert await ann.paths() == []


@pytest.mark.parametrize("theirs", [b"a long line of someone else's\n" * 2000, PNG], ids=["long", "binary"])
async def test_a_diff_that_cannot_be_shown_whole_gives_no_version(shelf, ann, theirs):
    made = await ann.write("a.md")
    await shelf.put({"a.md": theirs})
    stale = await ann.call("write_file", path="a.md", content="y", version=made["version"])
    assert stale.error == snapshot(
        {
            "code": "conflict",
            "message": "a.md was changed by user since that version. Not all of that can be shown here, so read it again.",
        }
    )


async def test_a_version_is_given_only_for_text_that_the_caller_knows(ann):
    assert "version" in (await ann.write("a.md", "one\n", append=True)).head
    unseen = [
        await ann.write("a.md", "two\n", append=True),
        await ann.write("a.md", "", append=True),
        await ann.edit("a.md", "one", "1"),
        await ann.read("a.md", offset=2),
        await ann.read("a.md", limit=1),
        await ann.read("a.md", column=2),
        await ann.ok("list_files"),
        await ann.ok("search_files", pattern="."),
    ]
    version = (await ann.read("a.md", limit=2))["version"]
    assert [answer for answer in unseen if "version" in answer.head or version in answer.text] == []


async def test_the_same_bytes_record_no_change(ann):
    made = await ann.write("a.md", "one\n")
    again = await ann.write("a.md", "one\n", version=made["version"])
    assert again.masked == snapshot(
        '{"ok":true,"path":"a.md","version":"<version>","notes":["The file already held this text, so no change was recorded."]}'
    )
    assert again["version"] == made["version"]
    assert (await ann.write("b.md"))["change"] == made["change"] + 1


async def test_an_append_with_a_version_needs_the_current_one(ann):
    first = (await ann.write("a.md", "one\n"))["version"]
    await ann.write("a.md", "two\n", append=True, version=first)
    assert await ann.code("write_file", path="a.md", content="three\n", append=True, version=first) == "conflict"


@pytest.mark.parametrize(
    ("before", "more", "after"),
    [
        (b"a", "b", b"a\nb"),
        (b"a", "\nb", b"a\nb"),
        (b"", "b", b"b"),
        (b"a\r\nb", "c\nd\n", b"a\r\nb\r\nc\r\nd\r\n"),
        (b"a\r\nb\n", "c\r\n", b"a\r\nb\nc\n"),
        (b"\xef\xbb\xbf", "é", b"\xef\xbb\xbf\xc3\xa9"),
        (b"\xff\xfea\0\r\0\n\0", "é\n", b"\xff\xfea\0\r\0\n\0\xe9\0\r\0\n\0"),
        (b"\xfe\xff\0a", "b", b"\xfe\xff\0a\0\n\0b"),
    ],
)
async def test_an_append_starts_a_line_in_the_files_own_form(shelf, ann, before, more, after):
    await shelf.put({"a.md": before})
    await ann.write("a.md", more, append=True)
    assert await shelf.bytes_of("a.md") == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nb", b"c\r\nd\r\n"),
        (b"a\r\nb\n", b"c\nd\r\n"),
        (b"\xef\xbb\xbfa\n", b"\xef\xbb\xbfc\nd\r\n"),
        (b"\xff\xfea\0", b"\xff\xfec\0\n\0d\0\r\0\n\0"),
        (b"caf\xe9\n", b"c\nd\r\n"),
        (PNG, b"c\nd\r\n"),
    ],
)
async def test_a_replacement_keeps_the_encoding_and_crlf(shelf, ann, before, after):
    await shelf.put({"a.md": before})
    await ann.write("a.md", "c\nd\r\n", version=(await ann.read("a.md"))["version"])
    assert await shelf.bytes_of("a.md") == after


@pytest.mark.every_route
async def test_text_is_stored_as_sent(shelf, ann):
    text = '{"n": 1.50}  \n\\n is not a break\u2028森 🌱 e\u0301\x00 '
    await ann.write("Łódź.md", text)
    assert await shelf.bytes_of("łódź.md") == text.encode()


@pytest.mark.parametrize("data", [b"caf\xe9\n", PNG])
async def test_a_part_of_what_is_not_unicode_cannot_be_changed(shelf, ann, data):
    await shelf.put({"a": data})
    assert await ann.code("write_file", path="a", content="x", append=True) == "not_text"
    assert await ann.code("edit_file", path="a", old="a", new="b") == "not_text"
    assert await shelf.bytes_of("a") == data


async def test_pasted_line_numbers_are_refused(ann):
    version = (await ann.write("a.md", "# Birds\n- wren\n- rook\n"))["version"]
    pasted = "1\t# Birds\n2\t- owl\n3\t- wren\n4\t- rook\n"
    assert (await ann.call("write_file", path="a.md", content=pasted, version=version)).text == snapshot(
        '{"ok":false,"error":{"code":"bad_argument","message":"content carries the line numbers that a read shows. Send each line without its number and tab."}}'
    )
    assert await ann.code("edit_file", path="a.md", old="2\t- wren", new="- owl") == "bad_argument"


async def test_a_table_that_counts_its_rows_is_no_paste(ann):
    version = (await ann.write("a.tsv", "1\twren\n2\trook\n"))["version"]
    await ann.write("a.tsv", "1\twren\n2\trook\n3\towl\n", version=version)
    await ann.edit("a.tsv", "2\trook", "2\tcrow")
    assert await ann.lines("a.tsv") == ["1\twren", "2\tcrow", "3\towl"]


async def test_dropping_most_lines_or_the_unread_end_earns_a_note(ann):
    def numbers(count):
        return "".join(f"line {n}\n" for n in range(count))

    version = (await ann.write("a.md", numbers(2400)))["version"]
    without_end = await ann.write("a.md", numbers(2010), version=version)
    assert without_end.notes == snapshot(
        "This dropped 390 of the file's 2,400 lines, among them its end, which the first page of a read does not show. To take this back, call undo_change with change 2."
    )
    half = await ann.write("b.md", numbers(1005), version=(await ann.write("b.md", numbers(2000)))["version"])
    assert half.notes == ""
    assert (await ann.write("b.md", numbers(499), version=half["version"])).notes == snapshot(
        "This dropped 506 of the file's 1,005 lines. To take this back, call undo_change with change 5."
    )


@pytest.mark.stored_only
async def test_limits_refuse_growth_and_allow_shrinking(shelf):
    await shelf.put({"big.md": "x" * 3000})
    shelf.configure("limits: {file_bytes: 1 KiB, tree_bytes: 2 KiB}")
    ann = await shelf.agent()
    assert (await ann.call("write_file", path="a.md", content="é" * 513)).text == snapshot(
        '{"ok":false,"error":{"code":"too_large","message":"a.md would be over 1 KiB, the most for a file (limits.file_bytes). Split it."}}'
    )
    assert (await ann.call("write_file", path="a.md", content="x")).text == snapshot(
        '{"ok":false,"error":{"code":"too_large","message":"A tree may hold 2 KiB (limits.tree_bytes). Delete files to make room."}}'
    )
    await ann.edit("big.md", "xxx", "x", all=True)
    await ann.write("a.md", "x" * 1024)
    assert await ann.code("edit_file", path="a.md", old="x", new="y" * 100_000, all=True) == "too_large"
    assert await ann.code("write_file", path="b.md", content="x" * 25) == "too_large"
    await ann.write("b.md", "x" * 24)


@pytest.mark.every_route
async def test_a_file_of_the_default_limit_fits_and_no_more(ann):
    await ann.write("a.md", "x" * 4 * 2**20)
    assert await ann.code("write_file", path="a.md", content="\n", append=True) == "too_large"


@pytest.mark.every_route
async def test_delete(team):
    ann, bob = team
    stale = (await ann.write(PLAN, "mon\n"))["version"]
    await bob.write(PLAN, "tue\n", append=True)
    assert await ann.code("delete_file", path=PLAN, version=stale) == "conflict"
    assert await ann.code("delete_file", path="shared/team") == "bad_path"
    assert (await ann.ok("delete_file", path=PLAN)).text == snapshot(
        '{"ok":true,"path":"shared/team/plan.md","deleted":true,"change":3,"notes":["It was last changed by bob.","To take this back, call undo_change with change 3."]}'
    )
    assert (await ann.ok("delete_file", path=PLAN)).text == snapshot(
        '{"ok":true,"path":"shared/team/plan.md","deleted":false}'
    )
    assert (await ann.call("read_file", path=PLAN)).text == snapshot(
        '{"ok":false,"error":{"code":"not_found","message":"shared/team/plan.md was deleted by ann in change 3. List the files to see what there is."}}'
    )


LONG = [f'  "key {n}": {n},\n' for n in range(2500)]


@pytest.mark.parametrize(
    ("before", "after", "noted"),
    [
        (LONG, LONG[:2000] + [f"new {n}\n" for n in range(600)], True),
        ([*LONG, "}\n"], [*LONG[:2000], "}\n"], True),
        (["x" * 100_000], ["x" * 8_000], True),
        (LONG, [*LONG[:-1], "changed\n"], False),
        (LONG, LONG[:2100] + LONG[2110:], False),
    ],
)
async def test_the_unread_end_is_missed_whatever_takes_its_place(ann, before, after, noted):
    version = (await ann.write("a.md", "".join(before)))["version"]
    assert ("its end" in (await ann.write("a.md", "".join(after), version=version)).notes) is noted


@pytest.mark.parametrize("content", ["1\t# New\n2\twren\n3\trook\n", "1\twren\n2\trook\na\nb\nc\n"])
async def test_line_numbers_are_refused_when_renumbered_or_among_new_lines(ann, content):
    version = (await ann.write("a.md", "wren\nrook\n"))["version"]
    assert await ann.code("write_file", path="a.md", content=content, version=version) == "bad_argument"


async def test_a_merge_keeps_both_sides_and_shows_the_others(shelf, team):
    ann, bob = team
    await shelf.put({PLAN: b"\xef\xbb\xbfmon\r\ntue\r\nwed"})
    base = (await ann.read(PLAN))["version"]
    await bob.edit(PLAN, "tue", "TUE")
    await bob.write(PLAN, "thu\n", append=True)
    merged = await ann.write(PLAN, "MON\ntue\nwed", version=base, merge=True)
    assert merged.masked == snapshot("""\
{"ok":true,"path":"shared/team/plan.md","change":4,"version":"<version>","merged":true}
--- a/shared/team/plan.md
+++ b/shared/team/plan.md
@@ -1,3 +1,4 @@
 MON
-tue
-wed
\\ No newline at end of file
+TUE
+wed
+thu\
""")
    assert await shelf.bytes_of(PLAN) == b"\xef\xbb\xbfMON\r\nTUE\r\nwed\r\nthu\r\n"
    assert "merged" not in (await ann.write(PLAN, "MON\nTUE\n", version=merged["version"], merge=True)).head


async def test_a_merge_refuses_overlap_even_if_both_did_the_same(team):
    ann, bob = team
    base = (await ann.write(PLAN, "mon\ntue\n"))["version"]
    await bob.edit(PLAN, "tue", "TUE")
    assert (await ann.call("write_file", path=PLAN, content="mon\nTUE\n", version=base, merge=True)).masked == snapshot("""\
{"ok":false,"error":{"code":"conflict","message":"shared/team/plan.md was changed by bob since that version, and that overlaps your change at line 2. Keep the changes in the diff below, and try again with the version given here.","version":"<version>"}}
--- a/shared/team/plan.md
+++ b/shared/team/plan.md
@@ -1,2 +1,2 @@
 mon
-tue
+TUE\
""")
    assert await ann.code("write_file", path=PLAN, content="x", version="0" * 12, merge=True) == "conflict"


async def test_a_merge_whose_diff_is_cut_gives_no_version(team):
    ann, bob = team
    base = (await ann.write(PLAN, "mon\ntue\n"))["version"]
    await bob.write(PLAN, "a long line of someone else's\n" * 2000, append=True)
    assert (await ann.write(PLAN, "MON\ntue\n", version=base, merge=True)).head == snapshot(
        {
            "ok": True,
            "path": "shared/team/plan.md",
            "change": 3,
            "merged": True,
            "notes": ["Not all of the others' changes can be shown here. Read the file before you replace it again."],
        }
    )


async def test_a_folder_is_deleted_as_one_change(team):
    ann, bob = team
    await ann.write("shared/team/old/a.md")
    await bob.write("shared/team/old/deep/b.md")
    await ann.write("shared/team/older.md")
    before = await ann.files()
    assert "set recursive" in (await ann.call("delete_file", path="shared/team/old")).error["message"]
    assert await ann.code("delete_file", path="shared/team/old", recursive=True, version="abc") == "bad_argument"
    for top in ("shared/team", "shared", "."):
        assert await ann.code("delete_file", path=top, recursive=True) == "bad_path"
    deleted = await ann.ok("delete_file", path="shared/team/OLD/", recursive=True)
    assert deleted.text == snapshot(
        '{"ok":true,"path":"shared/team/old","deleted":true,"change":4,"files":2,"notes":["It held files that were last changed by bob.","To take this back, call undo_change with change 4."]}'
    )
    assert await ann.paths() == ["shared/team/older.md"]
    assert not (await ann.ok("delete_file", path="shared/team/old", recursive=True))["deleted"]
    await ann.undo(deleted)
    assert await ann.files() == before
    assert (await ann.ok("delete_file", path="shared/team/older.md", recursive=True))["deleted"]


async def test_a_folder_is_deleted_only_if_all_of_it_may_be(shelf):
    shelf.configure("policy: {deny: ['read_file(a/pay.md)', 'read_file(hr)'], append_only: b/log.md}")
    await shelf.put(dict.fromkeys(["a/x.md", "a/pay.md", "b/x.md", "b/log.md", "hr/pay.md"], "x\n"))
    ann = await shelf.agent()
    refusals = [await ann.call("delete_file", path=path, recursive=True) for path in ("a", "b", "hr", "hr/none")]
    assert {refusal.code for refusal in refusals} == {"denied"}
    assert not any("pay" in refusal.text for refusal in refusals)
    assert sorted(await ann.paths()) == ["a/x.md", "b/log.md", "b/x.md"]


async def test_text_with_escaped_line_ends_is_stored_with_a_note(ann):
    texts = {
        "# A\\n\\n- b\\n": True,
        "a\\nb": True,
        "a\\nb\n": False,
        '{"a": "b\\nc"}': False,
        "In C:\\new\\notes": False,
    }
    for number, (text, noted) in enumerate(texts.items()):
        assert ("no real line end" in (await ann.write(f"{number}.md", text)).notes) == noted
    assert await ann.lines("1.md") == ["a\\nb"]
    assert "no real line end" in (await ann.edit("0.md", "- b", "- b\\n- c")).notes
    assert not (await ann.edit("1.md", "a\\nb", "a\\nc")).notes
    assert "two characters" in (await ann.call("edit_file", path="2.md", old="b\\nc", new="")).error["message"]


async def test_starting_a_top_folder_with_a_mounts_name_gets_a_note(team):
    ann, _ = team
    assert (await ann.write("Team/plans/a.md")).notes == snapshot(
        "This started the folder Team/ in your own tree, which is not the mount shared/team/. If you meant that, move it to shared/team/plans/a.md."
    )
    for path in ("Team/b.md", "shared/team/team/a.md", "teams/a.md", "x/team/a.md"):
        assert not (await ann.write(path)).notes
