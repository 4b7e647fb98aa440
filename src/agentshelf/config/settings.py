"""Settings as the rest of the program sees them: checked, merged and complete."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import cache
from pathlib import Path
from typing import Literal, Self
from urllib.parse import unquote_to_bytes

from agentshelf import paths
from agentshelf.config.models import DEFAULT_MODEL
from agentshelf.errors import UsageError
from agentshelf.text.display import series

DEFAULT_AGENT = "default"
NAME_LENGTH = 100
LEAST_CONTEXT_BYTES = 1024
MOST_CONTEXT_BYTES = 29_000
"""The block must fit in a tool's answer, so that it is the same by every route."""

TOOL_GROUPS = {
    "files": ("read_file", "write_file", "edit_file", "list_files", "search_files", "delete_file", "move_file"),
    "history": ("file_history", "undo_change"),
    "recall": ("recall",),
    "tasks": ("list_tasks", "update_task"),
}
ALL_TOOLS = frozenset(tool for group in TOOL_GROUPS.values() for tool in group)
CHANGING_TOOLS = frozenset({"write_file", "edit_file", "delete_file", "move_file", "undo_change", "update_task"})

Right = Literal["read", "write", "delete"]


@dataclass(frozen=True, slots=True)
class Limits:
    """Limits on sizes and rates.

    Over HTTP, those that are per minute apply to each address, and the three before them to each token.
    If `body_bytes` is None, a request may be as large as one file needs.
    """

    file_bytes: int = 4 * 2**20
    tree_bytes: int = 2**30
    requests_per_second: int = 1000
    open_streams: int = 64
    body_bytes: int | None = None
    registrations_per_minute: int = 30
    failed_attempts_per_minute: int = 60
    anonymous_requests_per_minute: int = 120

    @property
    def largest_body(self) -> int:
        """The largest body that a request may have."""
        # JSON spells a byte in six at worst (\u0001). The rest is for the other arguments.
        return self.body_bytes or 6 * self.file_bytes + 2**20


@dataclass(frozen=True, slots=True)
class RecallSettings:
    """How recall reads notes.

    Attributes:
        language: The one that words are stemmed by.
        model: `none`, a model's name on the hub, or the absolute path of its folder.
        downloads: Where the hub's models are kept. By default that is in the per-user data folder.
    """

    language: str = "english"
    model: str = DEFAULT_MODEL
    downloads: Path | None = None


@dataclass(frozen=True, slots=True)
class Mount:
    """A tree's place in a workspace. The agent's own tree is the mount with no name.

    `ignore` has the patterns for what listings of a real folder leave out, as the lines of a `.gitignore`.
    """

    name: str
    tree: str
    writable: bool = True
    description: str = ""
    label: str | None = None
    ignore: tuple[str, ...] = ()

    @classmethod
    def of_folder(cls, name: str, folder: Path, *, writable: bool = True, description: str = "") -> Self:
        return cls(name, folder.as_uri(), writable, description)

    @property
    def folder(self) -> Path | None:
        """The real folder, if it is one. Its `tree` is then the one that holds its history."""
        return folder_of_tree(self.tree) if is_folder_tree(self.tree) else None

    @property
    def is_missing(self) -> bool:
        """Whether it is a real folder that is not there just now."""
        return self.folder is not None and not self.folder.is_dir()

    def clash_with(self, others: Iterable["Mount"]) -> str | None:
        """The reason why this mount cannot be in one workspace with the others, or None if it can."""
        for other in others:
            here, there = self.prefix, other.prefix or "the top"
            if paths.fold(other.name) == paths.fold(self.name):
                return f"Two mounts are called {self.name}, as letter case is ignored. Give one another name."
            ours, theirs = self.folder, other.folder
            if ours and theirs and (ours.is_relative_to(theirs) or theirs.is_relative_to(ours)):
                return f"The folders at {there} and at {here} overlap. Keep one of them."
            if other.tree == self.tree:
                return f"The tree {self.tree} is at {there} and at {here}. Keep one of them."
        return None

    @property
    def prefix(self) -> str:
        """What its paths start with. Where the whole store is shown, that is its `label`."""
        if self.label:
            return self.label
        return f"{paths.SHARED}/{self.name}/" if self.name else ""

    @property
    def mode(self) -> str:
        return "write" if self.writable else "read"


@dataclass(frozen=True, slots=True)
class Rule:
    """A right, and the paths that it is allowed or denied on."""

    right: Right
    glob: str


@dataclass(frozen=True, slots=True)
class Rules:
    """An agent's policy."""

    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    append_only: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Command:
    """A command to run in `folder`. `program` is the path of its first argument, or None if it is not on the PATH."""

    arguments: tuple[str, ...]
    program: str | None
    folder: Path
    env: Mapping[str, str] = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class ContextSettings:
    """What goes in the context block. If `files` is None, the workspace's gptme.toml chooses them."""

    files: tuple[str, ...] | None = None
    max_bytes: int = 16_384
    command: Command | None = None


@dataclass(frozen=True, slots=True)
class Agent:
    """All that is set for one agent. A `timezone` of None is the machine's. No mount may reach `config_file`.

    `project` is the one that a command line names. A workspace starts in it.
    """

    name: str = ""
    own: Mount = Mount("", "")
    shared: tuple[Mount, ...] = ()
    rules: Rules = Rules()
    context: ContextSettings = ContextSettings()
    tools: frozenset[str] = ALL_TOOLS
    tool_prefix: str = ""
    timezone: tzinfo | None = None
    config_file: Path | None = None
    project: str | None = None

    @property
    def mounts(self) -> tuple[Mount, ...]:
        return (self.own, *self.shared)

    def now(self) -> datetime:
        """The time in the agent's zone."""
        return datetime.now(self.timezone).astimezone(self.timezone)

    def named(self, name: str) -> "Agent":
        """These settings for the agent `name`, whose own tree is `agents/<name>` unless they name another."""
        check_name("An agent's name", name)
        own = replace(self.own, tree=self.own.tree or f"agents/{name}")
        for mount in self.shared:
            problem = mount.clash_with([own])
            if problem:
                raise UsageError(f"For the agent {name}: {problem}")
        return replace(self, name=name, own=own)


@dataclass(frozen=True, slots=True)
class Config:
    """A whole config.

    Attributes:
        file: The file that it came from, if any.
        store: The store's address, or None for the default one.
        public_url: The origin at which clients reach the HTTP server, if it offers OAuth.
        allowed_origins: The web pages that may call that server, or None for the default ones.
        common: The settings that all agents start from.
        agents: The agents that it lists, or None if any name works.
        variables: The variables of the environment that it depends on.
        secret_variables: The names of the variables that hold a password or a token.
        command_env: The environment for `context.command`, which lacks those.
    """

    file: Path | None = None
    store: str | None = field(default=None, repr=False)
    limits: Limits = Limits()
    recall: RecallSettings = RecallSettings()
    public_url: str | None = None
    allowed_origins: tuple[str, ...] | None = None
    common: Agent = Agent()
    agents: Mapping[str, Agent] | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    secret_variables: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    command_env: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def all_agents(self) -> list[Agent]:
        """The listed agents or, if any name works, the settings that they all have."""
        if self.agents is None:
            return [self.common]
        return list(self.agents.values())

    def map_agents(self, change: Callable[[Agent], Agent]) -> "Config":
        """This config with `change` applied to the common settings and to each agent."""
        config = replace(self, common=change(self.common))
        if self.agents is None:
            return config
        return replace(config, agents={name: change(agent) for name, agent in self.agents.items()})

    def guarding(self, file: Path) -> "Config":
        """This config, in which no agent can read or write the config file `file`. The file need not exist."""
        return self.map_agents(lambda agent: replace(agent, config_file=file))

    def agent(self, name: str, settings: Mapping[str, object] | None = None) -> Agent:
        """The agent `name`. A mistake raises `UsageError`, whose code is `bad_argument`.

        `settings` has the keys of a section under `agents`. It is laid over what the config gives this agent, as such
        a section is laid over the top level. A relative path in it starts at the working directory.
        """
        check_name("An agent's name", name)
        if not isinstance(settings, Mapping | None):
            raise UsageError(f"An agent's settings must be a mapping, not {type(settings).__name__}.")
        base = self._base_of(name)
        if not settings:
            return base.named(name)
        # Imported late, as it is slow to import and needs this module.
        from agentshelf.config.reader import read_agent

        return read_agent(self, base, name, settings)

    def _base_of(self, name: str) -> Agent:
        if self.agents is None:
            return self.common
        if name in self.agents:
            return self.agents[name]
        known = series(list(self.agents), last="or", most=20)
        if name == DEFAULT_AGENT and self.file:
            known += " with --agent"
        raise UsageError(f"{self.file or 'The config'} has no agent called {name}. Choose {known}, or add it there.")


def is_folder_tree(tree: str) -> bool:
    """Whether a tree is the history of a real folder."""
    return tree.startswith("file://")


@cache
def folder_of_tree(tree: str) -> Path:
    path = os.fsdecode(unquote_to_bytes(tree.removeprefix("file://")))
    if os.name != "nt":
        return Path(path)
    # Windows has file:///C:/notes for a drive, and file://host/share for a share.
    if path.startswith("/"):
        return Path(path[1:])
    return Path(f"//{path}")


def check_name(what: str, name: str) -> str:
    if not isinstance(name, str):
        raise UsageError(f"{what} must be text, not {type(name).__name__}.")
    if not name.strip() or len(name) > NAME_LENGTH or paths.CONTROL.search(name):
        raise UsageError(f"{what} must be 1 to {NAME_LENGTH} characters, none of them a control character.")
    return name
