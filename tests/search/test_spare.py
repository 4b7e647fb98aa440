"""An index's connection is kept between reads, but never at the price of an old answer or of erased text."""

import os
import sqlite3
import time

import pytest

from agentshelf.search.index import spare
from agentshelf.search.index.file import IndexFile

pytestmark = pytest.mark.skipif(os.name == "nt", reason="no connection is kept on Windows")


@pytest.fixture
async def files(tmp_path):
    """One index, as two processes have it open."""
    both = [IndexFile(tmp_path / "shelf.db", 1, lambda db: db.execute("CREATE TABLE words (word)")) for _ in range(2)]
    await add(both[0], "walrus")
    yield both
    for file in both:
        file.close()


async def add(file, word):
    async with file.writing(10):
        await file.write(lambda connection: connection.execute("INSERT INTO words VALUES (?)", [word]).close())


async def words(file):
    return await file.read(lambda connection: [word for (word,) in connection.execute("SELECT word FROM words")])


async def connection_of(file):
    return await file.read(lambda connection: connection)


def is_open(connection):
    try:
        return connection.total_changes >= 0
    except sqlite3.ProgrammingError:
        return False


def is_closed_soon(connection):
    deadline = time.monotonic() + 30
    while is_open(connection) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not is_open(connection)


async def test_reads_see_what_another_process_adds_deletes_and_makes_anew(files, monkeypatch):
    monkeypatch.setattr(spare, "KEPT_SECONDS", 3600)
    reader, other = files
    assert await connection_of(reader) is await connection_of(reader)
    await add(other, "seal")
    assert await words(reader) == ["walrus", "seal"]
    await other.discard()
    await add(other, "otter")
    assert await words(reader) == ["otter"]
    await other.discard()
    assert await words(reader) is None


async def test_a_process_lets_go_of_the_file_even_if_its_event_loop_stands_still(files, monkeypatch):
    monkeypatch.setattr(spare, "KEPT_SECONDS", 0.05)
    connection = await connection_of(files[0])
    assert is_closed_soon(connection)


async def test_discarding_lets_go_of_it_at_once(files, monkeypatch):
    monkeypatch.setattr(spare, "KEPT_SECONDS", 3600)
    connection = await connection_of(files[0])
    assert is_open(connection)
    await files[0].discard()
    assert not is_open(connection)


async def test_a_deleted_file_is_let_go_of_though_reads_go_on(files, monkeypatch):
    monkeypatch.setattr(spare, "KEPT_SECONDS", 3600)
    reader, other = files
    connection = await connection_of(reader)
    await other.discard()
    assert await words(reader) is None
    assert not is_open(connection)
