"""From a config file to settings. Every mistake is reported with its line and a likely fix."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agentshelf import disk, paths
from agentshelf.config.address import store_address
from agentshelf.config.command import command_of, exposed
from agentshelf.config.mounts import real_folder
from agentshelf.config.schema import AgentSection, ConfigFile, PlaceSection, parse_rule
from agentshelf.config.settings import TOOL_GROUPS, Agent, Config, ContextSettings, Limits, Mount, Rules
from agentshelf.errors import UsageError
from agentshelf.text import encoding, yaml
from agentshelf.text.display import counted, size

_CONFIG_BYTES = 2**20
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_FIXES = {
    "model_type": "This must be a mapping, written as `key: value`.",
    "dict_type": "This must be a mapping, written as `name: value`.",
    "list_type": "This must be a list, written as [a, b].",
    "string_type": "This must be one piece of text. Put quotes round it if it starts with { or [, or holds a colon.",
    "byte_size": "This must be a size, such as 16384 or 4 MiB.",
    "byte_size_unit": "This must be a size, such as 16384 or 4 MiB.",
    "int_parsing": "This must be a whole number.",
    "int_type": "This must be a whole number.",
    "greater_than": "This must be more than 0.",
    "missing": "This is missing. Add it.",
    "too_short": "This is empty. Fill it in, or take it out.",
}


def read_config(file: Path, env: Mapping[str, str]) -> Config:
    file = Path(os.path.abspath(file.expanduser()))
    try:
        return _Reader(file, yaml.parse(_text_of(file)), env).config().guarding(file)
    except yaml.YamlError as error:
        raise UsageError(f"{file}:{error.line}: {error.problem}") from None


def _text_of(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(_CONFIG_BYTES + 1)
    except OSError as error:
        fix = "Check the path, or run `agentshelf init` to write one."
        raise UsageError(f"{file}: The config cannot be read ({disk.explain(error)}). {fix}") from None
    if len(data) > _CONFIG_BYTES:
        raise yaml.YamlError(1, f"A config may be {size(_CONFIG_BYTES)} at most. Is this the right file?")
    decoded = encoding.decode(data)
    if decoded is None:
        raise yaml.YamlError(1, "This is not text. Save the config as UTF-8.")
    if not decoded.exact:
        # A wrong guess in a comment does no harm. In the name of a tree or of a denied folder, it would.
        for number, line in enumerate(decoded.text.split("\n"), 1):
            if not re.sub(r"(^|\s)#[^'\"]*$|^\s*#.*", "", line).isascii():
                raise yaml.YamlError(number, "This line is not in UTF-8. Save the config as UTF-8.")
    return decoded.text


class _Reader:
    def __init__(self, file: Path, document: yaml.Document, env: Mapping[str, str]) -> None:
        self._file = file
        self._document = document
        self._env = env
        self._variables: dict[str, str] = {}

    def config(self) -> Config:
        try:
            top = ConfigFile.model_validate(self._expand(self._document.value, ()) or {})
        except ValidationError as error:
            raise min(map(self._explain, error.errors()), key=lambda mistake: mistake.line) from None
        common = self._merge(Agent(timezone=ZoneInfo(top.timezone) if top.timezone else None), top, ())
        agents = {
            name: self._merge(common, section, ("agents", name)).named(name)
            for name, section in (top.agents or {}).items()
        }
        config = Config(
            file=self._file,
            store=None if top.store is None else self._store(top.store),
            limits=Limits(**top.limits.model_dump(exclude_none=True)),
            common=common,
            agents=agents or None,
            variables=self._variables,
        )
        if found := exposed(config):
            name, problem = found
            own = name and agents[name].context is not common.context
            raise self._mistake((*(("agents", name) if own else ()), "context", "command"), problem)
        return config

    def _mistake(self, place: yaml.Place, problem: str) -> yaml.YamlError:
        return yaml.YamlError(self._document.line_of(place), problem)

    def _explain(self, error: ErrorDetails) -> yaml.YamlError:
        kind, place, context = error["type"], error["loc"], error.get("ctx", {})
        if kind == "unknown_key":
            return self._mistake((*place, context["key"]), error["msg"])
        if kind == "literal_error":
            problem = f"This must be {context['expected']}."
        elif bound := context.get("ge") or context.get("le"):
            problem = f"This must be {counted(bound, 'byte')} at {'least' if 'ge' in context else 'most'}."
        else:
            problem = _FIXES.get(kind) or error["msg"].removeprefix("Value error, ").rstrip(".") + "."
        key = ".".join(step for step in place if isinstance(step, str) and step != "[key]") or "the config"
        return self._mistake(place, f"{key}: {problem.replace('?.', '?')}")

    def _expand(self, value: yaml.Value, place: yaml.Place) -> yaml.Value:
        def look_up(found: re.Match[str]) -> str:
            if not self._env.get(found[1]):
                raise self._mistake(place, f"{found[0]} has no value. Set that variable, or write the value here.")
            return self._variables.setdefault(found[1], self._env[found[1]])

        if isinstance(value, dict):
            return {key: self._expand(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._expand(item, (*place, index)) for index, item in enumerate(value)]
        return value and _VARIABLE.sub(look_up, value)

    def _store(self, text: str) -> str:
        self._note_home(text)
        try:
            return store_address(text, self._file.parent)
        except UsageError as error:
            raise self._mistake(("store",), error.message) from None

    def _note_home(self, path: str) -> None:
        home = "USERPROFILE" if os.name == "nt" else "HOME"
        if path.startswith("~") and home in self._env:
            self._variables[home] = self._env[home]

    def _merge(self, above: Agent, section: AgentSection, place: yaml.Place) -> Agent:
        """The settings `above`, overlaid with those of one section."""
        workspace, policy = section.workspace, section.policy
        own = replace(above.own, tree=self._tree(workspace) or above.own.tree)
        agent = replace(
            above,
            own=replace(own, writable=(workspace.mode or own.mode) == "write"),
            shared=self._mounts(above, own, section, place),
            rules=Rules(
                allow=above.rules.allow if policy.allow is None else tuple(map(parse_rule, policy.allow)),
                deny=(*above.rules.deny, *map(parse_rule, policy.deny)),
                append_only=(*above.rules.append_only, *policy.append_only),
            ),
        )
        if context := section.context:
            files = None if context.files is None else tuple(context.files)
            max_bytes = int(context.max_bytes or ContextSettings().max_bytes)
            for argument in context.command or ():
                self._note_home(argument)
            command = command_of(context.command, self._file.parent, self._env) if context.command else None
            agent = replace(agent, context=ContextSettings(files, max_bytes, command))
        if section.tools is not None:
            tools = frozenset(tool for name in section.tools for tool in TOOL_GROUPS.get(name, (name,)))
            agent = replace(agent, tools=tools)
        return agent if section.tool_prefix is None else replace(agent, tool_prefix=section.tool_prefix)

    def _tree(self, section: PlaceSection) -> str:
        if section.folder is None:
            return section.tree or ""
        self._note_home(section.folder)
        return Mount.of_folder("", real_folder(section.folder, self._file.parent)).tree

    def _mounts(self, above: Agent, own: Mount, section: AgentSection, place: yaml.Place) -> tuple[Mount, ...]:
        given = [
            Mount(name, self._tree(mount), mount.mode == "write", mount.description)
            for name, mount in section.workspace.shared.items()
        ]
        replaced = {paths.fold(mount.name) for mount in given}
        mounts = [replace(own, tree=own.tree or (f"agents/{place[1]}" if place else ""))]
        for mount in [mount for mount in above.shared if paths.fold(mount.name) not in replaced] + given:
            if problem := mount.clash_with(mounts):
                raise self._mistake((*place, "workspace", "shared", mount.name), problem)
            mounts.append(mount)
        return tuple(mounts[1:])
