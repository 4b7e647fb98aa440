import asyncio
import os
import random
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import aiosqlite
import pytest
from inline_snapshot import snapshot

from agentshelf import ShelfError, open_workspace
from agentshelf.operations.check import check
from agentshelf.storage import chains, deltas, lock
from agentshelf.storage.sqlite import filesystem

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes, limits or unlinking of open files")


def sql(file, statement, *parameters):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement, parameters).fetchall()


async def test_a_change_records_its_author_client_and_reason(shelf, ann):
    await ann.write("a.md", reason="to begin")
    view = await shelf.view()
    (revision,) = [revision async for revision in view.past.of_file(view.access.place("a.md", "read"))]
    assert (revision.author, revision.client, revision.reason, revision.action) == (
        "ann",
        "tests",
        "to begin",
        "create",
    )


async def test_versions_survive_a_restart_and_differ_between_stores(tmp_path):
    async def version(name):
        async with open_workspace(store=tmp_path / name) as ws:
            if not (await ws.list_files()).count:
                await ws.write_file("a.md", "same")
            return (await ws.read_file("a.md")).version

    assert await version("one.db") == await version("one.db") != await version("two.db")


async def test_the_past_is_small_and_reads_back_across_the_chain_limit(shelf, ann):
    text = "".join(f"{random.Random(n).randbytes(16).hex()} <{n}>\n" for n in range(400))
    texts = [text]
    await ann.write("a.md", text)
    for n in range(2 * chains.CHAIN_LIMIT + 5):
        await ann.edit("a.md", f"<{n}>", "done")
        texts.append(texts[-1].replace(f"<{n}>", "done"))
    view = await shelf.view()
    past = [
        (await view.past.bytes_of(revision)).decode()
        async for revision in view.past.of_file(view.access.place("a.md", "read"))
    ]
    assert past == texts[::-1]
    ((whole, size),) = sql(shelf.store, "SELECT sum(base IS NULL), sum(length(data)) FROM deltas")
    assert whole == 1
    assert size < 1.5 * len(text)


def test_a_delta_of_a_large_file_is_tiny_and_refuses_a_wrong_base():
    base = random.Random(1).randbytes(4 * 2**20)
    old = base[:100] + b"edit" + base[100:]
    frame = deltas.pack(old, base)
    assert len(frame) < len(old) // 500
    assert deltas.unpack(frame, base) == old
    with pytest.raises(deltas.DeltaError):
        deltas.unpack(frame, base[:-1] + b"x")


async def test_a_commit_is_synced_and_the_file_is_private(shelf):
    view = await shelf.view()
    async with view.store.database.transaction([]) as transaction:
        assert await transaction.fetch("PRAGMA synchronous") == [(3,)]
    assert sql(shelf.store, "PRAGMA journal_mode") == [("wal",)]
    if os.name != "nt":
        assert {stat.S_IMODE(file.stat().st_mode) for file in shelf.store.parent.iterdir()} == {0o600}


async def test_a_shared_file_system_gets_the_rollback_journal_for_good(tmp_path, monkeypatch):
    for shared in (False, True, False):
        monkeypatch.setattr(filesystem, "is_shared", lambda folder, shared=shared: shared)
        async with open_workspace(store=tmp_path / "a.db") as ws:
            await ws.write_file("a.md", "x", append=True)
    assert sql(tmp_path / "a.db", "PRAGMA journal_mode") == [("delete",)]


def test_shared_file_systems_are_recognised_from_the_mount_table():
    linux = filesystem.linux_mounts(
        "/dev/a / ext4 rw 0 0\nh:/x /mnt/my\\040nas nfs4 rw 0 0\n/dev/b /mnt/my\\040nas/own xfs rw 0 0\n"
    )
    mac = filesystem.bsd_mounts("/dev/d1 on / (apfs, local)\n//me@nas/x on /Volumes/my nas (smbfs, nodev)\n")
    folders = ["/home", "/mnt/my nas/a", "/mnt/my nas/own/a", "/mnt/my nasty"]
    assert [filesystem.is_shared_among(Path(folder), linux) for folder in folders] == [False, True, False, False]
    assert filesystem.is_shared_among(Path("/Volumes/my nas"), mac)


def test_a_file_that_is_not_a_usable_store_is_refused_and_left_alone(scratch):
    files = {name: scratch.root / name for name in ("text", "byte", "foreign", "newer", "cut")}
    files["text"].write_text("my notes\n" * 100)
    files["byte"].write_bytes(b"\n")
    sql(files["foreign"], "CREATE TABLE theirs (a)")
    for name in ("newer", "cut"):
        scratch.run("write", "a.md", "--store", files[name], stdin=b"x" * 50_000)
    sql(files["newer"], "PRAGMA user_version = 99")
    files["cut"].write_bytes(files["cut"].read_bytes()[:5000])
    before = [file.read_bytes() for file in files.values()]
    refusals = [scratch.run("write", "b.md", "--store", file, status=1).err for file in (*files.values(), scratch.home)]
    # Only on Unix does SQLite take a file of one byte for an empty database.
    same_as = "text" if os.name == "nt" else "foreign"
    assert refusals[1] == refusals[list(files).index(same_as)].replace(f"/{same_as}:", "/byte:")
    del refusals[1]
    assert refusals == snapshot(
        [
            "agentshelf: <root>/text: This is not an agentshelf store, or it is damaged. Name another file, or a backup.\n",
            "agentshelf: <root>/foreign: This file belongs to another program, and is left as it is. Name another one.\n",
            "agentshelf: <root>/newer: This store has format 99, and this agentshelf reads up to 2. Upgrade agentshelf.\n",
            "agentshelf: <root>/cut: The store is damaged. Run `agentshelf check`, and go back to a backup if need be.\n",
            "agentshelf: <root>/home: The store must be a file. Name one, such as home/shelf.db.\n",
        ]
    )
    assert [file.read_bytes() for file in files.values()] == before


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE contents SET data = CAST('other' AS BLOB)",
        "DELETE FROM contents",
        "UPDATE deltas SET data = substr(data, 1, length(data) - 1)",
        "UPDATE deltas SET base = id",
        "DELETE FROM deltas",
        "DELETE FROM files",
        "UPDATE files SET version = 'x'",
        "DELETE FROM changes WHERE id = 1",
        "UPDATE trees SET bytes = 1",
    ],
)
async def test_check_finds_damage(shelf, ann, harm):
    await ann.write("a.md", "the first line\n")
    await ann.write("a.md", "the second line\n", append=True)
    view = await shelf.view()
    assert (await check(view)).damage == []
    sql(shelf.store, harm)
    assert "agents/ann" in "".join((await check(view)).damage)


async def test_a_cancelled_write_is_whole_or_absent_and_blocks_no_one(shelf):
    async with open_workspace(store=shelf.store) as ws:
        for delay in range(40):
            calls = [asyncio.create_task(ws.write_file("log.md", f"{delay} {n}\n", append=True)) for n in range(2)]
            await asyncio.sleep(delay / 20_000)
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)
        await ws.write_file("log.md", "end\n", append=True)
        rows = (await ws.read_file("log.md")).text.splitlines()
    assert rows[-1] == "end"
    assert len(rows) == len(set(rows))
    assert (await check(await shelf.view())).damage == []


async def test_a_stuck_writer_makes_writes_busy_and_leaves_reads_alone(shelf, ann, monkeypatch):
    await ann.write("a.md")
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0.05)
    other = lock.WriteLock(Path(f"{shelf.store}-lock"))
    async with other.held():
        assert await ann.code("write_file", path="b.md", content="x") == "busy"
        assert await ann.paths() == ["a.md"]
    other.close()
    await ann.write("b.md")


async def test_a_full_disk_refuses_the_write_and_loses_nothing(shelf):
    async with open_workspace(store=shelf.store) as ws:
        await ws.write_file("a.md", "kept\n")
        async with ws._view.store.database.transaction([]) as transaction:
            await transaction.fetch("PRAGMA max_page_count = 1")
        with pytest.raises(ShelfError, match="The disk that holds the store is full"):
            await ws.write_file("a.md", "x" * 100_000, append=True)
        await ws.write_file("a.md", "fits\n", append=True)
        assert (await ws.read_file("a.md")).text == "kept\nfits\n"


@posix_only
async def test_a_store_that_was_deleted_takes_no_more_writes(shelf, ann):
    await ann.write("a.md")
    shelf.store.unlink()
    assert (await ann.call("write_file", path="b.md", content="x")).text == snapshot(
        '{"ok":false,"error":{"code":"storage","message":"The store\'s file was moved, deleted or replaced while in use. Restart agentshelf."}}'
    )


async def test_neither_a_long_query_nor_another_programs_lock_holds_up_the_event_loop(shelf):
    database = (await shelf.view()).store.database
    count = "SELECT count(*) FROM (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 300000) SELECT i FROM n)"

    async def write():
        async with database.transaction([]) as transaction:
            tree = await transaction.insert("INSERT INTO trees (name) VALUES (?)", "kept")
            return tree, await transaction.fetch(count)

    with closing(sqlite3.connect(shelf.store, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        writing, counting = asyncio.create_task(write()), asyncio.create_task(database.fetch(count))
        assert await counting == [(300_000,)]
        assert not writing.done()
        other.execute("ROLLBACK")
        assert await writing == (1, [(300_000,)])
    assert await database.fetch("SELECT name FROM trees") == [("kept",)]


async def test_a_large_file_is_fetched_in_the_thread_and_a_small_one_is_not(shelf, monkeypatch):
    large = random.Random(1).randbytes(2**20)
    await shelf.put({"large": large, "small": b"x"})
    database = (await shelf.view()).store.database
    query = "SELECT data FROM files JOIN contents ON id = blob WHERE key = ?"
    await database.fetch("SELECT 1")
    in_thread, fetch_all = [], aiosqlite.Connection.execute_fetchall
    monkeypatch.setattr(
        aiosqlite.Connection, "execute_fetchall", lambda *call: in_thread.append(call[2]) or fetch_all(*call)
    )
    assert await database.fetch(query, "small") == [(b"x",)]
    assert await database.fetch(query, "large") == [(large,)]
    assert await database.fetch("SELECT length(?)", large) == [(2**20,)]
    assert ("large",) in in_thread
    assert ("small",) not in in_thread


async def test_only_damage_is_called_damage(shelf):
    with pytest.raises(ShelfError, match=r"SQLite failed \(SQLITE_ERROR\)") as caught:
        await (await shelf.view()).store.database.fetch("SELECT no_such_function()")
    assert "damaged" not in caught.value.message
