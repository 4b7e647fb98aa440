import asyncio

import pytest
from inline_snapshot import snapshot

from agentshelf.operations import move
from agentshelf.operations.links import mentions
from agentshelf.search.index import indexer


@pytest.mark.every_route
async def test_a_folder_moves_as_one_change_and_broken_links_are_named(ann):
    files = {"my_q1/a.md": "a", "my_q1/b/c.md": "c", "my-q1/d.md": "see my_q1/a.md", "Done/e.md": "not_my_q1/"}
    for path, text in files.items():
        await ann.write(path, text)
    assert (await ann.move("MY_Q1", "done/q1", reason="over")).text == snapshot(
        '{"ok":true,"path":"Done/q1","change":5,"moved":2,"notes":["The old path is still mentioned in my-q1/d.md."]}'
    )
    assert await ann.files() == {
        "Done/q1/a.md": "a",
        "Done/q1/b/c.md": "c",
        "my-q1/d.md": "see my_q1/a.md",
        "Done/e.md": "not_my_q1/",
    }
    assert (await ann.call("read_file", path="my_q1/a.md")).error["message"] == snapshot(
        "my_q1/a.md was moved to Done/q1/a.md by ann in change 5. List the files to see what there is."
    )


async def test_a_move_never_overwrites_and_is_all_or_nothing(ann):
    for path in ("a.md", "b.md", "d/a.md", "d/" + "x" * 250):
        await ann.write(path, path)
    before = await ann.files()
    moves = [("a.md", "B.md"), ("a.md", "a.md"), ("a.md", "d"), ("d", "d/e"), ("a.md", "b.md/a"), ("no.md", "c.md")]
    moves += [("d", "/".join(["y" * 250] * 4)), ("shared", "c"), (".", "c")]
    answers = [await ann.call("move_file", path=path, to=to) for path, to in moves]
    assert [(answer.code, answer.error["message"]) for answer in answers] == snapshot(
        [
            ("exists", "b.md already exists. Give a full new path that is free."),
            ("exists", "a.md already exists. Give a full new path that is free."),
            ("exists", "d already exists. Give a full new path that is free, such as d/a.md."),
            ("bad_path", "d cannot be moved into itself. Name a place outside it."),
            ("bad_path", "b.md/a lies under a file, which cannot be a folder too. Use another path."),
            ("not_found", "There is no file no.md. List the files to see what there is."),
            ("bad_path", "A path may be 1,024 bytes long at most. Use a shorter one."),
            (
                "bad_path",
                "shared is in no mount, and shared/ holds only mounts. There are none, so use a path outside shared/.",
            ),
            ("bad_path", "The path is empty. Name a file, such as notes/plan.md."),
        ]
    )
    assert await ann.files() == before


async def test_a_move_can_change_only_the_spelling_and_that_can_be_undone(ann):
    await ann.write("d/readme.md", "x")
    moved = await ann.move("d/readme.md", "D/README.md")
    assert await ann.paths() == ["d/README.md"]
    await ann.undo(moved)
    assert await ann.files() == {"d/readme.md": "x"}
    assert (await ann.history("d/readme.md")).column(3) == ["undo", "move", "create"]


async def test_between_mounts_each_tree_keeps_its_own_past(team):
    ann, bob = team
    await ann.write("draft.md", "private\n")
    await ann.edit("draft.md", "private", "public")
    moved = await ann.move("draft.md", "shared/team/final.md")
    assert (await bob.history()).column(3) == ["create"]
    assert "draft" not in (await bob.history(change=moved["change"])).text
    assert (await bob.undo(moved)).code == "denied"
    assert (await ann.history("draft.md")).column(3) == ["delete", "edit", "create"]
    await ann.undo(moved)
    assert await ann.files() == {"draft.md": "public"}


async def test_a_version_outlives_a_move_and_still_gets_its_diff(ann):
    version = (await ann.write("a.md", "one\n"))["version"]
    await ann.move("a.md", "b.md")
    await ann.write("b.md", "two\n", append=True)
    assert "+two" in (await ann.call("write_file", path="b.md", content="x", version=version)).rows
    assert "was moved to b.md" in (await ann.call("write_file", path="a.md", content="x", version=version)).text


@pytest.mark.parametrize(
    ("policy", "code"),
    [
        ("allow: [delete_file(in/*), write_file(out/*)]", None),
        ("allow: [write_file(in/*), write_file(out/*)]", "denied"),
        ("deny: write_file(out/hidden.md)", "denied"),
        ("deny: read_file(in/hidden.md)", "denied"),
        ("append_only: in/hidden.md", "denied"),
    ],
)
async def test_a_move_needs_its_rights_on_every_file(shelf, policy, code):
    shelf.configure(f"policy:\n  {policy}")
    await shelf.put({"in/a.md": "a", "in/hidden.md": "h"})
    answer = await (await shelf.agent()).call("move_file", path="in", to="out")
    assert answer.code == code
    assert await shelf.bytes_of("in/a.md" if code else "out/a.md") == b"a"
    assert "hidden" not in answer.text or "read_file" not in policy


async def test_a_folder_that_is_made_just_too_late_is_not_found(ann, shelf, monkeypatch):
    not_found = move.not_found

    async def after_another_writer(*arguments, **options):
        await shelf.put({"old/a.md": "x\n"})
        return await not_found(*arguments, **options)

    monkeypatch.setattr(move, "not_found", after_another_writer)
    assert await ann.code("move_file", path="old", to="new") == "not_found"


async def test_a_move_names_every_file_that_links_to_it(ann, shelf, monkeypatch):
    files = {f"n{n:02}.md": "[[Seed list]]" for n in range(12)} | {"garden/Seed list.md": "[up](../n00.md)"}
    files |= {
        "code.md": "`[x](garden/Seed%20list.md)`",
        "elsewhere/Seed list.md": "",
        "elsewhere/n.md": "[[Seed list]]",
    }
    await shelf.put(files | {"words.txt": "See garden/Seed list.md"})
    if shelf.kind != "folder":
        monkeypatch.setattr(indexer, "SMALL_TREE_FILES", 0)
        assert await (await shelf.view()).indexer.index_changes("trigrams", "agents/ann", float("inf"))
    moved = await ann.move("garden/Seed list.md", "Seeds.md")
    assert moved["notes"] == [
        f"Links in Seeds.md, {', '.join(f'n{n:02}.md' for n in range(11))} and n11.md no longer lead where they did."
        " To have them mended, undo this move and make it with links.",
        "The old path is still mentioned in words.txt.",
    ]
    await ann.undo(moved)
    assert (await ann.move("garden/Seed list.md", "a/Seed list.md")).notes.endswith("n11.md still lead to it.")


async def test_links_are_mended_in_their_own_style_and_undone_with_the_move(ann, shelf):
    def notes(wiki, full, relative, rooted, short, own):
        text = f"[[{wiki}#Kale|k]] ![[{full}]] `[[Crème]]` [[Crèmes]] [x]({relative}#a) [y]({rooted})\r\n[z]({short})"
        return {"a/all.md": text.encode("utf-16"), "a/bom.md": text.encode("utf-8-sig"), f"{full}.md": own.encode()}

    before = notes(
        "CRÈME", "g/Crème", "../g/Cr%C3%A8me.md", "/g/Crème", "Cre\u0300me.md", "[[all]] [a](../a/) ![](p.png)"
    )
    after = notes(
        "b c", "h/i/b c", "../h/i/b%20c.md", "/h/i/b%20c", "b%20c.md", "[[all]] [a](../../a/) ![](../../g/p.png)"
    )
    await shelf.put(before | {"g/p.png": b"\0"})
    moved = await ann.move("g/Crème.md", "h/i/b c.md", links=True)
    assert moved["notes"] == ["Mended the links in a/all.md, a/bom.md and h/i/b c.md."]
    assert {path: await shelf.bytes_of(path) for path in after} == after
    await ann.undo(moved)
    assert {path: await shelf.bytes_of(path) for path in before} == before


async def test_a_folder_takes_its_links_along_and_draws_no_others_to_itself(ann, shelf):
    inside = "[b](b.md) [[b]] [top](./../top.md) [gone](../gone.md)"
    await shelf.put({"old/a.md": inside, "old/b.md": "", "far/away/b.md": "", "far/n.md": "[[b]]"})
    await shelf.put({"top.md": "[d](old) [a](./old/a.md) [[a]] [[old/b]]"})
    await ann.move("old", "far/x", links=True)
    assert await ann.files() == {
        "far/x/a.md": "[b](b.md) [[b]] [top](../../top.md) [gone](../gone.md)",
        "far/x/b.md": "",
        "far/away/b.md": "",
        "far/n.md": "[[far/away/b]]",
        "top.md": "[d](far/x) [a](./far/x/a.md) [[a]] [[far/x/b]]",
    }
    await ann.move("far/x/a.md", "far/x/A.md", links=True)
    assert await ann.lines("top.md") == ["[d](far/x) [a](./far/x/A.md) [[A]] [[far/x/b]]"]


async def test_links_that_may_not_be_mended_are_named_and_hidden_ones_are_not(shelf):
    shelf.configure("""
        workspace: {shared: {team: acme, books: {tree: books, mode: read}}}
        policy: {deny: read_file(secret/*), append_only: log.md}
    """)
    linking = dict.fromkeys(["secret/n.md", "log.md", "shared/books/n.md", "shared/team/n.md"], "[[Plan]]")
    await shelf.put(linking | {"Plan.md": "[s](secret/n.md) [l](log.md)", "old.md": b"caf\xe9 [[Plan]]"})
    ann = await shelf.agent()
    assert (await ann.move("Plan.md", "shared/team/Goal.md", links=True))["notes"] == snapshot(
        [
            "Links in log.md, old.md and shared/books/n.md no longer lead where they did, and could not be mended: the file may not be written, or the link cannot spell the new name.",
            "Mended the links in shared/team/Goal.md and shared/team/n.md.",
        ]
    )
    assert [await shelf.bytes_of(path) for path in linking] == [b"[[Plan]]"] * 3 + [b"[[Goal]]"]
    assert await ann.lines("shared/team/Goal.md") == ["[s](secret/n.md) [l](../../log.md)"]


async def test_moves_at_the_same_time_keep_the_links_between_their_files(ann, shelf):
    await shelf.put({"a.md": "[b](b.md)", "b.md": "[a](a.md)"})
    await asyncio.gather(ann.move("a.md", "x/c.md", links=True), ann.move("b.md", "y/d.md", links=True))
    assert await ann.files() == {"x/c.md": "[b](../y/d.md)", "y/d.md": "[a](../x/c.md)"}


async def test_a_move_with_links_reads_other_files_only_once_others_may_write_again(ann, shelf, monkeypatch):
    in_other_files = mentions.in_other_files

    async def with_a_write_meanwhile(*arguments):
        await asyncio.wait_for(ann.write("late.txt", "See a.md"), 10)
        return await in_other_files(*arguments)

    monkeypatch.setattr(mentions, "in_other_files", with_a_write_meanwhile)
    await shelf.put({"a.md": "", "Board.canvas": '{"file": "a.md"}', "c.md": "[[a]] or a.md", "d.txt": "data.md"})
    assert (await ann.move("a.md", "b.md", links=True))["notes"] == [
        "The old path is still mentioned in Board.canvas, c.md and late.txt.",
        "Mended the links in c.md.",
    ]
