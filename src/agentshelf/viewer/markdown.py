"""Untrusted Markdown as HTML that runs nothing and loads nothing from elsewhere."""

import posixpath
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

_MOST_SECONDS = 2
_MOST_LINK_CHARACTERS = 2**21
_WIKI = re.compile(r"(!?)\[\[([^\[\]\n|]{1,300})(?:\|([^\[\]\n]{1,300}))?\]\]")
_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_BOXES = {"[ ] ": "\u2610 ", "[x] ": "\u2611 ", "[X] ": "\u2611 "}


@dataclass(frozen=True, slots=True)
class Source:
    """The file that the text is in, the prefix of its mount, and what makes an address of a route and its fields."""

    path: str
    top: str
    link: Callable[..., str]

    def resolve(self, target: str) -> str:
        start = self.top if target.startswith("/") else posixpath.dirname(self.path)
        return posixpath.normpath(f"/{start}/{target}").lstrip("/")


class _TooMuchError(Exception):
    pass


def render(text: str, source: Source) -> Markup | None:
    """None for text that takes too long, as a run of brackets does, or swells, as a long link used many times does."""
    try:
        return _render(text, source)
    except _TooMuchError:
        return None


def _render(text: str, source: Source) -> Markup:
    tokens = _parser.parse(text, {"source": source, "deadline": time.thread_time() + _MOST_SECONDS})
    children = (child for token in tokens for child in token.children or ())
    cost = sum(len(str(value)) + len(source.path) for child in children for value in child.attrs.values())
    if cost > _MOST_LINK_CHARACTERS:
        raise _TooMuchError
    anchors: dict[str, int] = {}
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            anchor = _anchor("".join(child.content for child in tokens[index + 1].children or ()))
            anchors[anchor] = anchors.get(anchor, -1) + 1
            token.attrs["id"] = f"{anchor}-{anchors[anchor]}" if anchors[anchor] else anchor
        # The Content-Security-Policy allows no style attribute.
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")
        if token.children:
            first = token.children[0]
            if first.type == "text" and tokens[index - 2].type == "list_item_open" and first.content[:4] in _BOXES:
                first.content = _BOXES[first.content[:4]] + first.content[4:]
            token.children = list(_all_made_safe(token.children, source))
    return Markup(_parser.renderer.render(tokens, _parser.options, {}))


def _all_made_safe(tokens: list[Token], source: Source) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        depth += {"link_open": 1, "link_close": -1}.get(token.type, 0)
        yield from _made_safe(token, source, in_link=depth > 0)


def _made_safe(token: Token, source: Source, *, in_link: bool) -> list[Token]:
    if token.type == "link_open" and not token.meta:
        token.attrs = _link_to(str(token.attrs["href"]), source)
    if token.type != "image" or token.meta:
        return [token]
    target = str(token.attrs["src"])
    path = unquote(re.split("[?#]", target)[0])
    if not _ELSEWHERE.match(target) and path.lower().endswith(_IMAGES):
        token.attrs["src"] = source.link("/raw", path=source.resolve(path))
        return [token]
    label = Token("text", "", 0, content=f"Image not loaded: {token.content or unquote(target)[:100]}")
    opening = Token("link_open", "a", 1, attrs=_link_to(target, source) | {"class": "unloaded"})
    return [label] if in_link else [opening, label, Token("link_close", "a", -1)]


def _link_to(target: str, source: Source) -> dict[str, str | int | float]:
    if _ELSEWHERE.match(target):
        return {"href": target, "rel": "noopener noreferrer", "title": target} if _FOLLOWABLE.match(target) else {}
    path, _, heading = target.partition("#")
    path = unquote(path.partition("?")[0])
    return {"href": (source.link("/files", path=source.resolve(path)) if path else "") + _fragment(unquote(heading))}


def _watch_the_clock(state: StateInline, silent: bool) -> bool:
    if time.thread_time() > state.env["deadline"]:
        raise _TooMuchError
    return False


def _wiki_link(state: StateInline, silent: bool) -> bool:
    found = _WIKI.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        source: Source = state.env["source"]
        name, _, heading = (part.strip() for part in found[2].partition("#"))
        label = (found[3] or found[2]).strip()
        if found[1] and name.lower().endswith(_IMAGES):
            token = state.push("image", "img", 0)
            token.attrs = {"src": source.link("/wiki", path=source.path, name=name, raw=1), "alt": ""}
            token.children, token.meta = [Token("text", "", 0, content=name)], {"ours": True}
        else:
            token = state.push("link_open", "a", 1)
            page = source.link("/wiki", path=source.path, name=name) if name else ""
            token.attrs, token.meta = {"href": page + _fragment(heading)}, {"ours": True}
            state.push("text", "", 0).content = label
            state.push("link_close", "a", -1)
    state.pos = found.end()
    return True


def _anchor(heading: str) -> str:
    """With a prefix, so that a file cannot take the id of a part of the page."""
    return "h-" + re.sub(r"[^\w-]", "", heading.strip().lower().replace(" ", "-"))


def _fragment(heading: str) -> str:
    return f"#{quote(_anchor(heading))}" if heading else ""


# This preset shows HTML as text.
_parser = MarkdownIt("js-default")
_parser.inline.ruler.before("newline", "clock", _watch_the_clock)
_parser.inline.ruler.before("link", "wiki", _wiki_link)
