"""Serving every agent over HTTP, from one process. `app.py` shows the way that a request takes."""

from agentshelf.server.http.app import serve_http
from agentshelf.web import listen, url_of

__all__ = ["listen", "serve_http", "url_of"]
