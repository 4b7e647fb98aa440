"""Cutting a text into passages of a few paragraphs. The index numbers them, so a change here needs a new format."""

from collections.abc import Iterator

_MIN_BYTES = 200
_USUAL_BYTES = 600
MOST_BYTES = 1500


def spans(text: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of each passage of a `searchable` text. They cover it all, and an empty text has one."""
    start = 0
    while (end := _end(text, start)) < len(text):
        yield start, end
        start = end
    yield start, len(text)


def quote(text: bytes, start: int, end: int) -> tuple[int, int, str]:
    """A passage's first and last line, and its text, without the empty lines round it."""
    body = text[start:end].lstrip(b"\n")
    if body:
        start = end - len(body)
    first = text.count(b"\n", 0, start) + 1
    body = body.rstrip(b"\n")
    return first, first + body.count(b"\n"), body.decode()


def _end(text: bytes, start: int) -> int:
    """Where the passage from `start` ends: before a heading, else after a paragraph, line, word or character."""
    least, most = start + _MIN_BYTES, start + MOST_BYTES
    paragraph = text.find(b"\n\n", start + _USUAL_BYTES, most)
    heading = text.find(b"\n\n#", least, most if paragraph < 0 else paragraph)
    if heading >= 0:
        return heading + 2
    if paragraph >= 0:
        return paragraph + 2
    if most >= len(text):
        return len(text)
    for gap in (b"\n\n", b"\n", b" "):
        found = text.rfind(gap, least, most)
        if found >= 0:
            return found + len(gap)
    # Step back to the first byte of a character.
    while text[most] & 0xC0 == 0x80:
        most -= 1
    return most
