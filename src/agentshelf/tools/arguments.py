"""Tools' arguments: the schema that a model is shown, and the leniency with which its calls are read."""

import json
from collections.abc import Mapping
from contextlib import suppress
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
    list[str]: ("array", "a list of strings"),
    list[dict[str, Any]]: ("array", "a list of objects"),
}


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError
    return value


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _as_list(value: object) -> object:
    """A list may come as JSON in a string, and a list of one as just that one."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value, strict=False)
    return [value] if isinstance(value, str | dict) else value


def _means_absent(value: object) -> bool:
    """A model that has to give every argument sends 0 for a number that it does not mean, and [] for a list."""
    return value == [] or (type(value) is int and value == 0)


def optional(description: str) -> Any:
    """An optional argument. Its default is the workspace's, since one that is absent is not passed on."""
    return Field(None, description=description)


Number = Annotated[int, BeforeValidator(_not_boolean)]
TextOrNumber = Annotated[str, BeforeValidator(_number_as_text)]
Texts = Annotated[list[str], BeforeValidator(_as_list)]
Objects = Annotated[list[dict[str, Any]], BeforeValidator(_as_list)]
Path = Annotated[str, Field(description="Such as notes/plan.md")]
_REASON = "Why, for the history"
_TAG = "Only notes with this tag"
_OFFSET = "The last next_offset"
_GLOB = "Only this glob or folder"
_ASSIGNEE = "A name, me or nobody"
_SINCE = "After a change's number, a date, or an age such as 2h"


class Arguments(BaseModel):
    """The arguments of one tool. Each subclass lists them as its fields."""

    model_config = ConfigDict(defer_build=True)

    other_names: ClassVar[Mapping[str, str]] = {"file_path": "path"}
    """Names that models bring from other tools. They work, and are not listed."""

    may_be_empty: ClassVar[frozenset[str]] = frozenset()
    """The optional arguments in which an empty string is a value, and does not mean absent."""

    item_arguments: ClassVar[Mapping[str, type["Arguments"]]] = {}
    """For each list of objects, the arguments of one of them."""

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """The tool's JSON Schema. It is flat, with one type to a property: some clients' models refuse `anyOf`."""
        properties: dict[str, dict[str, Any]] = {}
        for name, field in cls.model_fields.items():
            json_type, _ = _TYPES[field.annotation]
            properties[name] = {"type": json_type}
            if name in cls.item_arguments:
                properties[name]["items"] = cls.item_arguments[name].input_schema()
            elif json_type == "array":
                properties[name]["items"] = {"type": "string"}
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
            if value is None or (value == "" and not fields[name].is_required() and name not in cls.may_be_empty):
                continue
            if name in values and values[name] != value:
                raise ShelfError("bad_argument", f"{name} was given twice, under two names. Give it once.")
            values.setdefault(name, value)
        checked = cls._validate(values).model_dump(exclude_unset=True)
        for name in cls.item_arguments.keys() & checked.keys():
            checked[name] = [cls._read_item(name, number, item) for number, item in enumerate(checked[name], 1)]
        return {
            name: value for name, value in checked.items() if fields[name].is_required() or not _means_absent(value)
        }

    @classmethod
    def _read_item(cls, name: str, number: int, given: Mapping[str, object]) -> dict[str, Any]:
        try:
            return cls.item_arguments[name].read(given)
        except ShelfError as error:
            raise ShelfError(error.code, f"In {name.removesuffix('s')} {number}: {error.message}") from None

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
    may_be_empty: ClassVar = frozenset({"path"})

    path: str = optional("Such as notes/plan.md")
    paths: Texts = optional("In place of path: up to 20 files at once")
    section: str = optional("Only this Markdown heading's section, with a version of its own")
    offset: Number = optional("First line, from 1. Negative counts from the end")
    limit: Number = optional("Most lines")
    column: Number = optional("next_column, for a cut line")
    change: Number = optional("As it was just after this change")


class WriteFile(Arguments):
    path: Path
    content: str
    section: str = optional("Replace only this heading and its text, by the section's version, or append there")
    version: str = optional("Needed to replace: the one that came with the text")
    append: bool = optional("Add to the end, or create")
    merge: bool = optional("If version is stale, merge in the others' changes")
    reason: str = optional(_REASON)


class OneEdit(Arguments):
    other_names: ClassVar = {
        "file_path": "path",
        "old_string": "old",
        "new_string": "new",
        "replace_all": "all",
        "oldText": "old",
        "newText": "new",
    }

    old: str
    new: str
    all: bool = optional("")
    path: str = optional("Default: the call's path")


class EditFile(Arguments):
    other_names: ClassVar = OneEdit.other_names
    may_be_empty: ClassVar = frozenset({"path", "old", "new"})
    item_arguments: ClassVar = {"edits": OneEdit}

    path: str = optional("Such as notes/plan.md")
    old: str = optional("Exact text, without line numbers")
    new: str = optional("")
    all: bool = optional("Replace every place")
    edits: Objects = optional("In place of old and new: up to 100 edits, made in order as one change or not at all")
    reason: str = optional(_REASON)


class ListFiles(Arguments):
    other_names: ClassVar = {"glob": "pattern"}

    pattern: str = optional("A glob, or a folder for one level (. is the top). Default **")
    offset: Number = optional(_OFFSET)
    tag: TextOrNumber = optional(_TAG)


class SearchFiles(Arguments):
    pattern: Annotated[str, Field(description="RE2 regular expression, per line")]
    glob: str = optional(_GLOB)
    context: Number = optional("Lines before and after, up to 5")
    literal: bool = optional("pattern is plain text")
    ignore_case: bool = optional("")
    offset: Number = optional(_OFFSET)


class Recall(Arguments):
    query: str
    glob: str = optional(_GLOB)
    limit: Number = optional("Up to 50. Default 8")
    since: TextOrNumber = optional(_SINCE)
    tag: TextOrNumber = optional(_TAG)


class DeleteFile(Arguments):
    path: Path
    version: str = optional("Only if still at this version")
    recursive: bool = optional("Delete a folder with all in it")
    reason: str = optional(_REASON)


class MoveFile(Arguments):
    path: Annotated[str, Field(description="A file or a folder")]
    to: Annotated[str, Field(description="The full new path, which must be free")]
    links: bool = optional("Also mend links to it and in it")
    reason: str = optional(_REASON)


class FileHistory(Arguments):
    path: str = optional("A file (also deleted), folder or glob")
    change: Number = optional("Show this change's diff")
    offset: Number = optional(_OFFSET)
    line: Number = optional("Who wrote this line of the file")
    by: str = optional("Only this author")
    since: TextOrNumber = optional(_SINCE)
    wait: Number = optional("With since: seconds to wait for one, up to 50")


class UndoChange(Arguments):
    change: Number
    reason: str = optional(_REASON)


class ListTasks(Arguments):
    state: str = optional("Such as active, done, ready, blocked or all. Default: open")
    tag: str = optional("")
    assignee: str = optional(_ASSIGNEE)
    offset: Number = optional(_OFFSET)
    project: str = optional("")


class UpdateTask(Arguments):
    other_names: ClassVar = {"file_path": "path", "id": "path", "status": "state", "assigned_to": "assignee"}

    path: str
    state: str = optional("Such as todo, active or done")
    assignee: str = optional(_ASSIGNEE)
    note: str = optional("Appended, with the date")


class GetContext(Arguments):
    topic: str = optional("Your task, to bring up lessons and notes")
    project: str = optional("The repository's name, if not shown already")


class HookBriefing(Arguments):
    """A hook's request for a briefing. `told` is the marks of the last briefing, with spaces between."""

    start: bool
    topic: str = optional("")
    told: str = optional("")
    cap: Number = optional("")
    project: str = optional("")
