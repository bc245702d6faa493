"""Moments as seconds since 1970, to and from ISO 8601. A time with no offset is in UTC."""

import time

from chain.errors import InputError

_LAST = 253_402_300_799


def parse_moment(text: str) -> float:
    from datetime import UTC, datetime

    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"`{text}` is not a time", hint="Write it like 2030-01-31T17:00Z.") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def shown_moment(seconds: float) -> str:
    """As both Cedar and TOML read it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), _LAST)))
