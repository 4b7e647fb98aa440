"""The Starlette application: its routes, and the middleware that a request passes on its way to one."""

import asyncio
import socket

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from agentshelf import web
from agentshelf.internal.store import config_of
from agentshelf.server.http import routes
from agentshelf.server.http.api import ApiEndpoint
from agentshelf.server.http.auth import Auth
from agentshelf.server.http.body import UnreadBodyMiddleware
from agentshelf.server.http.health import Readiness, health
from agentshelf.server.http.middleware import AuthMiddleware, TrailingSlashMiddleware, cors_middleware
from agentshelf.server.http.responses import RefusalMiddleware, refusal_response
from agentshelf.server.http.servers import AgentServers
from agentshelf.server.http.sse import SseTransport
from agentshelf.server.http.streamable import StreamableTransport
from agentshelf.server.shutdown import GRACE_SECONDS
from agentshelf.shelf import Shelf


async def serve_http(listener: socket.socket, shelf: Shelf, auth: Auth, stopping: asyncio.Event) -> None:
    """Serve until `stopping` is set, and then until the calls in flight have their answers."""
    await web.serve(listener, create_app(shelf, auth, stopping), stopping, GRACE_SECONDS)


def create_app(shelf: Shelf, auth: Auth, stopping: asyncio.Event) -> Starlette:
    """A request's origin, token and rate are checked first. Only a route reads its body."""
    limits = config_of(shelf).limits
    servers = AgentServers(shelf, stopping)
    sse = SseTransport(servers, auth, limits, stopping)
    sse_route = Route(routes.SSE, sse)
    # Starlette would add HEAD to GET, and so open a stream that nobody can read.
    sse_route.methods = {"GET"}
    api = ApiEndpoint(servers, auth, limits, stopping)
    app = Starlette(
        routes=[
            Route(routes.MCP, StreamableTransport(servers, auth, limits), methods=["POST"]),
            sse_route,
            Route(routes.MESSAGES, sse.post, methods=["POST"]),
            Route(routes.HEALTH, health),
            Route(routes.READINESS, Readiness(shelf).check),
            *(Route(path, api, methods=["POST"]) for path in routes.API),
        ],
        middleware=[
            Middleware(TrailingSlashMiddleware),
            Middleware(UnreadBodyMiddleware),
            *cors_middleware(auth.allowed_origins),
            Middleware(RefusalMiddleware),
            Middleware(AuthMiddleware, auth=auth, sse=sse),
        ],
        exception_handlers={HTTPException: refusal_response},
    )
    if auth.public_url:
        # Imported late, so that other servers start without it.
        from agentshelf.server.oauth import oauth_routes

        app.router.routes.extend(oauth_routes(shelf, auth, auth.public_url))
    app.router.redirect_slashes = False
    app.router.default = _no_such_route
    return app


async def _no_such_route(scope: Scope, receive: Receive, send: Send) -> None:
    raise HTTPException(404, "There is nothing here. MCP is served at /mcp, and for older clients at /sse.")
