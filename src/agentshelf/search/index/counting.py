"""The counting that both indexes share: of a file's terms when it is indexed, and of a scope's size."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from agentshelf.search import literals
from agentshelf.search.documents.reader import can_read_pdfs
from agentshelf.search.index.interface import FileToIndex, IndexedFile, IndexPart
from agentshelf.search.ranking import LAST_PASSAGE, LONGEST_PASSAGE
from agentshelf.search.scan import searchable

Packed = TypeVar("Packed")

_BYTE_SECONDS = 1e-6
# This means a to z, and all that is not ASCII. Written as a range up to U+10FFFF, it takes 3 ms to compile.
_WORDLIKE = re.compile("[^\x00-`{-\x7f]{3,}")

FileCounts = tuple[int, str, int, int]
"""A file's number in the index, its name, and how many passages and terms it has."""

COUNT_COLUMNS = "id, name, passages, terms"
"""The columns that make a `FileCounts`."""


class Totals(NamedTuple):
    """The size of a set of files. Binary files have no passages, and are not counted."""

    files: int
    passages: int
    terms: int


class Words(NamedTuple, Generic[Packed]):
    """The words of one file: how many `terms` it has, and each passage's length with its packed counts."""

    file: IndexedFile
    terms: int
    passages: list[tuple[int, Packed]]


def totals_of(files: Iterable[FileCounts]) -> Totals:
    all_files = all_passages = all_terms = 0
    for _, _, passages, terms in files:
        if passages:
            all_files += 1
            all_passages += passages
            all_terms += terms
    return Totals(all_files, all_passages, all_terms)


def stored_name(part: IndexPart, language: str) -> str:
    """The name that a part is kept under. Processes that would make different terms keep their words apart."""
    if part != "words":
        return part
    # Imported late, as most commands rank nothing.
    from agentshelf.search import words

    return f"words {words.edition(language)}{' and PDFs' if can_read_pdfs() else ''}"


def seconds_to_count(files: Iterable[FileToIndex]) -> float:
    """About how long it takes to count the terms of these files."""
    return _BYTE_SECONDS * sum(len(each.data) for each in files)


def words_of(
    files: Iterable[FileToIndex], language: str, pack: Callable[[dict[str, int]], Packed]
) -> tuple[list[Words[Packed]], list[str]]:
    """The words of each file, and the vocabulary of them all.

    `pack` puts the signed counts of a passage in the form that an index stores, which is quick to send from a worker.
    """
    words = []
    all_passages = []
    for each in files:
        passages = terms_by_passage(each, language)
        all_passages += passages
        packed = zip(map(passage_length, passages), map(pack, signed_counts(passages)), strict=True)
        words.append(Words(each.file, sum(terms.total() for terms in passages), list(packed)))
    return words, vocabulary_of(all_passages)


def terms_by_passage(file: FileToIndex, language: str) -> list[Counter[str]]:
    """How often each passage of a file has each term."""
    from agentshelf.search import words

    text = searchable(file.data)
    if text is None:
        return []
    return words.terms_of_file(file.path, text, language)[:LAST_PASSAGE]


def signed_counts(passages: Iterable[Counter[str]]) -> Iterator[dict[str, int]]:
    """What an index holds of each passage of a file: how often it has each term, with a sign.

    The count is negative in the first passage that has the term. So the number of negative counts is the number of
    files that have a term, which is known without going through their keys.
    """
    seen: set[str] = set()
    for terms in passages:
        yield {term: times if term in seen else -times for term, times in terms.items()}
        seen.update(terms)


def passage_length(terms: Counter[str]) -> int:
    return min(terms.total(), LONGEST_PASSAGE)


def trigram_text(file: FileToIndex) -> str:
    """The text that a file's trigrams are taken from. That of a binary file is empty."""
    return literals.folded(searchable(file.data) or b"")


def is_wordlike(term: str) -> bool:
    """Whether a term has three or more letters, and nothing else. Guesses are made only among such terms."""
    return _WORDLIKE.fullmatch(term) is not None


def vocabulary_of(passages: Iterable[Counter[str]]) -> list[str]:
    return sorted(filter(is_wordlike, set().union(*passages)))
