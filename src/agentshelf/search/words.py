"""From text to the terms that recall compares. The index holds them, so a change here needs a new format."""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator

from agentshelf.search import english, passages
from agentshelf.search.query import Query

MOST_QUERY_TERMS = 64
_TERM_LENGTH = 40
_REMEMBERED_WORDS = 50_000

_ASCII_WORDS = bytes(ord(each.lower() if each.isascii() and each.isalnum() else " ") for each in map(chr, range(256)))
# The accents of Latin, Greek and Cyrillic, the vowel points of Hebrew and Arabic, and the soft hyphen.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f\u00ad]")
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
# Thai, Lao, Burmese, Khmer, kana and Han, which have no spaces, and Hangul, whose words take endings.
_UNSPACED = re.compile(
    "[\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af]+"
)
# To `\w`, the vowel signs of Indian scripts are not parts of words.
_WORD = re.compile("[\\w\u0900-\u0963\u0966-\u0dff]+")


def _load_stemmer() -> Callable[[str], str]:
    """Snowball's English stemmer: in C where that is installed, else in Python. The two give the same stems."""
    stem_word: Callable[[str], str]
    try:
        from Stemmer import Stemmer

        stem_word = Stemmer("english", maxCacheSize=0).stemWord
    except ImportError:
        from snowballstemmer.english_stemmer import EnglishStemmer

        stem_word = EnglishStemmer().stemWord
    return stem_word


class _Stems(dict[str, str]):
    """The stem of each word, worked out when it is first asked for. A look-up is far cheaper than stemming."""

    def __init__(self) -> None:
        self._stem_word = _load_stemmer()
        # A stemmer keeps the word that it is working on, so threads must take turns.
        self._lock = threading.Lock()

    def __missing__(self, word: str) -> str:
        with self._lock:
            if len(self) >= _REMEMBERED_WORDS:
                self.clear()
            stem = self._stem_word(english.BASE_FORMS.get(word, word[:_TERM_LENGTH]))
            if len(word) <= _TERM_LENGTH:
                self[word] = stem
        return stem


_STEMS = _Stems()


def terms_of_file(path: str, text: bytes) -> list[Counter[str]]:
    """How often each passage has each term. The path counts as a part of the first."""
    counts = [Counter(_terms(text[start:end].decode())) for start, end in passages.spans(text)]
    counts[0].update(_terms(path))
    return counts


def terms_of_query(query: str) -> list[str]:
    """The distinct terms of a query. Stop words, such as `what` and `the`, are dropped unless it has no others."""
    words = _words(query)
    keywords = [word for word in words if word not in english.STOP_WORDS]
    return list(dict.fromkeys(_STEMS[word] for word in keywords or words))


def parse_query(text: str, language: str) -> Query:
    terms = terms_of_query(text)
    return Query({term: term for term in terms[:MOST_QUERY_TERMS]}, len(terms) > MOST_QUERY_TERMS)


def terms_of_text(text: str, language: str) -> Iterator[str]:
    return _terms(text)


def _terms(text: str) -> Iterator[str]:
    return map(_STEMS.__getitem__, _words(text))


def _words(text: str) -> list[str]:
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    for letter, plain in _STROKED.items():
        text = text.replace(letter, plain)
    words = _WORD.findall(_UNSPACED.sub(" ", text).replace("_", " "))
    # With no dictionary to find the words, each character stands for one, and so does each pair.
    for run in _UNSPACED.findall(text):
        words += [*map(str.__add__, run, run[1:]), *run]
    return words
