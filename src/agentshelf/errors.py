"""The one error that callers handle."""

from typing import Literal

Code = Literal[
    "bad_argument",
    "bad_path",
    "bad_pattern",
    "not_found",
    "exists",
    "conflict",
    "ambiguous",
    "read_only",
    "denied",
    "too_large",
    "not_text",
    "unavailable",
    "busy",
    "storage",
]


class ShelfError(Exception):
    """A call failed and changed nothing.

    Attributes:
        code: What kind of failure it was.
        message: What happened and what to do next.
        body: Text that helps to recover: the diff of a conflict, or the lines closest to a missed edit.
        version: After a conflict whose diff is complete, the version to try again with.
    """

    def __init__(self, code: Code, message: str, *, body: str = "", version: str | None = None) -> None:
        super().__init__(code, message)
        self.code: Code = code
        self.message = message
        self.body = body
        self.version = version

    def __str__(self) -> str:
        return self.message


class MissingFolderError(ShelfError):
    """A real folder is not there just now, as when its disk is unplugged."""

    def __init__(self, name: str) -> None:
        super().__init__("unavailable", f"{name} is a folder that is not there just now. Try again once it is back.")
        self.args = (name,)


class UsageError(ShelfError):
    """A setting is wrong, in the config or on the command line, so that nothing can start."""

    def __init__(self, message: str) -> None:
        super().__init__("bad_argument", message)
        self.args = (message,)
