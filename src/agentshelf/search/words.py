"""From text to the terms that recall compares. The index holds them, so a change to them needs a new `_RULES`."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice

from agentshelf.search import english, passages, stemming
from agentshelf.search.query import Query
from agentshelf.search.splitting import stretches_of, with_spaces_for_signs, words_in

MOST_QUERY_TERMS = 400
"""Enough for a long sentence in a script without spaces, where each character gives two terms."""

_RULES = 3
_SHARE_OF_A_PART = 0.5
_REMEMBERED_STRETCHES = 50_000
_LONGEST_REMEMBERED = 80


class _Terms(dict[str, tuple[str, ...]]):
    """The terms of each stretch of text, worked out when first asked for. A look-up is far cheaper."""

    def __init__(self, language: str) -> None:
        self._language = language

    def __missing__(self, stretch: str) -> tuple[str, ...]:
        terms: list[str] = []
        for word in words_in(stretch):
            terms += stemming.stems(word.text, self._language)
        if len(self) >= _REMEMBERED_STRETCHES:
            self.clear()
        if len(stretch) <= _LONGEST_REMEMBERED:
            self[stretch] = tuple(terms)
        return tuple(terms)


@cache
def _terms_in(language: str) -> _Terms:
    return _Terms(language)


def edition(language: str) -> str:
    """A name for all that decides a text's terms. Terms of different editions must never be compared."""
    return f"{_RULES} {language} {stemming.stemmer_release()}"


def terms_of_text(text: str, language: str) -> Iterator[str]:
    return chain.from_iterable(map(_terms_in(language).__getitem__, stretches_of(text)))


def terms_by_line(text: str, language: str) -> Iterator[Iterator[str]]:
    terms_of = _terms_in(language).__getitem__
    for line in with_spaces_for_signs(text).split("\n"):
        yield chain.from_iterable(map(terms_of, line.split()))


def terms_of_file(path: str, text: bytes, language: str) -> list[Counter[str]]:
    """How often each passage has each term. The path counts as a part of the first."""
    counts = [Counter(terms_of_text(text[start:end].decode(), language)) for start, end in passages.spans(text)]
    # The extension is no part of the name.
    name, _, extension = path.rpartition(".")
    if extension.isalpha():
        path = f"{name} {extension}"
    counts[0].update(terms_of_text(path, language))
    return counts


def parse_query(text: str, language: str) -> Query:
    """What to look for. English stop words, such as `what` and `the`, are dropped unless there are no others."""
    words = [word for stretch in stretches_of(text) for word in words_in(stretch)]
    if stemming.language_of("the", language) == "english":
        words = [word for word in words if word.text not in english.STOP_WORDS] or words
    shares: dict[str, float] = {}
    plain_words = {}
    for word in words:
        terms = stemming.stems(word.text, language)
        for term in terms:
            share = _SHARE_OF_A_PART if word.kind == "part" else 1
            shares[term] = max(shares.get(term, 0), share / len(terms))
        if terms and word.kind == "plain" and len(shares) <= MOST_QUERY_TERMS:
            plain_words[word.text] = terms
    used = dict(islice(shares.items(), MOST_QUERY_TERMS))
    return Query(used, plain_words, is_cut=len(used) < len(shares))


def terms_of_query(text: str, language: str) -> list[str]:
    return list(parse_query(text, language).terms)
