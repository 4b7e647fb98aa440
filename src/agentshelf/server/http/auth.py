"""Who a request is from, decided from its headers alone."""

import hmac
from dataclasses import dataclass
from functools import partial

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request

from agentshelf import web
from agentshelf.config.settings import Agent
from agentshelf.errors import UsageError
from agentshelf.internal import store
from agentshelf.internal.grants import Grant, Grants, id_in
from agentshelf.server.http import routes
from agentshelf.server.http.limits import Allowance
from agentshelf.server.http.recent import Recent
from agentshelf.server.http.strangers import AddressLimit
from agentshelf.shelf import Shelf

_HOSTED_CLIENTS = ("https://claude.ai", "https://claude.com", "https://chatgpt.com")
_NO_TOKEN = "Send the header Authorization: Bearer TOKEN. `agentshelf token create AGENT` makes a token."
_BAD_TOKEN = "This token is unknown, revoked or expired. Make a new one with `agentshelf token create AGENT`."
_BAD_GRANT = "This grant is unknown, revoked or expired, or is for another server. Sign in again."
_OLD_ACCESS_TOKEN = "This access token has expired. Refresh it."


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Caller:
    """The holder of one token, or of one grant.

    Attributes:
        credential: The token's hash, or the grant's id. A grant stays the same caller when it is refreshed.
        allowance: A token shares it with its grants.
        client: The name of a grant's client, and None for a token.
    """

    credential: str
    agent: Agent
    allowance: Allowance
    client: str | None = None


class Auth:
    """Finds the caller of a request from its token.

    Args:
        agent: The agent of `secret` and of `no_auth`.
        secret: A token that is accepted beside those in the store.
        no_auth: Ask for no token, and take every caller for `agent`.
        public_url: The origin at which clients reach this server. It turns OAuth on.
    """

    def __init__(
        self,
        shelf: Shelf,
        *,
        agent: str | None = None,
        secret: str | None = None,
        no_auth: bool = False,
        public_url: str | None = None,
    ) -> None:
        self._shelf = shelf
        self._config = store.config_of(shelf)
        self._grants = Grants(shelf)
        self._agent = agent
        self._no_auth = no_auth
        self._secret_hash = store.hash_of_token(secret) if secret else ""
        self._callers: Recent[str, Caller] = Recent()
        self._allowances: Recent[str, Allowance] = Recent()
        limits = self._config.limits
        self._anonymous = AddressLimit("anonymous_requests_per_minute", limits.anonymous_requests_per_minute)
        self.failures = AddressLimit("failed_attempts_per_minute", limits.failed_attempts_per_minute)
        self.public_url = public_url
        self.allowed_origins = list(self._config.allowed_origins or ())
        if public_url and self._config.allowed_origins is None:
            self.allowed_origins += _HOSTED_CLIENTS

    def check_origin(self, headers: Headers) -> None:
        """Keep out web pages, which a browser lets send requests to any address that it can reach."""
        # A page can point its own name at this machine. That gains it nothing where it also needs a token.
        if self._no_auth and not web.names_loopback(headers.get("host", "")):
            message = "Without tokens this server answers only as localhost. Use that name, or a token."
            raise HTTPException(421, message)
        if web.has_foreign_origin(headers, [self.public_url, *self.allowed_origins]):
            message = "Pages from this site may not use this server. Send no Origin, or add it to allowed_origins."
            raise HTTPException(403, message)

    async def authenticate(self, request: Request) -> Caller:
        """The caller of a request that needs a token.

        Raises:
            HTTPException: 401 for a bad token, or 429 after too many. 403 if its agent is not in the config.
            ShelfError: If the store is away.
        """
        token_hash = ""
        if not self._no_auth:
            secret = _bearer_token(request.headers)
            if secret is None:
                raise self._refusal(request, _NO_TOKEN, self._anonymous)
            grant_id = id_in(secret)
            if grant_id:
                return await self._caller_of_grant(request, grant_id, secret)
            token_hash = store.hash_of_token(secret)
        name = await self.agent_of_token(token_hash)
        if not name:
            raise self._refusal(request, _BAD_TOKEN, self.failures)
        return self._callers.get(token_hash, partial(self._new_caller, token_hash, token_hash, name, None))

    async def check_again(self, caller: Caller) -> None:
        """Raise if the caller's token or grant has been revoked since, or has expired."""
        headers = {"WWW-Authenticate": self._challenge(routes.MCP, had_token=True)}
        if caller.client is None:
            if not await self.agent_of_token(caller.credential):
                raise HTTPException(401, _BAD_TOKEN, headers)
        elif not await self.find_grant(caller.credential):
            raise HTTPException(401, _BAD_GRANT, headers)

    async def agent_of_token(self, token_hash: str) -> str | None:
        """The name of the agent whose token this is, if it holds. A grant's access token is not a token here."""
        if self._no_auth or self.is_own_secret(token_hash):
            return self._agent
        # Never cached, so that revoking holds from the next request on every server that shares the store.
        return await store.agent_of_token(self._shelf, token_hash)

    def is_own_secret(self, token_hash: str) -> bool:
        """Whether it is the token that this server was started with."""
        return hmac.compare_digest(token_hash, self._secret_hash)

    def settings_of(self, name: str) -> Agent:
        """Raises 403 for an agent that is not in the config."""
        try:
            return self._config.agent(name)
        except UsageError:
            message = f"This token is for {name}, who has no workspace in the server's config. Add one and restart."
            raise HTTPException(403, message) from None

    async def find_grant(self, grant_id: str) -> Grant | None:
        """The grant, if it holds and was made for this server."""
        grant = await self._grants.find(grant_id)
        if grant is None or grant.consent.resource != self.public_url:
            return None
        consent = grant.consent
        if consent.parent is None and not (self.is_own_secret(consent.parent_hash) and consent.agent == self._agent):
            return None
        return grant

    async def _caller_of_grant(self, request: Request, grant_id: str, secret: str) -> Caller:
        grant = await self.find_grant(grant_id)
        if grant is None or not grant.has_access_token(secret):
            raise self._refusal(request, _BAD_GRANT, self.failures)
        if not grant.gives_access(secret):
            # Not counted: a client refreshes after a 401, and would not after a 429.
            raise self._refusal(request, _OLD_ACCESS_TOKEN, None)
        consent = grant.consent
        new_caller = partial(self._new_caller, grant_id, consent.parent_hash, consent.agent, consent.client)
        return self._callers.get(grant_id, new_caller)

    def _new_caller(self, credential: str, token_hash: str, name: str, client: str | None) -> Caller:
        allowance = self._allowances.get(token_hash, partial(Allowance, self._config.limits))
        return Caller(credential, self.settings_of(name), allowance, client)

    def _refusal(self, request: Request, message: str, limit: AddressLimit | None) -> HTTPException:
        """The 401 for a request, which is counted against `limit`. Over that limit, this raises 429."""
        challenge = self._challenge(request.scope["path"], had_token=message != _NO_TOKEN)
        refusal = HTTPException(401, message, {"WWW-Authenticate": challenge})
        if limit:
            limit.spend(request, refusal)
        return refusal

    def _challenge(self, route: str, *, had_token: bool) -> str:
        """The header that tells a client what was wrong, and where to learn how to sign in."""
        fields = []
        if had_token:
            fields.append('error="invalid_token"')
        if self.public_url:
            resource = routes.SSE if route in (routes.SSE, routes.MESSAGES) else routes.MCP
            fields.append(f'resource_metadata="{self.public_url}{routes.RESOURCE_METADATA}{resource}"')
        return f"Bearer {', '.join(fields)}".strip()


def _bearer_token(headers: Headers) -> str | None:
    match " ".join(headers.getlist("authorization")).split():
        case [scheme, secret] if scheme.lower() == "bearer":
            return secret
    return None
