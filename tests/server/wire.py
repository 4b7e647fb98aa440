"""The protocol without the SDK's client, and servers in processes of their own."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, suppress

from tests import forks
from tests.rig import http_client

PATIENCE = 30
"""Seconds after which something awaited is taken never to come."""

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "tests", "version": "1"}}
ENVELOPE = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
LISTEN_HEADERS = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "subscriptions/listen"}


def request(method, number=1, /, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def call(tool, number=1, /, **arguments):
    return request("tools/call", number, name=tool, arguments=arguments)


def listen(*uris):
    return request("subscriptions/listen", notifications={"resourceSubscriptions": uris}, _meta=ENVELOPE)


def head_of(reply):
    """The line of JSON in a tool's answer."""
    return json.loads(reply["result"]["content"][0]["text"].partition("\n")[0])


async def begin_post(shelf, web, token, framing):
    """Send the head of a request, and leave its body to the test."""
    reader, writer = await asyncio.open_connection("127.0.0.1", int(web.url.rpartition(":")[2]))
    shelf.stack.callback(writer.close)
    head = f"Host: localhost\r\nAccept: */*\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n{framing}"
    writer.write(f"POST /mcp HTTP/1.1\r\n{head}\r\n\r\n".encode())
    return reader, writer


class Events:
    """The data of the events on a stream."""

    def __init__(self, response):
        self.response, self.lines = response, response.aiter_lines()

    async def next(self):
        """None once the stream has ended in good order."""
        async with asyncio.timeout(PATIENCE):
            async for line in self.lines:
                if line.startswith("data: "):
                    return json.loads(line[6:]) if line[6] == "{" else line[6:]
        return None


class Caller:
    """Plain HTTP, with one token or none."""

    def __init__(self, shelf, url, token=None):
        headers = {"Accept": "application/json, text/event-stream"}
        self.http = http_client(base_url=url, headers=headers | ({"Authorization": f"Bearer {token}"} if token else {}))
        self._stack = shelf.stack
        shelf.stack.push_async_callback(self.http.aclose)

    async def post(self, message=None, path="/mcp", **headers):
        return await self.http.post(path, json=message or request("ping"), headers=headers)

    async def status(self, message=None, path="/mcp", **headers):
        return (await self.post(message, path, **headers)).status_code

    async def stream(self, kind):
        """Open a stream and, if it is let in, read its first event."""
        if kind == "sse":
            opening = self.http.stream("GET", "/sse")
        else:
            opening = self.http.stream("POST", "/mcp", json=listen("agentshelf://context"), headers=LISTEN_HEADERS)
        events = Events(await self._stack.enter_async_context(opening))
        self._stack.push_async_callback(events.lines.aclose)
        events.first = await events.next()
        return events

    async def session(self):
        """An SSE stream that is past its handshake. Its `first` event is where to post."""
        events = await self.stream("sse")
        await self.post(request("initialize", 0, **HELLO), events.first)
        assert "result" in await events.next()
        return events


class Process:
    """`agentshelf serve`, with what it has written to standard error so far in `log`."""

    may_fork = True

    def __init__(self, process):
        self.process, self.log = process, ""

    @classmethod
    async def start(cls, shelf, *flags, **env):
        server = cls(await forks.start(["serve", *flags], shelf.env | env, may_fork=cls.may_fork))
        shelf.stack.push_async_callback(server.kill)
        return server

    @classmethod
    async def http(cls, shelf, *flags, **env):
        server = await cls.start(shelf, "--http", "--port", "0", *flags, **env)
        server.url = (await server.logs(r"(http://\S+)/mcp"))[1]
        return server

    @classmethod
    async def stdio(cls, shelf):
        server = await cls.start(shelf, "--agent", "ann")
        await server.ask(request("initialize", 0, **HELLO))
        return server

    def send(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self):
        return json.loads(await asyncio.wait_for(self.process.stdout.readline(), PATIENCE))

    async def ask(self, message):
        self.send(message)
        return await self.receive()

    async def logs(self, pattern):
        while not (found := re.search(pattern, self.log)):
            line = await asyncio.wait_for(self.process.stderr.readline(), PATIENCE)
            assert line, self.log
            self.log += line.decode()
        return found

    async def ended(self):
        """The exit status, once there is one. Standard input stays open until then."""
        async with asyncio.timeout(PATIENCE):
            out, log = await asyncio.gather(self.process.stdout.read(), self.process.stderr.read())
            self.out, self.log = out.decode(), self.log + log.decode()
            self.process.stdin.close()
            return await self.process.wait()

    async def kill(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                self.process.kill()
        await self.ended()


class NewPython(Process):
    """One that is never forked, so that it starts and ends just as a user's does."""

    may_fork = False


@asynccontextmanager
async def writes_held(shelf):
    """While this is open, every other writer of the store waits."""
    async with (await shelf.view()).store.database.transaction(["agents/ann"]):
        yield
