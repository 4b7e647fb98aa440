"""The links in a Markdown note: where each names a file, and how it would name another in the same style."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

from agentshelf.text import frontmatter, prose

_LABEL = r"[^\[\]\r\n]{0,1100}+(?:\[[^\[\]\r\n]{0,200}+\][^\[\]\r\n]{0,200}+){0,10}+"
WIKI = re.compile(rf"\[\[(?P<target>[^\[\]\r\n|]{{1,1100}}?)(?:\\?\|(?P<label>{_LABEL}))?\]\]")
"""`[[target|label]]`. In a table the bar has a backslash before it. A label may hold pairs of brackets."""

ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
"""The start of an address that leads out of the workspace."""

_PLAIN = r"(?:[^\s()\\]|\\\S)"
_DESTINATION = rf"<(?P<angled>[^<>\r\n]++)>|(?P<bare>(?!<)(?:{_PLAIN}|\((?:{_PLAIN}|\({_PLAIN}*+\))*+\)){{1,4000}}+)"
_TITLE = r""""(?:[^"\\]|\\.){0,2000}+"|'(?:[^'\\]|\\.){0,2000}+'|\((?:[^()\\]|\\.){0,2000}+\)"""
# A link may go on in the next line, after the marks of a quote.
_GAP = r"[ \t]*+(?:\r?\n[ \t>]*+)?"
_AFTER_LABEL = re.compile(rf"\({_GAP}(?:{_DESTINATION}){_GAP}(?:(?:{_TITLE}){_GAP})?\)")
# A bracket, or the line end before an empty line. Starting with one set of characters makes the search quick.
_BRACKET = re.compile(r"[\[\]\n](?:(?<!\n)|(?=[ \t\r]*+\n))")
_DEFINITION = re.compile(
    rf"(?<![^\r\n])[ \t>]*+(?:(?:[-*+]|\d++[.)])[ \t]++)?\[(?!\^)(?:[^\[\]\\]|\\.){{1,999}}+\]:{_GAP}(?:{_DESTINATION})"
    rf"(?:[ \t]++(?:{_TITLE}))?[ \t]*+(?![^\r\n])"
)
_HTML = re.compile(
    r"""<(?:a|img|video|audio|source)\b[^<>]{0,2000}?\s(?:href|src)\s*=\s*["'](?P<address>[^"'<>\r\n]++)["']""",
    re.IGNORECASE,
)
_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])|&#?\w{1,30};")
_UP_TO_HEADING = re.compile(r"(?:&#\w+;|[^#?])*")
_ENCODED_BEYOND_ASCII = re.compile("%[89a-f][0-9a-f]", re.IGNORECASE)
_NOT_IN_WIKI = re.compile(r"[\[\]|#]|^\s|\s$")

Syntax = Literal["wiki", "bare", "angled", "html"]
"""`[[name]]`, `[text](name)`, `[text](<name>)`, or an attribute such as `src="name"`."""


class Link(NamedTuple):
    """The part of a link that names a file or folder, without any heading or label.

    Attributes:
        start: Where that part starts in the note.
        written: That part as the note has it.
        name: The same, with escapes such as `%20` undone.
        quote_mark: The quote that opens the frontmatter value which it stands in, if any.
    """

    start: int
    written: str
    name: str
    syntax: Syntax
    quote_mark: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.written)


def links_in(text: str) -> list[Link]:
    """The links to files, in order. Nothing in code is a link."""
    visible = prose.without_code(text)
    return _links(text, visible, _label_ends(visible))


def lookalikes_in(text: str) -> list[Link]:
    """The links to files, and all that looks like one, also in code. This is much quicker than `links_in`."""
    return _links(text, text, (found.start() + 1 for found in re.finditer(r"\]\(", text)))


def name_in(address: str) -> str:
    """The path in a Markdown link's address, such as `a b.md` in `a%20b.md#top`."""
    return unquote(re.split("[?#]", address)[0])


def spell(link: Link, name: str) -> str | None:
    """What to write in place of `link.written` so that it says `name`, or None if its syntax cannot."""
    if link.syntax == "wiki":
        if _NOT_IN_WIKI.search(name) or (link.quote_mark == '"' and '"' in name):
            return None
        return name.replace("'", "''") if link.quote_mark == "'" else name
    # The folders and names that stay keep their spelling.
    known = {_composed(_decoded(part)): part for part in link.written.split("/")}
    written = "/".join(known.get(_composed(part)) or _encoded(part, link) for part in name.split("/"))
    return f"./{written}" if ELSEWHERE.match(written) else written


def replaced(text: str, spellings: Sequence[tuple[Link, str]]) -> str:
    """The text with other spellings in place of some of its links, which are given in order."""
    parts, done = [], 0
    for link, spelling in spellings:
        if link.start >= done:
            parts += [text[done : link.start], spelling]
            done = link.end
    return "".join(parts) + text[done:]


def _links(text: str, visible: str, label_ends: Iterable[int]) -> list[Link]:
    """The links of `text` that `visible`, which has the same length, shows."""
    found = [*_wiki_links(text, visible)]
    for start, end, syntax in _addresses(visible, label_ends):
        address = text[start:end]
        path = _UP_TO_HEADING.match(address)
        if path and path[0] and not ELSEWHERE.match(address):
            found.append(Link(start, path[0], _decoded(path[0]), syntax))
    return sorted(link for link in found if prose.HIDDEN not in visible[link.start : link.end])


def _wiki_links(text: str, visible: str) -> Iterator[Link]:
    body_start = frontmatter.length(text)
    for found in WIKI.finditer(visible):
        start, end = found.span("target")
        padded = text[start:end].partition("#")[0]
        written = name = padded.strip()
        quote_mark = ""
        if start < body_start and text[found.start() - 1] in "'\"":
            quote_mark = text[found.start() - 1]
        if quote_mark == "'":
            name = written.replace("''", "'")
        if written:
            yield Link(start + padded.index(written), written, name, "wiki", quote_mark)


def _addresses(visible: str, label_ends: Iterable[int]) -> Iterator[tuple[int, int, Syntax]]:
    """Where the address of each Markdown or HTML link stands."""
    destinations = list(filter(None, (_AFTER_LABEL.match(visible, end) for end in label_ends)))
    if "]:" in visible:
        destinations += _DEFINITION.finditer(visible)
    for found in destinations:
        syntax: Syntax = "bare" if found["bare"] else "angled"
        yield *found.span(syntax), syntax
    for found in _HTML.finditer(visible):
        yield *found.span("address"), "html"


def _label_ends(visible: str) -> Iterator[int]:
    """The position after each `]` that closes a `[`."""
    open_brackets = 0
    for mark in _BRACKET.finditer(visible):
        if mark[0] == "[":
            open_brackets += 1
        elif mark[0] != "]":
            # The paragraph has ended.
            open_brackets = 0
        elif open_brackets:
            open_brackets -= 1
            yield mark.end()


def _decoded(written: str) -> str:
    return unquote(_ESCAPED.sub(lambda found: found[1] or html.unescape(found[0]), written))


def _encoded(name: str, link: Link) -> str:
    """One folder's or file's name in an address. Only what has to be is encoded, unless the link did more."""
    unsafe = r"""[%#?<>"`|\[\]]|&(?=#?\w+;)"""
    if link.syntax != "angled":
        unsafe += r"|[\s()]"
    if link.syntax == "html":
        unsafe += "|'"
    if _ENCODED_BEYOND_ASCII.search(link.written):
        unsafe += r"|[^\x00-\x7f]"
    return re.sub(unsafe, lambda found: quote(found[0]), name)


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
