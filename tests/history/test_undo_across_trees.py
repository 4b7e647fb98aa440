"""A file that was changed in another tree, and came back by an undo, still has its lines in their own records."""

from itertools import combinations

from agentshelf import open_workspace

CONFIG = {"workspace": {"shared": {"team": "team"}}}


def tasks(titles):
    return "".join(f"## {title}\nstatus: todo\nsize: large\n\n" for title in titles)


def changed_elsewhere():
    """Of the tasks a to e and the appended x and y, some of the first go, and a new one n comes at any place."""
    for count in (1, 3):
        for kept in combinations("abcde", count):
            for place in range(count + 3):
                titles = [*kept, "x", "y"]
                yield "".join([*titles[:place], "n", *titles[place:]])


async def test_undoing_an_earlier_append_takes_out_whole_records():
    async with open_workspace(store="memory", config=CONFIG, env={}) as workspace:
        for titles in changed_elsewhere():
            here, there = f"{titles}.md", f"shared/team/{titles}.md"
            await workspace.write_file(here, tasks("abcde"))
            append = await workspace.write_file(here, tasks("xy"), append=True)
            move = await workspace.move_file(here, there)
            await workspace.write_file(there, tasks(titles), version=(await workspace.read_text(there)).version)
            await workspace.undo_change(move.change)
            await workspace.undo_change(append.change)
            assert (await workspace.read_text(here)).text == tasks(titles.replace("x", "").replace("y", "")), titles
