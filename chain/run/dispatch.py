"""The middleware: each hook wraps the rest, a failed one is skipped, the outermost answer stands."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from chain.mods.api import Api
from chain.mods.hooks import Handler, Hook, HookError, RejectedError, UnanswerableError
from chain.mods.world import World
from chain.plugins import Placement
from chain.run.matching import matcher_fits, pattern_fits
from chain.run.record import Record, Step
from chain.run.shapes import next_input, shape_fault
from chain.trace import Json

CoreHandler = Callable[[Json], Json]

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

    def __init__(self, world: World, serve: Callable[[str, Json, Caller], Json]) -> None:
        self.world = world
        #: Carries out a mod's own `$.tool.call` or `$.tool.check`.
        self.serve = serve
        self._mods: Sequence[tuple[Placement, Sequence[Hook]]] = ()
        self._steps: dict[str, list[Step]] = {}

    def set_mods(self, mods: Sequence[tuple[Placement, Sequence[Hook]]]) -> None:
        """Replace the chain."""
        self._mods, self._steps = mods, {}

    def steps(self, event: str) -> list[Step]:
        """The hooks on an event, in the order that they are entered."""
        if (steps := self._steps.get(event)) is None:
            steps = self._steps[event] = []
            for placement, hooks in self._mods:
                rank = steps[-1].rank + 1 if steps else 0
                steps += (Step(placement, hook, rank) for hook in hooks if pattern_fits(hook.pattern, event))
        return steps

    def send(
        self, event: str, e: Json, core: CoreHandler, caller: Caller = ENGINE, record: Record | None = None
    ) -> Json:
        """Raise an event and give the outermost answer. `record` keeps each hook's part."""
        if not (steps := self.steps(event)):
            return core(e)
        return _Dispatch(self, event, steps, core, caller, record).enter(0, e, {}, [], None)


class _Dispatch(NamedTuple):
    """One dispatch of an event."""

    dispatcher: Dispatcher
    event: str
    steps: list[Step]
    core: CoreHandler
    caller: Caller
    record: Record | None

    def enter(self, at: int, e: Json, bypassed: Mapping[str, Step], trace: list[Json], entry: Json) -> Json:
        """Run the chain from step `at`. `trace` gains an entry for each mod; `entry` is the last mod's."""
        if at == len(self.steps):
            entry = self._add_entry(trace, self.steps[-1].rank + 1, "engine", "core", e)
            entry["returned"] = self.core(e)
            return entry["returned"]
        step = self.steps[at]
        first = at == 0 or self.steps[at - 1].rank != step.rank
        if first:
            entry = self._add_entry(trace, step.rank, step.name, step.tier, e)
        if (skipped_by := bypassed.get(step.tier)) and skipped_by.rank != step.rank:
            entry.update(outcome="skipped", reason=f"bypassed by {skipped_by.name}")
            if self.record:
                self.record.note_bypassed(self.event, step, e, skipped_by)
            return self.enter(at + 1, e, bypassed, trace, entry)
        if id(step.hook) in self.caller.busy or not matcher_fits(step.hook.matcher, e):
            result = self.enter(at + 1, e, bypassed, trace, entry)
        else:
            rest = _Next(self, at, e, bypassed, entry)
            try:
                result = self._run(step, e, rest, entry)
            finally:
                trace += rest.trace
        if first and entry["outcome"] != "skipped":
            entry["returned"] = result
        return result

    def _add_entry(self, trace: list[Json], index: int, plugin: str, tier: str, e: Json) -> Json:
        entry = {"index": index, "plugin": plugin, "tier": tier, "event": self.event, "received": e}
        trace.append(entry := {**entry, "outcome": "returned", "ms": 0})
        return entry

    def _run(self, step: Step, e: Json, rest: "_Next", entry: Json) -> Json:
        slot = self.record.enter_hook(self.event, step) if self.record else 0
        result, failure = None, None
        try:
            result, failure = self._attempt(step, step.hook.handler, e, rest)
            if failure and step.hook.catch:
                rest.error = {"kind": failure.kind, "message": str(failure)}
                result, _ = self._attempt(step, step.hook.catch, e, rest)
        except UnanswerableError as error:
            if self.record is None:
                raise
            # The inner hooks still run, as if this one were absent.
            self.record.note_unknown(step, str(error))
        if result is not None and self.event in _VERDICT_EVENTS:
            result = _with_asker(result, rest.result, step.name)
        if failure:
            entry["outcome"] = _outcome_of(failure, caught=result is not None, called=rest.called)
        if self.record:
            self.record.leave_hook(slot, self.event, step, e, result, rest, failure)
            if result is not None and not rest.called:
                self.record.note_short_circuit(self.event, step, e, result, self.steps[rest.at + 1 :])
        return rest.replay(e) if result is None else result

    def _attempt(self, step: Step, handler: Handler, e: Json, rest: "_Next") -> tuple[Json, HookError | None]:
        def send(event: str, e: Json, core: CoreHandler | None) -> Json:
            caller = Caller(step.name, step.tier, step.mod, self.caller.busy | {id(step.hook)})
            if core is None:
                return self.dispatcher.serve(event, e, caller)
            return self.dispatcher.send(event, e, core, caller)

        try:
            result = handler(Api(self.dispatcher.world, step.placement.plugin, send), e, rest)
        except HookError as failure:
            return None, failure
        if fault := shape_fault(self.event, result):
            return None, HookError("throw", f"answered in the wrong shape ({fault})")
        return result, None


class _Next:
    """The rest of the chain, as one hook gets it."""

    __slots__ = (
        *("_bypassed", "_entry", "_dispatch", "_received", "_rejection"),
        *("at", "called", "error", "event", "origin", "passed", "result", "trace"),
    )

    def __init__(self, run: _Dispatch, at: int, e: Json, bypassed: Mapping[str, Step], entry: Json) -> None:
        self._dispatch, self._received, self._bypassed, self._entry = run, e, bypassed, entry
        self._rejection: RejectedError | None = None
        self.at = at
        self.event = run.event
        self.origin: Mapping[str, str] = {"plugin": run.caller.plugin, "tier": run.caller.tier}
        self.error: Mapping[str, str] | None = None
        self.called = False
        self.trace: list[Json] = []
        self.passed: Json = None
        self.result: Json = None

    def __call__(self, e: Json = None) -> Json:
        return self._continue(e, self._bypassed)

    def to(self, e: Json, tier: str) -> Json:
        step = self._dispatch.steps[self.at]
        if fault := jump_error(step.tier, tier):
            raise RejectedError(fault)
        skipped = _TIERS[_TIERS.index(step.tier) + 1 : _TIERS.index(tier)]
        if tier == "user" and not self._bypassed:
            skipped = ("prepend",)
        return self._continue(e, {**dict.fromkeys(skipped, step), **self._bypassed})

    def replay(self, e: Json) -> Json:
        """What the last `next` settled to; if there was none, the chain beneath runs now."""
        if self._rejection:
            raise self._rejection
        return self.result if self.called else self._descend(e, self._bypassed)

    def _continue(self, e: Json, bypassed: Mapping[str, Step]) -> Json:
        if self.error and self.called:
            return self.replay(e)
        try:
            passed = next_input(self.event, self._received, e)
        except ValueError as error:
            raise RejectedError(str(error)) from None
        return self._descend(passed, bypassed)

    def _descend(self, e: Json, bypassed: Mapping[str, Step]) -> Json:
        self.called, self.passed, self.trace, self._rejection = True, e, [], None
        try:
            self.result = self._dispatch.enter(self.at + 1, e, bypassed, self.trace, self._entry)
        except RejectedError as rejection:
            self._rejection = rejection
            raise
        return self.result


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
