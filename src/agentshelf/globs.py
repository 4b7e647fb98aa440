"""The one glob dialect, for listing, search, context and policy."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.offload.pacing import give_way

BRACE_LIMIT = 32
# Compiling all that the braces of a longer pattern spell can take a second, so it is done a piece at a time.
_LONGEST_COMPILED_AT_ONCE = 64
_MATCHES_NOTHING = "(?!)"
_MAGIC = re.compile(r"[*?\[{]")

# All from the first bracket to the last counts as one, which spares telling where each class ends.
_ANY_TEXT = re.compile(r"/?\*\*+|\*|\[.*\]|\[")


class Sketch(NamedTuple):
    """A rough test of keys that a database can make. Every match of a glob passes it, and few others do.

    Attributes:
        patterns: Patterns of SQL's LIKE for a key with `top` before it. One must fit, if there are any.
        most_slashes: How many that text may hold, if there is a limit.
        top: A slash, and then the folded prefix of the mount whose keys are tested.
    """

    patterns: tuple[str, ...] = ()
    most_slashes: int | None = None
    top: str = "/"

    @classmethod
    def holding(cls, text: str) -> Self:
        """The sketch of the keys that hold a text."""
        # To PostgreSQL a backslash is an escape.
        return cls(("%" + text.replace("\\", "_") + "%",))


ANY_KEY = Sketch()


@dataclass(frozen=True, slots=True)
class Glob:
    """A compiled glob. `matches` says whether a key is among those that it names.

    Every key that matches lies under the folded `prefix`, and fits the `sketch`. A tree uses these two to rule out
    most keys quickly.

    `names` are the folded names that it spells in full after its prefix. Those, and the folders of the prefix, are
    reached in a real folder even if they are ignored. `with_excluded` also reaches what Obsidian is set to exclude,
    which stays part of a vault and of its links. `for_links` also reaches what git ignores in a vault, which does too.
    """

    prefix: str
    matches: Callable[[str], object]
    sketch: Sketch = ANY_KEY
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
    prefix, rest = _split(pattern, literal)
    if not rest:
        path = prefix.removesuffix("/")
        folder, slash, name = path.rpartition("/")
        expression = re.escape(path) + (r"(?:/|\Z)" if covering else r"\Z")
        sketch = ANY_KEY if covering else _sketch(path, [""])
        return Glob(folder + slash, re.compile(expression).match, sketch, frozenset([name]))
    match = _matcher(rest, covering)
    spelt = _without_braces(rest)
    sketch = ANY_KEY if covering else _sketch(prefix[:-1], spelt)
    names = frozenset(name for each in spelt for name in each.split("/") if not has_magic(name))
    if not prefix:
        return Glob("", match, sketch, names)
    return Glob(prefix, lambda key: key.startswith(prefix) and match(key[len(prefix) :]), sketch, names)


def all_under(folder: str) -> Glob:
    """The glob of every file under a clean path. No character of that path is a wildcard."""
    if not folder:
        return EVERYTHING
    return compile_glob(f"{folder}/**", literal=folder.count("/") + 1)


async def compile_in_pieces(pattern: str, *, literal: int = 0, covering: bool = False) -> Glob:
    """Like `compile_glob`, for a caller's pattern. Other calls go on while a long one is compiled."""
    _, rest = _split(pattern, literal)
    if _is_long(rest):
        for each in _without_braces(rest):
            _compile(each, covering, braces=False)
            await give_way()
    return compile_glob(pattern, literal=literal, covering=covering)


def _split(pattern: str, literal: int) -> tuple[str, str]:
    """The folded names before the first wildcard, each with a slash after it, and the rest."""
    segments = paths.fold(pattern).split("/")
    while literal < len(segments) and not has_magic(segments[literal]):
        literal += 1
    return "".join(f"{name}/" for name in segments[:literal]), "/".join(segments[literal:])


def _is_long(pattern: str) -> bool:
    return len(pattern) > _LONGEST_COMPILED_AT_ONCE and "{" in pattern


def _matcher(pattern: str, covering: bool) -> Callable[[str], object]:
    if not _is_long(pattern):
        return _compile(pattern, covering, braces=True).match
    expressions = [_compile(each, covering, braces=False) for each in _without_braces(pattern)]
    return lambda key: any(expression.match(key) for expression in expressions)


@lru_cache(maxsize=256)
def _compile(pattern: str, covering: bool, *, braces: bool) -> re.Pattern[str]:
    alternatives = translate(pattern, braces=braces)
    if covering:
        alternatives += translate(f"{pattern}/**", braces=braces)
    return re.compile("|".join(alternatives))


def _without_braces(pattern: str) -> list[str]:
    """The patterns that the braces spell."""
    import bracex

    try:
        return bracex.expand(pattern, limit=BRACE_LIMIT)
    except (bracex.ExpansionLimitException, RecursionError):
        raise _too_many_patterns() from None


def _sketch(path: str, rests: list[str]) -> Sketch:
    """The sketch of the patterns that start with a path, which has no wildcards, and go on as one of `rests`."""
    if any("\\" in text for text in (path, *rests)):
        return ANY_KEY
    start = f"/{path}" if path else ""
    # Braces can spell an empty name.
    ends = ["".join(f"/{name}" for name in rest.split("/") if name) for rest in rests]
    # A `%` or `_` in a name is left as it is. It then lets more keys through, but never fewer.
    patterns = tuple(start + _ANY_TEXT.sub("%", end).replace("?", "_") for end in ends)
    if any("**" in end for end in ends):
        return Sketch(patterns)
    return Sketch(patterns, max(((start + end).count("/") for end in ends), default=0))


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
        raise _too_many_patterns() from None
    return expressions or [_MATCHES_NOTHING]


def _too_many_patterns() -> ShelfError:
    message = f"The braces in a glob may spell {BRACE_LIMIT} patterns at most. Use fewer, or a * in their place."
    return ShelfError("bad_pattern", message)
