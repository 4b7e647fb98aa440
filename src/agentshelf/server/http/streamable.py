"""The Streamable HTTP transport, at /mcp. It keeps no sessions, so any replica can answer any request."""

from functools import partial

import mcp_types as types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agentshelf.config.settings import Limits
from agentshelf.errors import ShelfError
from agentshelf.server import waits
from agentshelf.server.http.auth import Auth
from agentshelf.server.http.body import replay
from agentshelf.server.http.client_names import name_of_client, send_with_name
from agentshelf.server.http.delivery import is_read, until_hang_up
from agentshelf.server.http.responses import RETRY_SOON, json_response, log_refusal
from agentshelf.server.http.revocation import read_body_unless_revoked, stream_until_revoked
from agentshelf.server.http.servers import AgentServers


class StreamableTransport:
    """The ASGI endpoint that hands a request to the SDK's transport."""

    def __init__(self, servers: AgentServers, auth: Auth, limits: Limits) -> None:
        self._servers = servers
        self._auth = auth
        self._body_bytes = limits.largest_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        # The header can be trusted: the SDK refuses a request whose body names another method.
        if request.headers.get("mcp-method") == "subscriptions/listen":
            with request.state.caller.allowance.stream():
                body = await read_body_unless_revoked(request, self._auth, self._body_bytes)
                await stream_until_revoked(request, self._auth, partial(self._answer, request, body), send)
        else:
            try:
                body = await read_body_unless_revoked(request, self._auth, self._body_bytes)
            except ShelfError as error:
                if error.code != "busy":
                    raise
                await _too_many_large_requests(request, error)(scope, receive, send)
                return
            caller, answer = request.state.caller, partial(self._answer, request, body)
            async with until_hang_up(receive):
                if waits.asks_to_wait(body):
                    with caller.allowance.stream():
                        await stream_until_revoked(request, self._auth, answer, send)
                elif is_read(body):
                    await caller.allowance.reads.deliver(answer, send, partial(self._auth.check_again, caller))
                else:
                    await answer(send)

    async def _answer(self, request: Request, body: bytes, send: Send) -> None:
        server = self._servers.get(request.state.caller.agent, connected=False)
        request.state.client_name = name_of_client(request)
        # No state outlives a request, so each has a transport of its own, which ends with it.
        transport = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=self._body_bytes
        )
        async with transport.run():
            await transport.handle_request(request.scope, replay(body, request.receive), send_with_name(body, send))


def _too_many_large_requests(request: Request, error: ShelfError) -> Response:
    """A JSON-RPC error, since the SDK's client passes on the message of no other refusal."""
    log_refusal(request, HTTPException(429, error.message))
    details = types.ErrorData(code=types.INTERNAL_ERROR, message=error.message)
    reply = types.JSONRPCError(jsonrpc="2.0", id=None, error=details)
    return json_response(reply.model_dump(exclude_unset=True), 429, RETRY_SOON)
