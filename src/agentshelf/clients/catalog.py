"""The MCP clients that `connect` knows: where each keeps its servers, and how it spells an entry."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

ClientName = Literal["claude-desktop", "claude-code", "cursor", "vscode", "codex", "gemini"]
HookClientName = Literal["claude-code", "codex", "gemini"]
Syntax = Literal["JSON", "TOML"]


@dataclass(frozen=True, slots=True)
class Machine:
    """All that decides where a client looks for its config."""

    home: Path
    env: Mapping[str, str]
    platform: str = sys.platform

    @classmethod
    def current(cls) -> Self:
        return cls(Path.home(), os.environ)

    def folder(self, variable: str, default: Path) -> Path:
        """The folder that a variable names, or `default` if it is not set."""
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
class HookSupport:
    """How a client runs a command when a conversation starts, and at each prompt.

    Attributes:
        user_file: Finds the file of hooks that apply in every directory.
        project_file: The file of hooks for one directory, relative to it.
        prompt_event: The name of the event at each prompt.
        max_bytes: The most context that reaches the model whole, or None if there is no limit.
        timeout_units_per_second: 1 if a hook's `timeout` is in seconds, and 1000 if it is in milliseconds.
        keeps_prompt_context: Whether what a hook says at a prompt stays in the conversation after that turn.
        escapes_angle_brackets: Whether the client writes each < and > in a hook's text as an entity.
        takes_args: Whether a hook can be a program and a list of arguments, which no shell reads.
        trust_advice: What the user must do before the client runs a new hook.
    """

    user_file: Callable[[Machine], Path]
    project_file: str
    prompt_event: str = "UserPromptSubmit"
    max_bytes: int | None = 10_000
    timeout_units_per_second: int = 1
    keeps_prompt_context: bool = True
    escapes_angle_brackets: bool = False
    takes_args: bool = False
    trust_advice: str = ""


@dataclass(frozen=True, slots=True)
class Client:
    """One MCP client, and how its config is written.

    Attributes:
        title: Its name in messages.
        user_file: Finds the config that applies in every directory.
        project_file: The config for one directory, relative to it. None if the client has no such file.
        key: The name of the table of servers, in both files.
        transports: The ways in which an entry can reach a server.
        names_transport: Whether an entry must name its transport, in `type`.
        variable: How a value refers to the variable NAME. None if it cannot.
        expands_bare_variables: Whether it also takes `$NAME`, and on Windows `%NAME%`, for a variable.
        asks_for_token: Whether it asks the user for a token that is left out, and keeps that itself.
        needs_plain_utf8: Whether it may refuse a file in UTF-16, or one with a byte-order mark.
        has_shell_path: Whether the servers that it starts get the PATH of the user's shell.
        open_folder: How an argument refers to the folder that is open. None if it needs no such argument, or has none.
        hides_open_folder: Whether a server in the user's own file cannot learn which folder is open.
        defaults: Keys that an entry gets unless the user has set them.
        project_approval: What the user must do before the client uses a project's file.
        hooks: None if it has no hooks.
    """

    title: str
    user_file: Callable[[Machine], Path]
    project_file: str | None = None
    key: str = "mcpServers"
    syntax: Syntax = "JSON"
    transports: tuple[str, ...] = ("stdio", "http", "sse")
    names_transport: bool = True
    variable: str | None = None
    expands_bare_variables: bool = False
    asks_for_token: bool = False
    needs_plain_utf8: bool = True
    has_shell_path: bool = True
    open_folder: str | None = None
    hides_open_folder: bool = False
    defaults: Mapping[str, Any] = field(default_factory=dict)
    project_approval: str = ""
    hooks: HookSupport | None = None

    def reference_to(self, variable: str) -> str | None:
        """The text that stands for a variable in this client's config, if there is any."""
        if self.variable is None:
            return None
        return self.variable.replace("NAME", variable)


def _claude_desktop_file(machine: Machine) -> Path:
    folder = machine.app_data / "Claude"
    if machine.platform == "win32":
        # An MSIX install sees a private copy of AppData, and misses changes to the real one.
        packages = machine.folder("LOCALAPPDATA", machine.home / "AppData/Local") / "Packages"
        folder = min(packages.glob("Claude_*/LocalCache/Roaming/Claude"), default=folder)
    return folder / "claude_desktop_config.json"


def _vscode_file(machine: Machine) -> Path:
    portable = machine.env.get("VSCODE_PORTABLE")
    if portable:
        return Path(portable, "user-data/User/mcp.json")
    return machine.folder("VSCODE_APPDATA", machine.app_data) / "Code/User/mcp.json"


def _gemini_file(machine: Machine) -> Path:
    return machine.folder("GEMINI_CLI_HOME", machine.home) / ".gemini/settings.json"


CLIENTS: Mapping[ClientName, Client] = {
    "claude-desktop": Client(
        "Claude Desktop", _claude_desktop_file, transports=("stdio",), names_transport=False, has_shell_path=False
    ),
    "claude-code": Client(
        "Claude Code",
        lambda machine: machine.folder("CLAUDE_CONFIG_DIR", machine.home) / ".claude.json",
        project_file=".mcp.json",
        variable="${NAME}",
        # Without it, a server that is slow to start misses the first request to the model.
        defaults={"alwaysLoad": True},
        project_approval="approve the server",
        hooks=HookSupport(
            lambda machine: machine.folder("CLAUDE_CONFIG_DIR", machine.home / ".claude") / "settings.json",
            ".claude/settings.json",
            takes_args=True,
        ),
    ),
    "cursor": Client(
        "Cursor",
        lambda machine: machine.home / ".cursor/mcp.json",
        project_file=".cursor/mcp.json",
        variable="${env:NAME}",
        needs_plain_utf8=False,
        # It is reported to start the user's servers in the home folder, and to ignore an entry's cwd.
        open_folder="${workspaceFolder}",
    ),
    "vscode": Client(
        "VS Code",
        _vscode_file,
        project_file=".vscode/mcp.json",
        key="servers",
        variable="${env:NAME}",
        # It is reported to send ${env:NAME} in a header as it stands.
        asks_for_token=True,
        needs_plain_utf8=False,
        # It starts the user's servers in the home folder. With ${workspaceFolder}, none would start in a window that
        # has no folder.
        hides_open_folder=True,
    ),
    "codex": Client(
        "Codex",
        lambda machine: machine.folder("CODEX_HOME", machine.home / ".codex") / "config.toml",
        project_file=".codex/config.toml",
        key="mcp_servers",
        syntax="TOML",
        transports=("stdio", "http"),
        names_transport=False,
        project_approval="trust this folder",
        hooks=HookSupport(
            lambda machine: machine.folder("CODEX_HOME", machine.home / ".codex") / "hooks.json",
            ".codex/hooks.json",
            trust_advice="Codex runs them only once you have trusted them, with /hooks.",
        ),
    ),
    "gemini": Client(
        "Gemini CLI",
        _gemini_file,
        project_file=".gemini/settings.json",
        variable="${NAME}",
        expands_bare_variables=True,
        project_approval="trust this folder",
        hooks=HookSupport(
            _gemini_file,
            ".gemini/settings.json",
            prompt_event="BeforeAgent",
            max_bytes=None,
            timeout_units_per_second=1000,
            keeps_prompt_context=False,
            escapes_angle_brackets=True,
        ),
    ),
}
