"""The two ways for a client to reach agentshelf: start it, or call one that is running."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from agentshelf.errors import UsageError

TOKEN = "AGENTSHELF_TOKEN"
_VISIBLE_ASCII = re.compile(r"[!-~]+")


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


@dataclass(frozen=True, slots=True)
class Remote:
    """A running server. With no `token`, the client has to find one when it connects.

    It may go on using one that its entry holds, if the entry is `private` and not in a project's file.
    """

    url: str
    token: str | None = None
    private: bool = False

    @classmethod
    def at(cls, url: str, token: str | None) -> Self:
        """The server at an address that a person typed, where a bare host means its `/mcp`."""
        try:
            parts = urlsplit(url.strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"\s", parts.geturl()):
            raise UsageError("--url is not a web address. Give one like https://shelf.example.com/mcp.")
        if "@" in parts.netloc:
            raise UsageError(f"--url holds a user name or password. Leave it out, and put the token in {TOKEN}.")
        if token and not _VISIBLE_ASCII.fullmatch(token):
            raise UsageError(f"{TOKEN} holds a character that no token has. Set it to what `token create` printed.")
        return cls(
            parts._replace(path=parts.path if parts.path.strip("/") else "/mcp").geturl(),
            token or None,
            private=token is not None,
        )

    @property
    def transport(self) -> str:
        return "sse" if urlsplit(self.url).path.rstrip("/").endswith("/sse") else "http"

    @property
    def on_loopback(self) -> bool:
        return re.fullmatch(r"localhost|127(\.\d+){3}|::1", urlsplit(self.url).hostname or "") is not None

    @property
    def in_the_clear(self) -> bool:
        """Whether requests leave this machine unencrypted."""
        return urlsplit(self.url).scheme == "http" and not self.on_loopback


Server = Launch | Remote
