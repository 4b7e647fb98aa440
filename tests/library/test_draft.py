"""Several operations on one draft make one change, and leave what they would have left one by one."""

import random

import pytest

from agentshelf import ShelfError
from agentshelf.access.draft import make_change
from agentshelf.config.settings import Agent, Mount
from agentshelf.globs import EVERYTHING
from agentshelf.operations import delete, edit, move, write
from agentshelf.operations.check import check
from agentshelf.operations.undo.changes import undo_one
from tests.effort import examples
from tests.rig import overwrite, view_in_memory

PATHS = ["a", "b", "d/a", "d/b", "e", "shared/team/a"]
START = {"a": b"a 0\n", "d/a": b"d 0\n", "shared/team/a": b"team 0\n"}


async def files_of(view):
    return {path: data async for files in view.walk(EVERYTHING) for path, data in files}


async def apply(draft, step):
    kind, path, argument = step
    place = await draft.view.place(path, None)
    if kind == "append":
        await write.write(draft, place, write.Write(argument, append=True))
    elif kind == "edit":
        await edit.edit(draft, place, "\n", argument, everywhere=True)
    elif kind == "delete":
        await delete.delete(draft, place)
    else:
        await move.move(draft, place, await draft.view.place(argument, None))


def any_steps(chance):
    """Steps that can all be made, and the files that they leave. No path is used again after a move."""
    files, steps, spent = dict(START), [], set()
    for number in range(chance.randint(2, 7)):
        kind, path, to = chance.choice(["append", "edit", "delete", "move"]), *chance.sample(PATHS, 2)
        if kind == "append" and path not in spent:
            files[path] = files.get(path, b"") + b"line %d\n" % number
            steps.append((kind, path, f"line {number}\n"))
        elif kind == "edit" and path in files:
            files[path] = files[path].replace(b"\n", b" %d\n" % number)
            steps.append((kind, path, f" {number}\n"))
        elif kind == "delete" and path in files:
            del files[path]
            steps.append((kind, path, None))
        elif kind == "move" and path in files and to not in files and to not in START:
            files[to] = files.pop(path)
            spent.add(path)
            steps.append((kind, path, to))
    return steps, files


@pytest.mark.parametrize(("on_disk", "rounds"), [(False, examples(150)), (True, examples(30))])
async def test_operations_on_one_draft_see_each_other(tmp_path, on_disk, rounds):
    chance = random.Random(1)
    for number in range(rounds):
        (tmp_path / str(number)).mkdir()
        own = Mount.of_folder("", (tmp_path / str(number)).resolve()) if on_disk else Mount("", "own")
        agent = Agent(own=own, shared=(Mount("team", "acme"),)).named("ann")
        steps, expected = any_steps(chance)

        async def all_steps(draft, steps=steps):
            for step in steps:
                await apply(draft, step)

        async with view_in_memory(agent) as view:
            for path, data in START.items():
                await overwrite(view, path, data)
            change, _ = await make_change(view, agent.mounts, None, all_steps)
            assert (await files_of(view), change is None) == (expected, expected == START), steps
            if change:
                await undo_one(view, change, None)
            assert await files_of(view) == START, steps
            assert (await check(view)).damage == []


@pytest.mark.parametrize(
    ("steps", "code"),
    [
        ([("append", "new", "x"), ("append", "new/a", "x")], "bad_path"),
        ([("append", "new/a", "x"), ("append", "new", "x")], "bad_path"),
        ([("append", "new", "x"), ("move", "a", "new")], "exists"),
        ([("move", "a", "b"), ("append", "a", "x")], "bad_argument"),
        ([("delete", "a", None), ("move", "d/a", "a")], "bad_argument"),
    ],
)
async def test_a_step_that_clashes_with_an_earlier_one_calls_off_all(steps, code):
    async def all_steps(draft):
        for step in steps:
            await apply(draft, step)

    agent = Agent(shared=(Mount("team", "acme"),)).named("ann")
    async with view_in_memory(agent) as view:
        for path, data in START.items():
            await overwrite(view, path, data)
        with pytest.raises(ShelfError) as caught:
            await make_change(view, agent.mounts, None, all_steps)
        assert (caught.value.code, await files_of(view)) == (code, START)
