"""URLs as a browser, and so Claude Code, reads them. Only a call that has one pays for importing ada."""

import re
from typing import NamedTuple

#: What JavaScript's `trim` removes, as WebFetch does before it parses.
_WHITE_SPACE = " \t\n\v\f\r\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Address(NamedTuple):
    #: In lower case and punycode, without a final dot. An IPv6 address is in brackets.
    host: str
    path: str


def address(url: str) -> Address | None:
    """None if `url` is no URL."""
    from ada_url import URL

    try:
        # JavaScript replaces half a surrogate pair in the same way.
        parsed = URL(_SURROGATE.sub("\ufffd", url.strip(_WHITE_SPACE)))
    except ValueError:
        return None
    return Address(parsed.hostname.lower().rstrip("."), parsed.pathname)


def in_punycode(host: str) -> str:
    """A host name, or a pattern for one, in ASCII. One that has no such form stays as it is."""
    found = None if host.isascii() else address(f"http://{host}")
    return found.host if found else host
