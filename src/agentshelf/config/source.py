"""The text values of a config, taken from a file or from a program's mapping. They are not checked yet."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from agentshelf import disk
from agentshelf.errors import UsageError
from agentshelf.text import encoding, yaml
from agentshelf.text.display import size

_MOST_BYTES = 2**20
_MOST_DEPTH = 20
_COMMENT = re.compile(r"(^|\s)#[^'\"]*$|^\s*#.*")


class SettingError(Exception):
    """A wrong setting. `place` is the keys that lead to it, and `named` says whether `problem` starts with them."""

    def __init__(self, place: yaml.KeyPath, problem: str, *, named: bool = False) -> None:
        super().__init__(problem)
        self.place = place
        self.problem = problem
        self.named = named


def dotted(place: yaml.KeyPath) -> str:
    """A place as the manual writes it, such as `policy.deny`."""
    return ".".join(step for step in place if isinstance(step, str))


def from_file(file: Path) -> yaml.Document:
    try:
        return yaml.parse(_read_text(file))
    except yaml.YamlError as error:
        raise UsageError(f"{file}:{error.line}: {error.problem}") from None


def from_python(value: object, place: yaml.KeyPath = ()) -> yaml.Value:
    """`value` as a file would give it: numbers and paths become text, and tuples become lists."""
    if len(place) > _MOST_DEPTH:
        raise SettingError(place[:1], f"This is nested over {_MOST_DEPTH} deep. Flatten it.")
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, list | tuple):
        return [from_python(item, (*place, index)) for index, item in enumerate(value)]
    if not isinstance(value, Mapping):
        kind = type(value).__name__
        raise SettingError(place, f"This must be text, a number, a path, a list or a mapping, not {kind}.")
    for key in value:
        if not isinstance(key, str):
            raise SettingError(place, f"A key must be text, not {type(key).__name__}.")
    return {key: from_python(item, (*place, key)) for key, item in value.items()}


def _read_text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        fix = "Check the path, or run `agentshelf init` to write one."
        raise UsageError(f"{file}: The config cannot be read ({disk.explain(error)}). {fix}") from None
    if len(data) > _MOST_BYTES:
        raise yaml.YamlError(1, f"A config may be {size(_MOST_BYTES)} at most. Is this the right file?")
    decoded = encoding.decode(data)
    if decoded is None:
        raise yaml.YamlError(1, "This is not text. Save the config as UTF-8.")
    if not decoded.exact:
        # A wrong guess in a comment does no harm. In the name of a tree or of a denied folder, it would.
        for number, line in enumerate(decoded.text.split("\n"), 1):
            if not _COMMENT.sub("", line).isascii():
                raise yaml.YamlError(number, "This line is not in UTF-8. Save the config as UTF-8.")
    return decoded.text
