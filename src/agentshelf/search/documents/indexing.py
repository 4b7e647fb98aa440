"""What the index takes of a stored tree's documents: their text, in place of their bytes."""

from collections.abc import Sequence
from functools import partial

from agentshelf.search.documents.reader import NEEDS_EXTRA, PENDING, Documents
from agentshelf.search.index.interface import FileToIndex, IndexPart
from agentshelf.storage.trees.stored import StoredTree
from agentshelf.storage.trees.tree import File
from agentshelf.text.documents import is_document

HAS_PROBLEM = "zqxjvk"
"""A made-up word that is indexed with each document whose text is incomplete. A search finds those by it."""

AFTER_WAITING_SECONDS = 5.0
"""How long a call that has waited for documents may still spend on indexing."""


class TextPendingError(Exception):
    """A document's text is still being extracted. The lock on the index must not be held while waiting for it."""


async def with_texts(
    documents: Documents, tree: StoredTree, part: IndexPart, files: Sequence[FileToIndex]
) -> list[FileToIndex]:
    """The files as they are to be indexed. One whose text is not there yet is asked for, and left out."""
    ready = []
    for file in files:
        if not is_document(file.path):
            ready.append(file)
            continue
        whole = File(file.path, file.data, file.file.version)
        # It is urgent, because the index's mark cannot pass it.
        found = await documents.text_of(whole, partial(read_one, tree, file.path), deadline=0, is_urgent=True)
        if found is PENDING:
            continue
        if found.problem and part == "trigrams":
            ready.append(file._replace(data=found.text + f"\n{HAS_PROBLEM}".encode()))
        elif found is NEEDS_EXTRA:
            ready.append(file)
        else:
            ready.append(file._replace(data=found.text))
    return ready


async def read_one(tree: StoredTree, path: str) -> File | None:
    return (await tree.read([path]))[0]
