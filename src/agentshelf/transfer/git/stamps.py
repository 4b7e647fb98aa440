"""Who, when and why: a change's stamp as a commit, and a commit's as a stamp."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from dulwich.objects import Commit, ObjectID

from agentshelf.store.commit import Stamp
from agentshelf.store.history import Revision
from agentshelf.text.display import clip, counted, one_line, printable

_TRAILERS = re.compile(r"\n\n(Agentshelf-Client: .*\n)?Agentshelf-Change: \d+\Z")
_NO_ANGLES = str.maketrans("<>", "()")
_LAST_SECOND = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())


def commit_text(tree: ObjectID, parent: ObjectID | None, author: str, time: datetime, message: str) -> bytes:
    """A commit that passes `git fsck --strict`, whatever the author, time and message."""
    name = one_line(author).translate(_NO_ANGLES).strip() or "unknown"
    signature = f"{name} <> {max(int(time.timestamp()), 0)} +0000"
    parents = f"parent {parent.decode()}\n" if parent else ""
    return (
        f"tree {tree.decode()}\n{parents}author {signature}\ncommitter {signature}\n\n{printable(message)}\n".encode()
    )


def message_of(change: Sequence[Revision]) -> str:
    first = change[0]
    reason = (first.reason or "").replace("\r\n", "\n").strip() or _subject(change)
    client = f"Agentshelf-Client: {one_line(first.client)}\n" if first.client else ""
    return f"{reason}\n\n{client}Agentshelf-Change: {first.change}"


def _subject(change: Sequence[Revision]) -> str:
    shown = [revision for revision in change if not (revision.moved_out and revision.other)] or change
    first, *others = shown
    verbs = {"append": "Append to", "undo": "Undo a change to", "baseline": "Record"}
    verb = verbs.get(first.action, first.action.capitalize())
    if others:
        return f"{verb if all(r.action == first.action for r in others) else 'Change'} {counted(len(shown), 'file')}"
    if first.action == "move" and first.other:
        return f"Move {clip(first.other)} to {clip(first.path)}"
    return f"{verb} {clip(first.path)}"


def stamp_of(commit: Commit) -> Stamp:
    """The reason is the whole message, less the trailers that an export put there."""
    author = one_line(_decode(commit, commit.author).partition("<")[0]).strip() or "unknown"
    reason = _TRAILERS.sub("", _decode(commit, commit.message or b"").strip()).replace("\0", "")
    time = datetime.fromtimestamp(min(max(commit.author_time or 0, 0), _LAST_SECOND), UTC)
    return Stamp(clip(author), None, reason or None, time)


def _decode(commit: Commit, text: bytes) -> str:
    try:
        return text.decode((commit.encoding or b"utf-8").decode(), errors="replace")
    except (LookupError, ValueError):
        return text.decode(errors="replace")
