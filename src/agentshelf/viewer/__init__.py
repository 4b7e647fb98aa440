"""The viewer: pages on which the store's owner sees what agents know and did, and takes it back."""

from agentshelf.viewer.app import Viewer
from agentshelf.viewer.door import Door

__all__ = ["Door", "Viewer"]
