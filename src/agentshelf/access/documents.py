"""Reading a workspace's PDFs and notebooks as their text. Such text must never be given out as a file's bytes."""

from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial

from agentshelf.access.place import Place
from agentshelf.access.view import PassedOver, View
from agentshelf.config.settings import Mount
from agentshelf.globs import Glob, Sketch
from agentshelf.search.documents.indexing import HAS_PROBLEM, read_one
from agentshelf.search.documents.process import DocumentText
from agentshelf.search.documents.reader import NEEDS_EXTRA, PENDING, can_read_pdfs
from agentshelf.search.index.interface import Scope
from agentshelf.search.literals import AnyOf, RequiredLiterals
from agentshelf.storage.database import TREE, in_chunks, placeholders
from agentshelf.storage.trees.stored import StoredTree
from agentshelf.storage.trees.tree import BATCH_BYTES, Content, File
from agentshelf.text.documents import is_document


async def walk_texts(
    view: View, glob: Glob, required: RequiredLiterals | None, passed_over: PassedOver, deadline: float
) -> AsyncIterator[list[Content]]:
    """Like `View.walk`, with each document's text in place of its bytes. It waits for them up to `deadline`."""
    required = required and AnyOf((required, HAS_PROBLEM))
    async for files in view.walk(glob, required, passed_over, reads_documents=False):
        if not any(is_document(file.path) for file in files):
            yield files
            continue
        batch, size = [], 0
        for file in files:
            if is_document(file.path):
                found = await _text_of_walked(view, file, deadline)
                file = Content(file.path, found.text)
                if found.problem:
                    passed_over[file.path] = found.problem
            batch.append(file)
            size += len(file.data)
            if size >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


async def _text_of_walked(view: View, file: Content, deadline: float) -> DocumentText:
    place, documents = view.access.place(file.path, "read"), view.indexer.documents
    if place.mount.folder:
        found = await documents.text_on_disk(view.folder(place.mount), place.inner, deadline)
        return found[1] if found else DocumentText(b"")
    reread = partial(read_one, StoredTree(view.store.database, place.mount.tree), place.inner)
    return await documents.text_of(File(*file, view.store.version_of(file.data)), reread, deadline)


async def read_as_text(view: View, mount: Mount, name: str, deadline: float) -> File | None:
    """A document that the index has named, with its text as its data. None if it has gone, or has no text yet.

    Its path starts at the top of its mount.
    """
    documents = view.indexer.documents
    if mount.folder:
        version, found = await documents.text_on_disk(view.folder(mount), name, deadline) or ("", PENDING)
        path = name
    else:
        reread = partial(read_one, StoredTree(view.store.database, mount.tree), name)
        file = await reread()
        if file is None:
            return None
        path, version = file.path, file.version
        found = await documents.text_of(file, reread, deadline, is_urgent=True)
    if found is PENDING or found is NEEDS_EXTRA:
        return None
    return File(path, found.text, version)


async def read_recalled(view: View, places: Sequence[Place], deadline: float) -> list[File | None]:
    """The file at each place that the index has named, with a document's text as its data."""
    others = iter(await view.read_unchecked([place for place in places if not is_document(place.inner)]))
    documents: dict[Place, File | None] = {}
    for place in {place for place in places if is_document(place.inner)}:
        file = await read_as_text(view, place.mount, place.inner, deadline)
        documents[place] = file._replace(path=place.mount.prefix + file.path) if file else None
    return [documents[place] if place in documents else next(others) for place in places]


async def name_unread(view: View, mounts: Mapping[Scope, Mount], passed_over: PassedOver) -> None:
    """Put in `passed_over` the indexed documents within some scopes that did not give all their text."""
    problems = await view.indexer.documents.problems()
    if not problems:
        return
    for scope, mount in mounts.items():
        for name, path, version in await _files_with_versions(view, mount, list(problems)):
            if is_document(name) and name.startswith(scope.prefix) and scope.keep(name):
                passed_over[mount.prefix + path] = problems[version]


async def name_unreadable_pdfs(view: View, glob: Glob, passed_over: PassedOver) -> None:
    """Put in `passed_over` the PDFs that match a glob, if none can be read for want of the extra."""
    if not can_read_pdfs():
        pdfs = Glob(glob.prefix, lambda key: key.endswith(".pdf") and glob.matches(key), Sketch.holding(".pdf"))
        for entry in await view.newest(pdfs, limit=1):
            passed_over[entry.path] = str(NEEDS_EXTRA.problem)


async def _files_with_versions(view: View, mount: Mount, versions: list[str]) -> list[tuple[str, str, str]]:
    """The name in the index, the path and the version of each file of a mount that has one of these versions."""
    if mount.folder:
        wanted = set(versions)
        files = await view.indexer.index.files("words", mount.tree)
        return [(file.name, file.name, file.version) for file in files if file.version in wanted]
    found = []
    for chunk in in_chunks(versions):
        query = f"SELECT key, path, version FROM files WHERE tree = {TREE} AND version IN ({placeholders(chunk)})"
        found += await view.reader.fetch(query, mount.tree, *chunk)
    return found
