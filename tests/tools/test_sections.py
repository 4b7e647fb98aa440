"""Reading and writing one section of a Markdown file."""

import asyncio
import codecs

import pytest
from inline_snapshot import snapshot

GUIDE = "# Guide\n\n## Naming\nUse nouns.\n\n### Files\nShort.\n\n```\n## Code\n```\n\n## Testing\nRun tox.\n"


async def test_a_section_is_read_with_true_line_numbers_and_a_version_of_its_own(ann):
    first = await ann.write("g.md", GUIDE)
    naming = await ann.read("g.md", section="NAMING")
    assert (naming["section"], naming.rows[0], naming.rows[-1]) == ("## Naming", "3\t## Naming", "12\t")
    assert (await ann.read("g.md", section="Guide"))["version"] != first["version"]
    for part, numbers in [({"limit": 2}, "3 4"), ({"offset": 11}, "11 12"), ({"offset": -2}, "11 12")]:
        answer = await ann.read("g.md", section="Naming", **part)
        assert (answer.column(0), answer.head.get("version")) == (numbers.split(), None)
    await ann.write("g.md", "## Testing\n", append=True)
    past = await ann.read("g.md", section="Testing", change=first["change"])
    assert (past.column(0), past.head.get("version")) == (["13", "14"], None)
    assert (await ann.call("read_file", path="g.md", section="Code")).text == snapshot("""\
{"ok":false,"error":{"code":"not_found","message":"g.md has no heading Code. Choose one from its outline below."}}
1	# Guide
3	## Naming
6	### Files
13	## Testing
15	## Testing\
""")
    twice = await ann.call("write_file", path="g.md", section="Testing", content="x", append=True)
    assert (twice.code, twice.rows[-1]) == ("ambiguous", "15\t## Testing")
    await ann.write("log.md", "## 2\n### Fixed\n## 1\n### Fixed\n")
    advice = (await ann.call("read_file", path="log.md", section="Fixed")).error["message"]
    assert (await ann.read("log.md", section=advice.partition("The first is: ")[2])).column(0) == ["2"]


async def test_writers_of_different_sections_never_clash(shelf, team):
    ann, bob = team
    path = "shared/team/g.md"
    await ann.write(path, "".join(f"## S{n}\nold\n\n" for n in range(8)).rstrip())
    versions = [(await ann.read(path, section=f"S{n}"))["version"] for n in range(8)]
    await bob.write(path, "\n\n## Later\n", append=True)
    await asyncio.gather(
        *(team[n % 2].write(path, f"## S{n}\nnew {n}", section=f"S{n}", version=versions[n]) for n in range(8))
    )
    assert (await shelf.bytes_of(path)).decode() == "".join(f"## S{n}\nnew {n}\n\n" for n in range(8)) + "## Later\n"


async def test_a_stale_section_is_a_conflict_with_its_diff_or_is_merged(shelf, team):
    ann, bob = team
    path = "shared/team/g.md"
    whole = (await ann.write(path, "## A\none\ntwo\nthree\n\n## B\nb\n"))["version"]
    version = (await ann.read(path, section="A"))["version"]

    def replace(content, **more):
        return ann.call("write_file", path=path, section="A", content=content, **more)

    assert (await replace("## A\n")).code == "exists"
    assert "whole file's version" in (await replace("## A\n", version=whole)).error["message"]
    assert await ann.code("write_file", path=path, content="x\n", version=version) == "conflict"
    assert (await replace("1\t## A\n2\tone\n", version=version)).code == "bad_argument"
    await bob.edit(path, "three", "3")
    await ann.edit(path, "b\n", "bee\n")
    stale = await replace("## A\n1\ntwo\nthree\n", version=version)
    assert stale.masked == snapshot("""\
{"ok":false,"error":{"code":"conflict","message":"The section ## A of shared/team/g.md was changed by bob since that version. Keep the changes in the diff below, and try again with the version given here.","version":"<version>"}}
--- a/shared/team/g.md (section)
+++ b/shared/team/g.md (section)
@@ -1,4 +1,4 @@
 ## A
 one
 two
-three
+3\
""")
    assert stale.error["version"] == (await ann.read(path, section="A"))["version"]
    assert "overlaps" in (await replace("## A\none\ntwo\nIII\n", version=version, merge=True)).error["message"]
    merged = await replace("## A\n1\ntwo\nthree\n", version=version, merge=True)
    assert merged["merged"]
    assert "+3" in merged.rows
    assert await shelf.bytes_of(path) == b"## A\n1\ntwo\n3\n\n## B\nbee\n"
    assert merged["version"] == (await ann.read(path, section="A"))["version"]


@pytest.mark.sqlite_only
async def test_a_section_is_written_as_its_file_was_saved(shelf, ann):
    text = "---\n# c\ntags: a\n---\nOne\n===\nfirst\n\nTwo\n===\nsecond\n\nLast\n===\nend"
    wanted = "---\n# c\ntags: a\n---\nOne\n===\nfirst\nmore é\n\n# 2\nnew\n\nLast\n===\nend\nafter"
    styles = [(b"", "utf-8", "\n"), (codecs.BOM_UTF8, "utf-8", "\r\n"), (codecs.BOM_UTF16_BE, "utf-16-be", "\r\n")]
    for mark, codec, ending in styles:
        await shelf.put({"n.md": mark + text.replace("\n", ending).encode(codec)})
        version = (await ann.read("n.md", section="# two"))["version"]
        assert "version" not in (await ann.write("n.md", "more é", section="One", append=True)).head
        await ann.write("n.md", "# 2\nnew", section="Two", version=version)
        await ann.write("n.md", "after", section="Last", append=True)
        assert await shelf.bytes_of("n.md") == mark + wanted.replace("\n", ending).encode(codec)
    await shelf.put({"old.md": "# Caf\xe9\n".encode("cp1252"), "b.md": b"\0\1\2"})
    assert (await ann.read("old.md", section="Café")).rows == ["1\t# Café"]
    for path, code in [("old.md", "not_text"), ("b.md", "not_text"), ("none.md", "not_found")]:
        assert await ann.code("write_file", path=path, section="Café", content="x", append=True) == code


@pytest.mark.sqlite_only
async def test_a_replacement_that_would_harm_other_sections_gets_a_note(shelf, ann):
    cases = [
        ("only a body\n", "## B\nonly a body\n\n", "had no heading", True),
        ("", "", "dropped 2 of the section's 2 lines", False),
        ("## B\nb\n```\n", "## B\nb\n```\n\n", "## C is now inside", False),
        ("# B\nb\n", "# B\nb\n\n", "", False),
        ("## B\nb\n\n\n", "## B\nb\n\n\n", "", True),
    ]
    for content, becomes, note, has_version in cases:
        await shelf.put({"n.md": "## A\n## B\nb\n\n## C\nunseen\n"})
        version = (await ann.read("n.md", section="B"))["version"]
        answer = await ann.write("n.md", content, section="B", version=version)
        assert (await shelf.bytes_of("n.md")).decode() == f"## A\n{becomes}## C\nunseen\n"
        assert (note in answer.notes, "version" in answer.head) == (True, has_version), answer


async def test_a_section_needs_the_rights_of_an_edit(shelf):
    shelf.configure("policy: {append_only: log.md, deny: read_file(drop.md)}")
    await shelf.put({"log.md": "# A\n# B\n", "drop.md": "# A\n"})
    ann = await shelf.agent()
    for path in ("log.md", "drop.md"):
        assert await ann.code("write_file", path=path, section="A", content="x", append=True) == "denied"


async def test_an_undo_knows_which_of_two_like_sections_was_written(ann):
    await ann.write("n.md", "## A\n- x\n## B\n- x\n")
    first = await ann.write("n.md", "- x\n", section="A", append=True)
    await ann.write("n.md", "- x\n", section="A", append=True)
    await ann.write("n.md", "- y\n", section="B", append=True)
    assert (await ann.history("n.md", line=3)).column(0) == [str(first["change"])]
    assert (await ann.undo(first)).code is None
    assert await ann.lines("n.md") == ["## A", "- x", "- x", "## B", "- x", "- y"]


@pytest.mark.sqlite_only
async def test_a_long_markdown_file_comes_with_its_outline(ann):
    text = "".join(f'## Part "{n}"\n' + "".join(f"Line {m} of part {n}.\n" for m in range(40)) for n in range(120))
    await ann.write("long.md", "# Book\n" + text)
    await ann.write("long.txt", text)
    first = await ann.read("long.md")
    assert (first["outline"][:2], len(first["outline"])) == (["1\t# Book", '2\t## Part "0"'], 121)
    for path, part in [("long.txt", {}), ("long.md", {"offset": first["next_offset"]})]:
        assert "outline" not in (await ann.read(path, **part)).head
    shown = "".join(f"{line}\n" for line in first.column(1))
    assert await ann.code("write_file", path="long.md", content=shown, version=first["version"]) == "bad_argument"
    cut = await ann.read("long.md", section="Book")
    assert cut["next_offset"]
    assert "version" not in cut.head
