"""What the SDK's handlers ask of us: clients, and the trade of a code or a refresh token for new tokens."""

import math

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl, ValidationError

from agentshelf.internal.grants import ACCESS_LIFE, Grant, Grants, Issued, id_in
from agentshelf.internal.store import hash_of_token
from agentshelf.server import log
from agentshelf.server.http import routes
from agentshelf.server.http.auth import Auth
from agentshelf.server.oauth.clients import Clients


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    """The provider for one request. The `subject` of what it loads is the grant's id.

    Args:
        redirect_uri: That of a token request. It is checked here, as the SDK would refuse it with the wrong error.
    """

    def __init__(self, auth: Auth, grants: Grants, redirect_uri: str | None = None) -> None:
        self._auth = auth
        self._grants = grants
        self._clients = Clients(grants)
        self._redirect_uri = redirect_uri
        self._client_id = ""

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        self._clients.register(client_info)

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        self._client_id = client_id
        return self._clients.find(client_id)

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        """Never called: `consent.py` serves that route, and says why."""
        raise NotImplementedError

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        """A used code is loaded too. So the SDK checks the verifier before a reuse can revoke anything."""
        grant = await self._grant_named_in(authorization_code)
        if grant is None or not grant.has_code(authorization_code):
            return None
        sent_to = AnyUrl(grant.consent.redirect)
        if self._redirect_uri is not None and not _is_same_address(self._redirect_uri, sent_to):
            raise TokenError("invalid_grant", "The redirect_uri is not the one that the code was sent to.")
        return AuthorizationCode(
            code=authorization_code,
            scopes=[],
            # The store has checked the time.
            expires_at=math.inf,
            client_id=client.client_id,
            code_challenge=grant.consent.challenge,
            redirect_uri=sent_to,
            redirect_uri_provided_explicitly=False,
            subject=grant.id,
        )

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        assert authorization_code.subject
        return _answer(client, "code", await self._grants.redeem_code(authorization_code.subject))

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> RefreshToken | None:
        grant = await self._grant_named_in(refresh_token)
        if grant is None or not grant.has_refresh_token(refresh_token):
            return None
        return RefreshToken(token=refresh_token, client_id=client.client_id, scopes=[], subject=grant.id)

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        assert refresh_token.subject
        return _answer(client, "refresh token", await self._grants.refresh(refresh_token.subject, refresh_token.token))

    async def load_access_token(self, token: str) -> AccessToken | None:
        """For revoking only. `Auth` checks the access token of a call."""
        grant = await self._grant_named_in(token)
        if grant is None or not grant.has_access_token(token):
            return None
        return AccessToken(token=token, client_id=self._client_id, scopes=[], subject=grant.id)

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        assert token.subject
        await self._grants.revoke(token.subject)

    async def _grant_named_in(self, secret: str) -> Grant | None:
        """The grant that a secret claims to be of, if it is this request's client's."""
        grant_id = id_in(secret)
        if grant_id is None:
            return None
        grant = await self._auth.find_grant(grant_id)
        if grant is None or grant.consent.client_hash != hash_of_token(self._client_id):
            return None
        return grant


def _answer(client: OAuthClientInformationFull, what: str, issued: Issued | None) -> OAuthToken:
    if issued is None:
        message = f"This {what} was used before, so its grant is revoked. Sign in again."
        log.record(route=routes.TOKEN, client=client.client_name, outcome="revoked", why=message)
        raise TokenError("invalid_grant", message)
    seconds = int(ACCESS_LIFE.total_seconds())
    return OAuthToken(access_token=issued.access, refresh_token=issued.refresh, expires_in=seconds)


def _is_same_address(text: str, address: AnyUrl) -> bool:
    try:
        return AnyUrl(text) == address
    except ValidationError:
        return False
