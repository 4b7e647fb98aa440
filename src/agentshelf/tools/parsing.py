"""Reading the arguments of a call, which models send in many forms, and making their JSON Schema."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from agentshelf.errors import ShelfError
from agentshelf.text.display import clip, series

# Gemini CLI may add this to the call of any tool.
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
