"""Answering a tool call whose token cannot be looked up, as the store is away.

Clients show a model a tool's error, which tells it to try again. Many take a 503 for the end of the server.
"""

import mcp_types as types

from agentshelf.errors import ShelfError
from agentshelf.server.http.exchange import Exchange, Refusal
from agentshelf.tools import answers

# The sender may be anyone.
_BODY_BYTES = 256 * 1024


async def reply_to(exchange: Exchange, error: ShelfError) -> types.JSONRPCResponse:
    """Raises `error` again for any request but a tool call of modest size."""
    try:
        exchange.require("POST")
        request = types.JSONRPCRequest.model_validate_json(await exchange.read_body(_BODY_BYTES))
    except (Refusal, ValueError):
        raise error from None
    if request.method != "tools/call":
        raise error
    result = types.CallToolResult(content=[types.TextContent(text=answers.failure(error).text)], is_error=True)
    return types.JSONRPCResponse(
        jsonrpc="2.0", id=request.id, result=result.model_dump(by_alias=True, exclude_none=True)
    )
