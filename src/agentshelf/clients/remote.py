"""Single requests to a running server. Importing the SDK would take longer than all the rest of a hook."""

import json
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.request import Request

from agentshelf.clients.servers import Remote
from agentshelf.config.server_url import stateless_route
from agentshelf.errors import Code, ShelfError
from agentshelf.remote.connection import BRIEF_SECONDS, opener_for

PROTOCOL_VERSION = "2025-11-25"

_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": PROTOCOL_VERSION,
}
_MOST_BYTES = 2**20


def call(remote: Remote, name: str, arguments: Mapping[str, object]) -> tuple[dict[str, Any], str]:
    """Call a tool, and return its answer's parsed line of JSON and its body. Any failure raises `ShelfError`."""
    result = _request(remote, "tools/call", {"name": name, "arguments": arguments})
    try:
        line, _, body = result["content"][0]["text"].partition("\n")
        head = json.loads(line)
        if not head["ok"]:
            code: Code = "bad_argument" if head["error"].get("code") == "bad_argument" else "unavailable"
            raise ShelfError(code, f"{remote.url} says: {head['error']['message']}")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _not_agentshelf(remote) from None
    return head, body


def count_tools(remote: Remote) -> int:
    result = _request(remote, "tools/list", {})
    try:
        return len(result["tools"])
    except (LookupError, TypeError):
        raise _not_agentshelf(remote) from None


def _request(remote: Remote, method: str, params: Mapping[str, object]) -> Any:
    """The result of one request. The code of the error is `denied` if the server wants another token."""
    url = stateless_route(remote.url)
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    request = Request(url, json.dumps(message).encode(), _HEADERS)
    if remote.token:
        request.add_header("Authorization", f"Bearer {remote.token}")
    try:
        with opener_for(url).open(request, timeout=BRIEF_SECONDS) as response:
            if response.status == 401:
                raise ShelfError("denied", f"{url} answered with status 401. Check the token.")
            if response.status >= 300:
                fix = "Check the address, and the server's log."
                raise ShelfError("unavailable", f"{url} answered with status {response.status}. {fix}")
            return json.loads(response.read(_MOST_BYTES))["result"]
    except (OSError, HTTPException) as error:
        why = getattr(error, "reason", error)
        raise ShelfError("unavailable", f"{url} cannot be reached ({why}). Check that it is running.") from None
    except (ValueError, LookupError, TypeError):
        raise _not_agentshelf(remote) from None


def _not_agentshelf(remote: Remote) -> ShelfError:
    return ShelfError("unavailable", f"{remote.url} does not answer as agentshelf does. Check the address.")
