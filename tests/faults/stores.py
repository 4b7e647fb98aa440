"""The store under test: where it is, how its disk fills up, and what its history holds in the end."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from agentshelf.config.settings import Limits, is_folder_tree
from agentshelf.storage import contents, history, tokens
from agentshelf.storage.store import open_store
from agentshelf.storage.trees.folder.changes import recover_folders
from tests.cluster import Cluster
from tests.faults.proxy import Proxy
from tests.faults.records import Change
from tests.faults.workload import REAL_FOLDER

_WAL_SEGMENT = 16 * 2**20


class Sqlite:
    def __init__(self, file):
        self.address = self.address_for_servers = str(file)

    @asynccontextmanager
    async def full_disk(self, servers, random):
        """No server can write past a random point of the log, which can be in the middle of a commit."""
        processes = [server.process.pid for server in servers]
        _limit_files(processes, random.randrange(Path(f"{self.address}-wal").stat().st_size + 1))
        yield
        _limit_files([server.process.pid for server in servers if server.process])


class Postgres:
    """A database of its own, which the servers reach through a proxy."""

    def __init__(self, cluster, proxy):
        self.cluster, self.proxy = cluster, proxy
        self.address = cluster.new_database()
        self.address_for_servers = self.address.replace(f":{cluster.port}/", f":{proxy.port}/")

    @classmethod
    @asynccontextmanager
    async def running(cls, cut_off):
        # With this setting a crash loses the latest commits, unless agentshelf overrides it as it should.
        with Cluster(synchronous_commit="off") as cluster:
            async with Proxy(cluster.port, cut_off).listening() as proxy:
                yield cls(cluster, proxy)

    @asynccontextmanager
    async def full_disk(self, servers, random):
        size = await asyncio.to_thread(random.choice([self._end_of_the_log, self._within_a_table]), random.random())
        await asyncio.to_thread(_limit_files, self._processes(), size, **self.cluster.user)
        yield
        await asyncio.to_thread(_limit_files, self._processes(), **self.cluster.user)
        await asyncio.to_thread(self.cluster.revive)

    def _end_of_the_log(self, share):
        """A limit that the log is about to reach, which crashes the database."""
        written = int(self.cluster.sql("SELECT pg_current_wal_insert_lsn() - '0/0'"))
        return min(written % _WAL_SEGMENT + int(share * 2**17), _WAL_SEGMENT - 1)

    def _within_a_table(self, share):
        """A limit that keeps a table from growing, which fails a statement. The log starts a new file, to stay below."""
        self.cluster.sql("SELECT pg_switch_wal()")
        return int((1 + share) / 2 * int(self.cluster.sql("SELECT pg_relation_size('revisions')", self.address)))

    def _processes(self):
        """The first comes first, so that none that it starts meanwhile is missed."""
        if self.cluster.process.poll() is None:
            yield (first := self.cluster.process.pid)
            yield from map(int, Path(f"/proc/{first}/task/{first}/children").read_text().split())


def _limit_files(processes, size="unlimited", **user):
    """It takes the `user` of the processes to do this. One that has ended meanwhile is passed over."""
    for process in processes:
        subprocess.run(["prlimit", f"--pid={process}", f"--fsize={size}:"], capture_output=True, cwd="/", **user)


async def make_tokens(address, agents):
    async with open_store(address, Limits()) as store:
        return {agent: (await tokens.create(store.database, agent))[1] for agent in agents}


async def read_changes(address):
    """Every change in the store, oldest first, with the whole text of each file before and after it."""
    async with open_store(address, Limits()) as store:
        # As every start does. The last servers may have been killed in the middle of a change.
        await recover_folders(store)
        rows = await store.database.fetch("SELECT id, author, reason FROM changes ORDER BY id")
        changes, files = [Change(*row) for row in rows], {}
        for change in changes:
            for revision in await history.of_change(store.database, change.number):
                mount = REAL_FOLDER if is_folder_tree(revision.tree) else revision.tree
                path = sys.intern(f"shared/{mount}/{revision.path}")
                data = await contents.bytes_of(store, store.database, revision)
                change.before[path] = files.get(path)
                change.after[path] = files[path] = None if data is None else sys.intern(data.decode())
        return changes


def read_disk(folder):
    """The text of each file in the real folder, by its path in a workspace."""
    files = [file for file in folder.rglob("*") if file.is_file()]
    return {f"shared/{REAL_FOLDER}/{file.relative_to(folder)}": file.read_text("utf-8") for file in files}
