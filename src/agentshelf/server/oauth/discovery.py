"""The two documents from which a client learns how to sign in, and the resource that they describe."""

from mcp.server.auth.handlers.metadata import MetadataHandler, ProtectedResourceMetadataHandler
from mcp.shared.auth import OAuthMetadata, ProtectedResourceMetadata
from starlette.routing import Route

from agentshelf.config.origins import split_origin
from agentshelf.server.http import routes
from agentshelf.server.oauth.clients import AUTH_METHODS, GRANT_TYPES

# A path after the document's own, and the route that the document then describes.
_RESOURCES = {"": routes.MCP, routes.MCP: routes.MCP, routes.SSE: routes.SSE}


def discovery_routes(public_url: str) -> list[Route]:
    server = OAuthMetadata.model_validate(
        {
            "issuer": public_url,
            "authorization_endpoint": public_url + routes.AUTHORIZE,
            "token_endpoint": public_url + routes.TOKEN,
            "registration_endpoint": public_url + routes.REGISTER,
            "revocation_endpoint": public_url + routes.REVOKE,
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": True,
        }
    )
    found = [Route(routes.SERVER_METADATA, MetadataHandler(server).handle)]
    for ending, route in _RESOURCES.items():
        resource = ProtectedResourceMetadata.model_validate(
            {"resource": public_url + route, "authorization_servers": [public_url], "resource_name": "agentshelf"}
        )
        found.append(Route(routes.RESOURCE_METADATA + ending, ProtectedResourceMetadataHandler(resource).handle))
    return found


def is_this_server(resource: str | None, public_url: str) -> bool:
    """Whether a request's `resource` means this server. Older clients send none."""
    return resource is None or split_origin(resource) in [(public_url, path) for path in _RESOURCES]
