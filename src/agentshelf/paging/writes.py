"""Cutting the diffs that come with a write or its failure. A version goes only with a diff that is whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from agentshelf.errors import ShelfError
from agentshelf.operations.conflict import ChangedSinceError
from agentshelf.paging.pager import BODY_BYTES, room_beside
from agentshelf.records import WriteResult
from agentshelf.text.display import whole_lines


def fit_result(result: WriteResult) -> WriteResult:
    """The result of a write, with as much of its diff as fits in an answer."""
    diff = _fit(result.diff, room_beside(result.path))
    if diff == result.diff:
        return result
    note = "Not all of the others' changes can be shown here. Read the file before you replace it again."
    return replace(result, diff=diff, version=None, notes=(*result.notes, note))


@contextmanager
def errors_fitted() -> Iterator[None]:
    """Cut the body of any `ShelfError` that the block raises, so that it fits in an answer."""
    try:
        yield
    except ChangedSinceError as error:
        diff = _fit(error.body, room_beside(error.path))
        if diff == error.body:
            raise
        raise error.with_part_of_diff(diff) from None
    except ShelfError as error:
        error.body = _fit(error.body, BODY_BYTES // 2)
        raise


def _fit(text: str, room: int) -> str:
    # A diff may have millions of rows. One that this slice cuts is past the room anyway.
    return "\n".join(whole_lines(text[: 2 * room].split("\n"), room))
