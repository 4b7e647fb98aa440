"""The MCP server of each agent."""

import asyncio
from typing import Any

from mcp.server import Server

from agentshelf.config.settings import Agent
from agentshelf.server.handlers import build_server
from agentshelf.server.http.recent import Recent
from agentshelf.shelf import Shelf
from agentshelf.workspace import Workspace


class AgentServers:
    """Builds an agent's server when it calls, and keeps it while it goes on calling."""

    def __init__(self, shelf: Shelf, stopping: asyncio.Event) -> None:
        self._shelf = shelf
        self._stopping = stopping
        self._servers: Recent[tuple[str, bool], Server[Any]] = Recent()
        self._workspaces: Recent[str, Workspace] = Recent()

    def workspace(self, agent: Agent) -> Workspace:
        """Kept as the servers are, since making one compiles the agent's policy."""
        return self._workspaces.get(agent.name, lambda: self._shelf.workspace(agent.name))

    def get(self, agent: Agent, *, connected: bool) -> Server[Any]:
        """`connected` is whether the transport keeps a connection open, as for `build_server`."""

        def build() -> Server[Any]:
            return build_server(self.workspace(agent), connected=connected, stopping=self._stopping)

        return self._servers.get((agent.name, connected), build)
