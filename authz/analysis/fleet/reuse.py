"""Shares the audits' work between machines that differ only in rules that do not affect it.

A piece of work notes the calls that it put to the permission rules. Another machine gets the same result if
it has the same rules among those that could match any of these calls.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar

from chain.rule_syntax import parse_rule
from chain.settings.documents import Rule
from chain.tools import ALIASES
from chain.trace import Call

_T = TypeVar("_T")
#: A rule's decision, text and file.
RuleKey = tuple[str, str, str]

_WORD = re.compile(r"[^\W_]+")
_WORD_IN_PATTERN = re.compile(r"([*?]?)([^\W_]+)(?=([*?]?))")
_QUOTING = re.compile(r"\\\n|\$?['\"]|\\")
#: With these, a pattern's words need not be those of what it matches.
_UNREADABLE = re.compile(r"[^ -~]|\.\.|\[|^!|%|xn--")
_PATTERN_TOOLS = ("Bash", "Read", "Edit", "WebFetch")
_SELF_CONTAINED_TOOLS = ("WebFetch", "WebSearch", "Skill", "Agent", "PowerShell")


class Footprint:
    """The tools and words of some calls. `ambient` is text that any path may hold, such as the home."""

    def __init__(self, calls: Iterable[Call], ambient: str) -> None:
        self.calls = list({repr(call): call for call in calls}.values())
        self._tools = {ALIASES.get(call.tool, call.tool) for call in self.calls}
        written = " ".join(f"{key} {value}" for call in self.calls for key, value in call.input.items())
        self._words = frozenset(_WORD.findall(f"{written} {re.sub(_QUOTING, '', written)} {ambient}".lower()))
        self._text = " ".join(self._words)
        self.may_match = cache(self._may_match)

    def _may_match(self, rule: str) -> bool:
        """False only if the rule matches none of the calls."""
        tool, whole, parts = _needs(rule)
        has_words = whole <= self._words and all(part in self._text for part in parts)
        return has_words and any(each.startswith(tool) for each in self._tools)


@lru_cache(maxsize=100_000)
def _needs(rule: str) -> tuple[str, frozenset[str], tuple[str, ...]]:
    """What a call needs to match: the start of its tool's name, whole words, and parts of words."""
    tool, specifier = parse_rule(rule)
    tool = ALIASES.get(tool, tool)
    # A rule on a file or shell tool reaches other tools too.
    own = tool.partition("*")[0] if tool.startswith("mcp__") or tool in _SELF_CONTAINED_TOOLS else ""
    if tool not in _PATTERN_TOOLS or specifier is None or _UNREADABLE.search(specifier):
        return own, frozenset(), ()
    pattern = specifier.lower().removeprefix("domain:")
    found = _WORD_IN_PATTERN.findall(pattern)
    is_loose = "\\" in pattern or "'" in pattern or '"' in pattern
    whole = frozenset(word for before, word, after in found if not (before or after or is_loose))
    return own, whole, tuple(word for _, word, _ in found if word not in whole)


class Results:
    """The work done for a fleet so far."""

    def __init__(self) -> None:
        self._results: dict[Hashable, dict[Footprint, dict[tuple[RuleKey, ...], Any]]] = {}
        self._footprints: dict[Hashable, Footprint] = {}
        self._numbers: dict[Hashable, int] = {}

    def number(self, description: Hashable) -> int:
        """A short stand-in for a long key."""
        return self._numbers.setdefault(description, len(self._numbers))

    def get(
        self,
        key: Hashable,
        work: Callable[[], _T],
        rules: Sequence[RuleKey],
        checked: list[Call],
        ambient: str,
    ) -> _T:
        """`checked` is the list to which the machine's permission rules add each call that they see."""
        earlier = self._results.setdefault(key, {})
        for footprint, results in earlier.items():
            if (relevant := _relevant(rules, footprint)) in results:
                # Work that this is a part of depends on these calls too.
                checked += footprint.calls
                result: _T = results[relevant]
                return result
        start = len(checked)
        result = work()
        calls = {repr(call): call for call in checked[start:]}
        if (name := (frozenset(calls), ambient)) not in self._footprints:
            self._footprints[name] = Footprint(calls.values(), ambient)
        footprint = self._footprints[name]
        earlier.setdefault(footprint, {})[_relevant(rules, footprint)] = result
        return result


def rule_keys(rules: Iterable[Rule]) -> list[RuleKey]:
    return [(rule.decision, rule.text, rule.document.file) for rule in rules]


def _relevant(rules: Sequence[RuleKey], footprint: Footprint) -> tuple[RuleKey, ...]:
    return tuple([rule for rule in rules if footprint.may_match(rule[1])]) if footprint.calls else ()
