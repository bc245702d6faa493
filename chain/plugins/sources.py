"""Marketplace sources, and what `strictKnownMarketplaces` and `blockedMarketplaces` admit."""

import re
from collections.abc import Mapping

from chain.trace import Json

Source = Mapping[str, Json]

SKILLS_FOLDER: Source = {"source": "skills-dir"}

_IDENTITY = ("source", "repo", "url", "ref", "path", "package", "name")
_ADDRESS = re.compile(
    r"(?:[a-z+]+://)?(?:[^/@]*@)?(?P<host>[^/:]+)(?::\d+(?=/))?[:/]?(?P<path>.*?)(?:\.git)?/*", re.I
)


def is_local(source: Source) -> bool:
    return source["source"] in ("directory", "file")


def same_source(one: Source, other: Source) -> bool:
    """Whether two sources are the same as written. Only a repository's name may differ in case."""
    return _identity(one) == _identity(other)


def blocking_key(policy: Mapping[str, Json], source: Source) -> str | None:
    """The managed key that blocks plugins from `source`, if any."""
    if any(_blocks(entry, source) for entry in policy.get("blockedMarketplaces", ())):
        return "blockedMarketplaces"
    allowed = policy.get("strictKnownMarketplaces")
    if allowed is not None and not any(_admits(entry, source) for entry in allowed):
        return "strictKnownMarketplaces"
    return None


def _admits(entry: Source, source: Source) -> bool:
    if entry["source"] == source["source"] == "github" and entry["repo"].endswith("/*"):
        owned = source["repo"].startswith(entry["repo"][:-1])
        return owned and same_source({"path": source.get("path"), **entry, "repo": source["repo"]}, source)
    return _matches_pattern(entry, source) or same_source(entry, source)


def _blocks(entry: Source, source: Source) -> bool:
    """A block covers every way to address a repository, and every ref unless it names one."""
    blocked, address = _address(entry), _address(source)
    if blocked and address:
        covered = blocked == address or (blocked.endswith("/*") and address.startswith(blocked[:-1]))
        return covered and all(entry.get(key) in (None, "", source.get(key)) for key in ("ref", "path"))
    return _matches_pattern(entry, source) or same_source(entry, source)


def _matches_pattern(entry: Source, source: Source) -> bool:
    if entry["source"] == "hostPattern":
        text = (_address(source) or "").partition("/")[0]
    elif entry["source"] == "pathPattern":
        text = source["path"] if is_local(source) else ""
    else:
        return False
    import regress

    try:
        return bool(text) and regress.Regex(entry[entry["source"]]).find(text) is not None
    except (regress.RegressError, UnicodeError):
        return False


def _address(source: Source) -> str | None:
    """A remote source as `host/path`, in lower case."""
    if source["source"] == "github":
        return f"github.com/{source['repo']}".lower()
    found = _ADDRESS.fullmatch(source["url"]) if source["source"] in ("git", "url") else None
    return f"{found['host']}/{found['path']}".lower() if found else None


def _identity(source: Source) -> list[Json]:
    return [
        str(source.get(key) or "").lower() if key == "repo" else source.get(key) or "" for key in _IDENTITY
    ]
