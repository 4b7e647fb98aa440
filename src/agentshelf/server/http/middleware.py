"""What happens to a request before it is routed."""

from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from agentshelf.errors import ShelfError
from agentshelf.server.http import outage, routes
from agentshelf.server.http.auth import Auth
from agentshelf.server.http.sse import SseTransport


class TrailingSlashMiddleware:
    """Serves `/mcp/` as `/mcp`. Starlette would redirect, which not every client follows."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app({**scope, "path": scope["path"].removesuffix("/")}, receive, send)


def cors_middleware(allowed_origins: list[str]) -> list[Middleware]:
    """What lets pages of these origins read the answers in a browser. With none, no request pays for it."""
    if not allowed_origins:
        return []
    cors = Middleware(
        CORSMiddleware,
        allow_origins=allowed_origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["WWW-Authenticate", "Retry-After", "Mcp-Session-Id"],
    )
    return [cors]


class AuthMiddleware:
    """Checks a request's origin, its token and the token's rate, and puts its `Caller` in `request.state.caller`."""

    def __init__(self, app: ASGIApp, auth: Auth, sse: SseTransport) -> None:
        self._app = app
        self._auth = auth
        self._sse = sse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._auth.check_origin(request.headers)
        if scope["path"] in routes.NEED_A_TOKEN:
            try:
                request.state.caller = await self._auth.authenticate(request)
            except ShelfError as error:
                response = await outage.answer_tool_call(request, error, self._sse)
                await response(scope, receive, send)
                return
            request.state.caller.allowance.spend_request()
        await self._app(scope, receive, send)
