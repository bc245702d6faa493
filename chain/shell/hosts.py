"""The host in a URL or in `user@host:path`, as it is written.

No URL library reads scp's form, a missing scheme or a placeholder. Policies normalise the host with ada.
"""

import re

from chain.shell.unknowns import MARK

UNKNOWN_HOST = "?"

_ADDRESS = re.compile(r"(?:([A-Za-z][\w+.-]*+):/+)?(?:[^/?#]*@)?(\[[^\]/]*\]|[^/?#:]*)")
_BARE_SCHEME = re.compile(r"(?i)(?:https?|wss?|ftp):(?!/)")
_LOOPBACK = re.compile(r"localhost|127(\.[0-9]+){3}|::1|0\.0\.0\.0")
_REMOTE_PATH = re.compile(r"((?>[^/:\[]|\[[^\]/]*\])++):(?!//)(.*)", re.S)


def host_in(address: str) -> str | None:
    found = _ADDRESS.match(address)
    if not found or (found[1] or "").lower() == "file":
        return None
    # Clients disagree on a scheme with no slashes, and on a backslash, an escape or a pattern in a host.
    if "\\" in found[0] or _BARE_SCHEME.match(address) or re.search(rf"[{MARK}%{{*\s]", found[2]):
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
