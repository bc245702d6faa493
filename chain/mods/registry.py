"""The hooks that one instance of a mod has registered, joined with what its source says of them."""

from collections import Counter
from collections.abc import Callable

from chain.mods.hooks import Handler, Hook, HookError
from chain.mods.source.events import is_glob
from chain.mods.source.hook_index import HookIndex
from chain.mods.source.summary import HookSource, ModSource
from chain.trace import Json


class Registry:
    def __init__(self, source: ModSource | None = None) -> None:
        self._written = HookIndex(source.hooks if source else ())
        self._keeps_state = source is None or source.keeps_state
        self.hooks: list[Hook] = []
        #: The nouns of `$` that its `engine.create` hook leaves out.
        self.withheld: list[str] = []
        self.on_change: Callable[[], None] = lambda: None

    def add(self, pattern: str, matcher: Json, handler: Handler, *, gating: bool = True) -> int:
        """Register a hook and give its index. `gating` counts only where there is no source to read."""
        hook = Hook(pattern, matcher, handler, gating=gating)
        if candidates := self._written.candidates(pattern, matcher):
            written = max(candidates, key=lambda each: each.gating)
            parts = [part for each in candidates for part in each.behaviours]
            hook = hook._replace(
                gating=written.gating,
                place=written.place,
                answers=_any_answer(candidates),
                reads_event=any(part.reads_event for part in parts),
                reads_state=self._keeps_state or any(part.calls for part in parts),
            )
        self.hooks.append(hook)
        self.on_change()
        return len(self.hooks) - 1

    def rescue(self, index: int, handler: Handler) -> None:
        self.hooks[index] = self.hooks[index]._replace(catch=handler)
        self.on_change()

    def only_watches(self, index: int) -> bool:
        return self.hooks[index].answers == frozenset({"watch"})

    def refuse_repeats(self) -> None:
        """Claude Code does not load a mod that hooks a glob twice, or an event twice with no matcher."""
        once = (hook.pattern for hook in self.hooks if hook.matcher is None or is_glob(hook.pattern))
        for pattern, count in Counter(once).items():
            if count > 1:
                raise HookError("throw", f'on("{pattern}") is registered twice')


def _any_answer(candidates: list[HookSource]) -> frozenset[str] | None:
    """What a hook that could be any of these might do."""
    words: set[str] = set()
    for answers in map(_answers_of, candidates):
        if answers is None:
            return None
        words |= answers
    return frozenset(words - {"watch"} or words)


def _answers_of(written: HookSource) -> frozenset[str] | None:
    """The reader's words, and `amend` for a result that is given only once `next` has been called."""
    if any(part.opaque for part in written.behaviours):
        return None
    words = frozenset[str](ability for part in written.behaviours for ability in part.abilities)
    answers = [move for part in written.behaviours for move in part.capabilities if move.ability == "answer"]
    if written.pattern == "tool.call" and answers and not any(move.skips_next for move in answers):
        return words - {"answer"} | {"amend"}
    return words
