"""Finding the files that may link to some names, or that mention a path."""

import asyncio
import math
import posixpath
import time
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import quote

import re2

from agentshelf import paths
from agentshelf.access.view import PassedOver, View
from agentshelf.globs import Glob
from agentshelf.offload import Job, PostponedError
from agentshelf.search.literals import RequiredLiterals
from agentshelf.search.scan import Pattern, PatternError, sift
from agentshelf.storage import history
from agentshelf.storage.trees.tree import Content
from agentshelf.text import costs, headings, links

# With longer names than this in all, the expression for them costs more than it saves.
_MOST_NAME_CHARACTERS = 20_000
_MOST_NAMES_FOR_INDEX = 32
_SECONDS_UNDER_LOCK = 0.05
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


class NoteSearch:
    """Looks for links with the last names of the paths `named`, and for the path `mentioned`.

    A folder's path is `mentioned` with a `/` at its end.
    """

    def __init__(self, job: Job, named: Collection[str], mentioned: str) -> None:
        self.named = named
        self._job = job
        self._short_names = set(map(short_name, named))
        self._mention = Pattern(_mention_of(mentioned), ignore_case=True)
        try:
            self._either = Pattern(f"{_mention_of(mentioned)}|{_link_to_any(named)}", ignore_case=True)
            self._either.check()
        except PatternError:
            # It is too large for RE2.
            self._either = Pattern(f"{_mention_of(mentioned)}|{_ANY_LINK}", ignore_case=True)
        # What was found outside the lock, and the last change before that search began.
        self._ahead: tuple[Mentions, int] | None = None

    async def without_lock(self, view: View) -> Mentions:
        is_few = len(self._short_names) <= _MOST_NAMES_FOR_INDEX
        return await self._in(view, _NOTES, self._either.required_literals if is_few else None)

    async def under_lock(self, view: View) -> Mentions:
        """A long search is postponed. The next attempt looks only at the notes that were changed meanwhile.

        The index is not asked while others wait, as it may itself have to wait.
        """
        if self._ahead is None:
            try:
                return await self._in(view, _NOTES, until=time.monotonic() + _SECONDS_UNDER_LOCK)
            except (_TooLongError, PostponedError):
                # Asked under the lock, so that every later change to these trees has a higher number.
                last_change = await history.last_change(view.reader)
                outside = view.reading_from(view.store.database)
                raise PostponedError(partial(self._search_ahead, outside, last_change)) from None
        earlier, last_change = self._ahead
        since = history.Selection(after=last_change)
        changed = {view.past.place(revision).key async for revision in view.past.of_glob(_NOTES, since)}
        found = Mentions()
        if changed:
            found = await self._in(view, replace(_NOTES, matches=changed.__contains__))
        found.may_link += [path for path in earlier.may_link if paths.fold(path) not in changed]
        found.in_words += [path for path in earlier.in_words if paths.fold(path) not in changed]
        found.may_link.sort(key=paths.fold)
        found.in_words.sort(key=paths.fold)
        found.passed_over.update(earlier.passed_over)
        return found

    async def _search_ahead(self, view: View, last_change: int) -> None:
        self._ahead = await self._in(view, _NOTES), last_change

    async def _in(
        self, view: View, notes: Glob, required: RequiredLiterals | None = None, until: float = math.inf
    ) -> Mentions:
        found = Mentions()
        async for files in view.walk(notes, required, found.passed_over):
            if time.monotonic() > until:
                raise _TooLongError
            candidates = await asyncio.to_thread(sift, self._either, files)
            cost = costs.of_finding_links(*(file.data for file in candidates))
            may_link, in_words = await self._job.run(cost, _look_through, candidates, self._short_names, self._mention)
            found.may_link += may_link
            found.in_words += in_words
        return found


class _TooLongError(Exception):
    pass


def _look_through(notes: list[Content], short_names: set[str], mention: Pattern) -> tuple[list[str], list[str]]:
    """The paths of the notes that may link to one of the names, and of those that have the mention in words."""

    def is_mentioned(text: str) -> bool:
        return any(mention.matching_lines(text.encode()))

    may_link, in_words = [], []
    for path, data in notes:
        text = data.decode()
        lookalikes = links.lookalikes_in(text)
        if any(short_name(link.name) in short_names for link in lookalikes):
            may_link.append(path)
        if is_mentioned(text) and is_mentioned(links.replaced(text, [(link, "") for link in lookalikes])):
            in_words.append(path)
    return may_link, in_words


async def in_other_files(view: View, mentioned: str, passed_over: PassedOver) -> list[str]:
    """The paths of the files, other than notes, whose text contains the path `mentioned`."""
    mention = Pattern(_mention_of(mentioned), ignore_case=True)
    found = []
    async for files in view.walk(_OTHER_FILES, mention.required_literals, passed_over):
        found += [file.path for file in await asyncio.to_thread(sift, mention, files)]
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
