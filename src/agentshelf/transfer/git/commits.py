"""The author, time and message of a commit: made from a change for an export, and read back for an import."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from dulwich.objects import Commit, ObjectID

from agentshelf.storage.commit import Stamp
from agentshelf.storage.history import Revision
from agentshelf.text.display import clip, counted, one_line, printable

_TRAILERS = re.compile(r"\n\n(Agentshelf-Client: .*\n)?Agentshelf-Change: \d+\Z")
_REPLACE_ANGLE_BRACKETS = str.maketrans("<>", "()")
_VERBS = {"append": "Append to", "undo": "Undo a change to", "baseline": "Record"}
_LAST_SECOND = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())


def make_commit(tree: ObjectID, parent: ObjectID | None, author: str, time: datetime, message: str) -> Commit:
    """A commit that passes `git fsck --strict`, whatever the author, time and message."""
    name = one_line(author).translate(_REPLACE_ANGLE_BRACKETS).strip() or "unknown"
    commit = Commit()
    commit.tree = tree
    if parent:
        commit.parents = [parent]
    commit.author = commit.committer = f"{name} <>".encode()
    commit.author_time = commit.commit_time = max(int(time.timestamp()), 0)
    commit.author_timezone = commit.commit_timezone = 0
    commit.message = f"{printable(message)}\n".encode()
    return commit


def message_of(change: Sequence[Revision]) -> str:
    """The change's reason, or else a summary of it, and then trailers with its client and its number."""
    first = change[0]
    reason = (first.reason or "").replace("\r\n", "\n").strip()
    lines = [reason or _summary(change), ""]
    if first.client:
        lines.append(f"Agentshelf-Client: {one_line(first.client)}")
    lines.append(f"Agentshelf-Change: {first.change}")
    return "\n".join(lines)


def _summary(change: Sequence[Revision]) -> str:
    # A move has a revision at each end, and counts as one file.
    files = [revision for revision in change if not (revision.moved_out and revision.other)] or change
    first = files[0]
    if any(revision.action != first.action for revision in files):
        return f"Change {counted(len(files), 'file')}"
    verb = _VERBS.get(first.action, first.action.capitalize())
    if len(files) > 1:
        return f"{verb} {counted(len(files), 'file')}"
    if first.action == "move" and first.other:
        return f"Move {clip(first.other)} to {clip(first.path)}"
    return f"{verb} {clip(first.path)}"


def stamp_of(commit: Commit) -> Stamp:
    """The author, time and reason for a change. The reason is the message, without the trailers of an export."""
    author = one_line(_decode(commit, commit.author).partition("<")[0]).strip() or "unknown"
    reason = _TRAILERS.sub("", _decode(commit, commit.message or b"").strip()).replace("\0", "")
    time = datetime.fromtimestamp(min(max(commit.author_time or 0, 0), _LAST_SECOND), UTC)
    return Stamp(clip(author), None, reason or None, time)


def _decode(commit: Commit, text: bytes) -> str:
    """Text in the commit's encoding, or in UTF-8 if it names none that Python knows."""
    try:
        return text.decode((commit.encoding or b"utf-8").decode(), errors="replace")
    except (LookupError, ValueError):
        return text.decode(errors="replace")
