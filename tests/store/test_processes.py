"""Several real processes on one store."""

import asyncio
import random
import subprocess
import sys

import pytest

pytestmark = pytest.mark.both_stores

WRITER = """
import asyncio, itertools, sys
from agentshelf import open_workspace

async def main(store, name):
    async with open_workspace(store=store) as ws:
        for n in itertools.count():
            await ws.write_file("log.md", f"{name}.{n}\\n", append=True)
            print(f"{name}.{n}", flush=True)

asyncio.run(main(*sys.argv[1:]))
"""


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
    chance, acknowledged = random.Random(30), []
    for round_ in range(10):
        # Three at once, which in the first round race to make the store.
        commands = [[sys.executable, "-c", WRITER, scratch.store, f"{round_}.{n}"] for n in range(3)]
        writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
        for writer in writers:
            with writer:
                acknowledged += [writer.stdout.readline() for _ in range(chance.randint(1, 30))]
                try:
                    writer.wait(chance.uniform(0, 0.01))
                except subprocess.TimeoutExpired:
                    writer.kill()
                acknowledged += [line for line in writer.stdout if line.endswith("\n")]
    stored = scratch.run("cat", "log.md").out.splitlines(keepends=True)
    assert len(stored) == len(set(stored))
    assert set(acknowledged) <= set(stored)
    scratch.run("check")
