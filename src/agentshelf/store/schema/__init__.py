"""The store's formats. `DATABASE-N.sql` leads from format N - 1 to N, and never changes once released."""

from pathlib import Path
from typing import Literal

from agentshelf.errors import ShelfError

FORMAT = 1


def check_readable(found: int) -> None:
    if found > FORMAT:
        message = f"This store has format {found}, and this agentshelf reads up to {FORMAT}. Upgrade agentshelf."
        raise ShelfError("storage", message)


def scripts(database: Literal["sqlite", "postgres"], found: int) -> list[str]:
    """Those that lead from a format to the newest."""
    files = [Path(__file__).with_name(f"{database}-{number}.sql") for number in range(found + 1, FORMAT + 1)]
    return [file.read_text("utf-8") for file in files]
