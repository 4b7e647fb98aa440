"""The files that a vault's owner has excluded in Obsidian's settings."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import re2

from agentshelf import paths

FOLDER = ".obsidian"
SETTINGS = f"{FOLDER}/app.json"

Exclusion = Callable[[str], object]
"""Says whether a path is excluded. A folder's path ends in `/`."""


@lru_cache(maxsize=16)
def exclusions(settings: str, prefix: str) -> tuple[Exclusion, ...]:
    """Those in the settings of the vault at `prefix`. Settings that cannot be read have none."""
    try:
        filters = json.loads(settings)["userIgnoreFilters"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return ()
    found = []
    for text in filters if isinstance(filters, list) else ():
        if isinstance(text, str) and text.strip():
            with suppress(re2.error, UnicodeEncodeError):
                found.append(_exclusion(text.strip(), prefix))
    return tuple(found)


def _exclusion(text: str, prefix: str) -> Exclusion:
    """A filter is the start of a path, or a regular expression between slashes. Letter case is ignored."""
    if len(text) <= 2 or text[0] != "/" or text[-1] != "/":
        start = paths.fold(prefix + text)
        return lambda path: paths.fold(path).startswith(start)
    # RE2, so that no filter which an agent writes can make a listing hang.
    options = re2.Options()
    options.log_errors = options.case_sensitive = False
    expression = re2.compile(text[1:-1].encode(), options)
    return lambda path: not path.endswith("/") and expression.search(path[len(prefix) :].encode(errors="replace"))
