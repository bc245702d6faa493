"""Hosts as Cedar entities. Programs read an odd name in different ways, so each reading is judged."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from authz.policy.entities import Entity
from chain.errors import InputError
from chain.shell.hosts import UNKNOWN_HOST, host_in, is_loopback
from chain.urls import address

#: ada gives up on a host of over 16 KiB, which other parsers may shorten to a real one.
_MAX_INVALID_URL = 4096
_NAME = re.compile(r"[a-z0-9_:.-]{1,253}")
_NUMERIC = re.compile(r"(?:(?:0x[0-9a-f]*|[0-9]+)(?:\.|$))+|.*:.*")
_DOTS = re.compile("[.\u3002\uff0e\uff61]")
_AUTHORITY = re.compile(r"(?:[A-Za-z][\w+.-]*+:/+)?(?:[^/?#]*@)?([^/?#:]*)")


def url_entities(url: str) -> list[Entity]:
    """The host that a browser would contact."""
    name = _host_of(url)
    return _entities([name], url) if _NAME.fullmatch(name) else host_entities(host_in(url) or "", url)


def host_entities(name: str, url: str = "") -> list[Entity]:
    """Each host that a program might take `name` for."""
    name = name.lower().rstrip(".")
    if _NAME.fullmatch(name) and not _NUMERIC.fullmatch(name):
        return _entities([name], url)
    if name != UNKNOWN_HOST:
        return _entities(_readings(name), url)
    written = _AUTHORITY.match(url)
    spellings = (_host_of(url), unquote(written[1]) if written else "")
    return _entities(["", *(host for each in spellings for host in _readings(each))], url)


def usual_spelling(name: str) -> str:
    """A host that a policy names, in punycode or as the usual form of its address."""
    if "*" in name or "/" in name or (name.isascii() and not _NUMERIC.fullmatch(name)):
        return name
    return _entities(_readings(name), "")[0].id or name


def _readings(name: str) -> Iterator[str]:
    # Gives punycode, and one spelling of each address: `0x7f.1` and `2130706433` are 127.0.0.1.
    standard = _host_of(f"http://[{name}]" if ":" in name else f"http://{name}")
    yield standard
    if not (name.isascii() and _NAME.fullmatch(standard)):
        yield _readable_domain(name)


def _readable_domain(name: str) -> str:
    """The name by IDNA 2003, which Python uses and curl falls back on; else the domain that it ends in."""
    labels: list[str] = []
    with suppress(UnicodeError):
        for label in reversed(_DOTS.split(name.rstrip("."))):
            encoded = label.encode("idna").decode().lower()
            if not encoded or not _NAME.fullmatch(".".join((encoded, *labels))):
                break
            labels.insert(0, encoded)
    return ".".join(labels)


def _entities(names: Iterable[str], url: str) -> list[Entity]:
    known = (name if _NAME.fullmatch(name) else "" for name in names)
    return [_entity(name, url) for name in dict.fromkeys(known)]


def _entity(name: str, url: str) -> Entity:
    """A host, which is in each domain above it. An unknown one is in none, so no allowlist has it."""
    if name.startswith("::ffff:"):
        from ipaddress import IPv6Address

        with suppress(ValueError):
            name = str(IPv6Address(name).ipv4_mapped or name)
    domains = [] if _NUMERIC.fullmatch(name) else [name[dot.end() :] for dot in re.finditer(r"\.", name)]
    local = is_loopback(name) or "localhost" in domains
    return Entity("Host", name, {"name": name, "url": url, "local": local}, domains)


def _host_of(url: str) -> str:
    found = address(url)
    if found is None and len(url) > _MAX_INVALID_URL:
        raise InputError("a URL's host is too long to read")
    return found.host.strip("[]") if found else ""
