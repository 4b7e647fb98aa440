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


class Printer:
    """Prints lines and diffs, to a pager or to standard output."""

    def __init__(self, stream: IO[str], *, on_terminal: bool) -> None:
        self._stream = stream
        self._on_terminal = on_terminal
        self._coloured = on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def line(self, text: str = "", *, colour: str | None = None, bold: bool = False) -> None:
        if self._on_terminal:
            text = printable(text)
        if self._coloured and (colour or bold):
            text = typer.style(text, fg=colour, bold=bold or None)
        self._stream.write(f"{text}\n")

    def diff(self, unified: str) -> None:
        """Print the diff of one file."""
        if not unified:
            return
        in_heading = True
        for row in unified.split("\n"):
            if row.startswith("@@"):
                in_heading = False
            if in_heading:
                self.line(row, bold=True)
            else:
                self.line(row, colour=_DIFF_COLOURS.get(row[:1]))


@contextmanager
def paged() -> Iterator[Printer]:
    """Start the user's pager if the output is a terminal, and yield what prints to it."""
    command = os.environ.get("PAGER", "less" if shutil.which("less") else "")
    if not sys.stdout.isatty() or command in ("", "cat"):
        yield Printer(sys.stdout, on_terminal=sys.stdout.isatty())
        return
    # FRX: leave if it fits one screen, pass colours, and do not clear the screen.
    env = {"LESS": "FRX", **os.environ}
    pager = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env=env, encoding="utf-8", bufsize=1)
    assert pager.stdin is not None
    # The pipe breaks when the reader has seen enough.
    with suppress(BrokenPipeError), pager:
        yield Printer(pager.stdin, on_terminal=True)
