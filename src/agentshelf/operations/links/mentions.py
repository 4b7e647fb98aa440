"""Finding the files that may link to some names, or that mention a path."""

import asyncio
import posixpath
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import quote

import re2

from agentshelf import paths
from agentshelf.access.view import PassedOver, View
from agentshelf.globs import Glob
from agentshelf.search.scan import Pattern, PatternError, searchable
from agentshelf.storage.trees.tree import Content
from agentshelf.text import headings, links

# With longer names than this in all, the expression for them costs more than it saves.
_MOST_NAME_CHARACTERS = 20_000
_MOST_NAMES_FOR_INDEX = 32
_ANY_LINK = r"\]|href|src"
_EDGE = r"[^\pL\pN_-]"
_NOTES = Glob("", headings.is_markdown, with_excluded=True, for_links=True)
_OTHER_FILES = Glob("", lambda key: not headings.is_markdown(key), with_excluded=True)


@dataclass(slots=True)
class Mentions:
    """The paths of the notes that were found.

    Attributes:
        may_link: Those with something like a link to one of the names. It may be in code, or mean a namesake.
        in_words: Those that have the path in some other way than as a link.
    """

    may_link: list[str] = field(default_factory=list)
    in_words: list[str] = field(default_factory=list)
    passed_over: PassedOver = field(default_factory=PassedOver)


def short_name(path: str) -> str:
    """The least by which a link can name a file or folder, folded: its last name, without `.md`."""
    return paths.fold(posixpath.basename(path.rstrip("/"))).removesuffix(".md")


async def in_notes(view: View, named: Collection[str], mentioned: str, *, use_index: bool) -> Mentions:
    """Look for links with the last names of the paths `named`, and for the path `mentioned`.

    A folder's path is `mentioned` with a `/` at its end.
    """
    short_names = set(map(short_name, named))
    mention = Pattern(_mention_of(mentioned), ignore_case=True)
    try:
        either = Pattern(f"{_mention_of(mentioned)}|{_link_to_any(named)}", ignore_case=True)
        either.check()
    except PatternError:
        # It is too large for RE2.
        either = Pattern(f"{_mention_of(mentioned)}|{_ANY_LINK}", ignore_case=True)
    required = either.required_literals if use_index and len(short_names) <= _MOST_NAMES_FOR_INDEX else None
    found = Mentions()

    def is_mentioned(text: str) -> bool:
        return any(mention.matching_lines(text.encode()))

    def look_through(files: list[Content]) -> None:
        texts = [searchable(file.data) or b"" for file in files]
        for index in either.candidates(texts):
            path, text = files[index].path, texts[index].decode()
            lookalikes = links.lookalikes_in(text)
            if any(short_name(link.name) in short_names for link in lookalikes):
                found.may_link.append(path)
            if is_mentioned(text) and is_mentioned(links.replaced(text, [(link, "") for link in lookalikes])):
                found.in_words.append(path)

    async for files in view.walk(_NOTES, required, found.passed_over):
        await asyncio.to_thread(look_through, files)
    return found


async def in_other_files(view: View, mentioned: str, passed_over: PassedOver) -> list[str]:
    """The files that are no notes and have the path `mentioned`."""
    mention = Pattern(_mention_of(mentioned), ignore_case=True)

    def look_through(files: list[Content]) -> list[str]:
        texts = [searchable(file.data) or b"" for file in files]
        return [files[index].path for index in mention.candidates(texts)]

    found = []
    async for files in view.walk(_OTHER_FILES, mention.required_literals, passed_over):
        found += await asyncio.to_thread(look_through, files)
    return found


def _mention_of(path: str) -> str:
    """An expression that finds a path where it is not just a part of a longer name."""
    spelt: str = re2.escape(path).replace("\\ ", "(?: |%20)")
    if path.endswith("/"):
        return f"(?:^|{_EDGE}){spelt}"
    return f"(?:^|{_EDGE}){spelt}(?:$|{_EDGE})"


def _link_to_any(named: Collection[str]) -> str:
    """An expression that finds every link with the last name of one of these paths, and some other text."""
    names = {unicodedata.normalize("NFC", posixpath.basename(path)) for path in named}
    if sum(map(len, names)) > _MOST_NAME_CHARACTERS:
        return _ANY_LINK
    stems = [name[:-3] if name.lower().endswith(".md") else name for name in sorted(names)]
    choices = "|".join("".join(map(_spellings, stem)) for stem in stems)
    return rf"""(?:^|[\s\[(</"':])(?:{choices})(?:\.md)?\s*(?:$|[\]|#?()>"'/\\])"""


def _spellings(character: str) -> str:
    """An expression for the ways in which a link may write a character."""
    if character.isascii() and character.isalnum():
        return character
    cases = {character, character.lower(), character.upper()}
    forms = cases | {unicodedata.normalize("NFD", each) for each in cases}
    forms |= {quote(form) for form in forms}
    if character.isascii():
        forms |= {f"\\{character}", f"%{ord(character):X}"}
    if character.isspace():
        forms |= {" ", "%20", "\u00a0", "\u202f"}
    forms |= {"&": {"&amp;"}, "'": {"''"}}.get(character, set())
    return f"(?:{'|'.join(map(re2.escape, sorted(forms)))})"
