"""One pass of an event through the mods beneath the seat, read from the engine's `next.trace`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from authz.agents.claude.roster import Member, Roster
from authz.agents.config import SEAT_NAME
from chain.mods.source import HookSource
from chain.run.shapes import answer_in, ignored_refusal, shape_fault
from chain.sec_default import SEC_DEFAULT_NAME, sec_default_skips
from chain.trace import Answer, Json, Link, Ruling, Tier, Unheard

if TYPE_CHECKING:
    from authz.agents.claude.messages import TraceEntry

_BYPASSED = "bypassed by "
_THREW = "threw or answered in the wrong shape"
_FAILURES: Mapping[str, str | None] = {
    "returned": None,
    "passed": None,
    "skipped": _THREW,
    "kept": _THREW,
    "caught": "threw or timed out",
    "expired": "timed out",
    # Every link above the one that rejected says so too, as do all when the person interrupts.
    "rejected": None,
}


class Entry(NamedTuple):
    """A mod's part in a pass. All its hooks on the event share one."""

    position: int
    name: str
    tier: Tier
    outcome: str
    bypassed_by: str | None
    returned: Json

    @property
    def failure(self) -> str | None:
        return None if self.bypassed_by else _FAILURES[self.outcome]


class Pass:
    """The entries of one `next`, outermost first. `inputs` are the event's, as hooks may have had it."""

    __slots__ = ("entries", "event", "inputs")

    def __init__(self, event: str, inputs: Sequence[Json], trace: Sequence[TraceEntry]) -> None:
        self.event, self.inputs = event, inputs
        self.entries = [_entry(event, raw) for raw in trace]

    @property
    def engine(self) -> Json:
        """The engine's own answer; None if a mod answered in its place."""
        return self.entries[-1].returned if self.entries[-1].tier == "core" else None

    def heard(self) -> Iterator[tuple[str, str]]:
        return ((self.event, entry.name) for entry in self.entries if not entry.bypassed_by)

    def absent(self, roster: Roster) -> Iterator[tuple[str, str]]:
        """A whole pass lists every mod that hooks the event. The others were turned off, or added no hook."""
        if self.entries[-1].tier == "core" and not self._cutter():
            listed = {entry.name for entry in self.entries}
            yield from ((self.event, mod.name) for mod, _ in roster.on(self.event) if mod.name not in listed)

    def with_beneath(self) -> Iterator[tuple[Entry, Json]]:
        """Each mod's entry, outermost first, with the result that it heard."""
        for at, entry in enumerate(self.entries):
            results = (lower.returned for lower in self.entries[at + 1 :] if lower.returned is not None)
            if entry.tier != "core":
                yield entry, next(results, None)

    def links(self, roster: Roster, *, late: bool = False) -> Iterator[Link]:
        """What each mod said that it had not just heard, or how it failed."""
        for entry, beneath in self.with_beneath():
            if entry.failure or entry.returned not in (None, beneath):
                yield self._link(roster, entry, beneath)._replace(late=late)

    def passed_over(self, roster: Roster) -> Iterator[tuple[Member, Unheard]]:
        """The guards that fit the call and that this pass did not reach."""
        jumped = {entry.name: entry.bypassed_by for entry in self.entries if self._is_left_unheard(entry)}
        cutter = self._cutter()
        if not (cutter or jumped):
            return
        listed = {entry.name for entry in self.entries}
        for mod, hook in roster.fitting(self.event, *self.inputs):
            by = jumped.get(mod.name) if mod.name in listed else cutter
            if by and hook.gating:
                yield (
                    mod,
                    Unheard(
                        mod.id, self.event, None if by == SEC_DEFAULT_NAME else roster.id_of(by), hook.place
                    ),
                )

    def is_cut_by_a_user(self) -> bool:
        return self.entries[-1].tier == "user" and self._cutter() is not None

    def outcome_of(self, name: str) -> str | None:
        return next((e.outcome for e in self.entries if e.name == name and not e.bypassed_by), None)

    def is_ask(self, result: Json) -> bool:
        return bool((said := self._answer(result)) and said.decision == "ask")

    def means_the_same(self, one: Json, other: Json) -> bool:
        return one is not None and other is not None and self._answer(one) == self._answer(other)

    def _is_left_unheard(self, entry: Entry) -> bool:
        """The seat skips mods only after trying them, as does sec-default but for the hooks it never runs."""
        if entry.bypassed_by == SEC_DEFAULT_NAME:
            return sec_default_skips(self.event, entry.tier)
        return entry.bypassed_by not in (None, SEAT_NAME)

    def _hooks_of(self, roster: Roster, mod_id: str) -> list[HookSource]:
        return [hook for mod, hook in roster.fitting(self.event, *self.inputs) if mod.id == mod_id]

    def _cutter(self) -> str | None:
        """The mod that answered without `next` or without waiting for it, unless it denied."""
        gaps = (upper for upper, lower in pairwise(self.entries) if lower.position != upper.position + 1)
        entry = next(gaps, self.entries[-1])
        if entry.tier == "core":
            return None
        said = entry.returned is not None and answer_in(self.event, entry.returned)
        return None if said and said.decision == "deny" else entry.name

    def _link(self, roster: Roster, entry: Entry, beneath: Json) -> Link:
        mod, failure = roster.id_of(entry.name), entry.failure
        hooks = self._hooks_of(roster, mod) or [h for m, h in roster.on(self.event) if m.id == mod]
        guards = [hook for hook in hooks if hook.gating]
        ignored = ignored_refusal(self.event, entry.returned, beneath)
        return Link(
            mod=mod,
            tier=entry.tier,
            event=self.event,
            said=None if failure and entry.outcome != "caught" else self._answer(entry.returned),
            heard=self._answer(beneath),
            failure=failure or ignored,
            gating=bool(guards) or not hooks,
            place=next((hook.place for hook in guards or hooks), None),
            caught=entry.outcome == "caught" and not ignored,
            is_organizations=roster.is_organizations(entry.tier),
        )

    def _answer(self, result: Json) -> Answer | None:
        return None if result is None else answer_in(self.event, result)


def ruling_of(verdict: Json, mode: str) -> Ruling:
    """What stands behind the engine's own answer at `tool.check`."""
    check_shape("tool.check", verdict)
    decision, reason = verdict["decision"], verdict.get("reason", "")
    if name := verdict.get("rule") or verdict.get("setting"):
        return Ruling("rule", name, decision, reason)
    # Built-in mods have no entry of their own.
    if name := verdict.get("hook") or verdict.get("plugin"):
        return Ruling("hook", name, decision, reason)
    return Ruling("mode", mode, decision, reason)


def check_shape(event: str, result: Json) -> None:
    """Raise unless the engine could have given this. A tool's result is never sent, only a deny."""
    if event in ("tool.call", "tool.run") and isinstance(result, Mapping):
        result = {"deny": result["deny"]} if "deny" in result else {"result": None}
    if fault := shape_fault(event, result):
        raise ValueError(f"an answer to {event} has {fault}")


def _entry(event: str, raw: TraceEntry) -> Entry:
    name, tier, outcome, returned = raw["plugin"], raw["tier"], raw["outcome"], raw.get("returned")
    if returned is not None or outcome in ("returned", "passed", "caught"):
        check_shape(event, returned)
    reason = raw.get("reason") or ""
    jumper = reason.removeprefix(_BYPASSED) if outcome == "skipped" and reason.startswith(_BYPASSED) else None
    return Entry(raw["index"], name, tier, outcome, jumper, returned)
