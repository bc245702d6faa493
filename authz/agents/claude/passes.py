"""One pass of an event through the mods beneath the seat, read from the engine's `next.trace`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from authz.agents.claude.config import SEAT_NAME
from authz.agents.claude.roster import Roster
from chain.mods.source import HookSource
from chain.run.shapes import answer_in, shape_fault
from chain.trace import Answer, Json, Link, Ruling, Tier, Unheard

if TYPE_CHECKING:
    from authz.agents.claude.messages import TraceEntry

#: Neither leaves a guard unheard: each skips mods only after trying them, or in every call.
_TRUSTED_JUMPERS = (SEAT_NAME, "cc-plugin-sec-default")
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

    def links(self, roster: Roster, *, late: bool = False) -> Iterator[Link]:
        """What each mod said that it had not just heard, or how it failed."""
        beneath, links = None, []
        for entry in reversed(self.entries):
            failure = None if entry.bypassed_by else _FAILURES[entry.outcome]
            if entry.tier != "core" and (failure or entry.returned not in (None, beneath)):
                links.append(self._link(roster, entry, beneath, failure)._replace(late=late))
            beneath = beneath if entry.returned is None else entry.returned
        return reversed(links)

    def passed_over(self, roster: Roster) -> Iterator[tuple[str, Unheard]]:
        """The guards that fit the call and that this pass did not reach, each with its mod's name."""
        jumped = {e.name: e.bypassed_by for e in self.entries if e.bypassed_by not in _TRUSTED_JUMPERS}
        cutter = self._cutter()
        if not (cutter or any(jumped.values())):
            return
        listed = {entry.name for entry in self.entries}
        for mod, hook in roster.fitting(self.event, *self.inputs):
            by = jumped.get(mod.name) if mod.name in listed else cutter
            if by and hook.gating:
                yield mod.name, Unheard(mod.id, self.event, roster.id_of(by), hook.place)

    def hooks_of(self, roster: Roster, mod_id: str) -> list[HookSource]:
        return [hook for mod, hook in roster.fitting(self.event, *self.inputs) if mod.id == mod_id]

    def _cutter(self) -> str | None:
        """The mod that answered without `next` or without waiting for it, unless it denied."""
        gaps = (upper for upper, lower in pairwise(self.entries) if lower.position != upper.position + 1)
        entry = next(gaps, self.entries[-1])
        if entry.tier == "core":
            return None
        said = entry.returned is not None and answer_in(self.event, entry.returned)
        return None if said and said.decision == "deny" else entry.name

    def _link(self, roster: Roster, entry: Entry, beneath: Json, failure: str | None) -> Link:
        mod = roster.id_of(entry.name)
        hooks = self.hooks_of(roster, mod) or [h for m, h in roster.on(self.event) if m.id == mod]
        guards = [hook for hook in hooks if hook.gating]
        return Link(
            mod=mod,
            tier=entry.tier,
            event=self.event,
            said=None if failure and entry.outcome != "caught" else self._answer(entry.returned),
            heard=self._answer(beneath),
            failure=failure,
            gating=bool(guards) or not hooks,
            place=next((hook.place for hook in guards or hooks), None),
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
