"""Finding the section that a caller names, and the version that names its text alone."""

from agentshelf.errors import ShelfError
from agentshelf.operations.checks import check_text
from agentshelf.storage import store
from agentshelf.text import headings
from agentshelf.text.display import clip, one_line, series
from agentshelf.text.headings import Heading
from agentshelf.text.sections import INSIDE, Section, Sectioned

NAME_LENGTH = 2000
_OUTLINE_BYTES = 12_000


def check_name(name: str) -> None:
    check_text(section=name)
    if not name.strip() or len(name) > NAME_LENGTH:
        message = f"section must be a heading of 1 to {NAME_LENGTH:,} characters, such as ## Plans."
        raise ShelfError("bad_argument", message)


def find_section(path: str, text: Sectioned, name: str) -> Section:
    """The one section with this name. An error has the file's outline as its body."""
    found = text.named(name)
    if len(found) == 1:
        return text.section(found[0])
    shown = clip(one_line(name))
    if not text.headings:
        raise ShelfError("not_found", f"{path} has no headings, so no section {shown}. Read the file without section.")
    body = "\n".join(headings.outline(text.headings, _OUTLINE_BYTES))
    if not found:
        raise ShelfError("not_found", f"{path} has no heading {shown}. Choose one from its outline below.", body=body)
    numbers = series([heading.start + 1 for heading in found])
    example = _unique_name(text, found[0])
    fix = "Read the one that you mean by offset, and edit it."
    if example:
        fix = f"Name the one that you mean more fully. The first is: {example}"
    raise ShelfError("ambiguous", f"{path} has the heading {shown} on lines {numbers}. {fix}", body=body)


def version_of(secret: bytes, text: Sectioned, section: Section) -> str:
    """The version of a section. It is never that of a file, even of one that is all this section."""
    return store.version_of(secret, b"\0section\0" + text.text(section).replace("\r\n", "\n").encode())


def _unique_name(text: Sectioned, heading: Heading) -> str | None:
    names = [str(heading)]
    parent = text.parent(heading)
    if parent:
        names.append(f"{parent}{INSIDE}{heading}")
    return next((name for name in names if text.named(name) == [heading]), None)
