"""An index holds stems, so every stemmer that may read it must give the same ones."""

import importlib.util
import random
import re
import sys
from pathlib import Path

import pytest
from snowballstemmer.english_stemmer import EnglishStemmer

from agentshelf.search import words
from tests.search.test_recall import files

needs_both = pytest.mark.skipif(not importlib.util.find_spec("Stemmer"), reason="PyStemmer is not installed")
ENDINGS = ["s", "ies", "ed", "eed", "ing", "ingly", "ly", "ation", "ational", "izer", "ness", "ogist", "ement", "y"]


def use_pure_python(monkeypatch):
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    monkeypatch.setattr(words, "_STEMS", words._Stems())
    assert isinstance(words._STEMS._stem_word.__self__, EnglishStemmer)


@needs_both
def test_the_two_stemmers_agree(monkeypatch):
    manual = " ".join(page.read_text("utf-8") for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    known = sorted(set(re.findall(r"\w+", manual)))
    choose = random.Random(1).choice
    text = " ".join([*known, *(word + choose(ENDINGS) for word in known), "naïve straße λόγος поезда 東京 ßeds 𐐀ing"])
    in_c = words.terms_of_file("a.md", text.encode())
    use_pure_python(monkeypatch)
    assert words.terms_of_file("a.md", text.encode()) == in_c


@pytest.mark.parametrize("stemmer", ["the usual", "pure Python"])
def test_the_stems_are_those_that_stored_indexes_hold(monkeypatch, stemmer):
    """Snowball 3.0 gives `intern` and `interv`. A release with other stems needs every word index made anew."""
    if stemmer == "pure Python":
        use_pure_python(monkeypatch)
    assert words.terms_of_query("internal international intervals") == ["internal", "internat", "interval"]


@needs_both
async def test_an_index_made_with_one_stemmer_serves_the_other(ann, monkeypatch):
    await ann.write("c.md", "International connections\n")
    assert await files(ann, "connected") == ["c.md"]
    with monkeypatch.context() as patch:
        use_pure_python(patch)
        await ann.write("python.md", "Running intervals\n")
        assert await files(ann, "internationally") == ["c.md"]
    assert await files(ann, "interval") == ["python.md"]
