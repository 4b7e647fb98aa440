"""The bridge: an MCP server on standard input and output that passes everything on to a running one."""

from agentshelf.server.bridge.handlers import serve_bridge
from agentshelf.server.bridge.upstream import Target

__all__ = ["Target", "serve_bridge"]
