"""The shape of a config file. Every scalar arrives as text, and each check raises the sentence to show."""

import re
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Annotated

from agentshelf import paths
from agentshelf.config.languages import LANGUAGES
from agentshelf.config.mounts import check_mount_name
from agentshelf.config.origins import read_origin, read_public_url
from agentshelf.config.settings import LEAST_CONTEXT_BYTES, TOOL_GROUPS, Right, Rule, check_name
from agentshelf.config.validation import Section, by_name, count, many, mistake, not_empty, size, text_as
from agentshelf.globs import compile_glob, translate
from agentshelf.text import yaml
from agentshelf.text.display import choices

RIGHTS: dict[str, Right] = {
    "read_file": "read",
    "list_files": "read",
    "search_files": "read",
    "write_file": "write",
    "edit_file": "write",
    "delete_file": "delete",
}
# SQLite refuses a value of a billion bytes, and a file is held in memory several times while it changes.
_MOST_FILE_BYTES = 256 * 2**20
_DESCRIPTION_CHARACTERS = 500


def _glob(text: str) -> str:
    if not text.strip():
        raise ValueError("A glob cannot be empty. Use ** for every path.")
    if re.search(rf"\b({'|'.join(RIGHTS)})\(", text):
        raise ValueError(f"{text} holds a rule where a glob should be. Write one glob, or one rule, to an item.")
    if re.search(r"\{[^}]*(,\s|\s,|\s\})|\{\s|[{,]\.?/", text):
        raise ValueError(f"In {text}, what stands between the braces is taken as written. Leave out spaces and ./.")
    pattern = paths.parse_pattern(text) or "**"
    compile_glob(pattern, covering=True)
    return pattern


def _ignore_pattern(text: str) -> str:
    pattern = re.sub(r"^(!?)\./", r"\1/", text.strip())
    if not pattern.strip("!/") or paths.CONTROL.search(pattern) or len(pattern) > paths.PATH_BYTES:
        raise ValueError("Write one pattern to an item, as a line of .gitignore: Templates/, or '*.bak'.")
    translate(pattern)
    # In a file it would start a comment.
    return f"\\{pattern}" if pattern.startswith("#") else pattern


def _rule(text: str) -> Rule:
    found = re.fullmatch(r"(\w+)\s*(?:\((.*)\))?", text.strip())
    if not found:
        raise ValueError(f"{text} is not a rule. Write tool(glob), in quotes if the glob holds braces or brackets.")
    if found[1] not in RIGHTS:
        raise ValueError(f"A rule cannot name {found[1]}. {choices(found[1], RIGHTS)}")
    if found[2] is None:
        return Rule(RIGHTS[found[1]], "**")
    glob = found[2].strip()
    # Left in, the quotes of read_file("hr") would make a denial that matches nothing.
    if len(glob) > 1 and glob[0] == glob[-1] and glob[0] in "'\"":
        glob = glob[1:-1]
    glob = _glob(glob)
    if "," in re.sub(r"\{.*\}|\[.*?\]", "", glob):
        raise ValueError(f"A rule takes one glob, and {glob} has a comma. Write {{a,b}} for both, or [,] for a comma.")
    return Rule(RIGHTS[found[1]], glob)


def _tool(name: str) -> str:
    known = [*TOOL_GROUPS, *(tool for group in TOOL_GROUPS.values() for tool in group), "get_context"]
    if name not in known:
        raise ValueError(f"There is no tool or group called {name}. {choices(name, known)}")
    return name


def _tool_prefix(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,32}", text):
        raise ValueError("A prefix is up to 32 letters, digits, _ and -, such as shelf_.")
    return text


def _tree(name: str) -> str:
    if re.match(r"\.{0,2}[/\\]|~|[A-Za-z]:[/\\]|file:", name):
        raise ValueError(
            f"{name} looks like a path, and a tree has only a name. To mount a folder, write folder: PATH."
        )
    return check_name("A tree's name", name)


def _path(text: str) -> str:
    found = re.match(r"\$(\w+)|%(\w+)%", text)
    if found:
        raise ValueError(f"{found[0]} is not expanded. Write ${{{found[1] or found[2]}}}.")
    if not text.strip() or paths.CONTROL.search(text):
        raise ValueError("This path is empty, or holds a control character. Use single quotes round backslashes.")
    return text


def _timezone(name: str) -> tzinfo:
    # Few configs name one, and a hook should not wait for the import.
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"There is no time zone called {name}. Use a name such as Europe/Lisbon or UTC.") from None


def _language(name: str) -> str:
    if name.lower() not in LANGUAGES:
        raise ValueError(f"Recall has no language called {name}. {choices(name.lower(), LANGUAGES)}")
    return name.lower()


def _mode(word: str) -> str:
    if word not in ("read", "write"):
        raise ValueError("This must be 'read' or 'write'.")
    return word


def _description(text: str) -> str:
    if len(text) > _DESCRIPTION_CHARACTERS:
        raise ValueError(f"This may be {_DESCRIPTION_CHARACTERS} characters at most. Make it shorter.")
    return text


def _agent_name(name: str) -> str:
    return check_name("An agent's name", name)


def _arguments(value: yaml.Value, place: yaml.KeyPath) -> list[str]:
    if isinstance(value, str):
        raise mistake(place, "No shell reads this. Write it as a list, such as [git, status, --short].")
    arguments = many(text_as(str))(value, place)
    if arguments[:1] == [""] or any("\0" in argument for argument in arguments):
        problem = "The program's name is empty, or an argument holds a NUL. Write it as [program, argument]."
        raise mistake(place, problem)
    return arguments


class LimitsSection(Section):
    file_bytes: Annotated[int | None, size(most=_MOST_FILE_BYTES)] = None
    tree_bytes: Annotated[int | None, size()] = None
    requests_per_second: Annotated[int | None, count()] = None
    open_streams: Annotated[int | None, count()] = None
    body_bytes: Annotated[int | None, size(least=1024)] = None
    registrations_per_minute: Annotated[int | None, count()] = None
    failed_attempts_per_minute: Annotated[int | None, count()] = None
    anonymous_requests_per_minute: Annotated[int | None, count()] = None


class RecallSection(Section):
    language: Annotated[str | None, text_as(_language)] = None
    model: Annotated[str | None, text_as(_path)] = None


class PlaceSection(Section):
    """Where files are kept: in a tree of the store, or in a real folder."""

    tree: Annotated[str | None, text_as(_tree)] = None
    folder: Annotated[str | None, text_as(_path)] = None
    ignore: Annotated[Sequence[str] | None, many(text_as(_ignore_pattern))] = None

    def check_together(self) -> None:
        if self.tree and self.folder:
            raise ValueError("This has both a tree and a folder. Keep one of them.")
        if self.tree and self.ignore:
            raise ValueError("ignore is for a real folder, and this is a stored tree. Leave it out.")


class MountSection(PlaceSection):
    mode: Annotated[str, text_as(_mode)] = "write"
    description: Annotated[str, text_as(_description)] = ""

    @classmethod
    def from_shorthand(cls, value: yaml.Value) -> yaml.Value:
        # An unknown key may be a misspelt `tree`, and gets its own message later.
        only_known_keys = isinstance(value, dict) and value.keys() <= cls.checks().keys()
        has_place = isinstance(value, dict) and (value.get("tree") or value.get("folder"))
        if not value or (only_known_keys and not has_place):
            raise ValueError("Say what to mount here: a tree's name, or {folder: PATH}.")
        return {"tree": value} if isinstance(value, str) else value


class WorkspaceSection(PlaceSection):
    mode: Annotated[str | None, text_as(_mode)] = None
    shared: Annotated[Mapping[str, MountSection], by_name(check_mount_name, MountSection.read)] = {}


class PolicySection(Section):
    allow: Annotated[Sequence[Rule] | None, many(text_as(_rule))] = None
    deny: Annotated[Sequence[Rule], many(text_as(_rule))] = ()
    append_only: Annotated[Sequence[str], many(text_as(_glob))] = ()


class ContextSection(Section):
    files: Annotated[Sequence[str] | None, many(text_as(_glob))] = None
    max_bytes: Annotated[int | None, size(least=LEAST_CONTEXT_BYTES)] = None
    command: Annotated[list[str] | None, not_empty(_arguments)] = None

    @classmethod
    def from_shorthand(cls, value: yaml.Value) -> yaml.Value:
        return {"files": value} if isinstance(value, str | list) else value


class AgentSection(Section):
    workspace: Annotated[WorkspaceSection, WorkspaceSection.read] = WorkspaceSection()
    policy: Annotated[PolicySection, PolicySection.read] = PolicySection()
    context: Annotated[ContextSection | None, ContextSection.read] = None
    tools: Annotated[Sequence[str] | None, many(text_as(_tool))] = None
    tool_prefix: Annotated[str | None, text_as(_tool_prefix)] = None

    @classmethod
    def from_shorthand(cls, value: yaml.Value) -> yaml.Value:
        """An agent may be listed with no settings."""
        return {} if value is None else value


class ConfigFile(AgentSection):
    store: Annotated[str | None, text_as(_path)] = None
    timezone: Annotated[tzinfo | None, text_as(_timezone)] = None
    limits: Annotated[LimitsSection, LimitsSection.read] = LimitsSection()
    recall: Annotated[RecallSection, RecallSection.read] = RecallSection()
    public_url: Annotated[str | None, text_as(read_public_url)] = None
    allowed_origins: Annotated[Sequence[str] | None, many(text_as(read_origin))] = None
    agents: Annotated[Mapping[str, AgentSection] | None, not_empty(by_name(_agent_name, AgentSection.read))] = None
