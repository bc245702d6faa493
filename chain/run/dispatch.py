"""The middleware: each hook wraps the rest, a failed one is skipped, the outermost answer stands."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from chain.mods.api import Api
from chain.mods.hooks import Hook, HookError, RejectedError, UnanswerableError
from chain.mods.world import World
from chain.plugins import Placement
from chain.run.matching import matcher_fits, pattern_fits
from chain.run.record import Record, Step
from chain.run.refusals import answer_fault
from chain.run.shapes import next_input, shape_fault
from chain.trace import ORGANIZATION_TIERS, Json
from chain.versions import Since, Version

CoreHandler = Callable[[Json], Json]
#: The tiers that a `next.to` skips, each with the hook that called it.
Bypassed = Mapping[str, Step]

_TIERS = ("prepend", "user", "append", "builtin", "core")
_VERDICT_EVENTS = ("tool.check", "tool.judge")


class Caller(NamedTuple):
    """Who raised an event. Its `busy` hooks wait on a `$` call, and do not hear what that call raises."""

    plugin: str
    tier: str
    id: str | None = None
    busy: frozenset[int] = frozenset()


ENGINE = Caller("engine", "core")


class Dispatcher:
    """The loaded mods of one session, outermost first."""

    def __init__(
        self, world: World, serve: Callable[[str, Json, Caller], Json], version: Version, is_managed: bool
    ) -> None:
        self.world = world
        self._is_managed = is_managed
        self._hides_organizations_calls = is_managed and version >= Since.USERS_MISS_ORGANIZATION_CALLS
        #: Carries out a mod's own `$.tool.call` or `$.tool.check`.
        self.serve = serve
        self._mods: dict[int, tuple[Placement, Sequence[Hook]]] = {}
        self._steps: dict[str, list[Step]] = {}

    def place(self, position: int, mod: Placement, hooks: Sequence[Hook]) -> None:
        """Put a mod in the chain, or give one that is there more hooks. Lower positions are outer."""
        self._mods[position] = mod, hooks
        for event in [event for event in self._steps if any(pattern_fits(h.pattern, event) for h in hooks)]:
            del self._steps[event]

    def steps(self, event: str) -> list[Step]:
        """The hooks on an event, in the order that they are entered."""
        if (steps := self._steps.get(event)) is None:
            steps = self._steps[event] = []
            for placement, hooks in map(self._mods.__getitem__, sorted(self._mods)):
                rank = steps[-1].rank + 1 if steps else 0
                is_organizations = self._is_managed and placement.tier in ORGANIZATION_TIERS
                fitting = (hook for hook in hooks if pattern_fits(hook.pattern, event))
                steps += (Step(placement, hook, rank, is_organizations) for hook in fitting)
        return steps

    def send(
        self, event: str, e: Json, core: CoreHandler, caller: Caller = ENGINE, record: Record | None = None
    ) -> Json:
        """Raise an event and give the outermost answer. `record` keeps each hook's part."""
        steps = self.steps(event)
        if self._hides_organizations_calls and caller.tier in ORGANIZATION_TIERS:
            steps = _without_users(steps)
        if not steps:
            return core(e)
        return _Dispatch(self, event, steps, core, caller, record).enter(0, e, {}, [])


class _Dispatch(NamedTuple):
    """One dispatch of an event."""

    dispatcher: Dispatcher
    event: str
    steps: list[Step]
    core: CoreHandler
    caller: Caller
    record: Record | None

    def enter(self, at: int, e: Json, bypassed: Bypassed, trace: list[Json]) -> Json:
        """Run the chain from the mod whose first step is `at`. `trace` gains an entry for each mod."""
        if at == len(self.steps):
            entry = self._add_entry(trace, self.steps[-1].rank + 1, "engine", "core", e)
            entry["returned"] = self.core(e)
            return entry["returned"]
        step, end = self.steps[at], at + 1
        while end < len(self.steps) and self.steps[end].rank == step.rank:
            end += 1
        entry = self._add_entry(trace, step.rank, step.name, step.tier, e)
        if skipped_by := bypassed.get(step.tier):
            entry.update(outcome="skipped", reason=f"bypassed by {skipped_by.name}")
            if self.record:
                self.record.note_bypassed(self.event, self.steps[at:end], e, skipped_by)
            return self.enter(end, e, bypassed, trace)
        mod = _ModRun(self, self.steps[at:end], end)
        try:
            return mod.run(e, bypassed, entry)
        finally:
            trace += mod.trace

    def _add_entry(self, trace: list[Json], index: int, plugin: str, tier: str, e: Json) -> Json:
        entry = {"index": index, "plugin": plugin, "tier": tier, "event": self.event, "received": e}
        entry |= {"outcome": "returned", "ms": 0}
        trace.append(entry)
        return entry


class _ModRun:
    """One mod's part in a dispatch.

    Its hooks nest like plain functions, and the engine sees them as one. If a failure gets out of them, the
    first `.catch` that fits answers for the mod, or else the whole mod is skipped.
    """

    def __init__(self, dispatch: _Dispatch, steps: Sequence[Step], end: int) -> None:
        self.dispatch, self._end = dispatch, end
        self._steps = [step for step in steps if id(step.hook) not in dispatch.caller.busy]
        #: Whether the call has left the mod, with what the mods beneath made of it.
        self.called = False
        self.trace: list[Json] = []
        self._result: Json = None
        self._rejection: RejectedError | None = None
        #: What a `.catch` handler is told.
        self.error: Mapping[str, str] | None = None
        self._failed: tuple[Step, HookError] | None = None
        self._outermost: tuple[int, Step, _Next] | None = None

    def run(self, e: Json, bypassed: Bypassed, entry: Json) -> Json:
        event, record = self.dispatch.event, self.dispatch.record
        fitting = [step for step in self._steps if matcher_fits(step.hook.matcher, e)]
        if not fitting:
            entry["returned"] = self._leave(e, bypassed)
            return entry["returned"]
        result, failure = self._attempt(self._steps, e, bypassed)
        if failure:
            self.error = {"kind": failure.kind, "message": str(failure)}
            if rescuers := [step for step in fitting if step.hook.catch]:
                result, _ = self._attempt(rescuers[:1], e, bypassed)
            entry["outcome"] = _outcome_of(failure, caught=result is not None, called=self.called)
        if result is not None and result is not self._result and event in _VERDICT_EVENTS:
            result = _with_asker(result, self._result, fitting[0].name)
        if record and self._outermost:
            slot, step, rest = self._outermost
            if failure:
                hook = (self._failed[0] if self._failed else step).hook
                step = step._replace(hook=hook._replace(gating=any(each.hook.gating for each in fitting)))
                rest.result = self._result
            record.leave_hook(slot, event, step, e, result, rest, failure)
        if record and result is not None and not self.called:
            record.note_short_circuit(event, fitting[0], e, result, self.dispatch.steps[self._end :])
        if result is None:
            result = self._replay() if self.called else self._leave(e, bypassed)
        if entry["outcome"] != "skipped":
            entry["returned"] = result
        return result

    def descend(self, steps: Sequence[Step], e: Json, bypassed: Bypassed) -> Json:
        """Run the first of these hooks that fits, or else the mods beneath. Raises HookError."""
        for at, step in enumerate(steps):
            if self.error or matcher_fits(step.hook.matcher, e):
                return self._run_hook(step, e, _Next(self, step, steps[at + 1 :], e, bypassed))
        return self._replay() if self.error and self.called else self._leave(e, bypassed)

    def _attempt(self, steps: Sequence[Step], e: Json, bypassed: Bypassed) -> tuple[Json, HookError | None]:
        try:
            result = self.descend(steps, e, bypassed)
        except HookError as failure:
            # An outer hook that lets an inner one's failure through adds nothing to it.
            is_same = self._failed and str(self._failed[1]) in str(failure)
            return None, self._failed[1] if self._failed and is_same else failure
        event = self.dispatch.event
        if fault := shape_fault(event, result) or answer_fault(event, e, result, self._result):
            return None, HookError("throw", f"answered in the wrong shape ({fault})")
        return result, None

    def _run_hook(self, step: Step, e: Json, rest: "_Next") -> Json:
        dispatcher, event, _, _, caller, record = self.dispatch

        def send(event: str, e: Json, core: CoreHandler | None) -> Json:
            own = Caller(step.name, step.tier, step.mod, caller.busy | {id(step.hook)})
            return dispatcher.serve(event, e, own) if core is None else dispatcher.send(event, e, core, own)

        slot = record.enter_hook(event, step) if record and not self.error else None
        is_inner = self._outermost is not None
        if slot is not None and not is_inner:
            self._outermost = slot, step, rest
        handler = step.hook.catch if self.error and step.hook.catch else step.hook.handler
        plugin, unknown = step.placement.plugin, dispatcher.world.unknown
        cause, result = unknown.enter(plugin, step.hook), None
        try:
            result = handler(Api(dispatcher.world, plugin, send), e, rest)
        except HookError as failure:
            self._failed = self._failed or (step, failure)
            raise
        except UnanswerableError as error:
            unknown.cut_short(plugin, step.hook, error)
            if record is None:
                raise
            # The inner hooks still run, as if this one were absent.
            record.note_unknown(step, error)
            self._outermost = self._outermost if is_inner else None
            return rest.result if rest.passed is not None else rest.descend(e)
        finally:
            if cause and record:
                record.note_unknown(step, cause, has_decided=result is not None and result is not rest.result)
        if record and slot is not None and is_inner and not shape_fault(event, result):
            record.leave_hook(slot, event, step, e, result, rest, None)
        return result

    def _leave(self, e: Json, bypassed: Bypassed) -> Json:
        self.called, self.trace, self._rejection = True, [], None
        try:
            self._result = self.dispatch.enter(self._end, e, bypassed, self.trace)
        except RejectedError as rejection:
            self._rejection = rejection
            raise
        return self._result

    def _replay(self) -> Json:
        if self._rejection:
            raise self._rejection
        return self._result


class _Next:
    """The rest of the chain, as one hook gets it. `inner` are the hooks of its own mod that follow it."""

    def __init__(self, mod: _ModRun, step: Step, inner: Sequence[Step], e: Json, bypassed: Bypassed) -> None:
        self._mod, self._step, self._inner, self._received, self._bypassed = mod, step, inner, e, bypassed
        caller = mod.dispatch.caller
        self.event = mod.dispatch.event
        self.origin: Mapping[str, str] = {"plugin": caller.plugin, "tier": caller.tier}
        self.error = mod.error
        self.called = bool(mod.error) and mod.called
        self.passed: Json = None
        self.result: Json = None

    @property
    def trace(self) -> Sequence[Json]:
        return self._mod.trace

    def __call__(self, e: Json = None) -> Json:
        return self._continue(e, self._bypassed)

    def to(self, e: Json, tier: str) -> Json:
        step = self._step
        if fault := jump_error(step.tier, tier):
            raise RejectedError(fault)
        skipped = _TIERS[_TIERS.index(step.tier) + 1 : _TIERS.index(tier)]
        if tier == "user" and not self._bypassed:
            skipped = ("prepend",)
        return self._continue(e, {**dict.fromkeys(skipped, step), **self._bypassed})

    def descend(self, e: Json, bypassed: Bypassed | None = None) -> Json:
        self.called, self.passed = True, e
        self.result = self._mod.descend(self._inner, e, bypassed or self._bypassed)
        return self.result

    def _continue(self, e: Json, bypassed: Bypassed) -> Json:
        try:
            is_replay = self.error and self._mod.called
            passed = self._received if is_replay else next_input(self.event, self._received, e)
        except ValueError as error:
            raise RejectedError(str(error)) from None
        try:
            return self.descend(passed, bypassed)
        except HookError as failure:
            raise RejectedError(str(failure)) from None


def _without_users(steps: list[Step]) -> list[Step]:
    kept = [step for step in steps if step.tier != "user"]
    ranks = sorted({step.rank for step in kept})
    return [step._replace(rank=ranks.index(step.rank)) for step in kept]


def jump_error(own_tier: str, target: str) -> str | None:
    """Why a mod in one tier may not use `next.to` with this target, if it may not."""
    targets = {"prepend": _TIERS[1:], "append": ("core",)}.get(own_tier)
    if targets is None:
        return f"`next.to` is only for prepended and appended mods, and this one is in the {own_tier} tier"
    if target not in targets:
        return f"`next.to` from the {own_tier} tier can name {', '.join(targets)}, but not `{target}`"
    return None


def _with_asker(verdict: Json, heard: Json, plugin: str) -> Json:
    """Set `plugin` on an ask as the engine does: to this hook's mod, unless it passes an ask up."""
    if verdict == heard:
        return verdict
    unsigned = {key: value for key, value in verdict.items() if key != "plugin"}
    if verdict["decision"] != "ask":
        return unsigned
    if heard and heard["decision"] == "ask" and heard.get("reason") == verdict.get("reason"):
        return {**unsigned, "plugin": heard["plugin"]} if "plugin" in heard else unsigned
    return {**unsigned, "plugin": plugin}


def _outcome_of(failure: HookError, *, caught: bool, called: bool) -> str:
    if caught:
        return "caught"
    if failure.kind == "timeout":
        return "expired"
    return "kept" if called else "skipped"
