"""What the library answers with. Fields may be added in any release, so read them by name."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from agentshelf.errors import ShelfError
from agentshelf.text import diff

OWNER = "user"
"""The author of what the store's owner does: through the commands, the viewer or a `Shelf`."""

OUTSIDE = "outside"
"""The author of whatever other programs do to a real folder."""


def author_of(agent: str) -> str:
    """The author of an agent's changes. That is its name, unless it would pass for the owner or another program."""
    # An agent called `agent:user` must not pass for the one called `user` either.
    if agent.rpartition(":")[2] in (OWNER, OUTSIDE) and set(agent.split(":")[:-1]) <= {"agent"}:
        return f"agent:{agent}"
    return agent


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """Any answer. `notes` are short sentences on something that the caller would want to know."""

    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class PagedResult(Result):
    """An answer that is one page of a list. `rows` are its items as a model is shown them."""

    rows: tuple[str, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class TextResult(Result):
    """All the text of a file, with its line ends and without a byte-order mark."""

    path: str
    text: str
    version: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class BytesResult(Result):
    """The exact bytes of a file."""

    path: str
    data: bytes
    version: str | None = None


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadResult(Result):
    """One page of a file.

    `text` is that page exactly, line ends included, and starts at line `offset`. `lines` counts the whole
    file, and is None for a binary one. The page is the last if `next_offset` is None.

    `section` is the heading of the section that was asked for, and `version` is then that section's. The first page
    of a long Markdown file has an `outline`: for each heading its line number, a tab and its text.
    """

    path: str
    section: str | None = None
    text: str = ""
    offset: int = 1
    version: str | None = None
    lines: int | None = None
    next_offset: int | None = None
    next_column: int | None = None
    image: Image | None = None
    outline: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadManyResult(Result):
    """For each path that was asked for, in order, a page of its file or the error in reading it."""

    files: tuple[ReadResult | ShelfError, ...]
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class WriteResult(Result):
    """`change` is None if the bytes were there already. `version` is None unless the caller knows all the text.

    If the write was `merged`, `diff` shows what others had done.
    """

    path: str
    change: int | None = None
    version: str | None = None
    merged: bool | None = None
    diff: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class EditResult(Result):
    """`paths` are the files that were edited, and `path` is the first. After a list of edits, `files` counts them."""

    path: str
    change: int | None = None
    replaced: int
    files: int | None = None
    paths: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class DeleteResult(Result):
    """If a folder was deleted, `files` is how many it held."""

    path: str
    deleted: bool
    change: int | None = None
    files: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class MoveResult(Result):
    """`path` is the new path, and `moved` the number of files."""

    path: str
    change: int | None
    moved: int


@dataclass(frozen=True, slots=True, kw_only=True)
class UndoResult(Result):
    """`change` is the new change, which can be undone in its turn."""

    change: int


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """What one change did to one file. If that stands undone, `undone_by` is the change that undid it."""

    change: int
    time: datetime
    author: str
    action: str
    path: str
    reason: str | None = None
    client: str | None = None
    undone_by: int | None = None


@dataclass(frozen=True, slots=True)
class ChangedFile:
    """One file of a `Change`.

    Attributes:
        path: Its path in the workspace or, over the whole store, as `tree:path`.
        tree: The tree that holds it, and its `path_in_tree`.
        moved_from: Where it came from, if the change moved it here.
        moved_to: Where it went, if the change moved it out of what was asked for.
        undone_by: The change that took this back, if it stands undone.
        diff: A unified diff, if one was asked for.
    """

    action: str
    path: str
    tree: str
    path_in_tree: str
    moved_from: str | None = None
    moved_to: str | None = None
    undone_by: int | None = None
    diff: str | None = None


@dataclass(frozen=True, slots=True)
class Change:
    """One atomic step in history. `client` is the MCP client that it was made through."""

    number: int
    time: datetime
    author: str
    client: str | None
    reason: str | None
    files: tuple[ChangedFile, ...]


@dataclass(frozen=True, slots=True)
class BlameLine:
    """A line of a file, with the change that wrote it."""

    line: int
    change: int
    time: datetime
    author: str
    reason: str | None
    text: str


@dataclass(frozen=True, slots=True)
class FileChange:
    """A file before and after. Its bytes are None on a side where it does not exist."""

    old_path: str
    old: bytes | None
    path: str
    new: bytes | None

    @property
    def action(self) -> Literal["create", "delete", "move", "change"]:
        if self.old is None:
            return "create"
        if self.new is None:
            return "delete"
        return "change" if self.path == self.old_path else "move"

    def diff(self) -> str:
        """The change as a unified diff."""
        return "\n".join(diff.of_files(self.old_path, self.old, self.path, self.new))


@dataclass(frozen=True, slots=True, kw_only=True)
class DiffResult(Result):
    """The files that differ from what they were at some moment."""

    files: tuple[FileChange, ...]


@dataclass(frozen=True, slots=True)
class Conflict:
    """Later work that kept a file from being taken back.

    Attributes:
        path: The file's path in the workspace of `agent`. If no agent has it, that is None and this is `tree:path`.
        message: A sentence on what is in the way.
        change: The change that is in the way, and its `author`, as far as they are known.
    """

    path: str
    agent: str | None
    message: str
    change: int | None = None
    author: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Reversal:
    """What an undo or a restore did, or would do.

    Attributes:
        change: The new change. It is None after a dry run, and if there was nothing to do.
        undone: The changes that an undo takes back, in whole or in part.
        conflicts: Why the files that were skipped were left as they are.
    """

    change: int | None
    files: tuple[FileChange, ...]
    undone: tuple[int, ...] = ()
    conflicts: tuple[Conflict, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class HistoryResult(PagedResult):
    """A page of `entries` or, if a change was asked for, of the lines of its `diff`."""

    entries: tuple[HistoryEntry, ...] = ()
    diff: str = ""
    count: int
    next_offset: int | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    """A row of a listing. A folder has only a path, which ends in `/`."""

    path: str
    bytes: int | None = None
    time: datetime | None = None
    author: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ListResult(PagedResult):
    entries: tuple[Entry, ...]
    count: int
    next_offset: int | None = None


@dataclass(frozen=True, slots=True)
class Task:
    """`readiness` is `ready`, `blocked by a, b`, `held by NAME`, `waiting until DATE`, or else `-`."""

    path: str
    state: str
    priority: str | None
    readiness: str
    title: str
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class TasksResult(PagedResult):
    tasks: tuple[Task, ...]
    count: int
    next_offset: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class UpdateTaskResult(Result):
    """The task's `state` and `assignee` as they are now. `change` is None if it was like this already."""

    path: str
    change: int | None
    state: str
    assignee: str | None = None


@dataclass(frozen=True, slots=True)
class FoundLine:
    """A line that matched a search or, if `matched` is false, stands near one that did."""

    path: str
    line: int
    text: str
    matched: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchResult(PagedResult):
    """`count` is the number of `lines` that matched."""

    lines: tuple[FoundLine, ...]
    count: int
    next_offset: int | None = None


@dataclass(frozen=True, slots=True)
class Passage:
    """Lines `first` to `last` of a file, which last changed at `time`. A higher `score` is a better match.

    `line` is the number of the line among them that matches best.
    """

    path: str
    first: int
    last: int
    score: float
    time: datetime
    text: str
    line: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class RecallResult(PagedResult):
    """`pending`, if it is set, is how many files are not embedded yet, and so could be found only by their words."""

    passages: tuple[Passage, ...]
    count: int
    pending: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ForgetResult(Result):
    """What was erased: `count` revisions of the files at `paths`, or a text from `count` places."""

    count: int
    paths: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class EraseResult(ForgetResult):
    """What was erased of an agent: `count` revisions, the files at `paths`, and its `tokens`.

    `shared` has the files of other trees that it changed, which are kept. One that it does not mount is `tree:path`.
    """

    tokens: int
    shared: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Token:
    """What may be shown of a token. Its `id` names it and opens nothing. It is refused from the time it `expires`.

    An OAuth grant is shown as a token that also has its `client`'s name, and the id of the `parent` token that was
    pasted for it. That is `AGENTSHELF_TOKEN` for the one in a server's environment.
    """

    id: str
    agent: str
    created: datetime
    expires: datetime | None = None
    client: str | None = None
    parent: str | None = None
