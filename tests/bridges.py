"""A bridge in the tests' own process, and a TCP proxy on loopback to put between a bridge and its server."""

import asyncio
from contextlib import asynccontextmanager, suppress

import anyio

from agentshelf.server.bridge import Target
from agentshelf.server.bridge.handlers import build_bridge
from agentshelf.server.bridge.offer import Offer
from agentshelf.server.bridge.upstream import open_upstream


@asynccontextmanager
async def bridge_to(url, token, folder, project=None):
    """The bridge's MCP server, for the SDK's client to reach in memory."""
    target = Target(f"{url}/mcp", token, project)
    async with open_upstream(target) as upstream, anyio.create_task_group() as tasks:
        yield build_bridge(upstream, Offer(upstream, target, folder), tasks, asyncio.Event())
        tasks.cancel_scope.cancel()


class Line:
    """A proxy that can fail. It starts out closed, as if the server were away.

    `fate` is asked about each request, with its bytes, and returns one of these:

    - None: it goes through.
    - "before", "within" or "after": the connection is cut before the request, in it, or once the server has answered.
    - "answer": the connection is cut in the middle of the answer.
    - "late": the connection is cut, and the request is delivered all the same, a little later.
    - "silence": nothing more happens.
    - Bytes: these are the answer, and the server hears nothing.
    """

    def __init__(self, server_url):
        self._server_port = int(server_url.rpartition(":")[2])
        self._port, self._listener, self._links = 0, None, set()
        self._late = []
        self.fate = lambda request: None

    @classmethod
    async def to(cls, shelf, web):
        line = cls(web.url)
        await line.open()
        await line.close()
        shelf.stack.push_async_callback(line.close)
        return line

    async def open(self):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", self._port)
        self._port = self._listener.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"

    async def close(self):
        self._listener.close()
        for link in self._links:
            link.cancel()
        await asyncio.gather(*self._links, return_exceptions=True)

    async def finish_late_requests(self):
        await asyncio.gather(*self._late)

    async def _serve(self, from_bridge, to_bridge):
        self._links.add(task := asyncio.current_task())
        to_server = None
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                from_server, to_server = await asyncio.open_connection("127.0.0.1", self._server_port)
                while await self._pass_one(from_bridge, to_bridge, from_server, to_server):
                    pass
        finally:
            to_bridge.close()
            if to_server:
                to_server.close()
            self._links.remove(task)

    async def _pass_one(self, from_bridge, to_bridge, from_server, to_server):
        """Pass on one request and its answer. Returns whether the connection lives on."""
        request = await _read_message(from_bridge)
        fate = self.fate(request)
        if isinstance(fate, bytes):
            to_bridge.write(fate)
            return False
        if fate == "before":
            return False
        if fate == "within":
            to_server.write(request[:-10])
            return False
        if fate == "silence":
            await from_bridge.read()
            return False
        if fate == "late":
            self._late.append(asyncio.current_task())
            to_bridge.close()
            await asyncio.sleep(0.02)
        to_server.write(request)
        answer = await _read_message(from_server)
        if fate == "answer":
            to_bridge.write(answer[:-10])
        if fate:
            return False
        to_bridge.write(answer)
        if b"text/event-stream" in answer.partition(b"\r\n\r\n")[0]:
            while data := await from_server.read(2**16):
                to_bridge.write(data)
        return True


async def _read_message(stream):
    """An HTTP message. Of a stream, only the head."""
    head = await stream.readuntil(b"\r\n\r\n")
    length = head.lower().partition(b"content-length:")[2].partition(b"\r\n")[0]
    return head + await stream.readexactly(int(length or 0))
