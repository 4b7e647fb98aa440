"""Trees that are real folders.

`tree` reads one and `writer` changes it. Both find their files through `root`, and `scan` goes through many.
"""

from agentshelf.storage.trees.folder.tree import FolderTree

__all__ = ["FolderTree"]
