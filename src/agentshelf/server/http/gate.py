"""Who a request is from, decided from its headers alone."""

import hmac
from dataclasses import dataclass

from starlette.datastructures import Headers

from agentshelf import web
from agentshelf.config.settings import Agent, Config
from agentshelf.errors import UsageError
from agentshelf.server.http.exchange import Refusal
from agentshelf.server.http.limits import Allowance
from agentshelf.store import Store, tokens


@dataclass(frozen=True, slots=True)
class Caller:
    """The holder of one token, of which `hashed` is the hash."""

    hashed: str
    agent: Agent
    allowance: Allowance


class Gate:
    """Lets in the store's tokens. `secret` is one more, for `agent`; with `no_auth`, everyone is that agent."""

    def __init__(
        self,
        store: Store,
        config: Config,
        *,
        agent: str | None = None,
        secret: str | None = None,
        no_auth: bool = False,
    ) -> None:
        self._store, self._config, self._agent, self._no_auth = store, config, agent, no_auth
        self._hashed_secret = tokens.hash_of(secret) if secret else ""
        self._callers: dict[str, Caller] = {}

    def check_source(self, headers: Headers) -> None:
        """Keep out web pages, which a browser lets send requests to any address that it can reach."""
        # A page can point its own name at this machine. That gains it nothing where it also needs a token.
        if self._no_auth and not web.names_loopback(headers.get("host", "")):
            raise Refusal(421, "Without tokens this server answers only as localhost. Use that name, or a token.")
        if web.has_foreign_origin(headers):
            raise Refusal(403, "Pages from other sites may not use this server. Send the request with no Origin.")

    async def admit(self, headers: Headers) -> Caller:
        hashed = "" if self._no_auth else tokens.hash_of(_bearer(headers))
        name = await self._agent_of(hashed)
        if hashed not in self._callers:
            try:
                agent = self._config.agent(name)
            except UsageError:
                message = f"This token is for {name}, who has no workspace in the server's config. Add one and restart."
                raise Refusal(403, message) from None
            self._callers[hashed] = Caller(hashed, agent, Allowance(self._store.limits))
        return self._callers[hashed]

    async def check_again(self, caller: Caller) -> None:
        """Raise if the caller's token has been revoked since."""
        await self._agent_of(caller.hashed)

    async def _agent_of(self, hashed: str) -> str:
        if self._agent and (self._no_auth or hmac.compare_digest(hashed, self._hashed_secret)):
            return self._agent
        # Never cached, so that revoking holds from the next request on every server that shares the store.
        if name := await tokens.agent_of(self._store.database, hashed):
            return name
        self._callers.pop(hashed, None)
        message = "This token is unknown or revoked. Make a new one with `agentshelf token create AGENT`."
        raise Refusal(401, message, {"WWW-Authenticate": 'Bearer error="invalid_token"'})


def _bearer(headers: Headers) -> str:
    match " ".join(headers.getlist("authorization")).split():
        case [scheme, secret] if scheme.lower() == "bearer":
            return secret
    message = "Send the header Authorization: Bearer TOKEN. `agentshelf token create AGENT` makes a token."
    raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})
