"""Mounts of real folders, and the rules on what one workspace can hold together."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agentshelf import paths
from agentshelf.config.command import exposed
from agentshelf.config.settings import Agent, Config, Mount
from agentshelf.errors import ShelfError, UsageError


def real_folder(text: str, base: Path) -> Path:
    """History and locks go by a folder's real path, so that two configs that spell it differently agree."""
    return Path(os.path.realpath(base / os.path.expanduser(text)))


def check_mount_name(name: str) -> str:
    if "/" in name or paths.parse(f"{paths.SHARED}/{name}") != f"{paths.SHARED}/{name}":
        raise UsageError(f"A mount's name is one folder name, which {name!r} is not.")
    return name


def with_folders(config: Config, folders: Sequence[tuple[str, bool]]) -> Config:
    """A config in which every agent also has these folders, each writable or not, under their own names."""
    mounts = []
    for text, writable in folders:
        name = Path(os.path.abspath(os.path.expanduser(text))).name
        try:
            mounts.append(Mount.of_folder(check_mount_name(name), real_folder(text, Path()), writable=writable))
        except ShelfError:
            raise UsageError(f"{text} has no name that a mount can take. Mount it in the config.") from None

    def extended(agent: Agent) -> Agent:
        for mount in mounts:
            if problem := mount.clash_with(agent.mounts):
                raise UsageError(problem)
            agent = replace(agent, shared=(*agent.shared, mount))
        return agent

    agents = config.agents and {name: extended(agent) for name, agent in config.agents.items()}
    config = replace(config, common=extended(config.common), agents=agents)
    if mounts and (found := exposed(config)):
        raise UsageError(f"{config.file}: {found[1]}")
    return config


def every_tree(config: Config, trees: Sequence[str]) -> list[Mount]:
    """A mount for each tree of a store. A folder that the config mounts only to be read stays so."""
    known = [mount for agent in (config.agents or {"": config.common}).values() for mount in agent.mounts]
    read_only = {m.tree for m in known if m.folder and not m.writable} - {m.tree for m in known if m.writable}
    return [Mount(tree, tree, writable=tree not in read_only) for tree in trees]
