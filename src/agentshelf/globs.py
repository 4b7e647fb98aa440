"""The one glob dialect, for listing, search, context and policy."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from agentshelf import paths
from agentshelf.errors import ShelfError

BRACE_LIMIT = 32
_MATCHES_NOTHING = "(?!)"
_MAGIC = re.compile(r"[*?\[{]")


@dataclass(frozen=True, slots=True)
class Glob:
    """A compiled glob. `matches` says whether a key is among those that it names.

    Every key that matches lies under the folded `prefix`, and has the text `needle` in its last name. A tree uses
    these two to rule out most keys quickly.

    `names` are the folded names that it spells in full after its prefix. Those, and the folders of the prefix, are
    reached in a real folder even if they are ignored. `with_excluded` also reaches what Obsidian is set to exclude,
    which stays part of a vault and of its links. `for_links` also reaches what git ignores in a vault, which does too.
    """

    prefix: str
    matches: Callable[[str], object]
    needle: str = ""
    names: frozenset[str] = frozenset()
    with_excluded: bool = False
    for_links: bool = False


EVERYTHING = Glob("", lambda key: True)


def has_magic(text: str) -> bool:
    """Whether `text` holds a character that has a special meaning in a glob."""
    return _MAGIC.search(text) is not None


@lru_cache(maxsize=256)
def compile_glob(pattern: str, *, literal: int = 0, covering: bool = False) -> Glob:
    """Compile a pattern that `paths.parse_pattern` has cleaned.

    Args:
        literal: How many leading segments are names, whatever characters they hold.
        covering: Whether matching a folder matches all that is under it.
    """
    if pattern in ("", "**"):
        return EVERYTHING
    segments = paths.fold(pattern).split("/")
    while literal < len(segments) and not has_magic(segments[literal]):
        literal += 1
    if literal == len(segments):
        expression = re.escape("/".join(segments)) + (r"(?:/|\Z)" if covering else r"\Z")
        prefix = "".join(f"{name}/" for name in segments[:-1])
        return Glob(prefix, re.compile(expression).match, names=frozenset(segments[-1:]))
    prefix = "".join(f"{name}/" for name in segments[:literal])
    rest = "/".join(segments[literal:])
    alternatives = translate(rest)
    if covering:
        alternatives += translate(f"{rest}/**")
    match = re.compile("|".join(alternatives)).match
    is_simple = not covering and not re.search(r"[\[{]", rest)
    needle = max(re.split(r"[*?]", segments[-1]), key=len) if is_simple else ""
    names = _names_in(rest)
    if not prefix:
        return Glob("", match, needle, names)
    return Glob(prefix, lambda key: key.startswith(prefix) and match(key[len(prefix) :]), needle, names)


def _names_in(pattern: str) -> frozenset[str]:
    """The names without wildcards in a pattern that `translate` has taken."""
    import bracex

    spelt = bracex.expand(pattern, limit=BRACE_LIMIT)
    return frozenset(name for each in spelt for name in each.split("/") if not has_magic(name))


def translate(pattern: str, *, braces: bool = True) -> list[str]:
    """Regular expressions, one for each pattern that the braces spell."""
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | glob.CASE
    if braces:
        flags |= glob.BRACE
    try:
        expressions, _exclusions = glob.translate(pattern, flags=flags, limit=BRACE_LIMIT)
    except (PatternLimitException, RecursionError):
        message = f"The braces in a glob may spell {BRACE_LIMIT} patterns at most. Use fewer, or a * in their place."
        raise ShelfError("bad_pattern", message) from None
    return expressions or [_MATCHES_NOTHING]
