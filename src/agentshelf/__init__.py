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
    Passage,
    ReadResult,
    RecallResult,
    SearchResult,
    Task,
    TasksResult,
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
    "Passage",
    "ReadResult",
    "RecallResult",
    "SearchResult",
    "ShelfError",
    "Task",
    "TasksResult",
    "UndoResult",
    "Workspace",
    "WriteResult",
    "open_workspace",
]
