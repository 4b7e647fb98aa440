"""Editing a file by hand while agents go on writing to it."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from agentshelf import disk, paths
from agentshelf.cli.app import FilePath, Reason, command
from agentshelf.cli.output import say
from agentshelf.cli.setup import Setup
from agentshelf.errors import ShelfError
from agentshelf.internal import files
from agentshelf.records import WriteResult


@command("edit", remote=True)
async def edit_file(setup: Setup, path: FilePath, reason: Reason = None) -> None:
    """Open a file in your editor, and merge on saving."""
    async with setup.workspace() as workspace:
        file = await files.begin_editing(workspace, path)
        folder = Path(tempfile.mkdtemp(prefix="agentshelf-"))
        # The same ending, by which editors choose how to treat a file.
        name = paths.parse(path).rpartition("/")[2]
        copy = folder / re.sub(r"[^\w.-]", "_", name)
        before = file.data if file else b""
        copy.write_bytes(before)
        try:
            _run_editor(copy)
            after = copy.read_bytes()
            if after == before:
                say("Nothing was changed.")
            else:
                result = await files.save_edited(workspace, path, file, after, reason)
                _say_saved(result)
        except ShelfError as error:
            if copy.exists() and copy.read_bytes() != before:
                raise ShelfError(error.code, f"{error.message} Your text is kept in {copy}.") from None
            shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)


def _say_saved(result: WriteResult) -> None:
    if result.notes:
        say(*result.notes)
    elif result.merged:
        say(f"Wrote {result.path} as change {result.change}, merged with what others did meanwhile.")
    else:
        say(f"Wrote {result.path} as change {result.change}.")


def _run_editor(file: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    quoted = subprocess.list2cmdline([file]) if os.name == "nt" else shlex.quote(str(file))
    try:
        # Through the shell, as git does, so that a setting such as `code --wait` works.
        status = subprocess.call(f"{editor} {quoted}", shell=True)
    except OSError as error:
        raise ShelfError("unavailable", f"The editor could not be started ({disk.explain(error)}).") from None
    if status:
        raise ShelfError("unavailable", f"{editor} ended with status {status}, so nothing was stored. Check $EDITOR.")
