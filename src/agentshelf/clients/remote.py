"""One call to a running server. Importing the SDK would take longer than all the rest of a hook."""

import json
import re
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from agentshelf.clients.servers import Remote
from agentshelf.errors import ShelfError

_SECONDS = 15
_MOST_BYTES = 2**20


def call(remote: Remote, name: str, arguments: Mapping[str, object]) -> tuple[dict[str, Any], str]:
    """The answer's line of JSON, and its body."""
    # A server that speaks SSE has the stateless route beside it, which needs no handshake.
    parts = urlsplit(remote.url)
    url = parts._replace(path=re.sub(r"/sse/?$", "/mcp", parts.path)).geturl()
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    request = Request(url, json.dumps(message).encode(), headers | {"MCP-Protocol-Version": "2025-11-25"})
    if remote.token:
        request.add_unredirected_header("Authorization", f"Bearer {remote.token}")
    try:
        with build_opener(ProxyHandler({} if remote.on_loopback else None)).open(request, timeout=_SECONDS) as response:
            line, _, body = json.loads(response.read(_MOST_BYTES))["result"]["content"][0]["text"].partition("\n")
        head = json.loads(line)
        if not head["ok"]:
            raise ShelfError("unavailable", f"{url} says: {head['error']['message']}")
    except HTTPError as error:
        error.close()
        fix = "Check the token." if error.code == 401 else "Check the address, and the server's log."
        raise ShelfError("unavailable", f"{url} answered with status {error.code}. {fix}") from None
    except (OSError, HTTPException) as error:
        why = getattr(error, "reason", error)
        raise ShelfError("unavailable", f"{url} cannot be reached ({why}). Check that it is running.") from None
    except (ValueError, LookupError, TypeError):
        raise ShelfError("unavailable", f"{url} does not answer as agentshelf does. Check the address.") from None
    return head, body
