"""The host in a URL or in `user@host:path`."""

import re

from chain.shell.unknowns import MARK

UNKNOWN_HOST = "?"

_ADDRESS = re.compile(r"(?:([A-Za-z][\w+.-]*+):/+)?(?:[^/?#]*@)?(\[[^\]/]*\]|[^/?#:]*)")
_LOOPBACK = re.compile(r"localhost|127(\.[0-9]+){3}|::1|0\.0\.0\.0")
_REMOTE_PATH = re.compile(r"((?:[^/:\[]|\[[^\]/]*\])++):(?!//)(.*)", re.S)


def host_in(address: str) -> str | None:
    found = _ADDRESS.match(address)
    if not found or (found[1] or "").lower() == "file":
        return None
    # Clients disagree on where a host with a backslash, an escape or a pattern ends.
    if "\\" in found[0] or re.search(rf"[{MARK}%{{*\s]", found[2]):
        return UNKNOWN_HOST
    return found[2].strip("[]").rstrip(".").lower() or None


def is_loopback(host: str) -> bool:
    return _LOOPBACK.fullmatch(host) is not None


def split_remote(path: str) -> tuple[str | None, str]:
    """The address and the path of `host:path` or of a URL. A local path has no address."""
    if "://" in path:
        return path, ""
    found = _REMOTE_PATH.fullmatch(path)
    return (found[1], found[2]) if found else (None, path)
