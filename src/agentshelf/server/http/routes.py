"""The paths that the server answers."""

MCP = "/mcp"
SSE = "/sse"
MESSAGES = "/messages"
HEALTH = "/health"
READINESS = "/readiness"

NEED_A_TOKEN = (MCP, SSE, MESSAGES)
ALL = (*NEED_A_TOKEN, HEALTH, READINESS)
