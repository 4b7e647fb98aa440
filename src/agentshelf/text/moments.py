"""Moments as people type them: a change's number, a date, or an age."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo

from agentshelf.errors import UsageError
from agentshelf.text.display import clip

_AGE = re.compile("([0-9]{1,18}) ?([smhdwy]|(?:second|minute|hour|day|week|year)s?)")
_DAYS_AGO = {"today": 0, "yesterday": 1}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}


def read_moment(moment: str | int | datetime, zone: tzinfo | None) -> int | datetime:
    """A moment in any form that a caller may give it. A time with no zone of its own is in `zone`, or the machine's."""
    text = moment.isoformat() if isinstance(moment, datetime) else str(moment)
    return parse_moment(text.strip(), datetime.now(UTC), zone)


def read_expiry(expires: str | timedelta | datetime, zone: tzinfo | None) -> datetime:
    """The time at which something ends, from that time or from how long it lasts. It must be yet to come."""
    now = datetime.now(UTC)
    with suppress(UsageError, OverflowError):
        if isinstance(expires, timedelta):
            end: int | datetime = now + expires
        elif isinstance(expires, str) and (age := _AGE.fullmatch(expires.strip())):
            end = now + _length_of(age)
        else:
            end = read_moment(expires, zone)
        if isinstance(end, datetime) and end > now:
            return end
    raise UsageError(f"Cannot expire at `{clip(str(expires))}`. Give a length like 90m, 12h or 30d, or a future date.")


def parse_moment(text: str, now: datetime, zone: tzinfo | None, *, end_of_day: bool = False) -> int | datetime:
    """The change's number or the time that `text` names. An age counts back from `now`.

    A date with no zone of its own is in `zone`, or the machine's. One with no time is the start of that day, or
    with `end_of_day` the start of the next.
    """
    if re.fullmatch(r"#?[0-9]{1,18}", text):
        return int(text.removeprefix("#"))
    with suppress(ValueError, OverflowError, OSError):
        age = _AGE.fullmatch(text.removesuffix(" ago"))
        if age:
            return now - _length_of(age)
        day = _day_named(text, now.astimezone(zone).date())
        if day is None:
            time = datetime.fromisoformat(text)
        else:
            time = datetime(day.year, day.month, day.day) + timedelta(days=1 if end_of_day else 0)
        return time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC)
    raise UsageError(
        f"{clip(text)} is not a moment. Give a change's number, a date like 2026-03-01 or 2026-03-01T09:30,"
        " today, yesterday, or an age like 90m, 2h, 3d or 1w."
    )


def _day_named(text: str, today: date) -> date | None:
    """The day that `text` names, if it names a whole one."""
    if text.lower() in _DAYS_AGO:
        return today - timedelta(days=_DAYS_AGO[text.lower()])
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None


def _length_of(age: re.Match[str]) -> timedelta:
    count, unit = age.groups()
    return timedelta(seconds=int(count) * _SECONDS[unit[0]])
