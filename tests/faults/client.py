"""An MCP client that writes down each call and its outcome, and connects again when its server is back."""

import asyncio
import time
from contextlib import suppress

import anyio
import httpx2
import mcp
from mcp.shared.exceptions import MCPError

from tests.faults.records import ACKNOWLEDGED, REFUSED, TROUBLE, Call
from tests.faults.workload import PATHS, TOOLS, Workload
from tests.rig import Answer

_IN_DOUBT = "may or may not have been made"
_PAUSE_SECONDS = 0.05


class _ServerGoneError(Exception):
    pass


class Client:
    """`calls` is the list that all clients add to."""

    def __init__(self, name, server, era, random, calls):
        self.name, self.server, self.calls = name, server, calls
        self._era, self._workload = era, Workload(self, random)
        self._count = 0
        self.pending = None
        self.last_change_started = 0.0

    @property
    def next_tag(self):
        return f"<{self.name}-{self._count + 1}>"

    async def work(self, finishing):
        """Work until `finishing` is set, and then read every file a last time."""
        while True:
            self._process = await self.server.running()
            try:
                async with mcp.Client(self.server.transport(self.name), mode=self._era, cache=None) as self._session:
                    await self._session.list_tools()
                    while not finishing.is_set():
                        await self._workload.step()
                    for path in PATHS:
                        await self._workload.read(path)
                    return
            # The SDK raises the last of these if a cancelled call's answer comes while its session closes.
            except* (_ServerGoneError, MCPError, httpx2.TransportError, anyio.BrokenResourceError):
                await asyncio.sleep(_PAUSE_SECONDS)

    async def call(self, action, text=None, /, **arguments):
        """The record of a call, and its answer if it succeeded."""
        if self._process is not self.server.process:
            raise _ServerGoneError
        call = Call(self.next_tag, self.name, action, arguments, text, time.monotonic())
        self._count += 1
        self.calls.append(call)
        self.pending, answer = call, None
        try:
            with anyio.CancelScope() as self._scope, suppress(MCPError):
                reason = {"reason": call.tag} if call.writes else {}
                answer = Answer(await self._session.call_tool(TOOLS[action], arguments | reason))
                self._note(call, answer)
        finally:
            self.pending, call.ended = None, time.monotonic()
        if call.code in TROUBLE:
            await asyncio.sleep(_PAUSE_SECONDS)
        return call, answer if call.outcome == ACKNOWLEDGED else None

    def cancel(self):
        """Give up on the pending call, which the SDK tells the server."""
        self._scope.cancel()

    def _note(self, call, answer):
        call.code, call.message, call.change = answer.code, answer.error.get("message", ""), answer.head.get("change")
        if _IN_DOUBT not in call.message:
            call.outcome = REFUSED if call.code else ACKNOWLEDGED
        if call.change:
            self.last_change_started = call.started
