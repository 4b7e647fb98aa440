"""The routes, the order in which a request is checked, and the page for whatever goes wrong."""

import logging
from collections.abc import Awaitable, Callable
from importlib import resources
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agentshelf.config.settings import Config
from agentshelf.errors import ShelfError
from agentshelf.operations.tally import Tallier
from agentshelf.store import Store
from agentshelf.viewer import html
from agentshelf.viewer.door import Door
from agentshelf.viewer.pages import activity, changes, context, editing, files, search, tasks
from agentshelf.viewer.visit import Visit, most_form_bytes
from agentshelf.viewer.workspaces import Workspaces

_ROUTES: dict[tuple[str, str], Callable[[Visit], Awaitable[Response]]] = {
    ("GET", "/"): activity.show,
    ("GET", "/mark"): activity.mark,
    ("GET", "/change"): changes.show,
    ("POST", "/undo"): changes.undo_one,
    ("GET", "/undo-all"): changes.preview,
    ("POST", "/undo-all"): changes.undo_all,
    ("GET", "/files"): files.show,
    ("GET", "/history"): files.show_history,
    ("GET", "/raw"): files.raw,
    ("GET", "/wiki"): files.follow_wiki_link,
    ("GET", "/edit"): editing.show,
    ("POST", "/edit"): editing.save,
    ("POST", "/restore"): editing.restore_file,
    ("GET", "/search"): search.show,
    ("GET", "/tasks"): tasks.show,
    ("GET", "/context"): context.show,
}
_STATIC = {"/style.css": "text/css", "/script.js": "text/javascript", "/icon.svg": "image/svg+xml"}
_HEADERS = {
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
_STATUSES = {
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


class Viewer:
    """An ASGI application. `agent` is whose workspace to show until another is chosen."""

    def __init__(self, store: Store, config: Config, agent: str | None, door: Door) -> None:
        self._store, self._config, self._agent, self._door = store, config, agent, door
        self._tallier = Tallier(store, config.common.timezone)
        store.indexer.work_when_idle()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._answer(Request(scope, receive))
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        route, fields, visit = request.scope["path"], {}, None
        try:
            self._door.check_source(request)
            if route in _STATIC:
                data = resources.files(__package__).joinpath(f"static{route}").read_bytes()
                return Response(data, media_type=_STATIC[route])
            if welcome := self._door.trade(request):
                return welcome
            # A form is read before the cookie is, so that text typed before a restart can be handed back.
            fields = await self._form(request) if request.method == "POST" else dict(request.query_params)
            self._door.check_cookie(request)
            page = _ROUTES.get(("GET" if request.method == "HEAD" else request.method, route))
            if page is None:
                known = any(route == path for _, path in _ROUTES)
                raise HTTPException(405 if known else 404, "There is no page at this address.")
            tally = await self._tallier.now()
            visit = Visit(route, fields, await Workspaces.of(self._store, self._config, tally, self._agent), tally)
            return await page(visit)
        except HTTPException as refusal:
            status, message = refusal.status_code, refusal.detail
        except ShelfError as error:
            status, message = _STATUSES.get(error.code, 400), error.message
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception:
            logger.exception("A page of the viewer failed.")
            status, message = 500, "This is a fault in agentshelf. Its terminal shows where."
        typed = fields.get("text") if request.method == "POST" else None
        return visit.problem(status, message, typed) if visit else html.problem(status, message, typed=typed)

    async def _form(self, request: Request) -> dict[str, str]:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > most_form_bytes(self._store):
                raise HTTPException(413, "That is far more than a file may hold. Go back, and send less.")
        try:
            return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True, max_num_fields=20))
        except ValueError:
            raise HTTPException(400, "That is not one of the viewer's forms.") from None
