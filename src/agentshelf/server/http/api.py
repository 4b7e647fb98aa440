"""The JSON API, at /api/CALL. The body holds a call's arguments, and the response what it returned."""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agentshelf.config.settings import NAME_LENGTH, Limits
from agentshelf.errors import Code, ShelfError
from agentshelf.internal import api, callers
from agentshelf.offload import offload
from agentshelf.offload.pacing import paced
from agentshelf.remote import wire
from agentshelf.server import log, waits
from agentshelf.server.http.auth import Auth
from agentshelf.server.http.delivery import until_hang_up
from agentshelf.server.http.revocation import read_body_unless_revoked, stream_until_revoked
from agentshelf.server.http.servers import AgentServers
from agentshelf.text.display import one_line
from agentshelf.workspace import Workspace

_STATUSES: dict[Code, int] = {
    "read_only": 403,
    "denied": 403,
    "not_found": 404,
    "exists": 409,
    "conflict": 409,
    "too_large": 413,
    "storage": 500,
    "unavailable": 503,
    "busy": 503,
}
_READS = ("read_file", "read_text", "read_bytes")

logger = logging.getLogger(__name__)


class ApiEndpoint:
    """The ASGI endpoint of every call. The last name in the path says which it is."""

    def __init__(self, servers: AgentServers, auth: Auth, limits: Limits, stopping: asyncio.Event) -> None:
        self._servers = servers
        self._auth = auth
        self._body_bytes = limits.largest_body
        self._stopping = stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        name = scope["path"].rpartition("/")[2]
        try:
            body = await read_body_unless_revoked(request, self._auth, self._body_bytes)
            workspace = self._workspace_for(request)
            arguments = await offload(len(body), api.read_call, workspace, name, body)
        except ShelfError as error:
            log.record(agent=request.state.caller.agent.name, tool=name, outcome=error.code)
            await _failure(error)(scope, receive, send)
            return
        caller, answer = request.state.caller, partial(self._answer, request, workspace, name, arguments)
        async with until_hang_up(receive):
            if arguments.get(waits.WAIT):
                with caller.allowance.stream():
                    await stream_until_revoked(request, self._auth, answer, send)
            elif name in _READS:
                await caller.allowance.reads.deliver(answer, send, partial(self._auth.check_again, caller))
            else:
                await answer(send)

    def _workspace_for(self, request: Request) -> Workspace:
        """The token's workspace, with the client and the project that the query names."""
        caller = request.state.caller
        workspace = self._servers.workspace(caller.agent)
        program = request.headers.get("user-agent", "").partition("/")[0]
        client = request.query_params.get("client") or caller.client or program
        workspace = callers.through_client(workspace, one_line(client[:NAME_LENGTH]) or None)
        return callers.in_project(workspace, request.query_params.get("project"))

    async def _answer(
        self, request: Request, workspace: Workspace, name: str, arguments: dict[str, Any], send: Send
    ) -> None:
        async def run(given: Mapping[str, object]) -> object:
            return await api.FUNCTIONS[name](workspace, **given)

        agent = request.state.caller.agent.name
        with log.Call(agent, name, arguments.get("path")) as call:
            try:
                if arguments.get(waits.WAIT):
                    result = await waits.call_until(self._stopping, run, arguments)
                else:
                    result = await paced(agent, partial(run, arguments), has_had_turn=request.state.has_had_turn)
                response = Response(wire.write_result(result), media_type="application/json")
                call.outcome = "ok"
            except ShelfError as error:
                response, call.outcome = _failure(error), error.code
            except Exception:
                logger.exception("%s failed", name)
                message = "The server met a fault of its own, which is in its log. Check the file before you try again."
                response, call.outcome = _failure(ShelfError("storage", message)), "storage"
        await response(request.scope, request.receive, send)


def _failure(error: ShelfError) -> Response:
    return Response(wire.write(error), _STATUSES.get(error.code, 400), media_type="application/json")
