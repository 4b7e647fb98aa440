"""The address of a running server and the token for it, as a person or a program gives them."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from agentshelf.config.origins import is_loopback
from agentshelf.errors import UsageError

URL_VARIABLE = "AGENTSHELF_URL"
TOKEN_VARIABLE = "AGENTSHELF_TOKEN"
COMMAND_CLIENT = "agentshelf-cli"
"""The client under which a server records the changes that commands send it."""

_VISIBLE_ASCII = re.compile(r"[!-~]+")


def read_url(url: str, called: str = "--url") -> str:
    """The address of a server's MCP route. A bare host means its `/mcp`. Errors name the address as it is `called`."""
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", parts.geturl()):
        raise UsageError(f"{called} is not a web address. Give one like https://shelf.example.com/mcp.")
    if "@" in parts.netloc:
        raise UsageError(
            f"{called} holds a user name or password. Leave it out, and put the token in {TOKEN_VARIABLE}."
        )
    if not parts.path.strip("/"):
        parts = parts._replace(path="/mcp")
    return parts.geturl()


def stateless_route(url: str) -> str:
    """Where MCP needs no session. A server that speaks SSE has that route beside it."""
    parts = urlsplit(url)
    return parts._replace(path=re.sub(r"/sse/?$", "/mcp", parts.path)).geturl()


def token_in(env: Mapping[str, str]) -> str:
    """The token in an environment. It is empty if there is none."""
    return env.get(TOKEN_VARIABLE, "").strip()


def check_token(token: str | None, called: str = TOKEN_VARIABLE) -> None:
    """Refuse a token that could not be sent in a header."""
    if token and not _VISIBLE_ASCII.fullmatch(token):
        raise UsageError(f"{called} holds a character that no token has. Set it to what `token create` printed.")


def is_on_loopback(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


def is_unencrypted(url: str) -> bool:
    """Whether requests leave this machine without TLS."""
    return urlsplit(url).scheme == "http" and not is_on_loopback(url)


def plain_http_warning(url: str, token: str | None) -> str | None:
    """The warning to give before a token is sent to another machine without TLS, or None if there is no need."""
    if not token or not is_unencrypted(url):
        return None
    host = urlsplit(url).hostname
    return f"The token goes to {host} over plain HTTP, so anyone on the network can read it and the files. Use https."
