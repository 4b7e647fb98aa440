"""Reading and changing a config file that belongs to another program. A change always leaves a backup."""

import errno
import itertools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agentshelf import disk
from agentshelf.clients import jsonc
from agentshelf.clients.catalog import Client, Machine, Syntax
from agentshelf.clients.tables import Table
from agentshelf.errors import ShelfError, UsageError
from agentshelf.text import encoding

# Returns a changed copy of a config. It raises ValueError to say what is wrong with the config.
Edit = Callable[[Table], Table]


@dataclass(frozen=True, slots=True)
class FileUpdate:
    """What `ConfigFile.update` did. `reencoded` means that the file lost a byte-order mark."""

    changed: bool
    backup: Path | None = None
    reencoded: bool = False


@dataclass(frozen=True, slots=True)
class ConfigFile:
    """A client's file. If it is `private` it is the user's own, and is created for the user's eyes only."""

    path: Path
    syntax: Syntax = "JSON"
    private: bool = True
    needs_plain_utf8: bool = False

    def read(self) -> Table:
        """What the file holds. A missing file is empty. A broken one raises `not_text` or `storage`."""
        with self._explaining_errors("cannot be read", "cannot be read"):
            return _parse(self._decode().text, self.syntax)

    def has_refused_encoding(self) -> bool:
        with self._explaining_errors("cannot be read", "cannot be read"):
            return self.needs_plain_utf8 and bool(self._decode().mark)

    def update(self, edits: Sequence[Edit]) -> FileUpdate:
        """Change or create the file. If that fails, with `not_text` or `storage`, the file is as it was."""
        with self._explaining_errors("is left as it is", "cannot be changed"):
            before = self._decode()
            text = edited(before.text, self.syntax, edits)
            reencode = self.needs_plain_utf8 and bool(before.mark)
            if text == before.text and not reencode:
                return FileUpdate(changed=False)
            data = text.encode() if reencode else before.encode(text)
            backup = self._replace(before.encode(before.text), data)
        return FileUpdate(changed=True, backup=backup, reencoded=reencode)

    def _decode(self) -> encoding.Decoded:
        try:
            decoded = encoding.decode(self.path.read_bytes())
        except FileNotFoundError:
            return encoding.Decoded("")
        if decoded is None or not decoded.exact:
            raise ValueError("it is not text in UTF-8 or UTF-16")
        return decoded

    def _replace(self, old: bytes, new: bytes) -> Path | None:
        """Write `new`, and return the backup of `old` if there was anything to keep."""
        # Replacing a link would cut the file off from the dotfiles that it belongs to.
        real = Path(os.path.realpath(self.path))
        # A rename would succeed over a file that its owner has made read-only.
        if real.exists() and not os.access(real, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        real.parent.mkdir(parents=True, exist_ok=True)
        backup = _back_up(self.path, old) if old else None
        disk.write_atomically(real, new, mode=0o600 if self.private else 0o666)
        return backup

    @contextmanager
    def _explaining_errors(self, if_broken: str, if_unreachable: str) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            raise ShelfError("not_text", f"{self.path} {if_broken}: it is nested too deeply.") from None
        except ValueError as error:
            raise ShelfError("not_text", f"{self.path} {if_broken}: {error}.") from None
        except OSError as error:
            raise ShelfError("storage", f"{self.path} {if_unreachable} ({disk.explain(error)}).") from None


def servers_file(client: Client, *, project: bool) -> ConfigFile:
    """The file that holds a client's servers: the user's own, or that of the working directory."""
    if not project:
        path = client.user_file(Machine.current()).absolute()
    elif client.project_file:
        path = Path.cwd() / client.project_file
    else:
        raise UsageError(f"{client.title} has one config for all directories. Leave out --project.")
    return ConfigFile(path, client.syntax, not project, client.needs_plain_utf8)


def hooks_file(client: Client, *, project: bool) -> ConfigFile:
    """The file that holds the hooks of a client that has them. It may be the same as that of its servers."""
    assert client.hooks
    path = Path.cwd() / client.hooks.project_file if project else client.hooks.user_file(Machine.current()).absolute()
    return ConfigFile(path, "JSON", not project, client.needs_plain_utf8)


def edited(text: str, syntax: Syntax, edits: Sequence[Edit]) -> str:
    """The text of a config after the edits. All that they leave alone keeps its characters."""
    config = _parse(text, syntax)
    for edit in edits:
        config = edit(config)
    if syntax == "JSON":
        return jsonc.rewrite(text, config)
    # Imported late, so that a hook, which only reads, does not wait for tomlkit.
    from agentshelf.clients import toml

    return toml.rewrite(text, config)


def _parse(text: str, syntax: Syntax) -> Table:
    if syntax == "TOML":
        import tomllib

        return tomllib.loads(text)
    try:
        # The quick parser goes first: Claude Code's file runs to megabytes, and a hook reads it at every prompt.
        config = json.loads(text)
    except ValueError:
        config = jsonc.read(text)
    if not isinstance(config, dict):
        raise ValueError("it does not hold a JSON object")
    return config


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
