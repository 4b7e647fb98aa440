"""Running `extract.py` in a process of its own, which a document can neither stall nor swell past its limits."""

import asyncio
import json
import os
import subprocess
from contextlib import suppress
from typing import NamedTuple

from agentshelf.offload import processes

SECONDS = 60.0
PAGE_SECONDS = 8.0
MEMORY_BYTES = 2**30
TEXT_BYTES = 8 * 2**20

_PROGRAM = os.path.join(os.path.dirname(__file__), "extract.py")
# The process keeps to its limits by itself. This is for one that cannot, as when it is stuck in a library.
_LONGEST_WAIT_SECONDS = 300.0


class DocumentText(NamedTuple):
    """A document's text, as UTF-8 with LF line ends. If some or all of it is missing, `problem` says why."""

    text: bytes
    problem: str | None = None


class NotRunError(Exception):
    """The process did not come to an end of its own, so nothing is known of the document."""


async def text_from(kind: str, data: bytes) -> DocumentText:
    """The text of a `pdf` or a `notebook`."""
    # A signal that is meant for the server, such as Ctrl-C, ends its processes too. That says nothing of the document.
    with suppress(NotRunError):
        return await _run(kind, data)
    return await _run(kind, data)


async def _run(kind: str, data: bytes) -> DocumentText:
    limits = map(str, (SECONDS, PAGE_SECONDS, MEMORY_BYTES, TEXT_BYTES))
    try:
        process = processes.start(_PROGRAM, kind, *limits)
    except OSError as error:
        raise NotRunError from error
    try:
        return await asyncio.to_thread(_result_of, process, data)
    finally:
        process.kill()


def _result_of(process: "subprocess.Popen[bytes]", data: bytes) -> DocumentText:
    output = b""
    with process:
        with suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(data, _LONGEST_WAIT_SECONDS)
        process.kill()
    texts = []
    # A line that lacks its end was cut off.
    for line in output.split(b"\n")[:-1]:
        fields = json.loads(line)
        if "text" in fields:
            texts.append(fields["text"])
        else:
            return _whole(texts, fields["problem"])
    raise NotRunError


def _whole(texts: list[str], problem: str | None) -> DocumentText:
    has_more_than_marks = any("\n" in text.strip() for text in texts)
    if problem and not has_more_than_marks:
        return DocumentText(b"", problem)
    return DocumentText("".join(texts).encode()[:-1], problem and f"in part, as {problem}")
