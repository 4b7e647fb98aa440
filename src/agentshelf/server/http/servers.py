"""The MCP server of each agent."""

import asyncio
from typing import Any

from mcp.server import Server

from agentshelf.config.settings import Agent
from agentshelf.server.handlers import build_server
from agentshelf.shelf import Shelf


class AgentServers:
    """Builds an agent's server at its first request, and keeps it."""

    def __init__(self, shelf: Shelf, stopping: asyncio.Event) -> None:
        self._shelf = shelf
        self._stopping = stopping
        self._servers: dict[tuple[str, bool], Server[Any]] = {}

    def get(self, agent: Agent, *, connected: bool) -> Server[Any]:
        """`connected` is whether the transport keeps a connection open, as for `build_server`."""
        key = (agent.name, connected)
        if key not in self._servers:
            workspace = self._shelf.workspace(agent.name)
            self._servers[key] = build_server(workspace, connected=connected, stopping=self._stopping)
        return self._servers[key]
