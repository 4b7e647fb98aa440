"""The stemmer in C and the one in Python: they give the same stems, but an index does not count on that."""

import importlib.util
import random
import re
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from agentshelf.config.languages import LANGUAGES
from agentshelf.search import stemming, words
from tests.search.conftest import in_index
from tests.search.test_recall import files

needs_both = pytest.mark.skipif(not importlib.util.find_spec("Stemmer"), reason="PyStemmer is not installed")
ENDINGS = ["s", "ies", "ed", "eed", "ing", "ingly", "ly", "ation", "ational", "izer", "ness", "ogist", "ement", "y"]


def forget_the_stemmer():
    for cached in (stemming._load_stemmer, stemming.stemmer_release, words._terms_in):
        cached.cache_clear()


@contextmanager
def pure_python():
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "Stemmer", None)
            forget_the_stemmer()
            assert stemming.stemmer_release().startswith("snowballstemmer 3.")
            yield
    finally:
        forget_the_stemmer()


@needs_both
def test_the_two_stemmers_agree():
    manual = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    known = sorted(set(re.findall(r"\w+", manual)))
    choose = random.Random(1).choice
    text = " ".join([*known, *(word + choose(ENDINGS) for word in known)])
    in_c = list(words.terms_of_text(text, "english"))
    with pure_python():
        assert list(words.terms_of_text(text, "english")) == in_c


@needs_both
def test_both_stemmers_have_every_language():
    text = "naïve Häuser chevaux λόγος поезда الكتاب किताबें գրքերը மரங்கள் ביכער 東京 ßeds 𐐀ing"
    in_c = [list(words.terms_of_text(text, language)) for language in LANGUAGES]
    with pure_python():
        assert [list(words.terms_of_text(text, language)) for language in LANGUAGES] == in_c


@needs_both
async def test_each_stemmer_has_its_own_words_in_the_index(shelf, ann):
    await ann.write("c.md", "International connections\n")
    assert await files(ann, "connected") == ["c.md"]
    with pure_python():
        await ann.write("python.md", "Running intervals\n")
        assert await files(ann, "internationally") == ["c.md"]
    assert await files(ann, "interval") == ["python.md"]
    assert in_index(shelf, "SELECT files FROM sources WHERE part LIKE 'words %'") == [(2,), (2,)]
