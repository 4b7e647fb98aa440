"""Paths in a workspace.

A *path* is relative, separated by `/`, and spelt as its creator spelt it. Its *key* is the folded form by
which it is looked up and sorted. A folder is named by a *prefix*: `""` for the top, else a path and a `/`.
"""

import re
import unicodedata

from agentshelf.errors import ShelfError

PATH_BYTES = 1024
SEGMENT_BYTES = 255
SHARED = "shared"

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
"""What no name may hold. A surrogate stands for a byte of a name on disk that is not valid Unicode."""

_SPACES = re.compile("[\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")
# With a space after it, as in `Q: why.md`, a letter and a colon are no drive.
_ROOT = re.compile(r"/+|~/+|[A-Za-z]:(?! )/*")
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
# Windows drops last dots and spaces, reads `:` as the start of a stream's name, and keeps a short name.
_GIT = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE)


def fold(path: str) -> str:
    """The key of a path: the same whatever its letter case, Unicode form and kind of space."""
    if path.isascii():
        return path.lower()
    return _SPACES.sub(" ", unicodedata.normalize("NFC", unicodedata.normalize("NFD", path).casefold()))


def parse(text: str) -> str:
    """The path that `text` spells, or `bad_path`."""
    path = parse_pattern(text)
    if not path:
        raise ShelfError("bad_path", "The path is empty. Name a file, such as notes/plan.md.")
    for segment in path.split("/"):
        if len(segment.encode()) > SEGMENT_BYTES:
            raise ShelfError("bad_path", f"A name may be {SEGMENT_BYTES} bytes long at most. Use a shorter one.")
        if is_git(segment):
            raise ShelfError("bad_path", f"{segment} is kept for git's own files. Use another name.")
    return path


def parse_pattern(text: str) -> str:
    """Like `parse`, with only the rules that hold for globs too. The top is `""`."""
    if len(text) > 8 * PATH_BYTES:
        raise _too_long()
    found = CONTROL.search(text)
    if found:
        what = "bytes that are not valid Unicode" if found[0] >= "\ud800" else f"the character U+{ord(found[0]):04X}"
        raise ShelfError("bad_path", f"A path cannot hold {what}. Use another name.")
    slashed = text.replace("\\", "/")
    path = "/".join(segment for segment in slashed.split("/") if segment not in ("", "."))
    if len(path.encode()) > PATH_BYTES:
        raise _too_long()
    if ".." in path.split("/"):
        raise ShelfError("bad_path", f"A path cannot hold `..`. {_suggest(path)}")
    if _ROOT.match(slashed) or _ROOT.match(path):
        raise ShelfError("bad_path", f"Paths start at the top of the workspace, not of a disk. {_suggest(path)}")
    return path


def is_clean(path: str) -> bool:
    """Whether a path that was put together from names on a disk can be named by a caller."""
    if CONTROL.search(path) or "\\" in path or _ROOT.match(path):
        return False
    # A character takes four bytes at most, so a short path need not be encoded.
    if len(path) * 4 <= SEGMENT_BYTES:
        return True
    return len(path.encode()) <= PATH_BYTES and all(len(name.encode()) <= SEGMENT_BYTES for name in path.split("/"))


def is_git(segment: str) -> bool:
    """Whether some file system takes this name for `.git`."""
    return _GIT.fullmatch(segment if segment.isascii() else _IGNORED_BY_HFS.sub("", segment)) is not None


def mount_prefix(path: str) -> str:
    """The part of a path or key that names its mount, such as `shared/team/`. It is empty in the agent's own tree."""
    if not path.startswith(f"{SHARED}/"):
        return ""
    return "/".join(path.split("/")[:2]) + "/"


def parents(path: str) -> list[str]:
    """The folders that `path` lies in, outermost first: `a` and `a/b` for `a/b/c`."""
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def end_of(prefix: str) -> str:
    """The least key that sorts after every key under the folded `prefix`."""
    if prefix:
        return prefix[:-1] + "0"  # The character that follows `/`.
    # More of the last character than fit in a name.
    return "\U0010ffff" * 65


def _too_long() -> ShelfError:
    return ShelfError("bad_path", f"A path may be {PATH_BYTES:,} bytes long at most. Use a shorter one.")


def _suggest(path: str) -> str:
    """A sentence that offers a valid path in place of one that has `..` or starts at the top of a disk."""
    kept: list[str] = []
    for segment in path.split("/"):
        if segment != "..":
            kept.append(segment)
        elif kept:
            kept.pop()
    spelling = "/".join(kept)
    while root := _ROOT.match(spelling):
        spelling = spelling[root.end() :]
    if spelling in ("", "~"):
        return "Use a path such as notes/plan.md, or . for the top."
    return f"Use {spelling}."
