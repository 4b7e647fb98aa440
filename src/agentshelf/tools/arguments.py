"""Tools' arguments: the schema that a model is shown, and the leniency with which its calls are read."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from agentshelf.errors import ShelfError
from agentshelf.text.display import clip, series

_DROPPED = "wait_for_previous"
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


def about(description: str) -> Any:
    """An optional argument. Its default is the workspace's, since one that is absent is not passed on."""
    return Field(None, description=description)


Number = Annotated[int, BeforeValidator(_not_boolean)]
Moment = Annotated[str, BeforeValidator(_number_as_text)]
Path = Annotated[str, Field(description="From the top of the workspace, such as notes/plan.md")]
_REASON = "Why, in a few words, for the history"
_OFFSET = "next_offset of the page before"


class Arguments(BaseModel):
    model_config = ConfigDict(defer_build=True)

    other_names: ClassVar[Mapping[str, str]] = {"file_path": "path"}
    """Names that models bring from other tools. They work, and are not listed."""

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """Flat, with one type to a property: some clients' models refuse `anyOf`."""
        properties = {
            name: {"type": _TYPES[field.annotation][0]}
            | ({"description": field.description} if field.description else {})
            for name, field in cls.model_fields.items()
        }
        required = [name for name, field in cls.model_fields.items() if field.is_required()]
        return {"type": "object", "properties": properties} | ({"required": required} if required else {})

    @classmethod
    def read(cls, given: Mapping[str, object]) -> dict[str, Any]:
        """The arguments that were given, under their own names and of their own types."""
        fields = cls.model_fields
        values: dict[str, object] = {}
        for spelt, value in given.items():
            name = cls.other_names.get(spelt, spelt)
            if name == _DROPPED:
                continue
            if name not in fields:
                right = f"Use {series(list(fields), last='or')}." if fields else "This tool takes none."
                raise ShelfError("bad_argument", f"There is no argument {clip(spelt)}. {right}")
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
        sentences = (
            f"{name} {'must be' if name in values else 'is missing. Give it as'}"
            f" {_TYPES[cls.model_fields[name].annotation][1]}."
            for name in wrong
        )
        raise ShelfError("bad_argument", " ".join(sentences))


class ReadFile(Arguments):
    path: Path
    offset: Number = about("First line to show, from 1")
    limit: Number = about("Most lines to show")
    column: Number = about("next_column, to go on with a line that was cut")
    change: Number = about("Read the file as it was just after this change")


class WriteFile(Arguments):
    path: Path
    content: str
    version: str = about("Needed to replace a file: the version that came with its text")
    append: bool = about("Add to the end, creating the file if need be")
    merge: bool = about("If the version is stale, merge with the others' changes where they do not overlap")
    reason: str = about(_REASON)


class EditFile(Arguments):
    other_names: ClassVar = {"file_path": "path", "old_string": "old", "new_string": "new", "replace_all": "all"}

    path: Path
    old: Annotated[str, Field(description="Text to replace, quoted exactly, without line numbers")]
    new: str
    all: bool = about("Replace every place that holds old")
    reason: str = about(_REASON)


class ListFiles(Arguments):
    other_names: ClassVar = {"glob": "pattern"}

    pattern: str = about("A glob such as **/*.md, or a folder for one level (. is the top). Default **")
    offset: Number = about(_OFFSET)


class SearchFiles(Arguments):
    pattern: Annotated[str, Field(description="RE2 regular expression, matched against each line")]
    glob: str = about("Only files that match this glob, or are under this folder")
    context: Number = about("Lines to show before and after, up to 5")
    literal: bool = about("Take pattern as plain text")
    ignore_case: bool = about("")
    offset: Number = about(_OFFSET)


class Recall(Arguments):
    query: Annotated[str, Field(description="Words or a question")]
    glob: str = about("Only files that match this glob, or are under this folder")
    limit: Number = about("Most passages to show, up to 50. Default 8")
    since: Moment = about("Only files changed after a change's number, a date, or an age such as 2h")


class DeleteFile(Arguments):
    path: Path
    version: str = about("Delete only if the file is still at this version")
    reason: str = about(_REASON)


class MoveFile(Arguments):
    path: Annotated[str, Field(description="A file or a folder")]
    to: Annotated[str, Field(description="The full new path, which must be free")]
    reason: str = about(_REASON)


class FileHistory(Arguments):
    path: str = about("A file (also a deleted one), folder or glob. Default: everything")
    change: Number = about("Show this change's diff")
    offset: Number = about(_OFFSET)
    line: Number = about("Only the changes that made this line of the file: who wrote it")
    by: str = about("Only this author's changes")
    since: Moment = about("Only those after a change's number, a date such as 2026-03-01, or an age such as 2h")


class UndoChange(Arguments):
    change: Number
    reason: str = about(_REASON)


class ListTasks(Arguments):
    state: str = about("A state such as active or done, or ready, blocked or all. Default: all open")
    tag: str = about("")
    offset: Number = about(_OFFSET)


class GetContext(Arguments):
    topic: str = about("What you are asked to do, to bring up lessons on it")


class HookBriefing(Arguments):
    """`told` is the marks of the last briefing with spaces between."""

    start: bool
    topic: str = about("")
    told: str = about("")
    cap: Number = about("")
