"""What the owner can do from a program."""

import threading
from datetime import UTC, datetime

import pytest

from agentshelf import ShelfError, open_shelf

TEAM = {"workspace": {"shared": {"team": "acme"}}}
PLAN = "shared/team/plan.md"


@pytest.fixture
async def library(shelf):
    return await shelf.stack.enter_async_context(open_shelf(store=shelf.url or shelf.store, config=TEAM))


@pytest.fixture
async def wrecked(library):
    """Ann's plan, which Bob spoils in change 2 and Ann adds to in change 3."""
    ann, bob = library.workspace("ann"), library.workspace("bob")
    await ann.write_file(PLAN, "mon\ntue\n", reason="the week")
    await bob.edit_file(PLAN, "mon", "junk")
    await ann.write_file(PLAN, "wed\n", append=True)
    return ann


async def test_workspaces_cost_no_thread_and_keep_to_their_own_files(library):
    await library.workspace("first").write_file(PLAN, "ours\n")
    threads = threading.active_count()
    spaces = [library.workspace(f"user {number}") for number in range(500)]
    assert threading.active_count() <= threads
    await spaces[7].write_file("MEMORY.md", "seven\n")
    assert [entry.path for entry in (await spaces[7].list_files()).entries] == ["MEMORY.md", PLAN]
    assert [entry.path for entry in (await spaces[8].list_files()).entries] == [PLAN]


async def test_keywords_are_one_agents_settings(library):
    guest = library.workspace("guest", policy={"deny": "write_file(shared/**)"})
    with pytest.raises(ShelfError, match="does not let you write"):
        await guest.write_file(PLAN, "x")
    await library.workspace("guest").write_file(PLAN, "x")
    with pytest.raises(ShelfError, match="polcy") as caught:
        library.workspace("guest", polcy={})
    assert caught.value.code == "bad_argument"


@pytest.mark.parametrize("name", ["user", "outside"])
async def test_an_agent_cannot_pass_for_the_owner_or_another_program(library, name):
    await library.workspace(name).write_file("a.md", "the agent's\n")
    await library.as_owner(name).write_file("b.md", "the owner's\n")
    listed = (await library.workspace(name).list_files()).entries
    assert [(entry.path, entry.author) for entry in listed] == [("b.md", "user"), ("a.md", f"agent:{name}")]
    undone = await library.undo(by=f"agent:{name}", since=0)
    assert [file.path for file in undone.files] == [f"agents/{name}:a.md"]


@pytest.mark.both_stores
async def test_the_past_is_shown_as_records(library, wrecked):
    changes = [change async for change in library.log(PLAN, since=1, patch=True)]
    assert [(change.number, change.author) for change in changes] == [(3, "ann"), (2, "bob")]
    (file,) = changes[1].files
    assert (file.action, file.path, file.tree, file.path_in_tree) == ("edit", PLAN, "acme", "plan.md")
    assert file.diff.split("\n")[3:] == ["-mon", "+junk", " tue"]
    assert [change.number async for change in library.log(until=2, by="ann")] == [1]
    assert [(line.text, line.change) for line in await library.blame(PLAN)] == [("junk", 2), ("tue", 1), ("wed", 3)]
    (differing,) = (await library.diff(since=1)).files
    assert (differing.path, differing.old, differing.new) == ("acme:plan.md", b"mon\ntue\n", b"junk\ntue\nwed\n")


@pytest.mark.both_stores
async def test_work_is_taken_back(library, wrecked):
    rehearsal = await library.undo(by="bob", since=datetime(2020, 1, 1, tzinfo=UTC), dry_run=True)
    assert (rehearsal.change, rehearsal.undone, rehearsal.files[0].new) == (None, (2,), b"mon\ntue\nwed\n")
    assert (await library.undo(2)).change == 4
    assert (await library.restore(PLAN, at=1)).change == 5
    assert (await wrecked.read_text(PLAN)).text == "mon\ntue\n"
    for wrong in ({}, {"by": "bob"}, {"change": 2, "since": 1}):
        with pytest.raises(ShelfError, match="Give either a change's number"):
            await library.undo(**wrong)


async def test_erasing_asks_first_if_it_is_told_to(library, wrecked):
    def refuse(question):
        raise RuntimeError(question)

    with pytest.raises(RuntimeError, match=f"Erase {PLAN} from all history"):
        await library.forget(PLAN, confirm=refuse)
    assert (await library.forget_text("junk")).count == 2
    assert await library.prune("0s") == 2
    assert (await wrecked.read_text(PLAN)).text == "[erased]\ntue\nwed\n"
    erased = await library.forget(PLAN)
    assert (erased.paths, erased.count) == ((PLAN,), 1)


async def refuse_later(question):
    raise RuntimeError(question)


@pytest.mark.parametrize(
    ("confirm", "code"),
    [(lambda question: False, "denied"), (lambda question: "n", "denied"), (refuse_later, "bad_argument")],
)
async def test_nothing_is_erased_without_a_clear_yes(library, wrecked, confirm, code):
    for erase, what in ((library.forget, PLAN), (library.forget_text, "junk")):
        with pytest.raises(ShelfError) as caught:
            await erase(what, confirm=confirm)
        assert caught.value.code == code
    assert (await wrecked.read_text(PLAN)).text == "junk\ntue\nwed\n"
    assert (await library.forget(PLAN, confirm=lambda question: True)).paths == (PLAN,)


async def test_a_local_folder_is_named_as_a_store_is(shelf, library, monkeypatch):
    home, here = shelf.folder("someone", {"in/a.md": "one\n"}), shelf.folder("here", {"b.md": "two\n"})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.chdir(here)
    assert (await library.import_files("~/in", progress=None)).written == 1
    await library.export_files("~/out", progress=None)
    assert (home / "out/a.md").read_bytes() == b"one\n"
    for move in (library.import_files, library.export_files):
        for wrong in ("", "a\0b"):
            with pytest.raises(ShelfError, match="folder is empty or holds a NUL"):
                await move(wrong)
    assert [path.name for path in here.iterdir()] == ["b.md"]


async def test_files_go_in_and_out_and_the_store_is_copied(shelf, library):
    source = shelf.folder("in", {"a.md": "one\n", "d/b.bin": b"\0\xff"})
    assert (await library.import_files(source, agent="ann", to="notes")).written == 2
    assert (await library.export_files(shelf.root / "out", agent="ann")).written == 2
    assert (shelf.root / "out/notes/d/b.bin").read_bytes() == b"\0\xff"
    token, secret = await library.create_token("ann")
    await library.backup(shelf.root / "copy.db")
    async with open_shelf(store=shelf.root / "copy.db") as copy:
        report = await copy.check()
        assert (report.files, report.damage) == (2, [])
        assert await copy.list_tokens() == [token]
        assert await copy.revoke_token(token.id) == token
        with pytest.raises(ShelfError, match="No token has that id") as caught:
            await copy.revoke_token(secret)
        assert secret not in caught.value.message
