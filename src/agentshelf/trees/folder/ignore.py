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
from agentshelf.text import encoding
from agentshelf.trees.folder.root import Root

ALWAYS_IGNORED = "node_modules"


class Rule(NamedTuple):
    """A line of the `.gitignore` in the folder with this prefix."""

    prefix: str
    expression: re.Pattern[str]
    folders_only: bool
    ignores: bool


def rules_in(root: Root, real: str, prefix: str) -> tuple[Rule, ...]:
    """The rules of the folder that is at `real`, and was reached as `prefix`. A file that cannot be read has none."""
    with suppress(ShelfError):
        if decoded := encoding.decode(root.read(root.resolve(f"{real}.gitignore").target) or b""):
            return _parse(decoded.text, prefix)
    return ()


def is_named(rules: Sequence[Rule], path: str, *, is_folder: bool) -> bool:
    """The last rule that matches decides, and the rules of an inner folder come later."""
    for rule in reversed(rules):
        if (is_folder or not rule.folders_only) and rule.expression.match(path[len(rule.prefix) :]):
            return rule.ignores
    return False


def is_ignored(root: Root, path: str) -> bool:
    """Whether a listing would leave out a file at this path, whether or not one is there."""
    rules: tuple[Rule, ...] = ()
    prefix = ""
    for step in (*paths.parents(path), path):
        rules += rules_in(root, prefix, prefix)
        if step[len(prefix) :] == ALWAYS_IGNORED or is_named(rules, step, is_folder=step != path):
            return True
        prefix = f"{step}/"
    return False


@lru_cache(maxsize=256)
def _parse(text: str, prefix: str) -> tuple[Rule, ...]:
    rules = []
    for line in text.replace("\r\n", "\n").split("\n"):
        pattern = line.rstrip(" ")
        pattern += " " * (pattern.endswith("\\") and pattern != line)
        glob = pattern.removeprefix("!").removesuffix("/")
        if glob.strip("/") and not line.startswith("#") and len(glob) <= paths.PATH_BYTES:
            anchored = glob.removeprefix("/") if "/" in glob else f"**/{glob}"
            expression = re.compile("|".join(translate(anchored, braces=False)))
            rules.append(Rule(prefix, expression, pattern.endswith("/"), not pattern.startswith("!")))
    return tuple(rules)
