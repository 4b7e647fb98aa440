import json
import os
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentshelf import open_workspace
from agentshelf.access import indexed
from agentshelf.search import passages
from tests.rig import PNG, masked

pytestmark = pytest.mark.both_stores

NOTES = {
    "ops/pool.md": "# Outage\n\nThe API kept exhausting its sockets.\n",
    "people/zoë.md": "---\ntags: [apiarist]\n---\nShe runs the café in Łódź.\n",
    "trip.md": "来週は京都へ出張します。\n",
    "tokyo.md": "東京の都市計画。\n",
    "shop.md": "We bought a ladder.\n",
    "hindi.md": "यह किताब अच्छी है\n",
    "wide.txt": "an okapi\r\nin UTF-16\r\n".encode("utf-16"),
    "chatter.md": "What was it that we did, and who was it for?\n",
    "okapi.png": PNG,
}
FILLER = "Lorem ipsum dolor sit amet. " * 25 + "\n\n"


async def hits(agent, query, **more):
    rows = (await agent.ok("recall", query=query, **more)).rows
    return [row.split("\t")[0] for row in rows if not row.startswith("  ")]


async def files(agent, query, **more):
    return [hit.rpartition(":")[0] for hit in await hits(agent, query, **more)]


async def test_words_are_found_in_any_form(shelf, ann):
    await shelf.put(NOTES)
    wanted = {
        "what was it that exhausted the socket?": ["ops/pool.md"],
        "CAFE": ["people/zoë.md"],
        "lodz": ["people/zoë.md"],
        "zoe": ["people/zoë.md"],
        "apiarists": ["people/zoë.md"],
        "京都": ["trip.md", "tokyo.md"],
        "what did we buy": ["shop.md"],
        "किताब": ["hindi.md"],
        "okapi": ["wide.txt"],
        "who was": ["chatter.md"],
        "zebra": [],
    }
    assert {query: await files(ann, query) for query in wanted} == wanted


async def test_a_hit_is_a_heading_and_an_indented_passage(shelf, ann):
    await ann.write("a.md", f"{FILLER}# Tea\r\n\r\nOolong, twice.\n\n")
    # The passage has 3 of the 130 terms: 0.69 * 2.2 / 1.34. Its file is the only one: 0.29.
    assert (await ann.ok("recall", query="oolong")).masked == (
        '{"ok":true,"count":1}\na.md:3-5\t1.42\t<time>\n  # Tea\n  \n  Oolong, twice.'
    )


async def test_any_string_is_a_query(ann):
    await ann.write("a.md", "near and x\n")
    for query in ['"', "", "x AND", "NEAR(", "a:b -x *", "\0", "x_1", "x" * 20_000, " ".join(map(str, range(999)))]:
        await ann.ok("recall", query=query)
    assert "no words" in (await ann.ok("recall", query="???")).notes
    assert "only its start" in (await ann.ok("recall", query="x " * 6000)).notes


async def test_rare_words_count_most_and_a_file_gives_two_passages_at_most(shelf, ann):
    await shelf.put({f"{n}.md": "tea time\n" for n in range(9)} | {"rare.md": "oolong time\n"})
    assert (await files(ann, "tea oolong"))[0] == "rare.md"
    assert len(await files(ann, "time")) == 8
    await ann.write("long.md", "".join(f"{'walrus ' * times}{FILLER}" for times in (1, 3, 1, 2)))
    assert await hits(ann, "walrus") == ["long.md:3-3", "long.md:7-7"]
    assert [await ann.code("recall", query="tea", limit=limit) for limit in (-1, 51)] == ["bad_argument"] * 2


async def test_an_answer_stops_at_the_last_passage_that_fits(shelf, ann):
    await shelf.put({f"{n}.md": "walrus " * 200 for n in range(30)})
    answer = await ann.ok("recall", query="walrus", limit=50)
    assert (answer["count"], len(answer.rows)) == (20, 40)
    assert "best 20 of 30" in answer.notes


async def test_recall_follows_edits_moves_and_deletions(shelf, ann):
    other = await shelf.agent("ann")
    await ann.write("a.md", "walrus\n")
    assert await files(other, "walrus") == ["a.md"]
    await ann.edit("a.md", "walrus", "seal")
    await ann.ok("move_file", path="a.md", to="zoo/B.md")
    assert [await files(other, query) for query in ("walrus", "seal", "zoo")] == [[], ["zoo/B.md"], ["zoo/B.md"]]
    await ann.ok("delete_file", path="zoo/b.md")
    assert await files(other, "seal") == []


async def test_what_may_not_be_read_neither_shows_nor_sways_a_score(shelf):
    shelf.configure("policy: {deny: [read_file(hr)]}\nworkspace: {shared: {team: acme}}")
    ann = await shelf.agent()
    await shelf.put({"a.md": "walrus\n", "shared/team/t.md": "a walrus and a seal\n"})
    before = await ann.ok("recall", query="walrus", limit=2)
    await shelf.put({f"hr/{n}.md": "walrus walrus\n" for n in range(5)})
    await shelf.put({"b.md": "walrus walrus\n"}, "bob")
    assert "b.md" in await files(await shelf.agent("bob"), "walrus")
    assert (await ann.ok("recall", query="walrus", limit=2)).text == before.text
    assert await files(ann, "walrus") == ["a.md", "shared/team/t.md"]
    assert await files(ann, "walrus", glob="shared/team") == ["shared/team/t.md"]


async def test_a_real_folder_is_recalled_as_it_is_now(shelf):
    shelf.configure("workspace: {shared: {docs: {folder: docs, mode: read}, away: {folder: away}}}")
    docs = shelf.folder(
        "docs", {"D.md": "walrus\n", "gone.md": "walrus\n", "built.md": "walrus", ".gitignore": "built*"}
    )
    ann = await shelf.agent()
    assert sorted(await files(ann, "walrus")) == ["shared/docs/D.md", "shared/docs/gone.md"]
    was = (docs / "D.md").stat()
    (docs / "D.md").write_bytes(b"badger\n")
    os.utime(docs / "D.md", ns=(was.st_atime_ns, was.st_mtime_ns))
    (docs / "gone.md").unlink()
    assert [await files(ann, query) for query in ("walrus", "badger")] == [[], ["shared/docs/D.md"]]
    assert "shared/away/" in (await ann.ok("recall", query="badger")).notes
    assert await ann.code("recall", query="badger", glob="shared/away/**") == "unavailable"


async def test_agents_with_different_rights_share_the_index_of_a_folder(shelf):
    shelf.configure("workspace: {folder: docs}\nagents: {ann: {}, bob: {policy: {deny: [read_file(hr)]}}}")
    shelf.folder("docs", {"a.md": "walrus\n", "hr/x.md": "walrus walrus\n"})
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")
    assert [await files(agent, "walrus") for agent in (ann, bob, ann)] == [
        ["hr/x.md", "a.md"],
        ["a.md"],
        ["hr/x.md", "a.md"],
    ]


async def test_an_index_that_is_not_ready_in_time_is_owned_up_to(ann, monkeypatch):
    await ann.write("a.md", "walrus\n")
    monkeypatch.setattr(indexed, "INDEXING_SECONDS", -1)
    assert "still being built" in (await ann.ok("recall", query="walrus")).notes


async def test_the_library_recalls_from_a_store_in_memory():
    async with open_workspace(store="memory") as workspace:
        assert (await workspace.recall("walrus")).count == 0
        await workspace.write_file("a.md", "\nwalruses\n")
        (passage,) = (await workspace.recall("walrus \ud800")).passages
        assert (passage.path, passage.first, passage.last, passage.text) == ("a.md", 2, 2, "walruses")


def test_the_command_prints_passages_or_json(scratch):
    scratch.run("write", "notes/a.md", stdin=b"walruses\n")
    assert scratch.run("recall", "walrus").out == "notes/a.md:1-1\t0.58\t<time>\n  walruses\n"
    assert json.loads(masked(scratch.run("recall", "walrus", "notes", "--limit", 1, "--json").out)) == [
        {
            "path": "notes/a.md",
            "first": 1,
            "last": 1,
            "score": pytest.approx(0.58),
            "time": "<time>",
            "text": "walruses",
            "line": 1,
        }
    ]


@given(st.lists(st.sampled_from(["\n", "\n\n", "\n\n# ", "word ", "京" * 333, "x" * 700]), max_size=30))
def test_passages_cover_a_text_and_name_their_lines(pieces):
    text = "".join(pieces).encode()
    spans = list(passages.spans(text))
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(one[1] == following[0] for one, following in pairwise(spans))
    for start, end in spans:
        first, last, body = passages.quote(text, start, end)
        assert end - start <= passages.MOST_BYTES
        assert body in "\n".join(text.decode().split("\n")[first - 1 : last])
