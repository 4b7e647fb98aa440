"""About how many seconds some work on texts takes at worst. These choose where work runs, and never refuse it."""

Texts = str | bytes | None

BYTE_SECONDS = 5e-9
ALIGNED_LINE_SECONDS = 3e-5


def of_copying(*texts: Texts) -> float:
    """Decoding, searching or joining, with no Python code for each line."""
    return BYTE_SECONDS * _length(texts)


def of_splitting(*texts: Texts) -> float:
    """Making a list of the lines."""
    return of_copying(*texts) + 1e-7 * _count(texts, "\n")


def of_reading_lines(*texts: Texts) -> float:
    """A little Python code for each line, as in finding the headings or what a replacement dropped."""
    return 1e-8 * _length(texts) + 3e-6 * _count(texts, "\n")


def of_comparing(*texts: Texts) -> float:
    """Comparing each line loosely with another."""
    return 2e-7 * _length(texts) + 1e-6 * _count(texts, "\n")


def of_aligning(*texts: Texts) -> float:
    """Telling which line is which, for a diff or a merge."""
    return 2e-8 * _length(texts) + ALIGNED_LINE_SECONDS * _count(texts, "\n")


def of_finding_links(*texts: Texts) -> float:
    return of_reading_lines(*texts) + 1e-5 * (_count(texts, "[") + _count(texts, "<"))


def _length(texts: tuple[Texts, ...]) -> int:
    return sum(len(text) for text in texts if text)


def _count(texts: tuple[Texts, ...], mark: str) -> int:
    return sum(text.count(mark) if isinstance(text, str) else text.count(mark.encode()) for text in texts if text)
