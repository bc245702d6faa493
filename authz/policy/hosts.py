"""Hosts as Cedar entities."""

import re
from urllib.parse import unquote, urlsplit

from authz.policy.model import Entity

_NAME = re.compile(r"[a-z0-9_:.-]{1,253}")
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1")
_ADDRESS = re.compile(r"[\d.]+|.*:.*")


def host_in(url: str) -> str:
    """The host that a browser would contact, or "" if that is not clear."""
    try:
        # Browsers and Claude Code read a backslash as a slash, which moves the end of the host.
        name = urlsplit(url.strip().replace("\\", "/")).hostname or ""
    except ValueError:
        return ""
    return unquote(name)


def host_entity(name: str, url: str = "") -> Entity:
    """A host, which is in each domain above it. An unknown one is in none, so no allowlist has it."""
    try:
        name = name if name.isascii() else name[:1024].encode("idna").decode()
    except UnicodeError:
        name = ""
    name = name.lower().rstrip(".").strip("[]")
    name = name if _NAME.fullmatch(name) else ""
    labels = [] if _ADDRESS.fullmatch(name) else name.split(".")
    domains = [".".join(labels[start:]) for start in range(1, len(labels))]
    return Entity("Host", name, {"name": name, "url": url, "local": bool(_LOOPBACK.fullmatch(name))}, domains)
