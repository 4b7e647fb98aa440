"""Tools' arguments: the schema that a model is shown, and the leniency with which its calls are read."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from agentshelf.errors import ShelfError
from agentshelf.text.display import clip, series

_IGNORED_ARGUMENT = "wait_for_previous"
# For each Python type: its name in JSON Schema, and in an error message.
_TYPES: dict[object, tuple[str, str]] = {
    str: ("string", "a string"),
    int: ("integer", "a whole number"),
    bool: ("boolean", "true or false"),
}


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError
    return value


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def optional(description: str) -> Any:
    """An optional argument. Its default is the workspace's, since one that is absent is not passed on."""
    return Field(None, description=description)


Number = Annotated[int, BeforeValidator(_not_boolean)]
TextOrNumber = Annotated[str, BeforeValidator(_number_as_text)]
Path = Annotated[str, Field(description="From the top of the workspace, such as notes/plan.md")]
_REASON = "Why, in a few words, for the history"
_OFFSET = "next_offset of the page before"


class Arguments(BaseModel):
    """The arguments of one tool. Each subclass lists them as its fields."""

    model_config = ConfigDict(defer_build=True)

    other_names: ClassVar[Mapping[str, str]] = {"file_path": "path"}
    """Names that models bring from other tools. They work, and are not listed."""

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """The tool's JSON Schema. It is flat, with one type to a property: some clients' models refuse `anyOf`."""
        properties = {}
        for name, field in cls.model_fields.items():
            json_type, _ = _TYPES[field.annotation]
            properties[name] = {"type": json_type}
            if field.description:
                properties[name]["description"] = field.description
        schema: dict[str, Any] = {"type": "object", "properties": properties}
        required = [name for name, field in cls.model_fields.items() if field.is_required()]
        if required:
            schema["required"] = required
        return schema

    @classmethod
    def read(cls, given: Mapping[str, object]) -> dict[str, Any]:
        """The arguments that were given, under their own names and of their own types."""
        fields = cls.model_fields
        values: dict[str, object] = {}
        for given_name, value in given.items():
            name = cls.other_names.get(given_name, given_name)
            if name == _IGNORED_ARGUMENT:
                continue
            if name not in fields:
                right = f"Use {series(list(fields), last='or')}." if fields else "This tool takes none."
                raise ShelfError("bad_argument", f"There is no argument {clip(given_name)}. {right}")
            if value is None or (value == "" and not fields[name].is_required()):
                continue
            if values.setdefault(name, value) != value:
                raise ShelfError("bad_argument", f"{name} was given twice, under two names. Give it once.")
        return dict(cls._validate(values).model_dump(exclude_unset=True))

    @classmethod
    def _validate(cls, values: dict[str, object]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            wrong = dict.fromkeys(str(problem["loc"][0]) for problem in error.errors())
        sentences = []
        for name in wrong:
            _, expected = _TYPES[cls.model_fields[name].annotation]
            if name in values:
                sentences.append(f"{name} must be {expected}.")
            else:
                sentences.append(f"{name} is missing. Give it as {expected}.")
        raise ShelfError("bad_argument", " ".join(sentences))


class ReadFile(Arguments):
    path: Path
    offset: Number = optional("First line to show, from 1")
    limit: Number = optional("Most lines to show")
    column: Number = optional("next_column, to go on with a line that was cut")
    change: Number = optional("Read the file as it was just after this change")


class WriteFile(Arguments):
    path: Path
    content: str
    version: str = optional("Needed to replace a file: the version that came with its text")
    append: bool = optional("Add to the end, creating the file if need be")
    merge: bool = optional("If the version is stale, merge with the others' changes where they do not overlap")
    reason: str = optional(_REASON)


class EditFile(Arguments):
    other_names: ClassVar = {"file_path": "path", "old_string": "old", "new_string": "new", "replace_all": "all"}

    path: Path
    old: Annotated[str, Field(description="Text to replace, quoted exactly, without line numbers")]
    new: str
    all: bool = optional("Replace every place that holds old")
    reason: str = optional(_REASON)


class ListFiles(Arguments):
    other_names: ClassVar = {"glob": "pattern"}

    pattern: str = optional("A glob such as **/*.md, or a folder for one level (. is the top). Default **")
    offset: Number = optional(_OFFSET)


class SearchFiles(Arguments):
    pattern: Annotated[str, Field(description="RE2 regular expression, matched against each line")]
    glob: str = optional("Only files that match this glob, or are under this folder")
    context: Number = optional("Lines to show before and after, up to 5")
    literal: bool = optional("Take pattern as plain text")
    ignore_case: bool = optional("")
    offset: Number = optional(_OFFSET)


class Recall(Arguments):
    query: Annotated[str, Field(description="Words or a question")]
    glob: str = optional("Only files that match this glob, or are under this folder")
    limit: Number = optional("Most passages to show, up to 50. Default 8")
    since: TextOrNumber = optional("Only files changed after a change's number, a date, or an age such as 2h")


class DeleteFile(Arguments):
    path: Path
    version: str = optional("Delete only if the file is still at this version")
    reason: str = optional(_REASON)


class MoveFile(Arguments):
    path: Annotated[str, Field(description="A file or a folder")]
    to: Annotated[str, Field(description="The full new path, which must be free")]
    reason: str = optional(_REASON)


class FileHistory(Arguments):
    path: str = optional("A file (also a deleted one), folder or glob. Default: everything")
    change: Number = optional("Show this change's diff")
    offset: Number = optional(_OFFSET)
    line: Number = optional("Only the changes that made this line of the file: who wrote it")
    by: str = optional("Only this author's changes")
    since: TextOrNumber = optional(
        "Only those after a change's number, a date such as 2026-03-01, or an age such as 2h"
    )


class UndoChange(Arguments):
    change: Number
    reason: str = optional(_REASON)


class ListTasks(Arguments):
    state: str = optional("A state such as active or done, or ready, blocked or all. Default: all open")
    tag: str = optional("")
    offset: Number = optional(_OFFSET)


class GetContext(Arguments):
    topic: str = optional("What you are asked to do, to bring up lessons on it")


class HookBriefing(Arguments):
    """A hook's request for a briefing. `told` is the marks of the last briefing, with spaces between."""

    start: bool
    topic: str = optional("")
    told: str = optional("")
    cap: Number = optional("")
