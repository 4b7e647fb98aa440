"""Where the words of a query stand in a text, in any script and any of their forms."""

import re
import unicodedata
from collections.abc import Iterator, Set
from itertools import groupby

from agentshelf.search import words
from agentshelf.search.folding import usual_characters
from agentshelf.search.splitting import UNSPACED

Span = tuple[int, int]

# These are tried on a text's shape, in which `a` is a part of a word and `u` a character of a script without spaces.
_JOINED_WORDS = re.compile(r"a+(?:[-_.&/:]a+)*[+#]*")
_WORD = re.compile("a+")
_UNSPACED_RUN = re.compile("u+")


def word_spans(text: str, terms: Set[str], language: str) -> list[Span]:
    """The parts of a text that have one of a query's terms, in order and apart from each other."""

    def found_in(span: Span) -> Set[str]:
        return terms & set(words.terms_of_text(text[span[0] : span[1]], language))

    shape = "".join(map(_shape_of, text))
    spans = []
    for joined in _JOINED_WORDS.finditer(shape):
        parts = [word.span() for word in _WORD.finditer(shape, *joined.span()) if found_in(word.span())]
        # `wifi` is a term of `Wi-Fi`, but of neither of its parts.
        if found_in(joined.span()) - {term for part in parts for term in found_in(part)}:
            parts = [joined.span()]
        spans += parts

    # Without spaces, each character is a term and so is each pair. A lone character says little where pairs match.
    runs = [range(*run.span()) for run in _UNSPACED_RUN.finditer(shape)]
    pairs = [(at, at + 2) for run in runs for at in run[:-1] if any(len(term) > 1 for term in found_in((at, at + 2)))]
    in_pairs = set("".join(term for term in terms if len(term) > 1)) if pairs else set()
    spans += pairs + [(at, at + 1) for run in runs for at in run if found_in((at, at + 1)) - in_pairs]
    return list(_whole_letters(text, spans))


def _shape_of(character: str) -> str:
    usual = usual_characters(character)
    if UNSPACED.match(usual):
        return "u"
    if not usual or usual.isalnum() or not usual.isascii():
        return "a"
    return usual[0]


def _whole_letters(text: str, spans: list[Span]) -> Iterator[Span]:
    """The spans, joined where they touch. None parts a letter from its accents or vowel signs."""
    covered = {at for start, end in spans for at in range(start, end)}
    letters: list[range] = []
    for at, character in enumerate(text):
        is_sign = letters and unicodedata.category(character).startswith("M")
        letters.append(range(letters.pop().start if is_sign else at, at + 1))
    for is_covered, group in groupby(letters, lambda letter: not covered.isdisjoint(letter)):
        if is_covered:
            run = list(group)
            yield run[0].start, run[-1].stop
