"""The paths that the server answers."""

from agentshelf.remote.calls import NEEDED_TOOLS

MCP = "/mcp"
SSE = "/sse"
MESSAGES = "/messages"
API = tuple(f"/api/{call}" for call in NEEDED_TOOLS)
HEALTH = "/health"
READINESS = "/readiness"

RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
SERVER_METADATA = "/.well-known/oauth-authorization-server"
REGISTER = "/register"
AUTHORIZE = "/authorize"
CONSENT = "/consent"
TOKEN = "/token"
REVOKE = "/revoke"

NEED_A_TOKEN = (MCP, SSE, MESSAGES, *API)
ALL = (*NEED_A_TOKEN, HEALTH, READINESS, REGISTER, AUTHORIZE, CONSENT, TOKEN, REVOKE)
