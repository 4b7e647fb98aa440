"""OAuth 2.1, for the clients that can sign in no other way. It is imported only by a server that has a public URL.

A client finds the routes (`discovery.py`) and registers (`clients.py`). A person pastes a token for it (`consent.py`).
It then trades the code that it was sent for tokens of its own (`provider.py`).
"""

from agentshelf.server.oauth.endpoints import oauth_routes

__all__ = ["oauth_routes"]
