"""The results of analysing a mod's source: its hooks, and what each can do."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, get_args

from chain.errors import Place
from chain.trace import Json
from chain.versions import Since, Version

#: What a hook can do to a call. One that does none of the others only watches.
Ability = Literal["watch", "deny", "ask", "approve", "rewrite", "answer"]
ABILITIES: tuple[Ability, ...] = get_args(Ability)


class Computed(NamedTuple):
    """A part of a matcher that is known only when the mod runs, by its source text."""

    text: str


class Capability(NamedTuple):
    """One thing that a handler can do, and where its source does it."""

    ability: Ability
    place: Place
    #: It comes after `next`, on an event where the tool has run by then.
    late: bool = False
    #: The event's own shape, when this has another, so that Claude Code skips the hook.
    expected_shape: str | None = None
    #: It can be reached without a call to `next`, so that the inner hooks do not run.
    skips_next: bool = False
    #: It can be reached whatever the call is, once the matcher fits.
    unconditional: bool = False
    #: An approval given only after checking the decision that `next` returned.
    checks_next: bool = False
    #: The verdict comes from a program, a request, a file or a model, so this is one of several.
    computed: bool = False


class Mark(NamedTuple):
    """An expression, by its file's path in the mod and its bytes there."""

    file: str
    start: int
    end: int
    place: Place
    #: It counts only if its value is truthy, or falsy. None for any value.
    truth: bool | None = None


class Branch(NamedTuple):
    """One path to a capability, as the expressions on it, outermost first."""

    capability: Capability
    marks: tuple[Mark, ...]

    @property
    def is_alternative(self) -> bool:
        """Whether it is one of several ways into another branch, whose marks come before its own."""
        return self.marks[-1].truth is not None


class Misread(NamedTuple):
    """An argument read where the event does not have it, like `e.input.command` on `tool.call`."""

    wrote: str
    meant: str
    place: Place


class Use(NamedTuple):
    """A `$` call like `process.run`, or the tier named in a `next.to`."""

    name: str
    place: Place
    #: The helper that makes the call, if the hook does not make it itself.
    via: str | None = None


class Behaviour(NamedTuple):
    """What one handler can do, with the helpers that it calls."""

    capabilities: tuple[Capability, ...] = ()
    calls: tuple[Use, ...] = ()
    jumps: tuple[Use, ...] = ()
    misreads: tuple[Misread, ...] = ()
    #: Where it answers with something that the reader cannot follow.
    opaque: Place | None = None
    #: Each of its answers is what `next` gave for the event as it came.
    hands_on: bool = False
    #: It may look into the tool's result; what it answers may depend on that.
    reads_result: bool = True
    judges_result: bool = True
    #: After `next` it reads what the mod's other hooks may have changed meanwhile.
    reads_state_late: bool = True
    branches: tuple[Branch, ...] = ()
    #: It does more with `e` than hand it to `next`.
    reads_event: bool = True

    @property
    def abilities(self) -> tuple[Ability, ...]:
        return in_order(capability.ability for capability in self.capabilities)

    @property
    def may_object(self) -> bool:
        """Whether it tries to deny or ask, in any shape, or cannot be analysed."""
        return self.opaque is not None or any(each.ability in ("deny", "ask") for each in self.capabilities)


class HookSource(NamedTuple):
    """One `on(pattern, matcher, handler)` as it is written."""

    pattern: str
    #: None if it has none. Leaves are JSON values, `Regex` or `Computed`.
    matcher: Json
    #: The pattern and matcher as `claude plugin validate` lists them: `tool.call{tool=Bash}`.
    label: str
    place: Place
    handler: Behaviour
    catch: Behaviour | None = None
    #: It is registered in a branch, a loop or a callback, so perhaps not at all.
    conditional: bool = False

    @property
    def gating(self) -> bool:
        return any(behaviour.may_object for behaviour in self.behaviours)

    @property
    def behaviours(self) -> tuple[Behaviour, ...]:
        return (self.handler, self.catch) if self.catch else (self.handler,)

    @property
    def abilities(self) -> tuple[Ability, ...]:
        return in_order(each.ability for behaviour in self.behaviours for each in behaviour.capabilities)

    @property
    def fails_closed(self) -> bool:
        """Whether a `.catch` can object in the place of a handler that failed."""
        capabilities = self.catch.capabilities if self.catch else ()
        return any(each.ability in ("deny", "ask") and not each.expected_shape for each in capabilities)


class Refusal(NamedTuple):
    """A reason for which Claude Code does not load the module."""

    reason: str
    place: Place
    #: It names an unlisted event, which a newer release may have.
    may_be_new_event: bool = False

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


class ModSource(NamedTuple):
    """A hooks module and the files that it imports."""

    #: Files go by their POSIX path in the mod's folder. This one is the hooks module.
    entry: str
    files: Mapping[str, str]
    #: For each file, the file that each of its import specifiers names.
    imports: Mapping[str, Mapping[str, str]]
    #: In the order that `register` reaches them.
    hooks: tuple[HookSource, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    env_reads: tuple[str, ...] = ()
    env_writes: tuple[str, ...] = ()
    #: The first text that the grammar cannot read. Only a JavaScript engine can say if it is at fault.
    unparsed: Place | None = None
    #: False only if the source shows that no run of a hook leaves anything in the module for a later run.
    keeps_state: bool = True

    @property
    def calls(self) -> tuple[Use, ...]:
        return tuple(dict.fromkeys(use for hook in self.hooks for b in hook.behaviours for use in b.calls))

    @property
    def jumps(self) -> tuple[Use, ...]:
        return tuple(dict.fromkeys(use for hook in self.hooks for b in hook.behaviours for use in b.jumps))

    def refusals_on(self, version: Version) -> tuple[Refusal, ...]:
        has_unlisted = version >= Since.UNLISTED_EVENTS
        return tuple(each for each in self.refusals if not (each.may_be_new_event and has_unlisted))


def in_order(abilities: Iterable[Ability]) -> tuple[Ability, ...]:
    found = set(abilities)
    return tuple(ability for ability in ABILITIES if ability in found) or ("watch",)
