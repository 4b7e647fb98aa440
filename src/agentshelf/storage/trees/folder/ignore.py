"""What `.gitignore` files name.

They are translated like our own globs, so that no line which an agent writes in one can make a listing hang.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.globs import translate
from agentshelf.storage.trees.folder.root import Root
from agentshelf.text import encoding

ALWAYS_IGNORED = "node_modules"


class IgnoreRule(NamedTuple):
    """A line of the `.gitignore` in the folder with this prefix. `ignores` is false if it starts with `!`."""

    prefix: str
    expression: re.Pattern[str]
    folders_only: bool
    ignores: bool


def rules_in(root: Root, real: str, prefix: str) -> tuple[IgnoreRule, ...]:
    """The rules of the folder that is at `real`, and was reached as `prefix`. A file that cannot be read has none."""
    with suppress(ShelfError):
        found = root.resolve(f"{real}.gitignore")
        if found.status.kind == "file":
            decoded = encoding.decode(root.read(found.target) or b"")
            if decoded:
                return _parse(decoded.text, prefix)
    return ()


def rules_ignore(rules: Sequence[IgnoreRule], path: str, *, is_folder: bool) -> bool:
    """Whether the rules ignore a path. The last that matches decides, and those of an inner folder come later."""
    for rule in reversed(rules):
        if (is_folder or not rule.folders_only) and rule.expression.match(path[len(rule.prefix) :]):
            return rule.ignores
    return False


def is_ignored(root: Root, path: str) -> bool:
    """Whether a listing would leave out a file at this path, whether or not one is there."""
    rules: tuple[IgnoreRule, ...] = ()
    prefix = ""
    for step in (*paths.parents(path), path):
        rules += rules_in(root, prefix, prefix)
        if step[len(prefix) :] == ALWAYS_IGNORED or rules_ignore(rules, step, is_folder=step != path):
            return True
        prefix = f"{step}/"
    return False


@lru_cache(maxsize=256)
def _parse(text: str, prefix: str) -> tuple[IgnoreRule, ...]:
    rules = []
    for line in text.replace("\r\n", "\n").split("\n"):
        pattern = line.rstrip(" ")
        if pattern.endswith("\\") and pattern != line:
            pattern += " "  # A backslash keeps the space after it.
        glob = pattern.removeprefix("!").removesuffix("/")
        if glob.strip("/") and not line.startswith("#") and len(glob) <= paths.PATH_BYTES:
            anchored = glob.removeprefix("/") if "/" in glob else f"**/{glob}"
            expression = re.compile("|".join(translate(anchored, braces=False)))
            folders_only, ignores = pattern.endswith("/"), not pattern.startswith("!")
            rules.append(IgnoreRule(prefix, expression, folders_only, ignores))
    return tuple(rules)
