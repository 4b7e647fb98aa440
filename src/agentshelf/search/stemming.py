"""Cutting the endings off words, with the Snowball stemmer that suits each word's script."""

import importlib
import threading
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

from agentshelf.search import english
from agentshelf.search.folding import plain_letters

_TERM_LENGTH = 40
_REMEMBERED_WORDS = 30_000

# A script is named by the first word of its letters' names in Unicode.
_USUAL_LANGUAGES = {
    "LATIN": "english",
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}
# Every language that is not here is written in Latin letters alone.
_SCRIPTS = {language: [script] for script, language in _USUAL_LANGUAGES.items()} | {
    "nepali": ["DEVANAGARI"],
    "persian": ["ARABIC"],
    "serbian": ["CYRILLIC", "LATIN"],
    "yiddish": ["HEBREW"],
}

# A stemmer keeps the word that it is working on, so threads must take turns.
_LOCK = threading.Lock()


def stems(word: str, language: str) -> tuple[str, ...]:
    """The terms for a word in lower case: one, or two if its accents change its stem.

    The first is the stem of its plain letters, so it is the same however the word was typed.
    """
    return _remembered_stems(word[:_TERM_LENGTH], language)


@lru_cache(maxsize=_REMEMBERED_WORDS)
def _remembered_stems(word: str, language: str) -> tuple[str, ...]:
    plain = plain_letters(word)
    if not plain:
        return ()
    language_of_word = language_of(plain, language)
    if language_of_word is None:
        return (plain,)
    if language_of_word == "english":
        return (_stem(english.BASE_FORMS.get(plain, plain), "english"),)
    return tuple(dict.fromkeys(_stem(spelling, language_of_word) or plain for spelling in (plain, word)))


def language_of(word: str, language: str) -> str | None:
    """The language to stem a word by: the chosen one if it has the word's script, else the usual one for that."""
    script = "LATIN" if word.isascii() else unicodedata.name(word[-1], "").partition(" ")[0]
    if script in _SCRIPTS.get(language, ["LATIN"]):
        return language
    return _USUAL_LANGUAGES.get(script)


@cache
def stemmer_release() -> str:
    """The name and version of the package that stems. Another one may give other stems."""
    try:
        import Stemmer
    except ImportError:
        from importlib.metadata import version

        return f"snowballstemmer {version('snowballstemmer')}"
    return f"PyStemmer {Stemmer.version()}"


def _stem(word: str, language: str) -> str:
    with _LOCK:
        return plain_letters(_load_stemmer(language)(word))


@cache
def _load_stemmer(language: str) -> Callable[[str], str]:
    """Snowball's stemmer: in C where that is installed, else in Python."""
    stem_word: Callable[[str], str]
    try:
        from Stemmer import Stemmer

        stem_word = Stemmer(language, maxCacheSize=0).stemWord
    except ImportError:
        module = importlib.import_module(f"snowballstemmer.{language}_stemmer")
        stem_word = getattr(module, f"{language.title()}Stemmer")().stemWord
    return stem_word
