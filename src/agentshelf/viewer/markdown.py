"""Untrusted Markdown as HTML that runs nothing and loads nothing from elsewhere."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from agentshelf.text import links

_MOST_SECONDS = 2
_MOST_LINK_CHARACTERS = 2**21
_WIKI = re.compile(f"(!?){links.WIKI.pattern}")
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_CHECKBOXES = {"[ ] ": "\u2610 ", "[x] ": "\u2611 ", "[X] ": "\u2611 "}


@dataclass(frozen=True, slots=True)
class Source:
    """Where some Markdown comes from, which decides where its links lead.

    Attributes:
        path: The file that holds it.
        targets: The path that each name in its Markdown links leads to. A wiki link is looked up when it is followed.
        link: Makes an address of a route and its fields.
    """

    path: str
    targets: Mapping[str, str]
    link: Callable[..., str]


class _TooMuchError(Exception):
    """Rendering would take too much time or memory."""


def render(text: str, source: Source) -> Markup | None:
    """The HTML for some Markdown.

    It is None for text that takes too long, as a run of brackets does, or swells, as a long link used many times does.
    """
    try:
        return _render(text, source)
    except _TooMuchError:
        return None


def _render(text: str, source: Source) -> Markup:
    tokens = _parser.parse(text, {"source": source, "deadline": time.thread_time() + _MOST_SECONDS})
    if _link_characters(tokens, source) > _MOST_LINK_CHARACTERS:
        raise _TooMuchError
    _name_headings(tokens)
    for index, token in enumerate(tokens):
        # The Content-Security-Policy allows no style attribute.
        if "style" in token.attrs:
            token.attrs["class"] = str(token.attrs.pop("style")).removeprefix("text-align:")
        if token.children:
            # A list item opens, then its paragraph, and then comes the text.
            if tokens[index - 2].type == "list_item_open":
                _draw_checkbox(token.children[0])
            token.children = list(_all_made_safe(token.children, source))
    return Markup(_parser.renderer.render(tokens, _parser.options, {}))


def _link_characters(tokens: list[Token], source: Source) -> int:
    """About how long the addresses of all the links and images will be."""
    children = [child for token in tokens for child in token.children or ()]
    return sum(len(str(value)) + len(source.path) for child in children for value in child.attrs.values())


def _name_headings(tokens: list[Token]) -> None:
    """Give each heading an id to link to. One that repeats an earlier heading gets a number too."""
    seen = Counter[str]()
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            anchor = _anchor("".join(child.content for child in following.children or ()))
            token.attrs["id"] = f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def _draw_checkbox(token: Token) -> None:
    start, rest = token.content[:4], token.content[4:]
    if token.type == "text" and start in _CHECKBOXES:
        token.content = _CHECKBOXES[start] + rest


def _all_made_safe(tokens: list[Token], source: Source) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        if token.type == "link_open":
            depth += 1
        elif token.type == "link_close":
            depth -= 1
        yield from _made_safe(token, source, in_link=depth > 0)


def _made_safe(token: Token, source: Source, *, in_link: bool) -> list[Token]:
    """What to show for a token. Links lead into the workspace or to the web, and only our own images are loaded."""
    if token.meta.get("is_wiki_link"):
        return [token]
    if token.type == "link_open":
        token.attrs = _link_to(str(token.attrs["href"]), source)
    if token.type != "image":
        return [token]
    target = str(token.attrs["src"])
    path = source.targets.get(links.name_in(target), "")
    if not links.ELSEWHERE.match(target) and path.lower().endswith(_IMAGES):
        token.attrs["src"] = source.link("/raw", path=path)
        return [token]
    label = Token("text", "", 0, content=f"Image not loaded: {token.content or unquote(target)[:100]}")
    opening = Token("link_open", "a", 1, attrs=_link_to(target, source) | {"class": "unloaded"})
    return [label] if in_link else [opening, label, Token("link_close", "a", -1)]


def _link_to(target: str, source: Source) -> dict[str, str | int | float]:
    """The attributes of a link. There are none for an address that a browser should not follow."""
    if _FOLLOWABLE.match(target):
        return {"href": target, "rel": "noopener noreferrer", "title": target}
    if links.ELSEWHERE.match(target):
        return {}
    name = links.name_in(target)
    if name and name not in source.targets:
        return {}
    page = source.link("/files", path=source.targets[name]) if name else ""
    return {"href": page + _fragment(unquote(target.partition("#")[2]))}


def _check_deadline(state: StateInline, silent: bool) -> bool:
    """A parser rule that matches nothing. It is there to be called often."""
    if time.thread_time() > state.env["deadline"]:
        raise _TooMuchError
    return False


def _wiki_link(state: StateInline, silent: bool) -> bool:
    """The parser rule for `[[name#heading|label]]`, and for `![[image]]`."""
    found = _WIKI.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        source: Source = state.env["source"]
        is_embedded, target, label = found.groups()
        name, _, heading = (part.strip() for part in target.partition("#"))
        if is_embedded and name.lower().endswith(_IMAGES):
            token = state.push("image", "img", 0)
            token.attrs = {"src": source.link("/wiki", path=source.path, name=name, raw=1), "alt": ""}
            token.children, token.meta = [Token("text", "", 0, content=name)], {"is_wiki_link": True}
        else:
            token = state.push("link_open", "a", 1)
            page = source.link("/wiki", path=source.path, name=name) if name else ""
            token.attrs, token.meta = {"href": page + _fragment(heading)}, {"is_wiki_link": True}
            state.push("text", "", 0).content = (label or target).strip()
            state.push("link_close", "a", -1)
    state.pos = found.end()
    return True


def _anchor(heading: str) -> str:
    """A heading's id. It has a prefix, so that a file cannot take the id of a part of the page."""
    return "h-" + re.sub(r"[^\w-]", "", heading.strip().lower().replace(" ", "-"))


def _fragment(heading: str) -> str:
    return f"#{quote(_anchor(heading))}" if heading else ""


# This preset shows HTML as text.
_parser = MarkdownIt("js-default")
_parser.inline.ruler.before("newline", "deadline", _check_deadline)
_parser.inline.ruler.before("link", "wiki", _wiki_link)
