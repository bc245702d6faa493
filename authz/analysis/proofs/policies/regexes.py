"""Cuts a regular expression into its alternatives, so that adding or removing one can be judged."""

import re
from functools import lru_cache

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\(\?:|\)[*+?{]|.", re.DOTALL)
#: Flags reach across alternatives, and the rest would read otherwise without the brackets around them.
_NOT_SPLIT = re.compile(r"\(\?[^:]|\\[Q0-7]|\{(?!\d+(?:,\d*)?\})")
_MAX_ALTERNATIVES = 256


@lru_cache(maxsize=1024)
def alternatives(pattern: str) -> frozenset[str]:
    """Expressions of which one matches exactly where the pattern does."""
    flags = "(?-i)" * pattern.startswith("(?-i)")
    if _NOT_SPLIT.search(body := pattern.removeprefix(flags)):
        return frozenset({pattern})
    # For each open group: the alternatives that are complete, and the starts of the one being read.
    groups: list[tuple[list[str], list[str]]] = [([], [""])]
    for token in _TOKEN.findall(body):
        if token in ("(", "(?:"):
            groups.append(([], [""]))
            continue
        if token == "|":
            groups[-1] = ([*groups[-1][0], *groups[-1][1]], [""])
            continue
        endings = [token]
        if token[0] == ")":
            inside = [each for part in groups.pop() for each in part]
            endings = inside if token == ")" else [f"(?:{'|'.join(inside)}{token}"]
        done, starts = groups[-1]
        if len(starts) * len(endings) > _MAX_ALTERNATIVES:
            return frozenset({pattern})
        groups[-1] = (done, [start + ending for start in starts for ending in endings])
    return frozenset(flags + each for part in groups[0] for each in part)
