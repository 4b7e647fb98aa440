"""A TCP proxy on loopback between the servers and PostgreSQL, which can cut a connection at a COMMIT."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress

_REASON = re.compile(rb"<[a-z]+-\d+>(?=[^ ])")
"""A call's tag as its reason. In a file's text a space follows it."""
_COMMIT = b"COMMIT\0"
_IDLE = b"Z\0\0\0\x05I"
"""The database's message that it is ready, and in no transaction."""
_LATE_SECONDS = 0.3


class Proxy:
    """`cut_off` is told the tag of each call whose connection ends in the middle of its transaction."""

    def __init__(self, database_port, cut_off):
        self._database_port, self._cut_off = database_port, cut_off
        self._cut, self._links = None, set()
        self.is_shut = False
        """While this is set, no new connection gets through."""

    @asynccontextmanager
    async def listening(self):
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0) as listener:
            self.port = listener.sockets[0].getsockname()[1]
            try:
                yield self
            finally:
                listener.close()
                await self.drop_all()

    async def cut_a_commit(self, how, *, then_shut=False):
        """Cut the next COMMIT of a client's change, and return once that is done.

        It is lost on its way if `how` is "before", and its answer is if "after". A "late" one is held up until the
        server has had time to ask what became of it, and then delivered.
        """
        done = asyncio.Event()
        self._cut = how, then_shut, done
        await done.wait()

    async def drop_all(self):
        for link in self._links:
            link.cancel()
        await asyncio.gather(*self._links, return_exceptions=True)

    async def _serve(self, from_server, to_server):
        self._links.add(task := asyncio.current_task())
        try:
            with suppress(OSError, asyncio.CancelledError):
                if not self.is_shut:
                    database = await asyncio.open_connection("127.0.0.1", self._database_port)
                    await self._relay(_Link(from_server, to_server, *database))
        finally:
            to_server.close()
            self._links.remove(task)

    async def _relay(self, link):
        answers = asyncio.create_task(link.pass_answers())
        try:
            while data := await link.from_server.read(2**16):
                link.tags.update(tag.decode() for tag in _REASON.findall(data))
                if self._cut and link.tags and data.endswith(_COMMIT):
                    (how, self.is_shut, done), self._cut = self._cut, None
                    try:
                        return await link.cut(how, data)
                    finally:
                        done.set()
                link.to_database.write(data)
        finally:
            answers.cancel()
            link.to_database.close()
            for tag in link.tags:
                self._cut_off(tag)


class _Link:
    """One connection. `tags` are those of the changes that share the transaction which is under way on it."""

    def __init__(self, from_server, to_server, from_database, to_database):
        self.from_server, self.to_server = from_server, to_server
        self.from_database, self.to_database = from_database, to_database
        self.tags, self._is_cut, self._answered = set(), False, asyncio.Event()

    async def pass_answers(self):
        with suppress(OSError):
            while (data := await self.from_database.read(2**16)) and not self._is_cut:
                self.to_server.write(data)
                if data.endswith(_IDLE):
                    self.tags.clear()
        self._answered.set()
        self.to_server.close()

    async def cut(self, how, commit):
        self._is_cut = True
        if how == "late":
            self.to_server.close()
            await asyncio.sleep(_LATE_SECONDS)
        if how != "before":
            self.to_database.write(commit)
            await self._answered.wait()
