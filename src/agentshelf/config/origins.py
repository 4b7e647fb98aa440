"""Reading the server's public URL, and the origins of the web pages that may call it."""

import ipaddress
import re
from urllib.parse import urlsplit

from agentshelf.errors import UsageError

PUBLIC_URL_VARIABLE = "AGENTSHELF_PUBLIC_URL"

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[a-z0-9._-]+|[0-9a-f:.]+")


def split_origin(url: str) -> tuple[str, str] | None:
    """A web address as its origin, spelt as a browser would send it, and its path with no last slash.

    None if it is no web address, or has a user, a query or a fragment.
    """
    try:
        parts = urlsplit(url.strip())
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(host) or "@" in parts.netloc or set(url) & set("?#"):
        return None
    if ":" in host:
        host = f"[{host}]"
    if port not in (None, _DEFAULT_PORTS[parts.scheme]):
        host = f"{host}:{port}"
    return f"{parts.scheme}://{host}", parts.path.removesuffix("/")


def is_loopback(host: str) -> bool:
    """Whether a host's name or address, with no port, can only mean the machine on which it is used."""
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def read_origin(text: str) -> str:
    origin, path = split_origin(text) or ("", "")
    if not origin or path:
        raise UsageError("An origin is a scheme, a host and perhaps a port, with no * or path: https://example.com.")
    return origin


def read_public_url(text: str) -> str:
    """The origin at which clients reach the server. The address of its `/mcp` means the same."""
    origin, path = split_origin(text) or ("", "")
    if not origin:
        raise UsageError("The public URL is where clients reach this server, such as https://shelf.example.com.")
    if path not in ("", "/mcp"):
        raise UsageError(f"The public URL cannot have a path. Serve agentshelf at the top of a host, as in {origin}.")
    if origin.startswith("http:") and not is_loopback(urlsplit(origin).hostname or ""):
        raise UsageError("The public URL must start with https://, or signing in would send tokens in the clear.")
    return origin
