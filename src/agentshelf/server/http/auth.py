"""Who a request is from, decided from its headers alone."""

import hmac
from dataclasses import dataclass
from functools import partial

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from agentshelf import web
from agentshelf.config.settings import Agent
from agentshelf.errors import UsageError
from agentshelf.internal import store
from agentshelf.server.http.limits import Allowance
from agentshelf.server.http.recent import Recent
from agentshelf.shelf import Shelf


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Caller:
    """The holder of one token."""

    token_hash: str
    agent: Agent
    allowance: Allowance


class Auth:
    """Finds the caller of a request from its token.

    Args:
        agent: The agent of `secret` and of `no_auth`.
        secret: A token that is accepted beside those in the store.
        no_auth: Ask for no token, and take every caller for `agent`.
    """

    def __init__(
        self,
        shelf: Shelf,
        *,
        agent: str | None = None,
        secret: str | None = None,
        no_auth: bool = False,
    ) -> None:
        self._shelf = shelf
        self._config = store.config_of(shelf)
        self._agent = agent
        self._no_auth = no_auth
        self._secret_hash = store.hash_of_token(secret) if secret else ""
        self._callers: Recent[str, Caller] = Recent()

    def check_origin(self, headers: Headers) -> None:
        """Keep out web pages, which a browser lets send requests to any address that it can reach."""
        # A page can point its own name at this machine. That gains it nothing where it also needs a token.
        if self._no_auth and not web.names_loopback(headers.get("host", "")):
            message = "Without tokens this server answers only as localhost. Use that name, or a token."
            raise HTTPException(421, message)
        if web.has_foreign_origin(headers):
            raise HTTPException(403, "Pages from other sites may not use this server. Send the request with no Origin.")

    async def authenticate(self, headers: Headers) -> Caller:
        """Raises 401 for a bad token, 403 if its agent is not in the config, and `ShelfError` if the store is away."""
        token_hash = ""
        if not self._no_auth:
            token_hash = store.hash_of_token(_bearer_token(headers))
        name = await self._agent_of(token_hash)
        return self._callers.get(token_hash, partial(self._new_caller, token_hash, name))

    async def check_again(self, caller: Caller) -> None:
        """Raise if the caller's token has been revoked since, or has expired."""
        await self._agent_of(caller.token_hash)

    def _new_caller(self, token_hash: str, name: str) -> Caller:
        try:
            agent = self._config.agent(name)
        except UsageError:
            message = f"This token is for {name}, who has no workspace in the server's config. Add one and restart."
            raise HTTPException(403, message) from None
        return Caller(token_hash, agent, Allowance(self._config.limits))

    async def _agent_of(self, token_hash: str) -> str:
        if self._agent and (self._no_auth or hmac.compare_digest(token_hash, self._secret_hash)):
            return self._agent
        # Never cached, so that revoking holds from the next request on every server that shares the store.
        name = await store.agent_of_token(self._shelf, token_hash)
        if name:
            return name
        message = "This token is unknown, revoked or expired. Make a new one with `agentshelf token create AGENT`."
        raise HTTPException(401, message, {"WWW-Authenticate": 'Bearer error="invalid_token"'})


def _bearer_token(headers: Headers) -> str:
    match " ".join(headers.getlist("authorization")).split():
        case [scheme, secret] if scheme.lower() == "bearer":
            return secret
    message = "Send the header Authorization: Bearer TOKEN. `agentshelf token create AGENT` makes a token."
    raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
