"""Text in a config that the client takes for a variable, and replaces."""

import re
import sys
from collections.abc import Mapping

from agentshelf.clients.catalog import Client


def expand(text: str, client: Client, env: Mapping[str, str], *, keep_unset: bool = False) -> str:
    """`text` with the variables in it replaced from `env`. One that is not set becomes empty, unless `keep_unset`."""

    def value_of(found: re.Match[str]) -> str:
        return env.get(found[1], found[0] if keep_unset else "")

    for pattern in _patterns(client, sys.platform):
        text = re.sub(pattern, value_of, text, flags=re.ASCII)
    return text


def looks_like_variable(text: str, client: Client, platform: str = sys.platform) -> bool:
    """Whether the client would take a part of `text` for a variable."""
    return any(re.search(pattern, text, re.ASCII) for pattern in _patterns(client, platform))


def _patterns(client: Client, platform: str) -> list[str]:
    """Regular expressions whose first group is a variable's name."""
    patterns = []
    if client.variable:
        patterns.append(re.escape(client.variable).replace("NAME", r"(\w+)"))
    if client.expands_bare_variables:
        patterns.append(r"\$([A-Za-z_]\w*)")
        if platform == "win32":
            patterns.append(r"%(\w+)%")
    return patterns
