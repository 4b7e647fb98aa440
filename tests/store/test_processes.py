"""Several real processes on one store."""

import asyncio
import itertools
import random
from contextlib import suppress

import pytest

from agentshelf import open_workspace
from tests import forks

pytestmark = pytest.mark.both_stores


def append_for_ever(store, name, acknowledged):
    async def append():
        async with open_workspace(store=store) as ws:
            for n in itertools.count():
                await ws.write_file("log.md", f"{name}.{n}\n", append=True)
                acknowledged.send(f"{name}.{n}\n")

    asyncio.run(append())


async def test_four_servers_lose_and_refuse_none_of_100_edits_and_100_appends_each(shelf):
    shelf.route = "stdio-handshake"
    agents = [await shelf.agent() for _ in range(4)]
    marks = [[f"<{writer}.{n}>" for n in range(100)] for writer in range(4)]
    await agents[0].write("board.md", "".join(f"{mark}\n" for own in marks for mark in own))
    calls = []
    for agent, own in zip(agents, marks, strict=True):
        calls += [agent.edit("board.md", mark, f"done {mark[1:-1]}") for mark in own]
        calls += [agent.write("log.md", mark, append=True) for mark in own]
    answers = await asyncio.gather(*calls)
    assert len({answer["change"] for answer in answers}) == 800
    assert await agents[1].lines("board.md") == [f"done {mark[1:-1]}" for own in marks for mark in own]
    assert sorted(await agents[2].lines("log.md")) == sorted(mark for own in marks for mark in own)


async def test_racing_replacements_lose_no_increment(shelf):
    async def count(agent):
        done = 0
        while done < 25:
            read = await agent.read("n")
            code = await agent.code(
                "write_file", path="n", content=str(int(read.column(1)[0]) + 1), version=read["version"]
            )
            assert code in (None, "conflict")
            done += code is None

    agents = [await shelf.agent() for _ in range(4)]
    await agents[0].write("n", "0")
    await asyncio.gather(*map(count, agents))
    assert await agents[0].lines("n") == ["100"]


@pytest.mark.sqlite_only
def test_writers_killed_30_times_lose_no_acknowledged_write(scratch):
    def start_writer(name):
        ours, its = forks.context().Pipe(duplex=False)
        writer = forks.context().Process(target=append_for_ever, args=(scratch.store, name, its), daemon=True)
        with its:
            writer.start()
        return writer, ours

    chance, acknowledged = random.Random(30), []
    for round_ in range(10):
        # Three at once, which in the first round race to make the store.
        writers = [start_writer(f"{round_}.{n}") for n in range(3)]
        for writer, pipe in writers:
            acknowledged += [pipe.recv() for _ in range(chance.randint(1, 30))]
            writer.join(chance.uniform(0, 0.01))
            writer.kill()
            writer.join()
            with pipe, suppress(EOFError, BrokenPipeError):
                while True:
                    acknowledged.append(pipe.recv())
    stored = scratch.run("cat", "log.md").out.splitlines(keepends=True)
    assert len(stored) == len(set(stored))
    assert set(acknowledged) <= set(stored)
    scratch.run("check")
