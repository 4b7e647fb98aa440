"""The page on which a person lets a client in, by pasting a token.

The SDK's handler is not used for it. That one redirects to the client at any mistake in a request, and as anyone can
register, a link to this server could then lead anywhere. Here nobody is sent on without a token or a click.
"""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

import jinja2
from mcp.server.auth.handlers.authorize import AuthorizationRequest
from mcp.shared.auth import InvalidRedirectUriError
from pydantic import AnyUrl, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from agentshelf.config.origins import is_loopback
from agentshelf.errors import ShelfError
from agentshelf.internal.grants import Consent, Grants
from agentshelf.internal.store import hash_of_token
from agentshelf.server import log
from agentshelf.server.http import routes
from agentshelf.server.http.auth import Auth
from agentshelf.server.http.responses import RETRY_SOON, log_refusal
from agentshelf.server.oauth.clients import Client, Clients
from agentshelf.server.oauth.discovery import is_this_server
from agentshelf.server.oauth.forms import parse_form, read_form

_S256_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")
_HEADERS = {
    "Cache-Control": "no-store",
    # With no-referrer, a browser would post the form with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("agentshelf.server.oauth", ""), autoescape=True, undefined=jinja2.StrictUndefined
)


@dataclass(frozen=True, slots=True)
class _Ask:
    """An authorization request of a known client. It travels in the form, so nothing is stored before a consent."""

    client: Client
    redirect: AnyUrl
    parameters: Mapping[str, str]
    issuer: str

    def reply(self, **fields: str) -> str:
        """The address that takes the person back to the client with these fields."""
        if "state" in self.parameters:
            fields["state"] = self.parameters["state"]
        separator = "&" if self.redirect.query is not None else "?"
        return f"{self.redirect}{separator}{urlencode({**fields, 'iss': self.issuer})}"


class _BadAskError(HTTPException):
    """A mistake that the client can be told of, at the address `way_back`."""

    def __init__(self, ask: _Ask, code: str, message: str) -> None:
        super().__init__(400, message)
        self.way_back = ask.reply(error=code, error_description=message)
        self.host = ask.redirect.host


class ConsentPage:
    """Shows the form, and takes it in."""

    def __init__(self, auth: Auth, grants: Grants, public_url: str) -> None:
        self._auth = auth
        self._grants = grants
        self._clients = Clients(grants)
        self._public_url = public_url

    async def show(self, request: Request) -> Response:
        try:
            return self._page(self._read_ask(request.scope["query_string"].decode(errors="replace")))
        except HTTPException as refusal:
            return self._page(None, refusal)

    async def submit(self, request: Request) -> Response:
        ask = None
        try:
            form = await read_form(request)
            ask = self._read_ask(form.get("request", ""))
            code = await self._grant(ask, form.get("token", "").strip())
        except ShelfError as error:
            return self._refuse(request, ask, HTTPException(503, str(error), RETRY_SOON))
        except HTTPException as refusal:
            return self._refuse(request, ask, refusal)
        # After a 307 the browser would post the token to the client.
        return RedirectResponse(ask.reply(code=code), 303, _HEADERS)

    def _read_ask(self, query: str) -> _Ask:
        parameters = parse_form(query)
        client = self._clients.find(parameters.get("client_id", ""))
        if client is None:
            raise HTTPException(400, "This server does not know the client. Remove the server there, and add it again.")
        try:
            named = AnyUrl(parameters["redirect_uri"]) if "redirect_uri" in parameters else None
            ask = _Ask(client, client.validate_redirect_uri(named), parameters, self._public_url)
        except (ValidationError, InvalidRedirectUriError):
            raise HTTPException(400, "The client wants you sent to an address that it has not registered.") from None

        if parameters.get("response_type") != "code":
            raise _BadAskError(ask, "unsupported_response_type", "The client must ask for response_type=code.")
        if not _has_challenge(parameters):
            raise _BadAskError(ask, "invalid_request", "The client must send a PKCE code_challenge, made with S256.")
        if not is_this_server(parameters.get("resource"), self._public_url):
            message = f"The client asks for another resource than {self._public_url}{routes.MCP}. Give it that address."
            raise _BadAskError(ask, "invalid_target", message)
        return ask

    async def _grant(self, ask: _Ask, token: str) -> str:
        """Record the consent of a token's holder, and return the code for the client."""
        token_hash = hash_of_token(token)
        agent = await self._auth.agent_of_token(token_hash)
        parent = await self._grants.id_of_parent(token_hash)
        if not agent or not (parent or self._auth.is_own_secret(token_hash)):
            raise HTTPException(403, "This token is unknown, revoked or expired.")
        consent = Consent(
            agent=self._auth.settings_of(agent).name,
            parent=None if self._auth.is_own_secret(token_hash) else parent,
            parent_hash=token_hash,
            client=ask.client.client_name,
            client_hash=hash_of_token(ask.client.client_id),
            resource=self._public_url,
            redirect=str(ask.redirect),
            challenge=ask.parameters["code_challenge"],
        )
        code = await self._grants.create(consent)
        log.record(agent=agent, route=routes.CONSENT, client=consent.client, to=ask.redirect.host, outcome="granted")
        return code

    def _refuse(self, request: Request, ask: _Ask | None, refusal: HTTPException) -> Response:
        try:
            self._auth.failures.spend(request, refusal)
        except HTTPException as too_many:
            refusal = too_many
        log_refusal(request, refusal)
        return self._page(ask, refusal)

    def _page(self, ask: _Ask | None, refusal: HTTPException | None = None) -> Response:
        """The form if there is an `ask`, with what was wrong if there is a `refusal`."""
        nonce = secrets.token_urlsafe()
        text = _templates.get_template("consent.html").render(
            ask=ask,
            refusal=refusal,
            server=self._public_url.partition("://")[2],
            action=routes.CONSENT,
            request=ask and urlencode(ask.parameters),
            is_local=ask and is_loopback(ask.redirect.host or ""),
            nonce=nonce,
        )
        # There is no `form-action`, since browsers would hold the client's own redirects to it too.
        policy = f"default-src 'none'; style-src 'nonce-{nonce}'; base-uri 'none'; frame-ancestors 'none'"
        response = HTMLResponse(text, headers={**_HEADERS, "Content-Security-Policy": policy})
        if refusal:
            response.status_code = refusal.status_code
            response.headers.update(refusal.headers or {})
        return response


def _has_challenge(parameters: Mapping[str, str]) -> bool:
    try:
        request = AuthorizationRequest.model_validate(parameters)
    except ValidationError:
        return False
    # With no method named, OAuth means `plain`.
    return "code_challenge_method" in parameters and bool(_S256_CHALLENGE.fullmatch(request.code_challenge))
