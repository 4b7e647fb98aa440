"""Lines. One ends at LF or CRLF and nowhere else, and a last line end does not start another."""

import io


def split(text: str) -> list[str]:
    """The lines of `text`, each with its line end."""
    return io.StringIO(text, newline="\n").readlines()


def count(text: str) -> int:
    line_ends = text.count("\n")
    return line_ends + 1 if is_unfinished(text) else line_ends


def ending(line: str) -> str:
    """The line end that `line` has, or `""`."""
    if line.endswith("\r\n"):
        return "\r\n"
    if line.endswith("\n"):
        return "\n"
    return ""


def bare(line: str) -> str:
    """`line` without its line end."""
    return line[: len(line) - len(ending(line))]


def ending_near(text: str, index: int) -> str:
    """The end of the line at `index` or, if that is unfinished, of the one before. `""` if there is none."""
    found = text.find("\n", index)
    if found < 0:
        found = text.rfind("\n")
    return ending(text[max(found - 1, 0) : found + 1])


def is_unfinished(text: str) -> bool:
    """Whether the last line of `text` has no line end."""
    return bool(text) and not text.endswith("\n")


def finished(text: str, end: str) -> str:
    """`text`, with `end` after a last line that has no line end."""
    return text + end if is_unfinished(text) else text


def ending_like(model: str, text: str) -> str:
    """`text` without its last line end, if `model` has none. An empty last line stays: it exists only by its end."""
    return bare(text) if is_unfinished(model) and is_unfinished(bare(text)) else text


def with_endings(text: str, end: str) -> str:
    """`text` with each line end written as `end`, or as it is if `end` is `""`."""
    return text.replace("\r\n", "\n").replace("\n", end) if end else text


def append(text: str, more: str) -> str:
    """`more` after `text`, on a line of its own and with the line ends of `text`."""
    end = ending_near(text, len(text))
    if text and more and not text.endswith("\n") and not more.startswith(("\n", "\r\n")):
        text += end or ending_near(more, 0) or "\n"
    return text + with_endings(more, end)


def in_style_of(text: str, replacement: str) -> str:
    """`replacement`, with CRLF line ends if all those of `text` are CRLF."""
    all_crlf = 0 < text.count("\r\n") == text.count("\n")
    return with_endings(replacement, "\r\n") if all_crlf else replacement
