"""The viewer's Starlette application: its routes, and the middleware that a request passes on its way to one."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from agentshelf.internal.clients import KnownClient
from agentshelf.internal.store import config_of
from agentshelf.shelf import Shelf
from agentshelf.viewer.auth import Auth
from agentshelf.viewer.middleware import AuthMiddleware, ErrorPageMiddleware, SecurityHeadersMiddleware, error_page
from agentshelf.viewer.pages import activity, changes, context, editing, files, history, links, search, tasks, tidying
from agentshelf.viewer.visit import Visit, VisitMaker

_Page = Callable[[Visit], Awaitable[Response]]

_PAGES: list[tuple[str, str, _Page]] = [
    ("GET", "/", activity.show),
    ("GET", "/mark", activity.fingerprint),
    ("GET", "/change", changes.show),
    ("POST", "/undo", changes.undo_one),
    ("GET", "/undo-all", changes.preview_undo_all),
    ("POST", "/undo-all", changes.undo_all),
    ("GET", "/files", files.show),
    ("GET", "/history", history.show),
    ("GET", "/authors", history.show_authors),
    ("GET", "/links", links.show),
    ("GET", "/text", files.show_document_text),
    ("GET", "/raw", files.raw),
    ("GET", "/wiki", links.follow_wiki_link),
    ("GET", "/edit", editing.show),
    ("POST", "/edit", editing.save),
    ("GET", "/new", editing.show_new),
    ("POST", "/new", editing.create),
    ("GET", "/move", tidying.show_move),
    ("POST", "/move", tidying.move),
    ("GET", "/delete", tidying.show_delete),
    ("POST", "/delete", tidying.delete),
    ("GET", "/deleted", tidying.show_deleted),
    ("POST", "/restore", history.restore),
    ("GET", "/search", search.show),
    ("GET", "/tasks", tasks.show),
    ("POST", "/tasks", tasks.update),
    ("GET", "/context", context.show),
]
_STATIC_TYPES = {
    "/style.css": "text/css; charset=utf-8",
    "/script.js": "text/javascript; charset=utf-8",
    "/icon.svg": "image/svg+xml",
}


def create_app(
    shelf: Shelf, agent: str | None, auth: Auth, read_clients: Callable[[], Sequence[KnownClient]]
) -> Starlette:
    """The viewer of one store. `agent` is whose workspace to show until the owner chooses another."""
    visits = VisitMaker(shelf, agent, read_clients)

    async def show(page: _Page, request: Request) -> Response:
        fields = request.state.form if request.method == "POST" else dict(request.query_params)
        # Kept on the request, so that an error page can have the usual menu.
        request.state.visit = await visits.make(request.scope["path"], fields)
        request.state.visit.check_choices()
        return await page(request.state.visit)

    static_files = _TypedStaticFiles(packages=[("agentshelf.viewer", "static")])
    routes = [Route(path, partial(show, page), methods=[method]) for method, path, page in _PAGES]
    routes += [Route(path, static_files) for path in _STATIC_TYPES]
    # A form spells a line end in six bytes. Text half as long again as the limit is still read, to be handed back.
    form_bytes = 9 * config_of(shelf).limits.file_bytes + 2**20
    app = Starlette(
        routes=routes,
        middleware=[
            Middleware(SecurityHeadersMiddleware),
            Middleware(ErrorPageMiddleware),
            Middleware(AuthMiddleware, auth=auth, public_paths=list(_STATIC_TYPES), form_bytes=form_bytes),
        ],
        exception_handlers={HTTPException: error_page},
    )
    app.router.redirect_slashes = False
    return app


class _TypedStaticFiles(StaticFiles):
    """Static files with fixed media types. Windows' registry can call a script plain text, which no browser runs."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Content-Type"] = _STATIC_TYPES[scope["path"]]
        return response
