"""A workspace for each of an app's users, and erasing one."""

import pytest

from agentshelf import ShelfError, open_shelf
from tests.search.test_documents import MANUAL

TEAM = "workspace: {shared: {team: acme}}"


@pytest.mark.both_stores
async def test_no_name_reaches_the_files_or_the_changes_of_another(shelf):
    names = ["ann", "Ann", " ann", "ann/", "ann/notes", "../ann", ".", "a%", "a_n", "*", "${HOME}", "file:///tmp"]
    names += ["é", "e\u0301", "user", "agent:user", "agent:agent:user", "'; --", "森" * 100]
    library = await shelf.library()
    for name in names:
        await library.workspace(name, policy={"deny": "delete_file(**)"}).write_file("notes/me.md", f"I am {name}")
    assert len({change.author async for change in library.log()} - {"user"}) == len(names)
    await library.erase_agent("a%")
    names.remove("a%")
    for name in names:
        found = await library.workspace(name).search_files("I am")
        assert [(line.path, line.text) for line in found.lines] == [("notes/me.md", f"I am {name}")]
    for wrong in ("", " ", "a\0b", "\ud800", "x" * 101, None, 7):
        with pytest.raises(ShelfError, match=r"name must be|must be text"):
            library.workspace(wrong)
        with pytest.raises(ShelfError, match="name must be"):
            await library.erase_agent(wrong)


@pytest.mark.both_stores
async def test_erasing_an_agent_leaves_no_trace_of_it_and_all_of_the_others(shelf):
    shelf.configure(TEAM)
    library = await shelf.library()
    ann, bob = library.workspace("quokka@example.com"), library.workspace("bob")
    await ann.write_file("wombat/diary.md", "marzipan first\n" * 20, reason="nougat")
    for number in range(3):
        await bob.write_file("log.md", f"bob's line {number}\n" * 20, append=True)
        await ann.write_file("wombat/diary.md", f"marzipan {number}\n", append=True)
    await ann.undo_change((await ann.write_file("gone.md", "marzipan too\n")).change)
    await ann.write_bytes("manual.pdf", MANUAL)
    assert "zebra7731" in (await ann.read_file("manual.pdf")).text
    await ann.recall("marzipan")
    await library.create_token("quokka@example.com")
    kept, _ = await library.create_token("bob")
    history = [change async for change in library.log(agent="bob", patch=True)]
    assert shelf.traces("marzipan")
    assert shelf.traces("zebra7731")

    erased = await library.erase_agent("quokka@example.com")
    assert (erased.paths, erased.count, erased.tokens, erased.shared) == (("manual.pdf", "wombat/diary.md"), 7, 1, ())
    assert [word for word in ("marzipan", "wombat", "nougat", "quokka", "zebra7731") if shelf.traces(word)] == []
    assert [change async for change in library.log(agent="bob", patch=True)] == history
    assert await library.list_tokens() == [kept]
    assert not (await library.check()).damage
    assert (await ann.list_files()).entries == (await ann.file_history()).entries == ()
    assert (await bob.recall("line")).passages[0].path == "log.md"
    await ann.write_file("again.md", "marzipan anew\n")
    assert [passage.path for passage in (await ann.recall("marzipan")).passages] == ["again.md"]


@pytest.mark.both_stores
async def test_the_command_says_what_the_agent_wrote_in_shared_trees(shelf):
    shelf.configure(TEAM)
    library = await shelf.library()
    ann, bob = library.workspace("ann"), library.workspace("bob")
    await ann.write_file("draft.md", "a plan\n")
    await ann.write_file("own.md", "mine\n")
    await ann.move_file("draft.md", "shared/team/draft.md")
    await bob.move_file("shared/team/draft.md", "shared/team/plan.md")
    await bob.write_file("shared/team/bob.md", "his\n")
    await library.workspace("ann", workspace={"shared": {"x": "other"}}).write_file("shared/x/y.md", "y\n")
    await library.workspace("eve", workspace={"shared": {"x": "agents/ann"}}).write_file("shared/x/eve.md", "e\n")

    assert "Name it with --agent" in shelf.run("forget", "--all", "--yes", "--agent", "", status=2).err
    assert "one of a path" in shelf.run("forget", "own.md", "--all", "--agent", "ann", status=2).err
    question = shelf.run("forget", "--all", "--agent", "ann", status=None).err
    assert "eve also wrote in this tree. Erase the tree agents/ann, with its 2 files" in question
    assert shelf.run("forget", "--all", "--agent", "ann", "--yes").out.splitlines() == [
        "Erased 2 files, 4 revisions and 0 tokens of ann.",
        "kept\tother:y.md",
        "kept\tshared/team/plan.md",
    ]
    assert [(line.author, line.text) for line in await library.blame("shared/team/plan.md")] == [("ann", "a plan")]
    assert not (await library.check()).damage

    shelf.configure("agents: {bob: }")
    assert "no tree and no token of ann" in shelf.run("forget", "--all", "--agent", "ann", "--yes").out


async def test_a_real_folder_and_a_tree_that_another_agent_has_are_not_erased(tmp_path):
    for config, reason in (
        ({"workspace": {"folder": str(tmp_path)}}, "are the real folder"),
        ({"workspace": {"tree": "common"}}, "workspace of every agent"),
        ({"agents": {"ann": {}, "bob": {"workspace": {"tree": "agents/ann"}}}}, "workspace of bob"),
        ({"agents": {"ann": {}, "bob": {"workspace": {"shared": {"hers": "agents/ann"}}}}}, "workspace of bob"),
        ({}, "confirm returned"),
    ):
        async with open_shelf(store="memory", config=config) as library:
            await library.workspace("ann").write_file("a.md", "kept\n")
            await library.create_token("ann")
            with pytest.raises(ShelfError, match=reason) as caught:
                await library.erase_agent("ann", confirm=lambda question: False)
            assert caught.value.code == "denied"
            assert (await library.workspace("ann").read_text("a.md")).text == "kept\n"
            assert len(await library.list_tokens()) == 1


async def test_mounts_given_by_keyword_hold_back_an_erasure_while_their_workspace_is_held(tmp_path):
    async with open_shelf(store="memory") as library:
        await library.workspace("ann").write_file("a.md", "kept\n")
        for agent, mounts, reason in (
            ("bob", {"shared": {"hers": {"tree": "agents/ann", "mode": "read"}}}, "workspace of bob"),
            ("bob", {"tree": "agents/ann"}, "workspace of bob"),
            ("ann", {"folder": str(tmp_path)}, "are the real folder"),
            ("ann", {"tree": "users/ann"}, "A keyword gave ann the tree users/ann"),
        ):
            held = library.workspace(agent, workspace=mounts)
            with pytest.raises(ShelfError, match=reason):
                await library.erase_agent("ann")
        held = library.workspace("ann", workspace={"shared": {"team": "acme"}})
        assert (await held.read_text("a.md")).text == "kept\n"
        assert (await library.erase_agent("ann")).paths == ("a.md",)
