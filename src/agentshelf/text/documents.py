"""Which files are documents: those whose text has to be taken out of their bytes."""

from collections.abc import Iterable

_ENDINGS = (".pdf", ".ipynb")


def is_document(path: str) -> bool:
    return path[-6:].lower().endswith(_ENDINGS)


def has_document(paths: Iterable[str]) -> bool:
    """Like `is_document` for each path, with no call for each."""
    lines = "\n".join(paths).lower() + "\n"
    return any(f"{ending}\n" in lines for ending in _ENDINGS)


def is_pdf(path: str) -> bool:
    return path[-4:].lower() == ".pdf"


def is_notebook(path: str) -> bool:
    return path[-6:].lower() == ".ipynb"
