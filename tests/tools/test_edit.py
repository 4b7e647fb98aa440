import json
import random
from collections import Counter

import pytest
from inline_snapshot import snapshot

from agentshelf import ShelfError, open_workspace


@pytest.mark.every_route
async def test_an_edit_needs_exactly_one_place_or_all(ann):
    await ann.write("a.md", "port 80\nla la la\nport 80\n")
    assert (await ann.call("edit_file", path="a.md", old="port 80", new="x")).text == snapshot(
        '{"ok":false,"error":{"code":"ambiguous","message":"old appears on lines 1 and 3 of a.md. Quote more of it, or set all."}}'
    )
    assert (await ann.call("edit_file", path="a.md", old="la la", new="x")).text == snapshot(
        '{"ok":false,"error":{"code":"ambiguous","message":"old appears more than once on line 2 of a.md. Quote more of it, or set all."}}'
    )
    assert (await ann.call("edit_file", path="a.md", old="", new="x")).text == snapshot(
        '{"ok":false,"error":{"code":"bad_argument","message":"old is empty. Quote the text to replace, or append to add to the end."}}'
    )
    assert (await ann.edit("a.md", "80", r"\1 $&", all=True)).text == snapshot(
        '{"ok":true,"path":"a.md","change":2,"replaced":2}'
    )
    await ann.edit("a.md", "la la la\n", "")
    assert await ann.lines("a.md") == [r"port \1 $&"] * 2


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\nb\r\nc\nd", "b", "x\ny", b"a\nx\r\ny\r\nc\nd"),
        (b"a\r\nb\r\n", "\nb\n", "", b"a"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nd", b"a\r\nb\nd\r\n"),
        (b"a\rb\n", "b", "c", b"a\rc\n"),
        (b"a", "a", "x\r\ny\n", b"x\r\ny\n"),
        (b"\xef\xbb\xbfa\n", "a", "é", b"\xef\xbb\xbf\xc3\xa9\n"),
        (b"\xfe\xff\0a\0\r\0\n", "a", "b\n", b"\xfe\xff\0b\0\r\0\n\0\r\0\n"),
    ],
)
async def test_an_edit_uses_the_files_form_and_leaves_other_bytes(shelf, ann, before, old, new, after):
    await shelf.put({"a.md": before})
    assert (await ann.edit("a.md", old, new)).notes == ""
    assert await shelf.bytes_of("a.md") == after


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a  \nb\t\nc\n", "a\nb\nc", "a\nB\nc", "a  \nB\t\nc\n"),
        ("s = 'it’s late'\n", "'it's late'", "'it's early'", "s = 'it’s early'\n"),
        ("a\nb", "b\n", "c\n", "a\nc"),
        ("a\nb\n", "a \nb ", "a \nc", "a\nc\n"),
        ("if:\n\tx\n\t\ty\n", "    x\n        y", "    x\n            z", "if:\n\tx\n\t\t\tz\n"),
        ("if:\n\t\tx\n", "    x", "    y\n  z", "if:\n\t\ty\n\tz\n"),
        ("if:\n  x\n", "if:\n\tx", "if:\n\ty\n\t\tz", "if:\n  y\n    z\n"),
        ("say “it’s” now\r\n", 'say "it\'s"', "said", "said now\r\n"),
        ("5\u00a0km to go\n", "5 km", "6 km", "6\u00a0km to go\n"),
        ("a cafe\u0301 b\n", "café", "bar", "a bar b\n"),
        ("\u1112\u1161\u11ab x\n", "한", "둘", "둘 x\n"),
    ],
)
async def test_the_second_look_forgives_how_characters_are_written(shelf, ann, before, old, new, after):
    await ann.write("a.md", before)
    assert (await ann.edit("a.md", old, new)).notes == snapshot(
        "old matched only once spaces, tabs, quotes and Unicode form were set aside. The file's indentation is kept."
    )
    assert await shelf.bytes_of("a.md") == after.encode()


@pytest.mark.parametrize(
    ("text", "old"),
    [
        ("the cats\n", "the cat "),
        ("Mind the gap\n", "mind the gap"),
        ("a b\n", "a  b"),
        ("top:\n  x: 1\n", "top:\n    x: 1"),
        ("a\n\nb\n", "a\nb"),
        ("café\n", "cafe"),
        ("“a”\n”a“\n", '"a"'),
        ("a\n", "  "),
    ],
)
async def test_it_forgives_nothing_else_and_never_picks_between_places(ann, text, old):
    await ann.write("a.md", text)
    assert await ann.code("edit_file", path="a.md", old=old, new="x") == "not_found"


async def test_a_miss_shows_the_closest_lines(ann):
    await ann.write("a.md", "filler\n" * 20 + "## Shed\n- oil the hinge\n- sweep\n" + "other\n" * 20)
    assert (await ann.call("edit_file", path="a.md", old="## Shed\n- sweep", new="x")).text == snapshot("""\
{"ok":false,"error":{"code":"not_found","message":"old is not in a.md. The closest lines follow: quote them exactly, without their numbers."}}
19	filler
20	filler
21	## Shed
22	- oil the hinge
23	- sweep
24	other\
""")
    assert (await ann.call("edit_file", path="a.md", old="qqq zzz", new="x")).text == snapshot(
        '{"ok":false,"error":{"code":"not_found","message":"old is not in a.md. Read the file, and quote it exactly."}}'
    )
    assert await ann.code("edit_file", path="b.md", old="a", new="b") == "not_found"


async def test_the_places_of_one_edit_are_limited(ann):
    await ann.write("a.md", "a" * 100_001)
    assert (await ann.call("edit_file", path="a.md", old="a", new="b", all=True)).text == snapshot(
        '{"ok":false,"error":{"code":"too_large","message":"old appears over 100,000 times in a.md, the most for one edit. Quote more of it."}}'
    )


async def test_a_list_of_edits_is_one_change_or_none(team):
    ann, _ = team
    before = {"a.md": "one two two", "shared/team/b.md": "it\u2019s three"}
    await ann.write("a.md", "one\ntwo\ntwo\n")
    await ann.write("shared/team/b.md", "it\u2019s three\n")
    edits = [
        {"old": "one", "new": "1", "path": "", "all": None},
        {"old_string": "two", "new_string": "2", "replace_all": "true"},
        {"old": "it's three", "new": "it's 3", "path": "shared/team/b.md"},
        {"old": "1\n2\n", "new": "", "path": "./A.md"},
    ]
    lasts = [
        {"old": "2\nthree", "new": "x"},
        {"old": "x", "new": "y", "path": "c.md"},
        {"old": "x", "new": "y", "path": "../c.md"},
        {"old": "", "new": "y"},
        {"old": "2"},
    ]
    failures = [await ann.call("edit_file", path="a.md", edits=[*edits, last]) for last in lasts]
    assert [failure.text for failure in failures] == snapshot(
        [
            """\
{"ok":false,"error":{"code":"not_found","message":"Edit 5 of 5 failed, so none was made. old is not in a.md. The closest lines follow: quote them exactly, without their numbers."}}
1	2\
""",
            '{"ok":false,"error":{"code":"not_found","message":"Edit 5 of 5 failed, so none was made. There is no file c.md. List the files to see what there is."}}',
            '{"ok":false,"error":{"code":"bad_path","message":"Edit 5 of 5 failed, so none was made. A path cannot hold `..`. Use c.md."}}',
            '{"ok":false,"error":{"code":"bad_argument","message":"Edit 5 of 5 failed, so none was made. old is empty. Quote the text to replace, or append to add to the end."}}',
            '{"ok":false,"error":{"code":"bad_argument","message":"In edit 5: new is missing. Give it as a string."}}',
        ]
    )
    for wrong in ({"edits": edits, "old": "one"}, {"edits": edits * 26}, {"edits": "[{"}, {"old": "one", "edits": []}):
        assert await ann.code("edit_file", path="a.md", **wrong) == "bad_argument"
    assert await ann.code("edit_file", edits=edits) == "bad_argument"
    assert await ann.files() == before
    done = await ann.ok("edit_file", path="a.md", old="", new="", edits=json.dumps(edits))
    assert (done["replaced"], done["files"]) == (5, 2)
    assert "In edit 3, old matched only once" in done.notes
    assert await ann.files() == {"a.md": "2", "shared/team/b.md": "it\u2019s 3"}
    await ann.undo(done)
    assert await ann.files() == before


async def test_a_list_of_edits_records_where_each_acted(ann):
    await ann.write("a.md", "top\n" + "same\n" * 5 + "end\n")
    edits = [{"old": "top\nsame\n", "new": "top\n"}, {"old": "end", "new": "same\nend"}, {"old": "top", "new": "TOP"}]
    done = await ann.ok("edit_file", path="a.md", edits=edits)
    # Comparing the two texts would say that only the first line changed.
    assert [(await ann.history("a.md", line=line)).column(0)[0] for line in (5, 6)] == ["1", str(done["change"])]


@pytest.mark.stored_only
@pytest.mark.sqlite_only
async def test_a_list_of_edits_equals_the_same_edits_one_by_one():
    chance = random.Random(1)
    pieces = ["a", "b", "ab", "é", "e\u0301", "'", "\u2019", " ", "\t", "\n", "\n", "\r\n", "one", "two", "three"]
    outcomes = Counter()

    def some_text(most):
        return "".join(chance.choices(pieces, k=chance.randint(0, most)))

    async def attempt(call):
        try:
            return await call
        except ShelfError as error:
            return error

    async with open_workspace(store="memory") as ws:
        for number in range(100):
            codec = chance.choice(["utf-8", "utf-8-sig", "utf-16"])
            start = {name: (some_text(40) + "end").encode(codec) for name in "xy"}
            listed, singly = ({name: f"{number}/{way}/{name}" for name in start} for way in ("listed", "singly"))
            for name, data in start.items():
                await ws.write_bytes(listed[name], data)
                await ws.write_bytes(singly[name], data)
            edits, replaced, failure = [], 0, None
            while len(edits) < 5 and not failure:
                name = chance.choice("xy")
                text = (await ws.read_text(singly[name])).text
                at = chance.randint(0, len(text) // 2)
                old = text[at : at + chance.randint(2, 14)].replace("\u2019", "'") or "absent"
                edit = {"old": old, "new": some_text(4), "all": chance.random() < 0.4}
                edits.append(edit | {"path": listed[name]})
                result = await attempt(ws.edit_file(singly[name], **edit))
                if isinstance(result, ShelfError):
                    failure = result
                else:
                    replaced += result.replaced
                    outcomes["forgiven"] += "set aside" in "".join(result.notes)
            result = await attempt(ws.edit_file(edits=edits))
            now = {name: (await ws.read_bytes(listed[name])).data for name in start}
            if failure:
                assert (result.code, now) == (failure.code, start)
                assert result.message.startswith(f"Edit {len(edits)} of")
            else:
                assert now == {name: (await ws.read_bytes(singly[name])).data for name in start}
                assert result.replaced == replaced
                await ws.undo_change(result.change)
                assert {name: (await ws.read_bytes(listed[name])).data for name in start} == start
            outcomes["failed" if failure else "made"] += 1
    assert min(outcomes.values()) >= 10
    assert len(outcomes) == 3
