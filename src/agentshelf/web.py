"""What the HTTP server and the viewer have in common: listening, and telling where a request comes from."""

import asyncio
import errno
import ipaddress
import logging
import os
import re
import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import uvicorn
from starlette.datastructures import Headers
from starlette.types import ASGIApp

from agentshelf.config.origins import is_loopback
from agentshelf.errors import ShelfError, UsageError

_HOST = re.compile(r"(?:\[(?P<v6>[^]]+)\]|(?P<name>[^:]+))(?::\d+)?")
# Longer than proxies keep an idle connection, so that none sends a request down one that is just being closed.
_IDLE_SECONDS = 125
_CANNOT_LISTEN = {
    errno.EADDRINUSE: "the port is in use. Stop what is using it, or choose another --port",
    errno.EACCES: "this user may not use that port. Choose another --port",
    errno.EADDRNOTAVAIL: "this machine does not have that address. Choose another --host",
}


def listen(host: str, port: int, *, loopback_only: bool = False) -> socket.socket:
    """A socket that listens. A failure says which option to change."""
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
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def names_loopback(host: str) -> bool:
    """Whether a Host header names this machine. A web page can point a name of its own here, but not one of these."""
    found = _HOST.fullmatch(host.lower())
    return found is not None and is_loopback(found["v6"] or found["name"])


def has_foreign_origin(headers: Headers, allowed: Sequence[str | None] = ()) -> bool:
    """Whether a browser sent the request for a page of another site, which is not one of the `allowed` origins."""
    host = headers.get("host", "").lower()
    known = (f"http://{host}", f"https://{host}", *allowed)
    return any(origin.lower() not in known for origin in headers.getlist("origin"))


async def serve(listener: socket.socket, app: ASGIApp, stopping: asyncio.Event, grace_seconds: int) -> None:
    """Serve until `stopping` is set, and then until the requests in flight have their answers."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        # Not httptools, if it happens to be there. With it, headers have no limit, and the body is lost of a request
        # that offers HTTP/2.
        http="h11",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=grace_seconds,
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
        """Leave signals alone. Uvicorn would raise one again at its end, before the store is closed."""
        return nullcontext()


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """A log filter. Uvicorn cancels the requests that outlast the grace period, and then reports each as a crash."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _is_not_about_upgrades(record: logging.LogRecord) -> bool:
    """A log filter. When a client offers HTTP/2, Uvicorn would wrongly tell the owner to install WebSockets."""
    return not record.getMessage().startswith(("Unsupported upgrade request", "No supported WebSocket library"))
