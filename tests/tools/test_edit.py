import pytest
from inline_snapshot import snapshot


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
