"""Mounts of real folders, and the rules on what one workspace can hold together."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agentshelf import paths
from agentshelf.config.command import find_unsafe_command
from agentshelf.config.settings import Agent, Config, Mount
from agentshelf.errors import ShelfError, UsageError


def real_folder(text: str, base: Path) -> Path:
    """The folder's path with links resolved. History and locks use it, so two spellings of one folder agree."""
    return Path(os.path.realpath(base / os.path.expanduser(text)))


def check_mount_name(name: str) -> str:
    if "/" in name or paths.parse(f"{paths.SHARED}/{name}") != f"{paths.SHARED}/{name}":
        raise UsageError(f"A mount's name is one folder name, which {name!r} is not.")
    return name


def with_folders(config: Config, folders: Sequence[tuple[str, bool]]) -> Config:
    """A config in which every agent also mounts these folders. Each is a path and whether it is writable."""
    mounts = []
    for text, writable in folders:
        name = Path(os.path.abspath(os.path.expanduser(text))).name
        try:
            mounts.append(Mount.of_folder(check_mount_name(name), real_folder(text, Path()), writable=writable))
        except ShelfError:
            raise UsageError(f"{text} has no name that a mount can take. Mount it in the config.") from None

    def with_mounts(agent: Agent) -> Agent:
        for mount in mounts:
            problem = mount.clash_with(agent.mounts)
            if problem:
                raise UsageError(problem)
            agent = replace(agent, shared=(*agent.shared, mount))
        return agent

    if not mounts:
        return config
    config = config.map_agents(with_mounts)
    unsafe = find_unsafe_command(config.all_agents)
    if unsafe:
        raise UsageError(f"{config.file or 'In the config'}: {unsafe.problem}")
    return config


def every_tree(config: Config, trees: Sequence[str]) -> list[Mount]:
    """A mount for each tree of a store. A folder that the config only ever mounts read-only stays read-only."""
    configured = [mount for agent in config.all_agents for mount in agent.mounts]
    folders = {mount.tree for mount in configured if mount.folder}
    read_only = folders - {mount.tree for mount in configured if mount.writable}
    return [Mount(tree, tree, writable=tree not in read_only) for tree in trees]
