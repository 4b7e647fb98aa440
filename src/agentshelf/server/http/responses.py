"""JSON responses, and how a refused request is answered and logged."""

import json
from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agentshelf.errors import ShelfError
from agentshelf.server import log
from agentshelf.server.http import routes

RETRY_SOON = {"Retry-After": "1"}


class RepeatedRefusal(HTTPException):
    """A refusal that is not logged, because the last one of its sender was the same."""


def json_response(
    fields: Mapping[str, object], status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(json.dumps(fields) + "\n", status, headers, media_type="application/json")


class RefusalMiddleware:
    """Answers the errors that Starlette does not: those raised in a middleware, and the store's."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except (HTTPException, ShelfError) as error:
            response = await refusal_response(Request(scope), error)
            await response(scope, receive, send)


async def refusal_response(request: Request, error: Exception) -> Response:
    """`{"error": "…"}`, with the status of an `HTTPException`, or 503 for a failure of the store."""
    if not isinstance(error, HTTPException):
        error = HTTPException(503, str(error), RETRY_SOON)
    message = error.detail
    if error.status_code == 405 and error.headers:
        # Not logged: this is how clients learn what is served.
        message = f"{request.scope['path']} takes {error.headers['Allow'].replace(', ', ' or ')}."
    else:
        log_refusal(request, error)
    return json_response({"error": message}, error.status_code, error.headers)


def log_refusal(request: Request, refusal: HTTPException) -> None:
    route = request.scope["path"]
    # Any other path is the caller's own text, and could hold a token.
    if route not in routes.ALL or isinstance(refusal, RepeatedRefusal):
        return
    caller = getattr(request.state, "caller", None)
    log.record(
        agent=caller and caller.agent.name,
        route=route,
        status=refusal.status_code,
        peer=request.client and request.client.host,
        why=refusal.detail,
    )
