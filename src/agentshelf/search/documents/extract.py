"""Taking the text out of a PDF or a notebook.

This is also a program, because only a process can be held to a limit of time and memory. It takes the kind and the
limits as arguments and the document on standard input, and writes lines of JSON. So that it starts quickly, it imports
nothing of agentshelf.
"""

import io
import json
import os
import re
import sys
import threading
import time
import unicodedata
from collections.abc import Iterator
from typing import Any

DAMAGED = "it is damaged"
ENCRYPTED = "it is encrypted"
NO_TEXT = "it has no text, and may be a scan"
TOO_SLOW = "it takes too long to read"
TOO_LARGE = "it swells past the limit on memory"
TOO_LONG = "its text is over the limit on length"

OUTPUT_CHARACTERS = 10_000
"""The most that is kept of one output of a notebook's cell."""

# In thousandths of the font's size. TeX's fonts have no space, and pypdf's own guess at its width joins their words.
_SPACE_WIDTH = 250
_WATCH_SECONDS = 0.02
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_LIGATURES = re.compile("[\ufb00-\ufb06]")


class UnreadableError(Exception):
    """The document, or the rest of it, gives no text. The argument is one of the reasons above."""


def notebook_cells(data: bytes) -> Iterator[str]:
    """The text of each cell of a Jupyter notebook, with that of its outputs. Images and HTML are left out."""
    try:
        notebook = json.loads(data)
        # Before format 4, cells were in worksheets.
        sheets = notebook.get("worksheets") or [notebook]
        for number, cell in enumerate((cell for sheet in sheets for cell in sheet["cells"]), 1):
            parts = [f"[Cell {number}]", _joined(cell.get("source") or cell.get("input") or "")]
            for output in filter(None, map(_output_text, cell.get("outputs") or ())):
                parts += ["[Output]", output[:OUTPUT_CHARACTERS]]
            yield _tidy("\n".join(parts))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UnreadableError(DAMAGED) from None


def _output_text(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue', '')}"
    forms = output.get("data") or {}
    return _joined(output.get("text") or forms.get("text/markdown") or forms.get("text/plain") or "")


def _joined(text: str | list[str]) -> str:
    return "".join(text).rstrip()


def pdf_pages(data: bytes) -> Iterator[str]:
    """The text of each page, under a mark with its number. A damaged page does not hide those after it."""
    import pypdf

    has_text, damaged_pages = False, 0
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        # Many have a password only against changes, and open without one.
        if reader.is_encrypted and not reader.decrypt(""):
            raise UnreadableError(ENCRYPTED)
        for number, page in enumerate(reader.pages, 1):
            try:
                text = page.extract_text(space_width=_SPACE_WIDTH)
            except (MemoryError, pypdf.errors.LimitReachedError):
                raise
            except Exception:
                text = ""
                damaged_pages += 1
            has_text = has_text or bool(text.strip())
            yield _tidy(f"[Page {number}]\n{_LIGATURES.sub(_as_letters, text)}")
    except (MemoryError, pypdf.errors.LimitReachedError):
        raise UnreadableError(TOO_LARGE) from None
    except UnreadableError:
        raise
    except Exception:
        # A damaged file can make pypdf raise nearly anything.
        raise UnreadableError(ENCRYPTED if b"/Encrypt" in data else DAMAGED) from None
    if damaged_pages:
        raise UnreadableError(DAMAGED)
    if not has_text:
        raise UnreadableError(NO_TEXT)


def _as_letters(ligature: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", ligature[0])


def _tidy(text: str) -> str:
    """Text with LF line ends, no control characters, and an empty line after it."""
    text = _COLOURS.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROLS.sub("", text).rstrip() + "\n\n"


class _Run:
    """One extraction in this process. The limits on time count the processor's, so a busy machine changes nothing."""

    def __init__(self, seconds: float, page_seconds: float, memory_bytes: int, text_bytes: int) -> None:
        self._seconds = seconds
        self._page_seconds = page_seconds
        self._memory_bytes = memory_bytes
        self._text_bytes = text_bytes
        self._last_progress = 0.0
        self._output = threading.Lock()

    def extract(self, kind: str) -> None:
        threading.Thread(target=self._watch, daemon=True).start()
        if sys.platform == "linux":
            import resource

            # Other systems do not enforce this, and have only the watch.
            _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
            if hard_limit == resource.RLIM_INFINITY or hard_limit > self._memory_bytes:
                resource.setrlimit(resource.RLIMIT_DATA, (self._memory_bytes, hard_limit))
        room, problem = self._text_bytes, None
        try:
            data = sys.stdin.buffer.read()
            for text in pdf_pages(data) if kind == "pdf" else notebook_cells(data):
                room -= len(text.encode())
                if room < 0:
                    raise UnreadableError(TOO_LONG)
                self._write(text=text)
                self._last_progress = time.process_time()
        except UnreadableError as error:
            problem = str(error)
        except MemoryError:
            problem = TOO_LARGE
        self._end(problem)

    def _watch(self) -> None:
        while True:
            time.sleep(_WATCH_SECONDS)
            if time.process_time() > min(self._seconds, self._last_progress + self._page_seconds):
                self._end(TOO_SLOW)
            if _peak_memory() > self._memory_bytes:
                self._end(TOO_LARGE)

    def _write(self, **fields: str | None) -> None:
        with self._output:
            sys.stdout.write(json.dumps(fields) + "\n")
            sys.stdout.flush()

    def _end(self, problem: str | None) -> None:
        try:
            self._write(problem=problem)
        finally:
            os._exit(0)


def _peak_memory() -> int:
    """The most bytes that this process has held, on the systems that set no limit themselves."""
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform == "win32":
        import ctypes

        # PROCESS_MEMORY_COUNTERS on 64 bits: two numbers of four bytes, then eight sizes. The peak is the first.
        counters = (ctypes.c_size_t * 9)()
        this_process = ctypes.c_void_p(-1)
        ctypes.windll.kernel32.K32GetProcessMemoryInfo(this_process, counters, ctypes.sizeof(counters))
        return int(counters[1])
    return 0


if __name__ == "__main__":
    _Run(float(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5])).extract(sys.argv[1])
