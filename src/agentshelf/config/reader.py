"""From a config file or a mapping to settings. Every mistake is reported with its place and a likely fix."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from agentshelf import paths
from agentshelf.config import source
from agentshelf.config.address import store_address
from agentshelf.config.command import find_command, find_unsafe_command
from agentshelf.config.models import read_choice
from agentshelf.config.mounts import real_folder
from agentshelf.config.passwords import without_secrets
from agentshelf.config.schema import AgentSection, ConfigFile, ContextSection, PlaceSection, PolicySection
from agentshelf.config.settings import TOOL_GROUPS, Agent, Config, ContextSettings, Limits, Mount, RecallSettings, Rules
from agentshelf.config.source import SettingError
from agentshelf.errors import UsageError
from agentshelf.text import yaml

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def read_file(file: Path, env: Mapping[str, str], store: str | None) -> Config:
    file = Path(os.path.abspath(file.expanduser()))
    document = source.from_file(file)
    try:
        config = _read_config(document.value, file.parent, env, store)
    except SettingError as error:
        raise UsageError(f"{file}:{document.line_of(error.place)}: {error.problem}") from None
    return replace(config, file=file).guarding(file)


def read_mapping(settings: Mapping[str, object], env: Mapping[str, str], store: str | None) -> Config:
    try:
        return _read_config(source.from_python(settings), Path.cwd(), env, store)
    except SettingError as error:
        raise UsageError(f"In the config: {_with_keys(error)}") from None


def read_agent(config: Config, base: Agent, name: str, settings: Mapping[str, object]) -> Agent:
    """The agent `name`, with `settings` laid over `base`.

    `${NAME}` is not expanded here, because a program may build these settings from the text of its users.
    """
    try:
        section = AgentSection.read(source.from_python(settings))
        agent = _Merger(Path.cwd(), config.command_env).merge(base, section, (), name).named(name)
    except SettingError as error:
        raise UsageError(f"In the settings of the agent {name}: {_with_keys(error)}") from None
    unsafe = find_unsafe_command([agent, *config.all_agents])
    if unsafe:
        raise UsageError(f"In the settings of the agent {name}: {unsafe.problem}")
    return agent


def _with_keys(error: SettingError) -> str:
    """A mapping has no lines, so the keys say where the mistake is."""
    keys = source.dotted(error.place)
    if error.named or not keys:
        return error.problem
    return f"{keys}: {error.problem}"


def _read_config(values: yaml.Value, folder: Path, env: Mapping[str, str], named_store: str | None) -> Config:
    """Relative paths start at `folder`. A `named_store` takes the place of the config's own."""
    variables: dict[str, str] = {}
    top = ConfigFile.read(_expand(values, (), env, variables) or {})
    own_store = _own_store(top, folder)
    command_env = without_secrets(env, [named_store, own_store], variables)
    secret_variables = frozenset(env.keys() - command_env.keys())
    home = "USERPROFILE" if os.name == "nt" else "HOME"
    if home in env and _uses_home(top):
        variables[home] = env[home]

    merger = _Merger(folder, command_env)
    common = merger.merge(Agent(timezone=top.timezone), top, (), None)
    agents = {}
    for name, section in (top.agents or {}).items():
        agents[name] = merger.merge(common, section, ("agents", name), name).named(name)
    config = Config(
        store=named_store or own_store,
        limits=Limits(**top.limits.given()),
        recall=_recall_settings(top, folder),
        public_url=top.public_url,
        allowed_origins=None if top.allowed_origins is None else tuple(top.allowed_origins),
        common=common,
        agents=agents or None,
        variables=variables,
        secret_variables=secret_variables,
        command_env=command_env,
    )

    unsafe = find_unsafe_command(config.all_agents)
    if unsafe is None:
        return config
    place: yaml.KeyPath = ("context", "command")
    if unsafe.agent.context is not common.context:
        place = ("agents", unsafe.agent.name, *place)
    raise SettingError(place, unsafe.problem)


def _expand(value: yaml.Value, place: yaml.KeyPath, env: Mapping[str, str], used: dict[str, str]) -> yaml.Value:
    """`value` with each `${NAME}` replaced from `env`. The variables that it needed are added to `used`."""

    def look_up(found: re.Match[str]) -> str:
        name = found[1]
        if not env.get(name):
            raise SettingError(place, f"{found[0]} has no value. Set that variable, or write the value here.")
        used[name] = env[name]
        return env[name]

    if isinstance(value, dict):
        return {key: _expand(item, (*place, key), env, used) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, (*place, index), env, used) for index, item in enumerate(value)]
    if value is None:
        return None
    return _VARIABLE.sub(look_up, value)


def _recall_settings(top: ConfigFile, folder: Path) -> RecallSettings:
    given = top.recall.given()
    if top.recall.model:
        given["model"] = read_choice(top.recall.model, folder)
    return RecallSettings(**given)


def _own_store(top: ConfigFile, folder: Path) -> str | None:
    if top.store is None:
        return None
    try:
        return store_address(top.store, folder)
    except UsageError as error:
        raise SettingError(("store",), error.message) from None


def _uses_home(top: ConfigFile) -> bool:
    """Whether any path in the config starts with `~`."""
    written = [top.store, top.recall.model]
    for section in (top, *(top.agents or {}).values()):
        written.append(section.workspace.folder)
        written += [mount.folder for mount in section.workspace.shared.values()]
        if section.context and section.context.command:
            written += section.context.command
    return any(path.startswith("~") for path in written if path)


class _Merger:
    """Lays one section of settings over others. Relative paths start at `folder`."""

    def __init__(self, folder: Path, command_env: Mapping[str, str]) -> None:
        self._folder = folder
        self._command_env = command_env

    def merge(self, base: Agent, section: AgentSection, place: yaml.KeyPath, name: str | None) -> Agent:
        """`name` is the agent that the section is for, or None if it is for all."""
        own = replace(base.own, tree=self._tree(section.workspace) or base.own.tree)
        if section.workspace.mode:
            own = replace(own, writable=section.workspace.mode == "write")
        if section.workspace.ignore is not None:
            own = replace(own, ignore=tuple(section.workspace.ignore))
        if name and not own.tree:
            own = replace(own, tree=f"agents/{name}")
        shared = self._shared_mounts(base, own, section, place)
        agent = replace(base, own=own, shared=shared, rules=_merge_rules(base.rules, section.policy))
        if section.context:
            agent = replace(agent, context=self._context(section.context))
        if section.tools is not None:
            tools = frozenset(tool for word in section.tools for tool in TOOL_GROUPS.get(word, (word,)))
            # The group `tasks` gives no right to change files to an agent that has none.
            if "edit_file" not in tools and "update_task" not in section.tools:
                tools -= {"update_task"}
            agent = replace(agent, tools=tools)
        if section.tool_prefix is not None:
            agent = replace(agent, tool_prefix=section.tool_prefix)
        return agent

    def _context(self, section: ContextSection) -> ContextSettings:
        context = ContextSettings()
        if section.files is not None:
            context = replace(context, files=tuple(section.files))
        if section.max_bytes:
            context = replace(context, max_bytes=section.max_bytes)
        if section.command:
            context = replace(context, command=find_command(section.command, self._folder, self._command_env))
        return context

    def _tree(self, section: PlaceSection) -> str:
        """The tree that a section names, or an empty string if it names none."""
        if section.folder is None:
            return section.tree or ""
        return Mount.of_folder("", real_folder(section.folder, self._folder)).tree

    def _shared_mounts(self, base: Agent, own: Mount, section: AgentSection, place: yaml.KeyPath) -> tuple[Mount, ...]:
        added = [
            Mount(name, self._tree(mount), mount.mode == "write", mount.description, ignore=tuple(mount.ignore or ()))
            for name, mount in section.workspace.shared.items()
        ]
        added_names = {paths.fold(mount.name) for mount in added}
        inherited = [mount for mount in base.shared if paths.fold(mount.name) not in added_names]
        mounts: list[Mount] = []
        for mount in inherited + added:
            problem = mount.clash_with([own, *mounts])
            if problem:
                raise SettingError((*place, "workspace", "shared", mount.name), problem)
            mounts.append(mount)
        return tuple(mounts)


def _merge_rules(base: Rules, policy: PolicySection) -> Rules:
    """`allow` replaces the rules of `base`. The other two add to them."""
    allow = base.allow
    if policy.allow is not None:
        allow = tuple(policy.allow)
    deny = (*base.deny, *policy.deny)
    return Rules(allow, deny, (*base.append_only, *policy.append_only))
