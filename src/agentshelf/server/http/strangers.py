"""How much may be asked of the server by those who have shown no valid token.

Only registrations, and requests that are refused in any case, are counted. So no stranger can use up anything that a
valid token or grant needs, not even from the same address.
"""

import ipaddress
import math
import time
from collections import OrderedDict
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request

from agentshelf.server.http.responses import RepeatedRefusal

_MOST_ADDRESSES = 10_000
# One household or one rented server has all the addresses of such a network.
_IPV6_PREFIX = 64


@dataclass(slots=True)
class _Balance:
    left: float
    counted_at: float
    was_refused: bool = False


class AddressLimit:
    """How often each address may do one thing. A minute's worth may come at once, and is earned back evenly.

    Args:
        setting: The key under `limits` that `per_minute` comes from.
    """

    def __init__(self, setting: str, per_minute: int) -> None:
        self._setting = setting
        self._per_minute = per_minute
        self._balances: OrderedDict[str, _Balance] = OrderedDict()

    def spend(self, request: Request, refusal: HTTPException | None = None) -> None:
        """Count a request, or raise 429. If it is being refused anyway, the 429 keeps what that `refusal` says."""
        balance = self._balance_of(address_of(request))
        if balance.left >= 1:
            balance.left -= 1
            balance.was_refused = False
            return
        seconds = math.ceil((1 - balance.left) * 60 / self._per_minute)
        message = f"This address is over its limit of {self._per_minute:,} (limits.{self._setting}). Slow down."
        headers = {"Retry-After": str(seconds)}
        if refusal:
            message = f"{refusal.detail} {message}"
            headers.update(refusal.headers or {})
        if balance.was_refused:
            raise RepeatedRefusal(429, message, headers)
        balance.was_refused = True
        raise HTTPException(429, message, headers)

    def _balance_of(self, address: str) -> _Balance:
        now = time.monotonic()
        balance = self._balances.setdefault(address, _Balance(self._per_minute, now))
        self._balances.move_to_end(address)
        if len(self._balances) > _MOST_ADDRESSES:
            self._balances.popitem(last=False)
        balance.left = min(self._per_minute, balance.left + self._per_minute * (now - balance.counted_at) / 60)
        balance.counted_at = now
        return balance


def address_of(request: Request) -> str:
    """Where a request is from. A peer that has no public address may be a proxy, and is believed about that."""
    address = _parse(request.client.host if request.client else "")
    if address and not address.is_global:
        # The proxy adds the last entry. Those before it are the sender's own claims.
        forwarded = ",".join(request.headers.getlist("x-forwarded-for")).rpartition(",")[2]
        address = _parse(forwarded.strip()) or address
    if isinstance(address, ipaddress.IPv6Address):
        return str(ipaddress.IPv6Network((int(address), _IPV6_PREFIX), strict=False))
    return str(address)


def _parse(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address
