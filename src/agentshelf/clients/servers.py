"""The two ways for a client to reach agentshelf: start it, or call one that is running."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self
from urllib.parse import urlsplit

from agentshelf.config import server_url
from agentshelf.errors import UsageError

TOKEN = server_url.TOKEN_VARIABLE
# The program, the module, or a container's image with its tag.
_OUR_COMMAND = re.compile(r"(^|[ /\\])agentshelf(\.exe|:[\w.-]+)? serve( |$)", re.IGNORECASE)
_OUR_SCRIPT = re.compile(r"agentshelf[\w.-]*[/\\]scripts[/\\]run( |$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Launch:
    """A server that the client starts. `forwarded` names the variables that it takes from the client's own."""

    command: str
    args: list[str]
    env: Mapping[str, str]
    forwarded: tuple[str, ...] = ()

    @property
    def transport(self) -> str:
        return "stdio"

    def values_of(self, flag: str) -> list[str]:
        """The values that the arguments give to a flag, as `--flag value` or `--flag=value`."""
        words = []
        for argument in self.args:
            if argument.startswith("--"):
                words += argument.split("=", 1)
            else:
                words.append(argument)
        return [value for before, value in pairwise(words) if before == flag]

    @property
    def folders(self) -> list[str]:
        """The real folders that the arguments mount."""
        return self.values_of("--folder") + self.values_of("--read-folder")

    @property
    def bridged_to(self) -> "Remote | None":
        """The running server that this one passes everything on to, if it is a bridge with a usable address."""
        urls = self.values_of("--url")
        if not urls:
            return None
        try:
            return Remote.at(urls[-1], self.env.get(TOKEN, "").strip())
        except UsageError:
            return None

    @property
    def runs_agentshelf(self) -> bool:
        """Whether the command holds `agentshelf serve`, as in `python -m agentshelf serve`, or a clone's script."""
        # One argument may hold a whole command line, for a shell.
        line = " ".join([self.command, *self.args])
        return bool(_OUR_COMMAND.search(line) or _OUR_SCRIPT.search(line))


@dataclass(frozen=True, slots=True)
class Remote:
    """A running server. With no `token`, the client has to find one when it connects.

    `private` means that the entry is in the user's own file, so a token that it already holds may stay.
    """

    url: str
    token: str | None = None
    private: bool = False

    @classmethod
    def at(cls, url: str, token: str | None) -> Self:
        """The server at an address that a person typed, where a bare host means its `/mcp`."""
        url = server_url.read_url(url)
        server_url.check_token(token)
        return cls(url, token or None, private=token is not None)

    @property
    def transport(self) -> str:
        return "sse" if urlsplit(self.url).path.rstrip("/").endswith("/sse") else "http"

    @property
    def is_unencrypted(self) -> bool:
        """Whether requests leave this machine without TLS."""
        return server_url.is_unencrypted(self.url)


Server = Launch | Remote
