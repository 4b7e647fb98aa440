"""The viewer: pages on which the store's owner sees what agents know and did, and takes it back."""

from agentshelf.viewer.app import create_app
from agentshelf.viewer.auth import Auth

__all__ = ["Auth", "create_app"]
