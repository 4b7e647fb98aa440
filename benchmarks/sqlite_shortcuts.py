"""Measure what each of the two shortcuts in storage/sqlite/connection.py saves, by turning it off.

    .venv/bin/python benchmarks/sqlite_shortcuts.py

The calls go through the library to a SQLite file, on notes of 2 KB: a read, a write, and one change that edits 100. The
four ways take turns, so that a busy machine slows them alike. Each figure is the median over the rounds of the time
for one call.
"""

import asyncio
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from unittest.mock import patch

from agentshelf import open_workspace
from agentshelf.storage.sqlite.connection import Connection

ROUNDS = 15
CALLS = 20
TEXT = "A line of a note, which is fifty characters long.\n" * 40


async def execute_now(connection, sql, *parameters):
    await connection._threaded.execute(sql, parameters)


async def execute_many_now(connection, sql, rows):
    if rows:
        await connection._threaded.executemany(sql, rows)


async def insert_now(connection, sql, *parameters):
    cursor = await connection._threaded.execute(sql, parameters)
    return cursor.lastrowid


async def execute_batch_in_thread(connection, batch):
    await batch.execute_one_by_one(connection)


NOT_DEFERRED = {"execute": execute_now, "execute_many": execute_many_now, "insert": insert_now}
NOT_ON_THE_LOOP = {"_is_worth_a_try": lambda connection, sql: False, "execute_batch": execute_batch_in_thread}
WAYS = {
    "Both shortcuts": {},
    "No deferred statements": NOT_DEFERRED,
    "No queries on the loop": NOT_ON_THE_LOOP,
    "Neither": NOT_DEFERRED | NOT_ON_THE_LOOP,
}


async def time_of(call, calls=CALLS):
    """The processor time of all threads, and the wall time, in milliseconds for one call."""
    processor, wall = time.process_time(), time.perf_counter()
    for _ in range(calls):
        await call()
    return (time.process_time() - processor) * 1000 / calls, (time.perf_counter() - wall) * 1000 / calls


async def measure(workspace):
    last = await workspace.write_file("note.md", TEXT)

    async def read():
        await workspace.read_file("note.md")

    async def write():
        nonlocal last
        last = await workspace.write_file("note.md", f"{TEXT}After change {last.change}.\n", version=last.version)

    many = [f"many/{number}.md" for number in range(100)]
    for path in many:
        await workspace.write_file(path, f"{TEXT}END")

    async def edit_many():
        await workspace.edit_file(edits=[{"path": path, "old": "END", "new": "-END"} for path in many])

    rounds = defaultdict(list)
    for _ in range(ROUNDS):
        for way, methods in WAYS.items():
            with ExitStack() as patches:
                for name, method in methods.items():
                    patches.enter_context(patch.object(Connection, name, method))
                rounds[way].append((*await time_of(read), *await time_of(write), *await time_of(edit_many, 2)))
    return rounds


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with open_workspace(store=Path(folder) / "shelf.db", config={}, env={}) as workspace:
            rounds = await measure(workspace)
    print(f"| ms | Read, CPU | wall | Write, CPU | wall | 100 edits, CPU | wall |\n{'|---' * 7}|")
    for way, rows in rounds.items():
        figures = [f"{median(column):.2f}" for column in zip(*rows, strict=True)]
        print(f"| {way} | {' | '.join(figures)} |")


if __name__ == "__main__":
    asyncio.run(main())
