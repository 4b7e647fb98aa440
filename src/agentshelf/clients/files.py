"""Changing a config file that belongs to another program, with a backup, or not at all."""

import errno
import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentshelf import disk
from agentshelf.clients import jsonc, toml
from agentshelf.errors import ShelfError
from agentshelf.text import encoding

# From a file's value to the one that it should have. ValueError says what is wrong with the first.
Revision = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Outcome:
    changed: bool
    backup: Path | None = None


def revised(text: str, syntax: str, revise: Revision) -> str:
    editor = toml if syntax == "TOML" else jsonc
    config = editor.read(text)
    if not isinstance(config, dict):
        raise ValueError("it does not hold a JSON object")
    after: str = editor.rewrite(text, revise(config))
    return after


def update(file: Path, syntax: str, revise: Revision, *, mode: int) -> Outcome:
    """Revise `file`, or create it with `mode`. If that fails, with `not_text` or `storage`, it is as it was."""
    try:
        return _update(file, syntax, revise, mode)
    except RecursionError:
        raise ShelfError("not_text", f"{file} is left as it is: it is nested too deeply.") from None
    except ValueError as error:
        raise ShelfError("not_text", f"{file} is left as it is: {error}.") from None
    except OSError as error:
        raise ShelfError("storage", f"{file} cannot be changed ({disk.explain(error)}).") from None


def _update(file: Path, syntax: str, revise: Revision, mode: int) -> Outcome:
    # Replacing a link would cut the file off from the dotfiles that it belongs to.
    real = Path(os.path.realpath(file))
    try:
        before = real.read_bytes()
    except FileNotFoundError:
        before = b""
    decoded = encoding.decode(before)
    if decoded is None or not decoded.exact:
        raise ValueError("it is not text in UTF-8 or UTF-16")
    after = decoded.encode(revised(decoded.text, syntax, revise))
    if after == before:
        return Outcome(changed=False)
    # A rename would succeed over a file that its owner has made read-only.
    if real.exists() and not os.access(real, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    real.parent.mkdir(parents=True, exist_ok=True)
    backup = _back_up(file, before) if before else None
    disk.write_atomically(real, after, mode=mode)
    return Outcome(changed=True, backup=backup)


def _back_up(file: Path, data: bytes) -> Path:
    """Keep `data` beside `file`, never over an earlier backup. It may hold other servers' secrets."""
    backup = file.with_name(f"{file.name}.bak")
    numbers = itertools.count(2)
    while os.path.lexists(backup):
        if backup.is_file() and backup.read_bytes() == data:
            return backup
        backup = file.with_name(f"{file.name}.{next(numbers)}.bak")
    disk.write_atomically(backup, data, mode=0o600)
    return backup
