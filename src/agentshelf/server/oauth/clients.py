"""Registered clients. None is stored: a client's id holds what it registered, signed with the store's secret.

So strangers cannot fill the store by registering, nor push out a client whose person is just signing in.
"""

import base64
import hmac
import json
import secrets

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import InvalidRedirectUriError, OAuthClientInformationFull
from pydantic import AnyUrl

from agentshelf.config.origins import is_loopback
from agentshelf.config.settings import NAME_LENGTH
from agentshelf.internal.grants import Grants

GRANT_TYPES = ["authorization_code", "refresh_token"]
# "none" is last, because some clients take the first although they have a secret.
AUTH_METHODS = ["client_secret_post", "client_secret_basic", "none"]

_NO_NAME = "A client with no name"
# An id travels in addresses, which proxies bound.
_MOST_ID_CHARACTERS = 2000
_SIGNATURE_BYTES = 18


class Client(OAuthClientInformationFull):
    """A client whose id has our signature."""

    client_name: str

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """An app on the person's machine listens on whichever port is free, so there the port may differ."""
        if redirect_uri is None:
            return super().validate_redirect_uri(None)
        if _without_free_port(redirect_uri) not in map(_without_free_port, self.redirect_uris or []):
            raise InvalidRedirectUriError("The client has not registered the address that it wants you sent back to.")
        return redirect_uri


class Clients:
    """Gives clients their ids and secrets, and knows them again by their ids."""

    def __init__(self, grants: Grants) -> None:
        self._grants = grants

    def register(self, client: OAuthClientInformationFull) -> None:
        """Fill in the id and secret that the client is told, in place of the SDK's random ones."""
        addresses = [AnyUrl(str(address)) for address in client.redirect_uris or []]
        if not addresses or not all(map(_is_safe, addresses)):
            message = "Each redirect URI must be https, or http on localhost, and have no user name or fragment."
            raise RegistrationError("invalid_redirect_uri", message)
        name = _plain_name(client.client_name or "")
        # The random part tells apart two clients that register the same.
        fields = [name, [str(each) for each in addresses], client.token_endpoint_auth_method, secrets.token_urlsafe(9)]
        payload = _encode(json.dumps(fields, separators=(",", ":"), ensure_ascii=False).encode())
        client.client_id = f"{payload}.{self._sign('id', payload)}"
        if len(client.client_id) > _MOST_ID_CHARACTERS:
            raise RegistrationError("invalid_redirect_uri", "Register fewer redirect URIs, or shorter ones.")
        client.client_secret = self._secret_of(payload, client.token_endpoint_auth_method)
        client.client_name = name
        client.grant_types = GRANT_TYPES

    def find(self, client_id: str) -> Client | None:
        payload, _, signature = client_id.partition(".")
        if not client_id.isascii() or not hmac.compare_digest(signature, self._sign("id", payload)):
            return None
        name, addresses, method, _ = json.loads(base64.urlsafe_b64decode(f"{payload}=="))
        return Client(
            client_id=client_id,
            client_secret=self._secret_of(payload, method),
            client_name=name,
            redirect_uris=addresses,
            token_endpoint_auth_method=method,
            grant_types=GRANT_TYPES,
        )

    def _secret_of(self, payload: str, method: str | None) -> str | None:
        if method == "none":
            return None
        return self._sign("secret", payload)

    def _sign(self, purpose: str, payload: str) -> str:
        return _encode(self._grants.signature(f"client {purpose} {payload}")[:_SIGNATURE_BYTES])


def _is_safe(address: AnyUrl) -> bool:
    """Whether a code that is sent there stays private, and the address shows plainly where that is."""
    if address.username or address.password or address.fragment is not None:
        return False
    return address.scheme == "https" or (address.scheme == "http" and is_loopback(address.host or ""))


def _without_free_port(address: AnyUrl) -> tuple[object, ...]:
    port = None if is_loopback(address.host or "") else address.port
    user = (address.username, address.password)
    return address.scheme, user, address.host, port, address.path, address.query, address.fragment


def _plain_name(name: str) -> str:
    """The name on one line, without what cannot be seen or would turn the text round."""
    visible = "".join(character if character.isprintable() else " " for character in name)
    return " ".join(visible.split())[:NAME_LENGTH] or _NO_NAME


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
