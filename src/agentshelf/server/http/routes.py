"""The paths that the server answers."""

from agentshelf.remote.calls import NEEDED_TOOLS

MCP = "/mcp"
SSE = "/sse"
MESSAGES = "/messages"
API = tuple(f"/api/{call}" for call in NEEDED_TOOLS)
HEALTH = "/health"
READINESS = "/readiness"

NEED_A_TOKEN = (MCP, SSE, MESSAGES, *API)
ALL = (*NEED_A_TOKEN, HEALTH, READINESS)
