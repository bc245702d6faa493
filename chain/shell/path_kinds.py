"""What a path is for, by `data/path_kinds.toml`. A look-up costs the same however long that is."""

import re
from functools import cache, lru_cache
from itertools import pairwise

from chain.shell.catalog import read_data

_ANY_HOME = re.compile(r"(?:/home|(?:/mnt)?(?:/[a-z])?/users)/[^/]++|/root(?![^/])|/var/root(?![^/])")


@lru_cache(maxsize=1024)
def kinds_of(path: str, home: str) -> frozenset[str]:
    """Case is ignored, as it is on macOS and Windows."""
    entries, parts = _entries(), _from_home(path.lower(), home.lower()).split("/")
    keys = [f"={parts[-1]}", "*." + parts[-1].rpartition(".")[2] if "." in parts[-1] else "", *parts]
    keys += map("/".join, pairwise(parts))
    keys += ["/".join(parts[:end]) for end in range(2, min(len(parts), 6) + 1)]
    found = {kind for key in entries.keys() & keys for kind in entries[key]}
    return frozenset(kind for kind in found if kind[0] != "!" and f"!{kind}" not in found)


def _from_home(path: str, home: str) -> str:
    if home != "/" and (path == home or path.startswith(home + "/")):
        return "~" + path[len(home) :]
    found = _ANY_HOME.match(path)
    return "~" + path[found.end() :] if found else path


@cache
def _entries() -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for kind, text in read_data("path_kinds.toml").items():
        for entry in text.split():
            entries.setdefault(entry.lstrip("!"), []).append(f"!{kind}" if entry[0] == "!" else kind)
    return entries
