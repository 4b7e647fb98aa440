"""Settings as the rest of the program sees them: checked, merged and complete."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cache
from pathlib import Path
from typing import Literal, Self
from urllib.parse import unquote_to_bytes

from agentshelf import paths
from agentshelf.errors import UsageError
from agentshelf.text.display import series

DEFAULT_AGENT = "default"
NAME_LENGTH = 100
LEAST_CONTEXT_BYTES = 1024

TOOL_GROUPS = {
    "files": ("read_file", "write_file", "edit_file", "list_files", "search_files", "delete_file", "move_file"),
    "history": ("file_history", "undo_change"),
    "recall": ("recall",),
    "tasks": ("list_tasks",),
}
ALL_TOOLS = frozenset(tool for group in TOOL_GROUPS.values() for tool in group)

Right = Literal["read", "write", "delete"]


@dataclass(frozen=True, slots=True)
class Limits:
    """The last three hold for each token over HTTP. A `body_bytes` of None makes room for any one file."""

    file_bytes: int = 4 * 2**20
    tree_bytes: int = 2**30
    requests_per_second: int = 1000
    open_streams: int = 64
    body_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class Mount:
    """A tree's place in a workspace. The agent's own tree is the mount with no name."""

    name: str
    tree: str
    writable: bool = True
    description: str = ""
    label: str | None = None

    @classmethod
    def of_folder(cls, name: str, folder: Path, *, writable: bool = True, description: str = "") -> Self:
        return cls(name, folder.as_uri(), writable, description)

    @property
    def folder(self) -> Path | None:
        """The real folder, if it is one. Its `tree` is then the one that holds its history."""
        return folder_of_tree(self.tree) if is_folder_tree(self.tree) else None

    def clash_with(self, others: Iterable["Mount"]) -> str | None:
        """Why this cannot be in one workspace with those, if it cannot."""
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
        """What its paths start with. A `label` takes the place of that where the whole store is shown."""
        return self.label or (f"{paths.SHARED}/{self.name}/" if self.name else "")

    @property
    def mode(self) -> str:
        return "write" if self.writable else "read"


@dataclass(frozen=True, slots=True)
class Rule:
    right: Right
    glob: str


@dataclass(frozen=True, slots=True)
class Rules:
    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    append_only: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Command:
    """Something to run in `folder`. `program` is where the first argument leads, or None if it is not on the PATH."""

    arguments: tuple[str, ...]
    program: str | None
    folder: Path
    env: Mapping[str, str] = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class ContextSettings:
    """If `files` is None, the workspace's gptme.toml chooses them."""

    files: tuple[str, ...] | None = None
    max_bytes: int = 16_384
    command: Command | None = None


@dataclass(frozen=True, slots=True)
class Agent:
    """All that is set for one agent. A `timezone` of None is the machine's. No mount may reach `config_file`."""

    name: str = ""
    own: Mount = Mount("", "")
    shared: tuple[Mount, ...] = ()
    rules: Rules = Rules()
    context: ContextSettings = ContextSettings()
    tools: frozenset[str] = ALL_TOOLS
    tool_prefix: str = ""
    timezone: tzinfo | None = None
    config_file: Path | None = None

    @property
    def mounts(self) -> tuple[Mount, ...]:
        return (self.own, *self.shared)

    def named(self, name: str) -> "Agent":
        """These settings for the agent `name`, whose own tree is `agents/<name>` unless they name another."""
        check_name("An agent's name", name)
        own = replace(self.own, tree=self.own.tree or f"agents/{name}")
        for mount in self.shared:
            if problem := mount.clash_with([own]):
                raise UsageError(f"For the agent {name}: {problem}")
        return replace(self, name=name, own=own)


@dataclass(frozen=True, slots=True)
class Config:
    """A whole config. `agents` is None if any name works, and `variables` are those that the file used."""

    file: Path | None = None
    store: str | None = field(default=None, repr=False)
    limits: Limits = Limits()
    common: Agent = Agent()
    agents: Mapping[str, Agent] | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def guarding(self, file: Path) -> "Config":
        """This config, with the place where it is, or would be, out of its agents' reach."""
        agents = self.agents and {name: replace(agent, config_file=file) for name, agent in self.agents.items()}
        return replace(self, common=replace(self.common, config_file=file), agents=agents)

    def agent(self, name: str) -> Agent:
        if self.agents is None:
            return self.common.named(name)
        if name not in self.agents:
            known = series(list(self.agents), last="or", most=20)
            fix = f"Choose {known}{' with --agent' * (name == DEFAULT_AGENT)}, or add it there."
            raise UsageError(f"{self.file} has no agent called {name}. {fix}")
        return self.agents[name]


def is_folder_tree(tree: str) -> bool:
    """Whether a tree is the history of a real folder."""
    return tree.startswith("file://")


@cache
def folder_of_tree(tree: str) -> Path:
    path = os.fsdecode(unquote_to_bytes(tree.removeprefix("file://")))
    # Windows has file:///C:/notes for a drive, and file://host/share for a share.
    return Path(path if os.name != "nt" else path[1:] if path.startswith("/") else f"//{path}")


def check_name(what: str, name: str) -> str:
    if not name.strip() or len(name) > NAME_LENGTH or paths.CONTROL.search(name):
        raise UsageError(f"{what} must be 1 to {NAME_LENGTH} characters, none of them a control character.")
    return name
