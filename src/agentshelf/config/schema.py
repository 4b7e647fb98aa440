"""The shape of a config file. Every scalar arrives as text, and each check raises the sentence to show."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from agentshelf import paths
from agentshelf.config.languages import LANGUAGES
from agentshelf.config.mounts import check_mount_name
from agentshelf.config.origins import read_origin, read_public_url
from agentshelf.config.settings import LEAST_CONTEXT_BYTES, TOOL_GROUPS, Right, Rule, check_name
from agentshelf.errors import ShelfError
from agentshelf.globs import compile_glob, translate
from agentshelf.text.display import choices

T = TypeVar("T")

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


def _checked(check: Callable[[str], Any]) -> AfterValidator:
    """A validator that runs `check`, which may raise `ShelfError` as well as `ValueError`."""

    def validate(text: str) -> Any:
        try:
            return check(text)
        except ShelfError as error:
            raise ValueError(error.message) from None

    return AfterValidator(validate)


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


def parse_rule(text: str) -> Rule:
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


def _rule(text: str) -> str:
    parse_rule(text)
    return text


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


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"There is no time zone called {name}. Use a name such as Europe/Lisbon or UTC.") from None
    return name


def _language(name: str) -> str:
    if name.lower() not in LANGUAGES:
        raise ValueError(f"Recall has no language called {name}. {choices(name.lower(), LANGUAGES)}")
    return name.lower()


def _arguments(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("No shell reads this. Write it as a list, such as [git, status, --short].")
    if isinstance(value, list) and (value[:1] == [""] or any(isinstance(item, str) and "\0" in item for item in value)):
        raise ValueError("The program's name is empty, or an argument holds a NUL. Write it as [program, argument].")
    return value


def _one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _empty_sections(value: object) -> object:
    """An agent that is listed with no settings has an empty section."""
    if not isinstance(value, dict):
        return value
    return {name: {} if item is None else item for name, item in value.items()}


Many = Annotated[list[T], BeforeValidator(_one_or_many)]
GlobText = Annotated[str, _checked(_glob)]
RuleText = Annotated[str, _checked(_rule)]
TreeName = Annotated[str, _checked(_tree)]
PathText = Annotated[str, _checked(_path)]
AgentName = Annotated[str, _checked(lambda name: check_name("An agent's name", name))]
Mode = Literal["read", "write"]


class Section(BaseModel):
    """A mapping with fixed keys. A key with no value counts as absent."""

    model_config = ConfigDict(defer_build=True)

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        """The full form of a section that may be written in a shorter way."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: object) -> object:
        value = cls.from_shorthand(value)
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields:
                context = {"key": key, "fix": choices(key, cls.model_fields)}
                raise PydanticCustomError("unknown_key", "Unknown key {key}. {fix}", context)
        return {key: item for key, item in value.items() if item is not None}


class LimitsSection(Section):
    file_bytes: Annotated[ByteSize, Field(gt=0, le=_MOST_FILE_BYTES)] | None = None
    tree_bytes: Annotated[ByteSize, Field(gt=0)] | None = None
    requests_per_second: Annotated[int, Field(gt=0)] | None = None
    open_streams: Annotated[int, Field(gt=0)] | None = None
    body_bytes: Annotated[ByteSize, Field(ge=1024)] | None = None
    registrations_per_minute: Annotated[int, Field(gt=0)] | None = None
    failed_attempts_per_minute: Annotated[int, Field(gt=0)] | None = None
    anonymous_requests_per_minute: Annotated[int, Field(gt=0)] | None = None


class RecallSection(Section):
    language: Annotated[str, _checked(_language)] | None = None
    model: PathText | None = None


class PlaceSection(Section):
    """Where files are kept: in a tree of the store, or in a real folder."""

    tree: TreeName | None = None
    folder: PathText | None = None
    ignore: Many[Annotated[str, _checked(_ignore_pattern)]] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.tree and self.folder:
            raise ValueError("This has both a tree and a folder. Keep one of them.")
        if self.tree and self.ignore:
            raise ValueError("ignore is for a real folder, and this is a stored tree. Leave it out.")
        return self


class MountSection(PlaceSection):
    mode: Mode = "write"
    description: Annotated[str, Field(max_length=500)] = ""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        # An unknown key may be a misspelt `tree`, and gets its own message later.
        only_known_keys = isinstance(value, dict) and value.keys() <= cls.model_fields.keys()
        has_place = isinstance(value, dict) and (value.get("tree") or value.get("folder"))
        if not value or (only_known_keys and not has_place):
            raise ValueError("Say what to mount here: a tree's name, or {folder: PATH}.")
        return {"tree": value} if isinstance(value, str) else value


class WorkspaceSection(PlaceSection):
    mode: Mode | None = None
    shared: dict[Annotated[str, _checked(check_mount_name)], MountSection] = {}


class PolicySection(Section):
    allow: Many[RuleText] | None = None
    deny: Many[RuleText] = []
    append_only: Many[GlobText] = []


class ContextSection(Section):
    files: Many[GlobText] | None = None
    max_bytes: Annotated[ByteSize, Field(ge=LEAST_CONTEXT_BYTES)] | None = None
    command: Annotated[list[str], BeforeValidator(_arguments), Field(min_length=1)] | None = None

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return {"files": value} if isinstance(value, str | list) else value


class AgentSection(Section):
    workspace: WorkspaceSection = Field(default_factory=WorkspaceSection)
    policy: PolicySection = Field(default_factory=PolicySection)
    context: ContextSection | None = None
    tools: Many[Annotated[str, _checked(_tool)]] | None = None
    tool_prefix: Annotated[str, _checked(_tool_prefix)] | None = None


AgentSections = Annotated[dict[AgentName, AgentSection], BeforeValidator(_empty_sections), Field(min_length=1)]


class ConfigFile(AgentSection):
    store: PathText | None = None
    timezone: Annotated[str, _checked(_timezone)] | None = None
    limits: LimitsSection = Field(default_factory=LimitsSection)
    recall: RecallSection = Field(default_factory=RecallSection)
    public_url: Annotated[str, _checked(read_public_url)] | None = None
    allowed_origins: Many[Annotated[str, _checked(read_origin)]] | None = None
    agents: AgentSections | None = None
