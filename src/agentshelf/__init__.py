"""Files that last, for AI agents. The names here are the public interface; every module beneath is private."""

from importlib import import_module
from typing import TYPE_CHECKING

from agentshelf.errors import ShelfError
from agentshelf.records import (
    BlameLine,
    BytesResult,
    Change,
    ChangedFile,
    Conflict,
    DeleteResult,
    DiffResult,
    EditResult,
    Entry,
    EraseResult,
    FileChange,
    ForgetResult,
    FoundLine,
    HistoryEntry,
    HistoryResult,
    Image,
    ListResult,
    MoveResult,
    Passage,
    ReadManyResult,
    ReadResult,
    RecallResult,
    Reversal,
    SearchResult,
    Task,
    TasksResult,
    TextResult,
    Token,
    UndoResult,
    UpdateTaskResult,
    WriteResult,
)

if TYPE_CHECKING:
    from agentshelf.reports import CheckReport, ExportReport, ImportReport
    from agentshelf.shelf import Shelf, open_shelf, open_workspace
    from agentshelf.tools.answers import Answer
    from agentshelf.tools.toolset import Tools
    from agentshelf.workspace import Workspace
else:
    # These are imported when they are first asked for. Every command runs this file, and a hook needs none of them.
    _LATE = {
        "CheckReport": "reports",
        "ExportReport": "reports",
        "ImportReport": "reports",
        "Shelf": "shelf",
        "open_shelf": "shelf",
        "open_workspace": "shelf",
        "Answer": "tools.answers",
        "Tools": "tools.toolset",
        "Workspace": "workspace",
    }

    def __getattr__(name: str) -> object:
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LATE[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LATE})


__all__ = [
    "Answer",
    "BlameLine",
    "BytesResult",
    "Change",
    "ChangedFile",
    "CheckReport",
    "Conflict",
    "DeleteResult",
    "DiffResult",
    "EditResult",
    "Entry",
    "EraseResult",
    "ExportReport",
    "FileChange",
    "ForgetResult",
    "FoundLine",
    "HistoryEntry",
    "HistoryResult",
    "Image",
    "ImportReport",
    "ListResult",
    "MoveResult",
    "Passage",
    "ReadManyResult",
    "ReadResult",
    "RecallResult",
    "Reversal",
    "SearchResult",
    "Shelf",
    "ShelfError",
    "Task",
    "TasksResult",
    "TextResult",
    "Token",
    "Tools",
    "UndoResult",
    "UpdateTaskResult",
    "Workspace",
    "WriteResult",
    "open_shelf",
    "open_workspace",
]
