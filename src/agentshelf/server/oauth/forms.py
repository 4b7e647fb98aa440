"""Reading the parameters of an OAuth request, from its address or its body."""

from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request

from agentshelf.server.http.body import read_body

# Small, because the sender may be anyone.
BODY_BYTES = 32 * 1024


def parse_form(encoded: str) -> dict[str, str]:
    """The parameters that have a value. OAuth forbids giving one twice."""
    pairs = parse_qsl(encoded)
    form = dict(pairs)
    if len(form) < len(pairs):
        raise HTTPException(400, "A parameter is given twice.")
    return form


async def read_form(request: Request) -> dict[str, str]:
    body = await read_small_body(request, "application/x-www-form-urlencoded")
    return parse_form(body.decode(errors="replace"))


async def read_small_body(request: Request, media_type: str) -> bytes:
    try:
        return await read_body(request, BODY_BYTES, media_type)
    except HTTPException as error:
        # The usual message names a setting, which does not hold here.
        if error.status_code == 413:
            raise HTTPException(413, f"This request may be {BODY_BYTES:,} bytes at most.") from None
        raise
