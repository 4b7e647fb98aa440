"""Answering a tool call whose token cannot be looked up, because the store is away.

Clients show a tool's error to the model, which can then try again. Many clients take a 503 for the end of the server.
"""

import mcp_types as types
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.server import log
from agentshelf.server.http import routes
from agentshelf.server.http.body import read_body
from agentshelf.server.http.responses import json_response
from agentshelf.server.http.sse import SseTransport
from agentshelf.tools import answers

# Small, because the sender may be anyone.
_BODY_BYTES = 256 * 1024


async def answer_tool_call(request: Request, error: ShelfError, sse: SseTransport) -> Response:
    """Answer with `error` as the tool's error. For any request but a small tool call, raise it again."""
    route = request.scope["path"]
    if request.method != "POST" or route not in (routes.MCP, routes.MESSAGES):
        raise error
    try:
        call = types.JSONRPCRequest.model_validate_json(await read_body(request, _BODY_BYTES))
    except (HTTPException, ValueError):
        raise error from None
    if call.method != "tools/call":
        raise error

    log.record(route=route, outcome=error.code, why=error.message)
    result = types.CallToolResult(content=[types.TextContent(text=answers.failure(error).text)], is_error=True)
    reply = types.JSONRPCResponse(jsonrpc="2.0", id=call.id, result=result.model_dump(by_alias=True, exclude_none=True))
    if route == routes.MESSAGES:
        return await sse.reply_without_token(request, reply)
    return json_response(reply.model_dump())
