"""Long output, as git gives it: coloured and paged on a terminal, plain in a pipe."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import typer

from agentshelf.text.display import printable

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class Pages:
    def __init__(self, stream: IO[str], *, on_terminal: bool) -> None:
        self._stream, self._on_terminal = stream, on_terminal
        self._coloured = on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def line(self, text: str = "", *, colour: str | None = None, bold: bool = False) -> None:
        if self._on_terminal:
            text = printable(text)
        if self._coloured and (colour or bold):
            text = typer.style(text, fg=colour, bold=bold or None)
        self._stream.write(f"{text}\n")

    def diff(self, unified: str) -> None:
        """The diff of one file."""
        in_heading = True
        for row in unified.split("\n") if unified else ():
            in_heading = in_heading and not row.startswith("@@")
            self.line(row, colour=None if in_heading else _DIFF_COLOURS.get(row[:1]), bold=in_heading)


@contextmanager
def paged() -> Iterator[Pages]:
    command = os.environ.get("PAGER", "less" if shutil.which("less") else "")
    if not sys.stdout.isatty() or command in ("", "cat"):
        yield Pages(sys.stdout, on_terminal=sys.stdout.isatty())
        return
    # FRX: leave if it fits one screen, pass colours, and do not clear the screen.
    env = {"LESS": "FRX", **os.environ}
    pager = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env=env, encoding="utf-8", bufsize=1)
    assert pager.stdin is not None
    # The pipe breaks when the reader has seen enough.
    with suppress(BrokenPipeError), pager:
        yield Pages(pager.stdin, on_terminal=True)
