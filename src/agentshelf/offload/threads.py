"""Moving a short step to a thread."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# Below this, the hop to a thread costs about as much as the work.
_INLINE_BYTES = 128 * 1024


async def offload(size: int, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Call `work`, whose cost grows in step with `size` bytes, in a thread if that is worth the hop."""
    if size < _INLINE_BYTES:
        return work(*arguments)
    return await asyncio.to_thread(work, *arguments)
