"""Hosts as Cedar entities."""

import re
from contextlib import suppress
from urllib.parse import unquote

from authz.policy.definitions import Entity
from chain.shell.hosts import is_loopback

_NAME = re.compile(r"[a-z0-9_:.-]{1,253}")
_NUMERIC = re.compile(r"(?:(?:0x[0-9a-f]*|[0-9]+)(?:\.|$))+|.*:.*")


def url_entity(url: str) -> Entity:
    """The host that a browser would contact."""
    from chain.permissions.web import address

    host, _ = address(url) or ("", "")
    return host_entity(unquote(host), url)


def host_entity(name: str, url: str = "") -> Entity:
    """A host, which is in each domain above it. An unknown one is in none, so no allowlist has it."""
    with suppress(UnicodeError):
        name = name if name.isascii() else name[:1024].encode("idna").decode()
    name = name.lower().rstrip(".")
    name = name if _NAME.fullmatch(name) else ""
    if _NUMERIC.fullmatch(name):
        name, domains = _usual_spelling(name), []
    else:
        domains = [name[dot.end() :] for dot in re.finditer(r"\.", name)]
    local = is_loopback(name) or "localhost" in domains
    return Entity("Host", name, {"name": name, "url": url, "local": local}, domains)


def _usual_spelling(number: str) -> str:
    """`0x7f.1`, `2130706433` and `::ffff:7f00:1` all reach 127.0.0.1."""
    import ipaddress
    import socket

    try:
        if ":" not in number:
            return socket.inet_ntoa(socket.inet_aton(number))
        parsed = ipaddress.IPv6Address(number)
    except (OSError, ValueError):
        return ""
    return str(parsed.ipv4_mapped or parsed)
