"""Knowing a client's name on /mcp in the revisions that give it only once, in the handshake.

A client must send back the `Mcp-Session-Id` that its handshake was answered with. So that header holds the name, and
the server still keeps no session.
"""

import base64
import json
import secrets
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Send

from agentshelf.config.settings import NAME_LENGTH

_HEADER = "mcp-session-id"
_MOST_HANDSHAKE_BYTES = 64 * 1024


def send_with_name(body: bytes, send: Send) -> Send:
    """`send`, which adds the header if `body` is a handshake."""
    name = _name_in_handshake(body)
    if not name:
        return send
    # Clients and proxies take it for granted that no two ids are the same.
    session_id = f"{secrets.token_hex(16)}.{base64.urlsafe_b64encode(name.encode(errors='replace')).decode()}"

    async def send_with_header(message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] == 200:
            MutableHeaders(scope=message)[_HEADER] = session_id
        await send(message)

    return send_with_header


def name_of_client(request: Request) -> str | None:
    """The name that a request's client gave in its handshake or, failing that, when it was given its grant."""
    name = None
    with suppress(ValueError):
        name = base64.urlsafe_b64decode(request.headers.get(_HEADER, "").partition(".")[2]).decode()[:NAME_LENGTH]
    return name or request.state.caller.client


def _name_in_handshake(body: bytes) -> str | None:
    if len(body) > _MOST_HANDSHAKE_BYTES or b'"initialize"' not in body:
        return None
    with suppress(ValueError, RecursionError):
        match json.loads(body):
            case {"method": "initialize", "params": {"clientInfo": {"name": str(name)}}}:
                return name[:NAME_LENGTH]
    return None
