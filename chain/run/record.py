"""Records what each hook does during one call, for the call's trace."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from chain.mods.hooks import Hook, HookError, UnanswerableError
from chain.mods.source import CALL_EVENTS
from chain.plugins import Placement
from chain.run.matching import arguments_in, matcher_fits
from chain.run.shapes import answer_in, ignored_refusal
from chain.sec_default import SEC_DEFAULT
from chain.trace import Effect, Json, Link, Outcome, Tier, Unheard


class Step(NamedTuple):
    """A hook in its place on one event. The hooks of one mod share a `rank`."""

    placement: Placement
    hook: Hook
    rank: int
    is_organizations: bool

    @property
    def mod(self) -> str:
        return self.placement.plugin.id

    @property
    def name(self) -> str:
        return self.placement.plugin.name

    @property
    def tier(self) -> Tier:
        return self.placement.tier


class NextState(Protocol):
    """What a hook last gave to `next`, and got from it."""

    called: bool
    passed: Json
    result: Json


class Unknown(NamedTuple):
    """Something that cannot be known, and the outcomes that would stand whatever it turned out to be."""

    text: str
    unaffected_outcomes: frozenset[Outcome] = frozenset()
    effect: Effect | None = None


#: A hook that can only deny cannot change a stop. One that only edits results cannot change a run or ask.
ONLY_STOPS: frozenset[Outcome] = frozenset({"stops"})
_UNAFFECTED_BY_ABILITIES: dict[frozenset[str] | None, frozenset[Outcome]] = {
    frozenset({"deny"}): ONLY_STOPS,
    frozenset({"amend"}): frozenset({"runs", "asks"}),
}


class Record:
    """Each hook's part in one call, the guards that were cut off, and what could not be known."""

    def __init__(self) -> None:
        self._links: list[Link | None] = []
        self._entered: set[tuple[str, int]] = set()
        self._skipped: list[tuple[str, Iterable[Step], Json, str]] = []
        self.unknowns: list[Unknown] = []
        #: On events other than a call's: each hook's result and what it heard, innermost first.
        self.answers: list[tuple[str, Step, Json, Json]] = []
        self.ran = False

    def enter_hook(self, event: str, step: Step) -> int:
        """Reserve a slot for a hook's link, so that links are in the order of entry."""
        self._entered.add((event, id(step.hook)))
        self._links.append(None)
        return len(self._links) - 1

    def leave_hook(
        self,
        slot: int,
        event: str,
        step: Step,
        e: Json,
        result: Json,
        rest: NextState,
        failure: HookError | None,
    ) -> None:
        # sec-default only picks among others' answers, so it has no vote of its own.
        if step.mod == SEC_DEFAULT:
            return
        if event not in CALL_EVENTS:
            self.answers.append((event, step, result, rest.result))
            return
        link = link_of(step.mod, step.tier, event, step.hook, result, rest.result, failure)
        self._links[slot] = link._replace(
            received=arguments_in(event, e),
            rewrote=_rewrite_in(event, e, result, rest),
            late=self.ran,
            is_organizations=step.is_organizations,
        )

    def note_unknown(self, step: Step, cause: UnanswerableError, *, has_decided: bool = False) -> None:
        """Note a `$` call that nothing could answer, unless the hook can do nothing to a call anyway.

        If it `has_decided` on unknown state, no outcome stands without it.
        """
        abilities = None if step.hook.answers is None else step.hook.answers - {"watch"}
        if abilities is None or abilities:
            unaffected = _UNAFFECTED_BY_ABILITIES.get(None if has_decided else abilities, frozenset())
            self.unknowns.append(Unknown(f"{step.mod}: {cause}", unaffected, cause.effect))

    def note_short_circuit(
        self, event: str, step: Step, e: Json, result: Json, beneath: Iterable[Step]
    ) -> None:
        """Note the hooks that an answer without `next` left out. After a deny, they do not matter."""
        if event in CALL_EVENTS and not ((said := answer_in(event, result)) and said.decision == "deny"):
            self.note_skipped(event, beneath, e, step.mod)

    def note_bypassed(self, event: str, steps: Iterable[Step], e: Json, skipped_by: Step) -> None:
        # sec-default skips a hook either always, which is the audit's concern, or after it was tried.
        if skipped_by.mod != SEC_DEFAULT:
            self.note_skipped(event, steps, e, skipped_by.mod)

    def note_skipped(self, event: str, steps: Iterable[Step], e: Json, by: str) -> None:
        self._skipped.append((event, steps, e, by))

    def note_refusal(self, link: Link, unknowns: Iterable[Unknown]) -> None:
        self._links.append(link)
        self.unknowns += unknowns

    def answerer(self) -> str | None:
        """The mod that answered `tool.call` without calling `next`."""
        return next((by for event, _, _, by in self._skipped if event == "tool.call"), None)

    def links(self) -> tuple[Link, ...]:
        return tuple(link for link in self._links if link)

    def unheard(self) -> Iterator[Unheard]:
        """The gating hooks that fit the call and that no pass reached."""
        heard = set(self._entered)
        for event, steps, e, by in self._skipped:
            for step in steps:
                key = (event, id(step.hook))
                # A mod that answers ahead of its own guard has decided so itself.
                if (
                    step.hook.gating
                    and key not in heard
                    and step.mod != by
                    and matcher_fits(step.hook.matcher, e)
                ):
                    heard.add(key)
                    yield Unheard(step.mod, event, by, step.hook.place)


def link_of(
    mod: str, tier: Tier, event: str, hook: Hook, result: Json, heard: Json, failure: HookError | None
) -> Link:
    """A hook's part in a pass. `result` is `heard` itself if the hook handed that on."""
    said = None if result is None else answer_in(event, result)
    ignored = ignored_refusal(event, result, heard)
    wrote_an_ask = said is not None and said.decision == "ask" and result is not heard
    return Link(
        mod,
        tier,
        event,
        said,
        heard=None if heard is None else answer_in(event, heard),
        failure=_describe(failure) if failure else ignored,
        gating=hook.gating,
        place=hook.place,
        caught=failure is not None and result is not None and not ignored,
        restated=wrote_an_ask and (hook.answers is None or "ask" in hook.answers),
    )


def _describe(failure: HookError) -> str:
    text = str(failure)
    if text.startswith("answered in the wrong shape"):
        return text
    return f"{'timed out' if failure.kind == 'timeout' else 'threw'}{f': {text}' if text else ''}"


def _rewrite_in(event: str, e: Json, result: Json, rest: NextState) -> Json:
    if event == "classic.PreToolUse" and result and result is not rest.result:
        updated = result.get("updatedInput")
        if isinstance(updated, dict) and updated != (rest.result or {}).get("updatedInput"):
            return updated
    return arguments_in(event, rest.passed) if rest.called and rest.passed is not e else None
