"""The MCP clients that `connect` knows: where each keeps its servers, and how it spells an entry."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

ClientName = Literal["claude-desktop", "claude-code", "cursor", "vscode", "codex", "gemini"]
HookClientName = Literal["claude-code", "codex", "gemini"]


@dataclass(frozen=True, slots=True)
class Machine:
    """All that decides where a client looks for its config."""

    home: Path
    env: Mapping[str, str]
    platform: str = sys.platform

    def folder(self, variable: str, default: Path) -> Path:
        return Path(self.env.get(variable) or default)

    @property
    def app_data(self) -> Path:
        """Where Electron apps keep their settings."""
        if self.platform == "darwin":
            return self.home / "Library/Application Support"
        if self.platform == "win32":
            return self.folder("APPDATA", self.home / "AppData/Roaming")
        return self.folder("XDG_CONFIG_HOME", self.home / ".config")


@dataclass(frozen=True, slots=True)
class Hooks:
    """How a client runs a command when a conversation starts, and at each prompt.

    Attributes:
        cap: The most bytes of context that reach the model whole.
        per_second: How many units of its `timeout` make a second.
        lasting: Whether what a hook says at a prompt stays in the conversation after that turn.
        escapes: Whether it writes each < and > of that as an entity.
        powershell: Whether PowerShell is what reads the command on Windows.
        step: What the client wants before it runs a new hook.
    """

    user_file: Callable[[Machine], Path]
    project_file: str
    prompt_event: str = "UserPromptSubmit"
    cap: int | None = 10_000
    per_second: int = 1
    lasting: bool = True
    escapes: bool = False
    powershell: bool = True
    step: str = ""


@dataclass(frozen=True, slots=True)
class Client:
    """One client's config.

    Attributes:
        user_file: The config that holds in every directory.
        project_file: The config for one directory, from that directory, if the client has such a thing.
        key: The table of servers, in both files.
        transports: How the client can reach a server that is named in these files.
        typed: Whether an entry names its transport, in `type`.
        variable: How a value refers to the variable NAME. None where it cannot.
        asks_for_token: Whether the client asks the user for a token that is left out, and keeps it itself.
        defaults: Keys that an entry gets unless the user has set them.
        project_step: What the client wants before it heeds a project's file.
    """

    title: str
    user_file: Callable[[Machine], Path]
    project_file: str | None = None
    key: str = "mcpServers"
    syntax: Literal["JSON", "TOML"] = "JSON"
    transports: tuple[str, ...] = ("stdio", "http", "sse")
    typed: bool = True
    variable: str | None = None
    asks_for_token: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)
    project_step: str = ""
    hooks: Hooks | None = None


def _claude_desktop_file(machine: Machine) -> Path:
    folder = machine.app_data / "Claude"
    if machine.platform == "win32":
        # An MSIX install sees a private copy of AppData, and misses changes to the real one.
        packages = machine.folder("LOCALAPPDATA", machine.home / "AppData/Local") / "Packages"
        folder = min(packages.glob("Claude_*/LocalCache/Roaming/Claude"), default=folder)
    return folder / "claude_desktop_config.json"


def _vscode_file(machine: Machine) -> Path:
    if portable := machine.env.get("VSCODE_PORTABLE"):
        return Path(portable, "user-data/User/mcp.json")
    return machine.folder("VSCODE_APPDATA", machine.app_data) / "Code/User/mcp.json"


def _gemini_file(machine: Machine) -> Path:
    return machine.folder("GEMINI_CLI_HOME", machine.home) / ".gemini/settings.json"


CLIENTS: Mapping[ClientName, Client] = {
    "claude-desktop": Client("Claude Desktop", _claude_desktop_file, transports=("stdio",), typed=False),
    "claude-code": Client(
        "Claude Code",
        lambda machine: machine.folder("CLAUDE_CONFIG_DIR", machine.home) / ".claude.json",
        project_file=".mcp.json",
        variable="${NAME}",
        # Without it, a server that is slow to start misses the first request to the model.
        defaults={"alwaysLoad": True},
        project_step="approve the server",
        hooks=Hooks(
            lambda machine: machine.folder("CLAUDE_CONFIG_DIR", machine.home / ".claude") / "settings.json",
            ".claude/settings.json",
            powershell=False,
        ),
    ),
    "cursor": Client(
        "Cursor",
        lambda machine: machine.home / ".cursor/mcp.json",
        project_file=".cursor/mcp.json",
        variable="${env:NAME}",
    ),
    "vscode": Client(
        "VS Code",
        _vscode_file,
        project_file=".vscode/mcp.json",
        key="servers",
        variable="${env:NAME}",
        # It is reported to send ${env:NAME} in a header as it stands.
        asks_for_token=True,
    ),
    "codex": Client(
        "Codex",
        lambda machine: machine.folder("CODEX_HOME", machine.home / ".codex") / "config.toml",
        project_file=".codex/config.toml",
        key="mcp_servers",
        syntax="TOML",
        transports=("stdio", "http"),
        typed=False,
        project_step="trust this folder",
        hooks=Hooks(
            lambda machine: machine.folder("CODEX_HOME", machine.home / ".codex") / "hooks.json",
            ".codex/hooks.json",
            step="Codex runs them only once you have trusted them, with /hooks.",
        ),
    ),
    "gemini": Client(
        "Gemini CLI",
        _gemini_file,
        project_file=".gemini/settings.json",
        variable="${NAME}",
        project_step="trust this folder",
        hooks=Hooks(
            _gemini_file, ".gemini/settings.json", "BeforeAgent", cap=None, per_second=1000, lasting=False, escapes=True
        ),
    ),
}
