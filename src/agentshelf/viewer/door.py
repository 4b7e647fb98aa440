"""Who is let in: a browser that was given this run's secret, and only on the viewer's own pages."""

import hmac
import ipaddress
import secrets
import socket

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from agentshelf import web


class Door:
    def __init__(self, listener: socket.socket) -> None:
        self.on_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        self._url = web.url_of(listener).replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        self._secret, self._cookie = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._ticket: str | None = None

    def address(self, *, once: bool = False) -> str:
        """Where to go in. One that works only `once` is for a browser's command line, which other users can read."""
        if once:
            self._ticket = secrets.token_urlsafe(32)
        return f"{self._url}/?key={self._ticket if once else self._secret}"

    def check_source(self, request: Request) -> None:
        headers = request.headers
        if self.on_loopback and not web.names_loopback(headers.get("host", "")):
            raise HTTPException(421, "The viewer answers only as localhost. Use the address that it printed.")
        # To a cookie, another port of this machine is the same site, and its links and images carry no Origin.
        sent_here = headers.get("sec-fetch-site", "none") in ("none", "same-origin") or self._offers_key(request)
        if web.has_foreign_origin(headers) or not sent_here or (request.method == "POST" and "origin" not in headers):
            raise HTTPException(403, "Pages from other sites may not use the viewer. Open its address yourself.")

    def trade(self, request: Request) -> Response | None:
        """The answer to a first visit with a good key, which takes the key out of the address bar."""
        if not self._offers_key(request):
            return None
        if request.query_params["key"] == self._ticket:
            self._ticket = None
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

    def _offers_key(self, request: Request) -> bool:
        key = request.query_params.get("key", "")
        known = any(_same(key, each) for each in (self._secret, self._ticket) if each)
        return known and request.method == "GET" and request.scope["path"] == "/"


def _cookie_name(request: Request) -> str:
    """Cookies take no notice of ports, so two viewers would otherwise put each other out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"agentshelf-{port if port.isascii() and port.isdecimal() else ''}"


def _same(given: str, right: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), right.encode())
