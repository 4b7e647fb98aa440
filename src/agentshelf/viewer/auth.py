"""Who may use the viewer: a browser that was given this run's key, and only from the viewer's own pages."""

import hmac
import ipaddress
import secrets
import socket

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from agentshelf import web


class Auth:
    """The secrets of one run. A browser comes with a key in the address, and gets a cookie for it."""

    def __init__(self, listener: socket.socket) -> None:
        self.on_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        self._url = web.url_of(listener).replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        self._key = secrets.token_urlsafe(32)
        self._one_time_key: str | None = None
        self._cookie = secrets.token_urlsafe(32)

    def address(self) -> str:
        """The address that logs a browser in, for the whole run."""
        return f"{self._url}/?key={self._key}"

    def one_time_address(self) -> str:
        """An address that works only once. It is for a browser's command line, which other users can read."""
        self._one_time_key = secrets.token_urlsafe(32)
        return f"{self._url}/?key={self._one_time_key}"

    def check_origin(self, request: Request) -> None:
        """Refuse a request that a page of another site made the browser send."""
        headers = request.headers
        if self.on_loopback and not web.names_loopback(headers.get("host", "")):
            raise HTTPException(421, "The viewer answers only as localhost. Use the address that it printed.")
        # To a cookie, another port of this machine is the same site, and its links and images carry no Origin.
        from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        post_without_origin = request.method == "POST" and "origin" not in headers
        if web.has_foreign_origin(headers) or post_without_origin or (from_elsewhere and not self.has_key(request)):
            raise HTTPException(403, "Pages from other sites may not use the viewer. Open its address yourself.")

    def has_key(self, request: Request) -> bool:
        """Whether this is a GET of the first page with a good key."""
        if request.method != "GET" or request.scope["path"] != "/":
            return False
        given = request.query_params.get("key", "")
        return any(_same(given, key) for key in (self._key, self._one_time_key) if key)

    def log_in(self, request: Request) -> Response:
        """The answer to a request that has the key. It sets the cookie, and takes the key out of the address bar."""
        if request.query_params["key"] == self._one_time_key:
            self._one_time_key = None
        # A redirect would still count as coming from the site whose link was followed. A refresh comes from here.
        if request.headers.get("sec-fetch-site", "none") == "none":
            response: Response = RedirectResponse("/", 303)
        else:
            response = Response(headers={"Refresh": "0; url=/"}, media_type="text/html")
        response.set_cookie(_cookie_name(request), self._cookie, httponly=True, samesite="strict")
        return response

    def check_cookie(self, request: Request) -> None:
        if not _same(request.cookies.get(_cookie_name(request), ""), self._cookie):
            raise HTTPException(401, "Open the address that `agentshelf ui` printed. Each run has a new one.")


def _cookie_name(request: Request) -> str:
    """The name holds the port. Browsers share cookies between ports, so two viewers would log each other out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    if port.isascii() and port.isdecimal():
        return f"agentshelf-{port}"
    return "agentshelf-"


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
