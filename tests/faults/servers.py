"""Server processes that can be killed and started again, and the way to each for a client."""

import asyncio
import re
import sys
from contextlib import asynccontextmanager, suppress

import anyio
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from tests import forks
from tests.faults import sabotage
from tests.rig import http_client

_PIPES = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}


class Server:
    """`process` is None from a kill until the next start. `log` has the lines that all of its processes wrote."""

    def __init__(self, name, arguments, env, sabotaged_by):
        self.name, self._arguments, self._env, self._sabotaged_by = name, arguments, env, sabotaged_by
        self.process, self.log = None, []
        self.has_ended_by_itself = False
        self._ready = asyncio.Event()

    async def start(self):
        if self._sabotaged_by:
            command = [sys.executable, sabotage.__file__, self._sabotaged_by, *self._arguments]
            self.process = await asyncio.create_subprocess_exec(*command, env=self._env, **_PIPES)
        else:
            self.process = await forks.start(self._arguments, self._env)
        self._logging = asyncio.create_task(self._keep_log(self.process))

    async def running(self):
        while not self._ready.is_set():
            await self._ready.wait()
        return self.process

    async def kill(self):
        if process := self.process:
            self.process = None
            self._ready.clear()
            with suppress(ProcessLookupError):
                process.kill()
            await self._logging
            process.stdin.close()
            await process.wait()

    async def _keep_log(self, process):
        # Through a pipe, as a limit on the size of files would cut a log file short.
        async for line in process.stderr:
            self.log.append(line.decode(errors="replace"))
            if process is self.process:
                self._heard(self.log[-1])
        if process is self.process:
            self.has_ended_by_itself = True

    def _heard(self, line):
        pass


class HttpServer(Server):
    """A replica for many agents, on a free port of loopback. Those in `over_sse` use the older transport."""

    def __init__(self, name, env, sabotaged_by, tokens, over_sse):
        super().__init__(name, ["serve", "--http", "--host", "127.0.0.1", "--port", "0"], env, sabotaged_by)
        self._tokens, self._over_sse = tokens, over_sse

    def _heard(self, line):
        if found := re.match(r"Serving MCP at (\S+)/mcp", line):
            self._url = found[1]
            self._ready.set()

    @asynccontextmanager
    async def transport(self, agent):
        headers = {"Authorization": f"Bearer {self._tokens[agent]}"}
        if agent in self._over_sse:
            async with sse_client(f"{self._url}/sse", headers, httpx_client_factory=http_client) as streams:
                yield streams
        else:
            async with (
                http_client(headers=headers) as client,
                streamable_http_client(f"{self._url}/mcp", http_client=client) as streams,
            ):
                yield streams


class StdioServer(Server):
    """One agent's own server. The SDK's transport would start the process itself, and not say which it is."""

    def __init__(self, agent, env, sabotaged_by):
        super().__init__(agent, ["serve", "--agent", agent], env, sabotaged_by)

    async def start(self):
        await super().start()
        self._ready.set()

    @asynccontextmanager
    async def transport(self, agent):
        process = self.process
        to_client, incoming = anyio.create_memory_object_stream()
        outgoing, from_client = anyio.create_memory_object_stream()

        async def receive():
            with to_client, suppress(anyio.BrokenResourceError):
                while (line := await process.stdout.readline()).endswith(b"\n"):
                    await to_client.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))

        async def send():
            async for sent in from_client:
                if process is self.process:
                    process.stdin.write(f"{sent.message.model_dump_json(by_alias=True, exclude_unset=True)}\n".encode())

        with to_client, incoming, outgoing, from_client:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(receive)
                tasks.start_soon(send)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
