"""Adding this server to an MCP client's config."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from agentshelf import disk
from agentshelf.errors import ShelfError
from agentshelf.text import encoding, lines


@dataclass(frozen=True, slots=True)
class Launch:
    """How a client starts the server."""

    command: str
    args: list[str]
    env: dict[str, str]


def claude_desktop_file(env: Mapping[str, str], home: Path, platform: str = sys.platform) -> Path:
    if platform == "darwin":
        folder = home / "Library/Application Support/Claude"
    elif platform == "win32":
        packages = Path(env.get("LOCALAPPDATA") or home / "AppData/Local") / "Packages"
        roaming = Path(env.get("APPDATA") or home / "AppData/Roaming") / "Claude"
        folder = min(packages.glob("Claude_*/LocalCache/Roaming/Claude"), default=roaming)
    else:
        folder = Path(env.get("XDG_CONFIG_HOME") or home / ".config") / "Claude"
    return folder / "claude_desktop_config.json"


def with_entry(text: str, name: str, launch: Launch) -> str:
    config = json.loads(text) if text.strip() else {}
    config.setdefault("mcpServers", {})[name] = {"command": launch.command, "args": launch.args, "env": launch.env}
    return lines.in_style_of(text, json.dumps(config, indent=2, ensure_ascii=False) + "\n")


def connect(file: Path, name: str, launch: Launch) -> None:
    file = Path(os.path.realpath(file))
    before = file.read_bytes() if file.exists() else b""
    decoded = encoding.decode(before)
    try:
        if decoded is None:
            raise ValueError
        after = decoded.encode(with_entry(decoded.text, name, launch))
    except (ValueError, TypeError, AttributeError):
        raise ShelfError("bad_argument", f"{file} is not valid JSON, and is left as it is.") from None
    if after != before:
        file.parent.mkdir(parents=True, exist_ok=True)
        if before:
            disk.write_atomically(file.with_name(f"{file.name}.bak"), before, mode=0o600)
        disk.write_atomically(file, after, mode=0o600)
