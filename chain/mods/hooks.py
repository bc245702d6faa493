"""What a loaded mod looks like to the chain, whether it is written in JavaScript or in Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from chain.errors import Place
from chain.trace import Effect, Json


class Regex(NamedTuple):
    """A JavaScript regular expression, as a leaf of a matcher."""

    source: str
    flags: str = ""


class HookError(Exception):
    """A hook did not answer. `kind` is `throw` or `timeout`, as in `next.error.kind`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class ModStoppedError(HookError):
    """A mod spun or exhausted its memory, and none of its hooks can run again."""


class RejectedError(Exception):
    """A `$` call or `next` was refused or failed. The mod sees it as a rejected promise."""


class UnanswerableError(Exception):
    """A `$` call that nothing can answer. The hook is abandoned and the outcome is unknown."""

    def __init__(self, message: str, effect: Effect | None = None, *, is_earlier: bool = False) -> None:
        super().__init__(message)
        #: The call, if a stub could answer it.
        self.effect, self._is_earlier = effect, is_earlier

    def earlier_in(self, event: str) -> "UnanswerableError":
        """The same, as the cause of what is unknown later."""
        if self._is_earlier:
            return self
        return UnanswerableError(f"at {event}, {self}", self.effect, is_earlier=True)


class Next(Protocol):
    """The rest of the chain. It runs at once, to the end, and gives the result."""

    event: str
    origin: Mapping[str, str]
    #: For a `.catch` handler: `{"kind", "message"}`, and whether the hook had called `next`.
    error: Mapping[str, str] | None
    called: bool

    @property
    def trace(self) -> Sequence[Json]:
        """The links beneath, from the latest `next`, as Claude Code shapes them."""

    def __call__(self, e: Json) -> Json: ...

    def to(self, e: Json, tier: str) -> Json: ...


#: `($, e, next)`. The first argument is a `chain.mods.api.Api`.
Handler = Callable[[Any, Json, Next], Json]


class Hook(NamedTuple):
    """One `on(pattern, matcher, handler)`, with its `.catch` if it has one."""

    pattern: str
    matcher: Json
    handler: Handler
    catch: Handler | None = None
    #: Whether its source tries to deny or ask, in any shape, or cannot be analysed.
    gating: bool = True
    place: Place | None = None
    #: What its source can do to a call: watch, deny, ask, approve, rewrite, answer, or amend its result.
    #: None if unknown.
    answers: frozenset[str] | None = None
    #: False only if its source shows that it never looks into its event.
    reads_event: bool = True
    #: False only if its mod keeps no state and it makes no `$` call.
    reads_state: bool = True
