"""Finds the source of a hook that was registered as the mod ran."""

from collections import defaultdict
from collections.abc import Iterable

from chain.mods.source.summary import Computed, HookSource
from chain.trace import Json


class HookIndex:
    """A mod's written hooks, by pattern and matcher."""

    def __init__(self, hooks: Iterable[HookSource]) -> None:
        self._named: dict[str, list[HookSource]] = defaultdict(list)
        self._computed: dict[str, list[HookSource]] = defaultdict(list)
        self._literal: dict[tuple[str, str], list[HookSource]] = defaultdict(list)
        for hook in hooks:
            self._named[hook.pattern].append(hook)
            if _is_computed(hook.matcher):
                self._computed[hook.pattern].append(hook)
            else:
                self._literal[hook.pattern, repr(hook.matcher)].append(hook)

    def candidates(self, pattern: str, matcher: Json) -> list[HookSource]:
        """The written hooks that a registration could be. Two with one matcher cannot be told apart."""
        literal = self._literal.get((pattern, repr(matcher)), [])
        others = (self._computed if literal else self._named)[pattern]
        fitting = [*literal, *(hook for hook in others if _could_be(hook.matcher, matcher))]
        return fitting or self._named[pattern]


def _is_computed(written: Json) -> bool:
    if isinstance(written, dict | list):
        return any(map(_is_computed, written.values() if isinstance(written, dict) else written))
    return isinstance(written, Computed)


def _could_be(written: Json, actual: Json) -> bool:
    if isinstance(written, Computed):
        return True
    if isinstance(written, dict) and isinstance(actual, dict):
        return written.keys() == actual.keys() and all(_could_be(written[k], actual[k]) for k in written)
    if isinstance(written, list) and isinstance(actual, list):
        return len(written) == len(actual) and all(map(_could_be, written, actual))
    return bool(written == actual)
