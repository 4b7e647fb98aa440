"""Files that last, for AI agents. The names here are the public interface; every module beneath is private."""

from agentshelf.errors import ShelfError
from agentshelf.records import (
    DeleteResult,
    EditResult,
    Entry,
    FoundLine,
    HistoryEntry,
    HistoryResult,
    Image,
    ListResult,
    MoveResult,
    ReadResult,
    SearchResult,
    UndoResult,
    WriteResult,
)
from agentshelf.workspace import Workspace, open_workspace

__all__ = [
    "DeleteResult",
    "EditResult",
    "Entry",
    "FoundLine",
    "HistoryEntry",
    "HistoryResult",
    "Image",
    "ListResult",
    "MoveResult",
    "ReadResult",
    "SearchResult",
    "ShelfError",
    "UndoResult",
    "Workspace",
    "WriteResult",
    "open_workspace",
]
