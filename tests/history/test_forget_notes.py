"""What `forget` says of the file that it erases, and of the text that it leaves."""

import pytest

from agentshelf import open_shelf


@pytest.fixture
async def store():
    async with open_shelf(store="memory", config={"workspace": {"shared": {"team": "acme"}}}) as opened:
        yield opened


@pytest.mark.parametrize(("first", "other"), [("shared/team/keys.md", "d/key.md"), ("d/key.md", "shared/team/keys.md")])
async def test_forget_names_the_other_end_of_a_move_between_mounts(store, first, other):
    agent = store.workspace()
    await agent.write_file("d/key.md", "door code 7731\n")
    await agent.write_file("d/essay.md", "an essay\n")
    await agent.move_file("d", "shared/team/d")
    await agent.move_file("shared/team/d/key.md", "shared/team/keys.md")
    assert f"left the same text in the history of {other}. Forget that too." in (await store.forget(first)).notes[0]
    assert not any("mounts" in note for note in (await store.forget(other)).notes)
    diffs = [file.diff async for change in store.log(patch=True) for file in change.files]
    assert "7731" not in "".join(diffs)


async def test_forget_says_which_file_will_go_and_how_to_reach_an_earlier_one(store):
    agent = store.workspace()
    await agent.write_file("a.md", "door code 7731\n")
    await agent.delete_file("a.md")
    await agent.write_file("a.md", "an essay\n")

    def decline(question):
        raise RuntimeError(question)

    with pytest.raises(RuntimeError, match=r"the one that is there now will go.*move this one away first"):
        await store.forget("a.md", confirm=decline)
    await agent.move_file("a.md", "b.md")
    asked = []
    await store.forget("a.md", confirm=asked.append)
    assert asked == ["Erase a.md from all history?"]
    assert (await agent.read_text("b.md")).text == "an essay\n"
    assert [change.number async for change in store.log()] == [4, 3]
