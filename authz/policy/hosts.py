"""Hosts as Cedar entities."""

import re

from authz.policy.entities import Entity
from chain.errors import InputError
from chain.shell.hosts import is_loopback
from chain.urls import address

#: ada gives up on a host of over 16 KiB, which other parsers may shorten to a real one.
_MAX_INVALID_URL = 4096
_NAME = re.compile(r"[a-z0-9_:.-]{1,253}")
_NUMERIC = re.compile(r"(?:(?:0x[0-9a-f]*|[0-9]+)(?:\.|$))+|.*:.*")


def url_entity(url: str) -> Entity:
    """The host that a browser would contact."""
    return host_entity(_host_of(url), url)


def host_entity(name: str, url: str = "") -> Entity:
    """A host, which is in each domain above it. An unknown one is in none, so no allowlist has it."""
    name = name.lower().rstrip(".")
    if not _NAME.fullmatch(name) or _NUMERIC.fullmatch(name):
        # Gives punycode, and one spelling of each address: `0x7f.1` and `2130706433` are 127.0.0.1.
        name = _host_of(f"http://[{name}]" if ":" in name else f"http://{name}")
    if name.startswith("::ffff:"):
        from ipaddress import IPv6Address

        name = str(IPv6Address(name).ipv4_mapped or name)
    name = name if _NAME.fullmatch(name) else ""
    domains = [] if _NUMERIC.fullmatch(name) else [name[dot.end() :] for dot in re.finditer(r"\.", name)]
    local = is_loopback(name) or "localhost" in domains
    return Entity("Host", name, {"name": name, "url": url, "local": local}, domains)


def _host_of(url: str) -> str:
    found = address(url)
    if found is None and len(url) > _MAX_INVALID_URL:
        raise InputError("a URL's host is too long to read")
    return found.host.strip("[]") if found else ""
