"""Turning a command's options into a client's way to start the server, and back."""

import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from agentshelf.cli.setup import Setup
from agentshelf.clients.servers import TOKEN, Launch, Remote
from agentshelf.config import default_folders, models, projects
from agentshelf.config.address import MEMORY, has_password, is_postgres
from agentshelf.errors import UsageError

_SERVE = ("-P", "-m", "agentshelf", "serve")
_STORE = "AGENTSHELF_STORE"
_NEVER_SECRET = (default_folders.CONFIG_VARIABLE, default_folders.DATA_VARIABLE, "HOME", "USERPROFILE")


def launch_of(setup: Setup, open_folder: str | None = None) -> Launch:
    """A way to start the server that finds the same config and store from any folder and environment.

    `open_folder` is the client's word for the folder that is open, if it starts the server somewhere else.
    """
    args = [*_SERVE, "--agent", setup.agent.name]
    env = dict(setup.config.variables)
    # These name folders and not files, so that a config that is written later, and a store that it names, still count.
    env[default_folders.CONFIG_VARIABLE] = str(default_folders.config_folder(os.environ))
    env[default_folders.DATA_VARIABLE] = str(default_folders.data_folder(os.environ))
    if os.environ.get(models.VARIABLE):
        env[models.VARIABLE] = setup.config.recall.model
    if is_postgres(setup.store):
        # They fill in what a database's URL leaves out.
        env.update({name: value for name, value in os.environ.items() if name.startswith("PG")})
    if setup.named_config:
        args += ["--config", str(setup.config_file)]
    if setup.named_store and has_password(setup.store):
        # Not an argument, because every user of a machine can read those.
        env[_STORE] = setup.store
    elif setup.named_store:
        args += ["--store", setup.store]
    args += _folder_arguments("--folder", setup.folders)
    args += _folder_arguments("--read-folder", setup.read_folders)
    if setup.named_project:
        args += project_arguments(setup)
    elif open_folder:
        # As one argument, which stays valid if the client puts nothing in its place.
        args.append(f"--project-dir={open_folder}")
    return Launch(sys.executable, args, env)


def bridge_to(remote: Remote, setup: Setup) -> Launch:
    """A way to start a bridge to a running server, for a client that cannot call one itself."""
    env = {default_folders.DATA_VARIABLE: str(default_folders.data_folder(os.environ))}
    if remote.token:
        env[TOKEN] = remote.token
    return Launch(sys.executable, [*_SERVE, "--url", remote.url, *project_arguments(setup)], env)


def project_arguments(setup: Setup) -> list[str]:
    """The arguments that keep a server or hook to the project that was named, if one was."""
    return ["--project-name", setup.project or projects.NONE] if setup.named_project else []


def project_named_in(launch: Launch) -> str | None:
    names = launch.values_of("--project-name")
    return names[-1] if names else launch.env.get(projects.VARIABLE)


def setup_of(launch: Launch, env: Mapping[str, str] = os.environ) -> Setup:
    """The options that a server would start with. Its variables must already be in `env`."""

    def option(name: str) -> str | None:
        values = launch.values_of(f"--{name}")
        if values:
            return values[-1]
        return env.get(f"AGENTSHELF_{name.upper()}")

    folders = tuple(launch.values_of("--folder"))
    read_folders = tuple(launch.values_of("--read-folder"))
    return Setup(option("config"), option("store"), option("agent"), folders, read_folders, env=env)


def for_project(launch: Launch) -> Launch:
    """`launch` with its variables named but not given. They may be passwords, and a project's file gets committed."""
    env = {name: value for name, value in launch.env.items() if name in _NEVER_SECRET}
    return replace(launch, env=env, forwarded=tuple(name for name in launch.env if name not in env))


def secret_variables(launch: Launch, setup: Setup) -> list[str]:
    """The names of the launch's variables that hold a password."""
    return [name for name, value in launch.env.items() if has_password(value) or name in setup.config.secret_variables]


def installed_paths() -> list[Path]:
    """Python and the package, which in a clone is not inside the Python installation."""
    return [Path(sys.executable), Path(__file__).parent.parent]


def paths_needed(setup: Setup) -> Iterator[Path]:
    """The files and folders that the server will open."""
    yield from installed_paths()
    yield setup.config_file
    if setup.store != MEMORY and not is_postgres(setup.store):
        yield Path(setup.store)
    for mount in setup.agent.mounts:
        if mount.folder:
            yield mount.folder


def _folder_arguments(flag: str, folders: tuple[str, ...]) -> list[str]:
    args = []
    for written in folders:
        folder = os.path.abspath(os.path.expanduser(written))
        if not os.path.isdir(folder):
            raise UsageError(f"{folder} is not a folder. Check the path given to {flag}.")
        args += [flag, folder]
    return args
