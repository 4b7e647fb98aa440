"""The routes of OAuth. The SDK's handlers do those that a client calls, behind our limits."""

from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import urlencode

from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.provider import TokenError
from mcp.server.auth.settings import ClientRegistrationOptions
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentshelf.errors import ShelfError
from agentshelf.internal.grants import Grants
from agentshelf.internal.store import config_of
from agentshelf.server.http import routes
from agentshelf.server.http.auth import Auth
from agentshelf.server.http.body import replay
from agentshelf.server.http.responses import RETRY_SOON, json_response, log_refusal
from agentshelf.server.http.strangers import AddressLimit
from agentshelf.server.oauth.consent import ConsentPage
from agentshelf.server.oauth.discovery import discovery_routes, is_this_server
from agentshelf.server.oauth.forms import read_form, read_small_body
from agentshelf.server.oauth.provider import Provider
from agentshelf.shelf import Shelf

_NO_STORE = {"Cache-Control": "no-store"}


def oauth_routes(shelf: Shelf, auth: Auth, public_url: str) -> list[Route]:
    endpoints = _Endpoints(shelf, auth, public_url)
    page = ConsentPage(auth, Grants(shelf), public_url)
    return [
        *discovery_routes(public_url),
        Route(routes.REGISTER, partial(_answer, endpoints.register), methods=["POST"]),
        Route(routes.AUTHORIZE, page.show),
        Route(routes.CONSENT, page.submit, methods=["POST"]),
        Route(routes.TOKEN, partial(_answer, endpoints.token), methods=["POST"]),
        Route(routes.REVOKE, partial(_answer, endpoints.revoke), methods=["POST"]),
    ]


class _Endpoints:
    """One method for each route that a client posts to."""

    def __init__(self, shelf: Shelf, auth: Auth, public_url: str) -> None:
        self._auth = auth
        self._grants = Grants(shelf)
        self._public_url = public_url
        per_minute = config_of(shelf).limits.registrations_per_minute
        self._registrations = AddressLimit("registrations_per_minute", per_minute)

    async def register(self, request: Request) -> Response:
        self._registrations.spend(request)
        body = await read_small_body(request, "application/json")
        handler = RegistrationHandler(Provider(self._auth, self._grants), ClientRegistrationOptions(enabled=True))
        response = await handler.handle(_with_body(request, body))
        response.headers.update(_NO_STORE)
        return response

    async def token(self, request: Request) -> Response:
        form = await read_form(request)
        # There are no scopes: a grant has all the rights of its agent.
        form.pop("scope", None)
        provider = Provider(self._auth, self._grants, form.pop("redirect_uri", None))
        handler = TokenHandler(provider, ClientAuthenticator(provider))
        try:
            if not is_this_server(form.get("resource"), self._public_url):
                raise TokenError("invalid_target", f"The only resource here is {self._public_url}{routes.MCP}.")
            response: Response = await handler.handle(_with_body(request, urlencode(form).encode()))
        except TokenError as error:
            response = json_response({"error": error.error, "error_description": error.error_description}, 400)
            response.headers.update(_NO_STORE)
        return self._counted_if_refused(request, response)

    async def revoke(self, request: Request) -> Response:
        form = await read_form(request)
        # The SDK refuses a hint that it does not know, and needs none.
        form.pop("token_type_hint", None)
        provider = Provider(self._auth, self._grants)
        handler = RevocationHandler(provider, ClientAuthenticator(provider))
        return self._counted_if_refused(request, await handler.handle(_with_body(request, urlencode(form).encode())))

    def _counted_if_refused(self, request: Request, response: Response) -> Response:
        if response.status_code != 200:
            # The SDK's own words are not logged, as they may quote the request.
            refusal = HTTPException(response.status_code, "The client, code, verifier or token is not valid.")
            self._auth.failures.spend(request, refusal)
            log_refusal(request, refusal)
        return response


async def _answer(endpoint: Callable[[Request], Awaitable[Response]], request: Request) -> Response:
    """The endpoint's response, with our own refusals in the form that OAuth clients read."""
    try:
        return await endpoint(request)
    except ShelfError as error:
        refusal = HTTPException(503, str(error), RETRY_SOON)
    except HTTPException as error:
        refusal = error
    log_refusal(request, refusal)
    code = "temporarily_unavailable" if refusal.status_code in (429, 503) else "invalid_request"
    return json_response({"error": code, "error_description": refusal.detail}, refusal.status_code, refusal.headers)


def _with_body(request: Request, body: bytes) -> Request:
    return Request(request.scope, replay(body, request.receive))
