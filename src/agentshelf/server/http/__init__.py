"""Serving every agent over HTTP, from one process."""

import asyncio
import socket

from agentshelf.server.http.app import App
from agentshelf.server.http.gate import Gate
from agentshelf.server.shutdown import GRACE_SECONDS
from agentshelf.store import Store
from agentshelf.web import listen, serve, url_of

__all__ = ["listen", "serve_http", "url_of"]


async def serve_http(listener: socket.socket, store: Store, gate: Gate, stopping: asyncio.Event) -> None:
    """Serve until `stopping` is set, and then until the calls in flight have their answers."""
    await serve(listener, App(store, gate, stopping), stopping, GRACE_SECONDS)
