"""What a hook has told each conversation so far: a small file of marks, outside the store and holding no text."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from agentshelf import disk

MOST_KEPT = 200


class Conversation:
    """One conversation's file in `folder`. `identity` is the words that tell it from other conversations."""

    def __init__(self, folder: Path, *identity: str) -> None:
        self._file = folder / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]}.told"

    def told(self) -> list[str]:
        """The marks of what was said. If the file is lost there are none, and the hook only repeats itself."""
        try:
            return self._file.read_text("ascii").split()
        except (OSError, ValueError):
            return []

    def remember(self, told: list[str]) -> None:
        """Keep these marks, and delete the files of the oldest conversations."""
        is_new = not self._file.exists()
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        disk.write_atomically(self._file, " ".join(told).encode(), mode=0o600, sync=False)
        if is_new:
            # Another hook may be clearing up at the same moment.
            with suppress(FileNotFoundError):
                for file in sorted(self._file.parent.glob("*.told"), key=os.path.getmtime)[:-MOST_KEPT]:
                    file.unlink()
