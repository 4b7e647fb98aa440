"""The counting that both indexes share: of a file's terms when it is indexed, and of a scope's when it is searched."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from agentshelf.search import literals
from agentshelf.search.index.interface import FileToIndex, Scope
from agentshelf.search.ranking import Counts, Holders, Posting
from agentshelf.search.scan import searchable

LONGEST_PASSAGE = 2**9 - 1
"""A passage of more terms is ranked as if it had this many."""

FileCounts = tuple[int, str, int, int]
"""A file's number in the index, its name, and how many passages and terms it has."""

COUNT_COLUMNS = "id, name, passages, terms"
"""The columns that make a `FileCounts`."""

Postings = Mapping[str, Sequence[Posting]]
"""For each term of a query, the passages of one tree that have it."""


class Totals(NamedTuple):
    """The size of a set of files. Binary files have no passages, and are not counted."""

    files: int
    passages: int
    terms: int


def totals_of(files: Iterable[FileCounts]) -> Totals:
    all_files = all_passages = all_terms = 0
    for _, _, passages, terms in files:
        if passages:
            all_files += 1
            all_passages += passages
            all_terms += terms
    return Totals(all_files, all_passages, all_terms)


def terms_by_passage(file: FileToIndex) -> list[Counter[str]]:
    """How often each passage of a file has each term."""
    # Imported late, as most commands rank nothing.
    from agentshelf.search import words

    text = searchable(file.data)
    if text is None:
        return []
    return words.terms_of_file(file.path, text)


def passage_length(terms: Counter[str]) -> int:
    return min(terms.total(), LONGEST_PASSAGE)


def trigram_text(file: FileToIndex) -> str:
    """The text that a file's trigrams are taken from. That of a binary file is empty."""
    return literals.folded(searchable(file.data) or b"")


def files_in(postings: Postings) -> list[int]:
    """The numbers of the files that have any of the terms."""
    return sorted({posting[0] for of_term in postings.values() for posting in of_term})


def count_scope(counts: Counts, scope: Scope, tree: Totals, files: Iterable[FileCounts], postings: Postings) -> None:
    """Add one scope to `counts`, leaving out every file that is outside it.

    `files` are all those under the scope's prefix. For a whole tree, those of `files_in(postings)` are enough, because
    the index has the tree's totals.
    """
    kept = [file for file in files if scope.keep(file[1])]
    totals = tree if scope.whole else totals_of(kept)
    counts.files += totals.files
    counts.passages += totals.passages
    counts.terms += totals.terms
    lengths = {number: terms for number, _, _, terms in kept}
    counts.lengths |= lengths
    for term, of_term in postings.items():
        inside = [posting for posting in of_term if posting[0] in lengths]
        counts.postings[term] += inside
        before = counts.holders.get(term, Holders())
        holding_files = {posting[0] for posting in inside}
        counts.holders[term] = Holders(before.passages + len(inside), before.files + len(holding_files))
