"""Serving every agent over HTTP, from one process."""

import asyncio
import errno
import ipaddress
import logging
import os
import socket
from contextlib import AbstractContextManager, nullcontext

import uvicorn

from agentshelf.errors import ShelfError, UsageError
from agentshelf.server.http.app import App
from agentshelf.server.http.gate import Gate
from agentshelf.server.shutdown import GRACE_SECONDS
from agentshelf.store import Store

# Longer than proxies keep an idle connection, so that none sends a request down one that is just being closed.
_IDLE_SECONDS = 125
_CANNOT_LISTEN = {
    errno.EADDRINUSE: "the port is in use. Stop what is using it, or choose another --port",
    errno.EACCES: "this user may not use that port. Choose another --port",
    errno.EADDRNOTAVAIL: "this machine does not have that address. Choose another --host",
}


def listen(host: str, port: int, *, loopback_only: bool = False) -> socket.socket:
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
    except (OSError, UnicodeError):
        raise UsageError(f"--host {host} is not an address. Give one of this machine's, or 0.0.0.0 for all.") from None
    # Of a name with both kinds of address, such as localhost, every client can reach the IPv4 one.
    family, kind, protocol, _, address = min(found, key=lambda candidate: candidate[0] != socket.AF_INET)
    if loopback_only and not ipaddress.ip_address(address[0]).is_loopback:
        raise UsageError(f"--no-auth would open the files to all who can reach {host}. Use a token, or drop --host.")
    listener = None
    try:
        listener = socket.socket(family, kind, protocol)
        # On Windows this option would let two servers share the port.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name != "nt")
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
    except OSError as error:
        if listener:
            listener.close()
        why = _CANNOT_LISTEN.get(error.errno or 0, f"{error.strerror}. Choose another --host or --port")
        raise ShelfError("unavailable", f"Cannot listen on {host} port {port}: {why}.") from None
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve_http(listener: socket.socket, store: Store, gate: Gate, stopping: asyncio.Event) -> None:
    """Serve until `stopping` is set, and then until the calls in flight have their answers."""
    config = uvicorn.Config(
        App(store, gate, stopping),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_upgrades)
    server = _Server(config)
    stopped = asyncio.create_task(stopping.wait())
    stopped.add_done_callback(lambda _: setattr(server, "should_exit", True))
    try:
        await server.serve([listener])
    finally:
        stopped.cancel()


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Uvicorn would raise the signal again once it is done, and so end the process before the store is closed."""
        return nullcontext()


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """Uvicorn says that it cancels the requests that outlast the grace, and then reports each as a crash."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _is_not_about_upgrades(record: logging.LogRecord) -> bool:
    """A client that offers HTTP/2 is served over HTTP/1.1. Uvicorn would tell the owner to install WebSockets."""
    return not record.getMessage().startswith(("Unsupported upgrade request", "No supported WebSocket library"))
