"""Which files are documents: those whose text has to be taken out of their bytes."""

_ENDINGS = (".pdf", ".ipynb")


def is_document(path: str) -> bool:
    return path[-6:].lower().endswith(_ENDINGS)


def is_pdf(path: str) -> bool:
    return path[-4:].lower() == ".pdf"


def is_notebook(path: str) -> bool:
    return path[-6:].lower() == ".ipynb"
