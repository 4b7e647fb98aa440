"""MCP clients: changing their configs so that they use agentshelf, and trying the result."""

from agentshelf.clients.catalog import CLIENTS, Client, ClientName, HookClientName

__all__ = ["CLIENTS", "Client", "ClientName", "HookClientName"]
