"""What surrounds every page of the viewer: security headers, the page for an error, and the check of who asks."""

import logging
from urllib.parse import parse_qsl

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentshelf.errors import ShelfError
from agentshelf.internal.changes import LaterWorkError, files_in_conflict
from agentshelf.viewer import html
from agentshelf.viewer.auth import Auth
from agentshelf.viewer.visit import Visit

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With `no-referrer`, a browser would not name the Origin of our own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    # What `forget` has erased must not live on in a browser's cache.
    "Cache-Control": "no-store",
}
_STATUS_OF_CODE = {
    "not_found": 404,
    "conflict": 409,
    "exists": 409,
    "denied": 403,
    "read_only": 403,
    "too_large": 413,
    "unavailable": 503,
    "busy": 503,
    "storage": 500,
}

logger = logging.getLogger(__name__)


class SecurityHeadersMiddleware:
    """Adds to every response the headers that keep other sites, and scripts in agents' files, out."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        await self._app(scope, receive, send_with_headers)


class ErrorPageMiddleware:
    """Answers any exception with `error_page`. Starlette's own handler would answer without the security headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            response = await error_page(Request(scope), error)
            await response(scope, receive, send)


async def error_page(request: Request, error: Exception) -> Response:
    """The page that explains an error. It hands back any text that was typed, so that none is lost."""
    visit: Visit | None = getattr(request.state, "visit", None)
    match error:
        case ClientDisconnect():
            return Response(status_code=400)
        case LaterWorkError() if visit:
            conflicts = files_in_conflict(visit.agents, error.obstacles)
            return visit.page("refusal", 409, conflicts=conflicts, can_skip=error.can_skip)
        case HTTPException(status_code=404 | 405):
            status, message = error.status_code, "There is no page at this address."
        case HTTPException():
            status, message = error.status_code, error.detail
        case ShelfError():
            status, message = _STATUS_OF_CODE.get(error.code, 400), error.message
        case _:
            logger.error("A page of the viewer failed.", exc_info=error)
            status, message = 500, "This is a fault in agentshelf. Its terminal shows where."
    form = getattr(request.state, "form", {})
    return html.problem(status, message, visit=visit, typed=form.get("text"))


class AuthMiddleware:
    """Lets in only the owner's browser, and puts the fields of a POST in `request.state.form`.

    Args:
        public_paths: What is served without the cookie.
        form_bytes: The largest form that is read.
    """

    def __init__(self, app: ASGIApp, auth: Auth, public_paths: list[str], form_bytes: int) -> None:
        self._app = app
        self._auth = auth
        self._public_paths = public_paths
        self._form_bytes = form_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._auth.check_origin(request)
        if self._auth.has_key(request):
            await self._auth.log_in(request)(scope, receive, send)
            return
        if scope["path"] not in self._public_paths:
            # The form is read before the cookie is checked, so that text typed before a restart can be handed back.
            if request.method == "POST":
                request.state.form = await self._read_form(request)
            self._auth.check_cookie(request)
        await self._app(scope, receive, send)

    async def _read_form(self, request: Request) -> dict[str, str]:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._form_bytes:
                raise HTTPException(413, "That is far more than a file may hold. Go back, and send less.")
        try:
            return dict(parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=20))
        except ValueError:
            raise HTTPException(400, "That is not one of the viewer's forms.") from None
