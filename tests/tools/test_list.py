import pytest
from inline_snapshot import snapshot

NAMES = ("top.md", "a/b/deep.md", "a/.dot.txt", "a.b/x.md", "[v1] old/idea.md", "v old/no.md", "q_1/x.md", "q-1/y.md")


@pytest.mark.every_route
async def test_a_listing_is_newest_first_across_mounts(team):
    ann, bob = team
    await ann.write("a.md", "one\n")
    await bob.write("shared/team/b.md", "three\n")
    await ann.write("z/c.md", "")
    assert (await ann.ok("list_files")).masked == snapshot("""\
{"ok":true,"count":3}
z/c.md	0	<time>	ann
shared/team/b.md	6	<time>	bob
a.md	4	<time>	ann\
""")
    assert (await ann.ok("list_files", pattern=".")).masked == snapshot("""\
{"ok":true,"count":3}
shared/
z/
a.md	4	<time>	ann\
""")
    assert await ann.paths("shared") == ["shared/team/"]
    assert await ann.paths("Shared/TEAM/") == await ann.paths("*/t*/*.md") == ["shared/team/b.md"]
    assert await ann.code("list_files", pattern="shared/tean/*") == "bad_path"


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("**/{TOP,deep}.md", {"top.md", "a/b/deep.md"}),
        ("a/**", {"a/b/deep.md", "a/.dot.txt"}),
        ("a/*", {"a/.dot.txt"}),
        ("A\\b\\*", {"a/b/deep.md"}),
        ("a", {"a/b/", "a/.dot.txt"}),
        ("top.md", {"top.md"}),
        ("q?1/[xz].md", {"q_1/x.md"}),
        ("q_1/**", {"q_1/x.md"}),
        ("[v1] old/*", {"[v1] old/idea.md"}),
        ("[v2] old/*", {"v old/no.md"}),
        ("a/b/**/deep.md", {"a/b/deep.md"}),
        ("nothing/**", set()),
    ],
)
async def test_the_glob_dialect(shelf, ann, pattern, expected):
    await shelf.put(dict.fromkeys(NAMES, "otter\n"))
    assert set(await ann.paths(pattern)) == expected


async def test_a_bare_pattern_says_when_it_would_match_more_in_folders(shelf, ann):
    await shelf.put(dict.fromkeys(NAMES, "otter\n"))
    assert (await ann.ok("list_files", pattern="*.md")).notes == snapshot(
        "*.md matches at the top only. **/*.md matches more, in folders."
    )
    assert (await ann.ok("search_files", pattern="otter", glob="*.txt")).notes == snapshot(
        "*.txt matches at the top only. **/*.txt matches more, in folders."
    )
    assert (await ann.ok("list_files", pattern="top.*")).notes == ""


@pytest.mark.parametrize(("name", "first_count"), [("f", 200), ("f" * 200, 123)])
async def test_pages_stop_at_200_rows_or_a_full_answer(shelf, ann, name, first_count):
    shelf.run("import", shelf.folder("in", {f"d/{name}{n:03}": "" for n in range(230)}), "--agent", "ann")
    for pattern in ("**", "d"):
        first = await ann.ok("list_files", pattern=pattern)
        second = await ann.ok("list_files", pattern=pattern, offset=first["next_offset"])
        assert (first["count"], first["next_offset"]) == (first_count, first_count + 1)
        assert sorted(first.column(0) + second.column(0)) == [f"d/{name}{n:03}" for n in range(230)]
        assert "next_offset" not in second.head
    assert (await ann.ok("list_files", offset=10**30)).text == snapshot(
        '{"ok":true,"count":0,"notes":["offset is past the end: the last one is 230."]}'
    )


async def test_a_glob_that_spells_too_many_patterns_is_refused(ann):
    assert await ann.code("list_files", pattern="{a,b}" * 20) == "bad_pattern"
    assert (await ann.call("list_files", pattern="{a,b}" * 6)).text == snapshot(
        '{"ok":false,"error":{"code":"bad_pattern","message":"The braces in a glob may spell 32 patterns at most. Use fewer, or a * in their place."}}'
    )


async def test_a_listing_and_a_recall_keep_to_the_readable_notes_with_a_tag(shelf):
    shelf.configure("policy: {deny: read_file(secret.md)}")
    files = {"a.md": "---\ntags: [Garden]\n---\nkale", "d/e/b.md": "kale #garden/beds".encode("utf-16")}
    await shelf.put(files | {"c.md": "kale `#garden`", "run.py": "kale #garden", "secret.md": "kale #garden"})
    ann = await shelf.agent()
    assert sorted((await ann.ok("list_files", tag="#garden")).column(0)) == ["a.md", "d/e/b.md"]
    assert (await ann.ok("list_files", pattern="d", tag="garden")).column(0) == ["d/e/b.md"]
    assert (await ann.ok("list_files", tag="beds"))["notes"] == ["No note that was looked at has the tag beds."]
    assert await ann.code("list_files", tag="#") == "bad_argument"
    found = await ann.ok("recall", query="kale", tag="Garden/beds")
    assert (found["count"], found.rows[0].partition(":")[0]) == (1, "d/e/b.md")
    assert (await ann.ok("recall", query="kale"))["count"] == 4
