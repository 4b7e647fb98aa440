"""Untrusted Markdown as HTML that runs nothing, loads nothing from elsewhere, and leaves nothing out."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from agentshelf.text import links
from agentshelf.viewer import properties
from agentshelf.viewer.syntax import Reading, TooMuchError, element, text_token

_MOST_SECONDS = 2
_MOST_LINK_CHARACTERS = 2**21
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_IMAGE_SIZE = re.compile(r"(?:\A|\|) *(?P<width>[0-9]{1,4})(?:x(?P<height>[0-9]{1,4}))? *\Z")
_BLOCK_NAME = re.compile(r"(?:\A|\s)(\^[a-z0-9-]{1,100})\Z", re.IGNORECASE)
_CHECKBOXES = {"[ ] ": "\u2610 ", "[x] ": "\u2611 ", "[X] ": "\u2611 "}

_Attributes = dict[str, str | int | float]
_writer = MarkdownIt("js-default", {"breaks": True})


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


@dataclass(frozen=True, slots=True)
class Note:
    """The HTML for a note: for the value of each key of its frontmatter, and for the rest."""

    properties: list[tuple[str, Markup]]
    body: Markup


def render(text: str, source: Source) -> Note | None:
    """A note as HTML.

    It is None for text that takes too long, as a run of brackets does, or swells, as a long link used many times does.
    """
    reading = Reading(time.thread_time() + _MOST_SECONDS)
    fields, body = properties.split(text)
    try:
        values = [(key, _html(reading.value(value), source)) for key, value in fields]
        return Note(values, _html(reading.note(body), source))
    except TooMuchError:
        return None


def _html(tokens: list[Token], source: Source) -> Markup:
    if _link_characters(tokens, source) > _MOST_LINK_CHARACTERS:
        raise TooMuchError
    _number_items(tokens)
    for index, token in enumerate(tokens):
        # The Content-Security-Policy allows no style attribute.
        if "style" in token.attrs:
            token.attrs["class"] = str(token.attrs.pop("style")).removeprefix("text-align:")
        if token.children:
            # A list item opens, then its paragraph, and then comes the text.
            if index >= 2 and tokens[index - 2].type == "list_item_open":
                _draw_checkbox(token.children[0])
            token.children = [*_block_mark(token.content), *_shown_inline(token.children, source)]
    _name_headings(tokens)
    shown = [each for token in tokens for each in _shown_block(token)]
    return Markup(_writer.renderer.render(shown, _writer.options, {}))


def _link_characters(tokens: list[Token], source: Source) -> int:
    """About how long the addresses of all the links and images will be."""
    children = [child for token in tokens for child in token.children or ()]
    values = [value for child in children for value in (*child.attrs.values(), child.meta.get("target")) if value]
    return sum(len(str(value)) + len(source.path) for value in values)


def _name_headings(tokens: list[Token]) -> None:
    """Give each heading an id to link to. One that repeats an earlier heading gets a number too."""
    seen = Counter[str]()
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            anchor = _anchor("".join(child.content for child in following.children or ()))
            token.attrs["id"] = f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def _number_items(tokens: list[Token]) -> None:
    """Give the items of a list the numbers that were written. One that repeats the number before it counts on."""
    last_numbers: dict[int, str] = {}
    for token in tokens:
        if token.type == "ordered_list_open":
            last_numbers.pop(token.level + 1, None)
        elif token.type == "list_item_open" and token.info and token.info != last_numbers.get(token.level):
            token.attrs["value"] = last_numbers[token.level] = token.info


def _block_mark(text: str) -> list[Token]:
    """What `[[note#^name]]` leads to, if a paragraph's text ends in `^name`."""
    found = _BLOCK_NAME.search(text)
    return element("span", [], {"id": _anchor(found[1])}) if found else []


def _draw_checkbox(token: Token) -> None:
    start, rest = token.content[:4], token.content[4:]
    if token.type == "text" and start in _CHECKBOXES:
        token.content = _CHECKBOXES[start] + rest


def _shown_block(token: Token) -> list[Token]:
    """What to show for a token that is not within a line."""
    if token.type == "definition":
        address = _writer.normalizeLinkText(token.meta["url"])
        written = f"[{token.meta['label']}]: {address} {token.meta['title']}"
        return element("p", [text_token(written)], {"class": "aside"})
    if token.type == "fence" and token.info.strip():
        return [*element("p", [text_token(token.info.strip())], {"class": "aside language"}), token]
    if token.type == "footnote_open":
        token.attrs = {"class": "footnote", "id": _footnote_anchor(token.content)}
        return [token, *element("span", [text_token(f"[{token.content}]")], {})]
    return [token]


def _shown_inline(tokens: list[Token], source: Source) -> Iterator[Token]:
    """What to show for the tokens of a line. Links lead into the workspace or to the web."""
    # For each link that is open, what is to follow its text.
    after_links: list[list[Token]] = []
    for token, following in pairwise([*tokens, text_token("")]):
        if token.type == "link_open":
            target, title = str(token.attrs["href"]), token.attrs.get("title")
            token.attrs = _link_to(target, source)
            yield token
            if following.type == "link_close":
                yield text_token(unquote(target))
            unfollowed = "" if token.attrs or following.content == unquote(target) else unquote(target)
            after_links.append(_asides(unfollowed, title))
        elif token.type == "link_close":
            yield token
            yield from after_links.pop()
        elif token.type == "image":
            yield from _image(token, source, in_link=bool(after_links))
        elif token.type == "wiki_link":
            yield from _wiki_link(token, source)
        elif token.type == "footnote_mark":
            address = f"#{quote(_footnote_anchor(token.content))}"
            yield from element("sup", element("a", [text_token(f"[{token.content}]")], {"href": address}), {})
        else:
            yield token


def _asides(*texts: object) -> list[Token]:
    """Small print for what would else not be seen, such as a link's title."""
    return [each for text in texts if text for each in element("span", [text_token(f" ({text})")], {"class": "aside"})]


def _image(token: Token, source: Source, *, in_link: bool) -> list[Token]:
    """Only our own images are loaded. Any other becomes a link."""
    target, title = str(token.attrs["src"]), token.attrs.get("title")
    path = source.targets.get(links.name_in(target), "")
    if not links.ELSEWHERE.match(target) and path.lower().endswith(_IMAGES):
        return [_picture(source.link("/raw", path=path), token.content, unquote(target)), *_asides(title)]
    link = {} if in_link else _link_to(target, source)
    label = text_token(f"Image not loaded: {token.content or unquote(target)[:100]}")
    attributes = link | {"class": "unloaded", "title": unquote(target)}
    return [*element("a" if link else "span", [label], attributes), *_asides(title)]


def _picture(address: str, label: str, name: str) -> Token:
    """An image whose label may end in a width, as `chart|300` and `chart|300x200` do."""
    attributes: _Attributes = {"src": address, "title": name}
    size = _IMAGE_SIZE.search(label)
    if size:
        attributes |= {side: pixels for side, pixels in size.groupdict().items() if pixels}
        label = label[: size.start()]
    return Token("image", "img", 0, attrs=attributes, children=[text_token(label.strip() or name)])


def _wiki_link(token: Token, source: Source) -> list[Token]:
    target, label = token.meta["target"], token.meta["label"]
    name, _, heading = (part.strip() for part in target.partition("#"))
    if token.meta["is_embedded"] and name.lower().endswith(_IMAGES):
        return [_picture(source.link("/wiki", path=source.path, name=name, raw=1), label, target)]
    page = source.link("/wiki", path=source.path, name=name) if name else ""
    attributes: _Attributes = {"href": page + _fragment(heading), "title": target}
    # The label of an embedded file is often only a width.
    if token.meta["is_embedded"]:
        return [*element("a", [text_token(target)], attributes), *_asides(label.strip())]
    return element("a", [text_token(label.strip() or target)], attributes)


def _link_to(target: str, source: Source) -> _Attributes:
    """The attributes of a link. There are none for an address that a browser should not follow."""
    if _FOLLOWABLE.match(target):
        return {"href": target, "rel": "noopener noreferrer", "title": unquote(target)}
    if links.ELSEWHERE.match(target):
        return {}
    name = links.name_in(target)
    if name and name not in source.targets:
        return {}
    page = source.link("/files", path=source.targets[name]) if name else ""
    return {"href": page + _fragment(unquote(target.partition("#")[2])), "title": unquote(target)}


def _anchor(heading: str) -> str:
    """A heading's id. It has a prefix, so that a file cannot take the id of a part of the page."""
    return "h-" + re.sub(r"[^\w-]", "", heading.strip().lower().replace(" ", "-"))


def _footnote_anchor(label: str) -> str:
    return f"f-{label.casefold()}"


def _fragment(heading: str) -> str:
    return f"#{quote(_anchor(heading))}" if heading else ""
