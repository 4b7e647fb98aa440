import unicodedata

import pytest
from inline_snapshot import snapshot

from tests.rig import PNG

TEXT = "- [ ] oil gate\r\ncall (Ann\r\n\r\nC++ a.b\r\naxb Owl"


@pytest.mark.every_route
async def test_matches_come_in_path_order_across_mounts(shelf, team):
    ann, _ = team
    await shelf.put(
        {"z.md": "owl\n", "shared/team/m.md": "an owl\nno\nowl owl\n", "B.md": "owl", "a.png": PNG + b"owl"}
    )
    assert (await ann.ok("search_files", pattern="owl")).text == snapshot("""\
{"ok":true,"count":4}
B.md:1:owl
shared/team/m.md:1:an owl
shared/team/m.md:3:owl owl
z.md:1:owl\
""")
    assert await ann.grep("^owl", glob="shared") == ["shared/team/m.md:3:owl owl"]


@pytest.mark.parametrize(
    ("pattern", "more", "numbers"),
    [
        ("gate$|^call", {}, [1, 2]),
        ("^$", {}, [3]),
        ("x*", {}, [1, 2, 3, 4, 5]),
        (r"gate\s+call", {}, []),
        (r"\Acall|Owl\z", {}, [2, 5]),
        ("a.b", {}, [4, 5]),
        ("a.b", {"literal": True}, [4]),
        ("owl", {}, []),
        ("owl", {"ignore_case": True}, [5]),
        ("[[:upper:]]\\pL", {}, [2, 5]),
        ("- [ ] oil", {}, [1]),
        ("(Ann", {}, [2]),
    ],
)
async def test_each_line_is_matched_alone(ann, pattern, more, numbers):
    await ann.write("a.md", TEXT)
    assert [int(row.split(":")[1]) for row in await ann.grep(pattern, **more)] == numbers


async def test_plain_text_is_tried_before_a_pattern_is_refused(ann):
    await ann.write("a.md", TEXT)
    assert (await ann.ok("search_files", pattern="C++")).text == snapshot("""\
{"ok":true,"count":1,"notes":["The pattern found nothing as a regular expression, so it was taken as plain text."]}
a.md:4:C++ a.b\
""")
    assert (await ann.call("search_files", pattern="(?<=a)b")).text == snapshot(
        '{"ok":false,"error":{"code":"bad_pattern","message":"The pattern is not RE2 syntax (invalid perl operator: (?<=), nor found as text. Escape special characters with \\\\, or set literal. There is no look-around or backreference."}}'
    )
    assert (await ann.ok("search_files", pattern="gate\ncall")).text == snapshot(
        '{"ok":true,"count":0,"notes":["Each line is matched alone, so a line end in the pattern matches nothing."]}'
    )
    assert (await ann.ok("search_files", pattern="gate", glob="b/*")).text == snapshot(
        '{"ok":true,"count":0,"notes":["No file matches the glob b/*."]}'
    )
    assert await ann.code("search_files", pattern="") == "bad_argument"
    assert await ann.code("search_files", pattern="a", context=6) == "bad_argument"
    assert await ann.code("search_files", pattern="a" * 2001) == "bad_pattern"


async def test_context_lines_are_shown_once(ann):
    await ann.write("a.md", "\nb\nX\nX\ne\nf\ng\nX\ni\nj\nk\n")
    assert (await ann.ok("search_files", pattern="X", context=2)).text == snapshot("""\
{"ok":true,"count":3}
a.md-1-
a.md-2-b
a.md:3:X
a.md:4:X
a.md-5-e
a.md-6-f
a.md-7-g
a.md:8:X
a.md-9-i
a.md-10-j\
""")


async def test_a_long_line_is_clipped_round_the_match(ann):
    await ann.write("a.md", "é" * 9000 + "needle" + "b" * 9000)
    assert await ann.grep("needle") == ["a.md:1:…" + "é" * 100 + "needle" + "b" * 294 + "…"]


async def test_a_pattern_that_backtracks_elsewhere_just_answers(ann):
    await ann.write("a.md", "a" * 200_000 + "!")
    assert await ann.grep("^(a|aa)+$") == []


@pytest.mark.parametrize("padding", ["", "." * 300])
async def test_pages_hold_every_match_once(ann, padding):
    for name in "ab":
        await ann.write(f"{name}.md", f"hit{padding}\nmiss\n" * 250)
    seen, offset = [], 1
    while offset:
        page = await ann.ok("search_files", pattern="hit+", offset=offset, context=1)
        hits = [row.split(":")[:2] for row in page.rows if ":hit" in row]
        assert 0 < len(hits) == page["count"] <= 200
        seen, offset = seen + hits, page.head.get("next_offset")
    assert seen == [[f"{name}.md", str(number)] for name in "ab" for number in range(1, 500, 2)]
    assert (await ann.ok("search_files", pattern="hit+", offset=501)).text == snapshot(
        '{"ok":true,"count":0,"notes":["offset is past the end: the last one is 500."]}'
    )


async def test_text_is_found_in_either_unicode_form(shelf, ann):
    text = "crème brûlée (한국 사람)"
    nfc, nfd = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    await shelf.put({"c.md": nfc, "d.md": nfd, "mixed.md": nfc[:6] + nfd[7:], "plain.md": "creme brulee"})
    await ann.ok("recall", query="to have the index built")
    searches = [
        ("brûlée", {}),
        ("crème brûlée (", {"literal": True}),
        ("CRÈME", {"ignore_case": True}),
        ("^cr(è|é)me brû+lé{1}e", {}),
        ("\\Qbrûlée (\\E", {}),
        ("한국 사람\\)$", {}),
    ]
    for pattern, options in searches:
        for form in ("NFC", "NFD"):
            rows = await ann.grep(unicodedata.normalize(form, pattern), **options)
            assert rows == [f"c.md:1:{nfc}", f"d.md:1:{nfd}", f"mixed.md:1:{nfc[:6]}{nfd[7:]}"], pattern
    assert [len(await ann.grep(pattern)) for pattern in ("cr[èé]me", "crè?me", "crème\\.")] == [3, 3, 0]


async def test_greps_or_gets_a_note(ann):
    await ann.write("a.md", "kale\na|b\n")
    for pattern, noted in [("kale\\|leek", True), ("a\\|b", False), ("x\\\\|y", False)]:
        assert ("as in grep" in (await ann.ok("search_files", pattern=pattern)).notes) == noted
