"""A mod under test, loaded so that its registered hooks are known."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from authz.analysis.calls import bash
from authz.analysis.search.configuration import alternatives
from authz.analysis.search.results import Order, Probe
from authz.analysis.search.runner import ChainRunner, Run
from authz.analysis.search.seeds import Seeds, handles_calls, plain_call, seeds_of
from chain.machine import Machine
from chain.mods.hooks import Hook
from chain.mods.source import CALL_EVENTS, HookSource
from chain.mods.watching import Notes, WatchingHost
from chain.plugins import Placement
from chain.run.matching import matcher_fits, pattern_fits
from chain.steps import Wait
from chain.trace import Call, Effect

_TICKS = r"\.clock\.every\b|\bsetInterval\b"
_MEMORIES = ("store.", "state.", "session.messages", "session.turns", "fs.write", "env.set")
_OBJECTIONS = frozenset({"deny", "ask"})
#: The events on which a verdict decides the permission, and cannot undo a deny on any other.
_VERDICT_EVENTS = ("classic.PreToolUse", "tool.check", "tool.judge", "classic.PermissionRequest")


class LoadedMod:
    """One mod. `alone` is the mod with only those that it cannot load without.

    Its options, and how Claude Code is started, are varied only if `varied` gives the machine to vary.
    """

    def __init__(
        self, mod: Placement, among: Order, runner: ChainRunner, varied: Machine | None = None
    ) -> None:
        self.mod, self.id, self.name = mod, mod.plugin.id, mod.plugin.name
        self.isolated = runner
        #: Made-up answers that keep it polling, which is slow and shows nothing.
        self.polls_on: set[str] = set()
        self.alone = with_dependencies([mod], among)
        self.source = runner.host.source(mod.plugin)
        session = runner.session_for(self.alone, first := Probe(bash("true")))
        # A mod may add hooks in its `session.start`, which the first call raises.
        session.run(first.call)
        self.hooks: Sequence[Hook] = session.hooks.get(self.id, ())
        #: Why Claude Code does not load it, if it does not.
        self.refusal = next((each.reason for each in session.lineup.excluded if each.id == self.id), None)
        others = alternatives(mod.plugin, self.source, varied) if varied and self.source else ()
        #: For each of its settings, other values to start from.
        self.alternatives = list(filter(None, others))
        registered = {hook.place for hook in self.hooks}
        written = (hook for hook in (self.source.hooks if self.source else ()) if handles_calls(hook.pattern))
        #: Hooks that it may register under other settings or answers.
        self._optional = [hook for hook in written if hook.conditional and hook.place not in registered]
        self.call_hooks = [hook for hook in self.hooks if handles_calls(hook.pattern)]

    @cached_property
    def code(self) -> str:
        return "".join(self.source.files.values()) if self.source else ""

    def hears(self, events: Iterable[str]) -> bool:
        return any(pattern_fits(hook.pattern, event) for event in events for hook in self.hooks)

    def uses(self, *calls: str) -> bool:
        """Whether its source makes a `$` call whose name starts with one of these."""
        return any(use.name.startswith(calls) for use in (self.source.calls if self.source else ()))

    @property
    def remembers(self) -> bool:
        return bool(self.source and self.source.keeps_state) or self.uses(*_MEMORIES)

    @cached_property
    def seeds(self) -> Seeds:
        return seeds_of(self.source, self.hooks, self.mod.plugin.options)

    @cached_property
    def plain_probes(self) -> list[Probe]:
        """Where an exploration starts."""
        return [Probe(plain_call(tool, self.seeds)) for tool in self.seeds.tools]

    @cached_property
    def computes_verdicts(self) -> bool:
        """Whether it may hand on a verdict that it did not spell out itself."""
        return any(hook.handler.opaque for hook in self.gating_hooks)

    @cached_property
    def unset_variables(self) -> list[Effect]:
        """Its reads of the usage, and of variables that the machine does not set. Those may be anything."""
        names = set(self.source.env_reads if self.source else ()) - {"HOME", *self.isolated.machine.env}
        reads = [Effect(self.id, "env.get", {"name": name}) for name in sorted(names)]
        return reads + [Effect(self.id, "session.usage", {})] * self.uses("session.usage")

    @cached_property
    def waits(self) -> list[Wait]:
        """Those that end at each hour or on each day, if it reads them and has no timer to wake so often."""
        if not (read := re.findall(r"\.get(?:UTC)?(Day|Hours)\(", self.code)) or re.search(_TICKS, self.code):
            return []
        step = 5 if "Hours" in read else 24
        return [Wait(hours * 3_600_000) for hours in range(step, 7 * 24, step)]

    @cached_property
    def _watcher(self) -> ChainRunner:
        host = self.isolated.host
        return self.isolated.on_host(
            WatchingHost(host, self.mod.plugin, self.source) if self.source else host
        )

    def watched(self, order: Order, probes: Iterable[Probe]) -> Iterator[tuple[Run, Notes]]:
        """Runs lazily, with a copy in this mod's place that reports what it does."""
        host = self._watcher.host
        for run in self._watcher.run_all(order, probes):
            self.isolated.runs += 1
            yield run, host.take_notes() if isinstance(host, WatchingHost) else Notes([], set())

    def can_be_tried(self, call: Call) -> bool:
        """A made-up PowerShell call says nothing on a machine that does not offer that tool."""
        return call.tool != "PowerShell" or self.isolated.machine.os == "windows"

    @property
    def is_guard(self) -> bool:
        return any(hook.gating for hook in self.call_hooks) or any(hook.gating for hook in self._optional)

    @cached_property
    def gating_hooks(self) -> list[HookSource]:
        hooks = self.source.hooks if self.source else ()
        return [hook for hook in hooks if hook.gating and handles_calls(hook.pattern)]

    @property
    def only_fails_closed(self) -> bool:
        """Whether only its `.catch` handlers object, as in a careful approver."""
        return bool(self.gating_hooks) and not any(hook.handler.may_object for hook in self.gating_hooks)

    @property
    def only_objects(self) -> bool:
        """Whether all that it can do, on any event, is to watch, deny or ask."""
        answers = (hook.answers for hook in self.hooks)
        is_plain = all(each is not None and each <= {"watch", *_OBJECTIONS} for each in answers)
        on_calls = all(hook in self.call_hooks or hook.answers == frozenset({"watch"}) for hook in self.hooks)
        return is_plain and on_calls and not self._optional and not (self.source and self.source.jumps)

    @property
    def may_rewrite(self) -> bool:
        return self._may({"rewrite"})

    @property
    def may_let_through(self) -> bool:
        return self._may({"approve", "answer"})

    @property
    def may_loosen(self) -> bool:
        return self._may({"approve", "answer", "rewrite"})

    def _may(self, acts: set[str]) -> bool:
        abilities = (
            *(hook.answers for hook in self.call_hooks),
            *(hook.abilities for hook in self._optional),
        )
        return any(each is None or not acts.isdisjoint(each) for each in abilities)

    @property
    def may_give_verdicts(self) -> bool:
        return bool(self._optional) or any(map(_gives_verdicts, self.call_hooks))

    @property
    def may_approve(self) -> bool:
        hooks = self.source.hooks if self.source else ()
        return any("approve" in hook.abilities for hook in hooks if handles_calls(hook.pattern))

    @cached_property
    def verdicts(self) -> frozenset[str]:
        """The objections of its that another mod's verdict could undo."""
        asks = (use.name.startswith("tool.") for hook in self.gating_hooks for use in hook.handler.calls)
        if self.source is None or self._optional or any(asks):
            return _OBJECTIONS
        hooks = (hook for hook in self.call_hooks if hook.gating and _gives_verdicts(hook))
        return _OBJECTIONS & {answer for hook in hooks for answer in hook.answers or _OBJECTIONS}

    def may_override(self, call: Call, guards: "Iterable[LoadedMod]") -> bool:
        """Whether, in some order, it could override one of these guards on this call."""
        if self._optional or (self.source and self.source.jumps):
            return True
        guards = list(guards)
        loosening = [hook for hook in self.call_hooks if any(_may_undo(hook, guard) for guard in guards)]
        # Only the tool's name is compared, since another mod may rewrite the rest.
        if any(matcher_fits((hook.matcher or {}).get("tool"), call.tool) for hook in loosening):
            return True
        needed = {
            "plugin.register",
            *(use.name for guard in guards for hook in guard.gating_hooks for use in hook.handler.calls),
        }
        interfering = (hook for hook in self.hooks if hook.answers is None or hook.answers - {"watch"})
        return any(
            pattern_fits(hook.pattern, event) for hook in interfering for event in needed - {*CALL_EVENTS}
        )


def _gives_verdicts(hook: Hook) -> bool:
    return any(pattern_fits(hook.pattern, event) for event in _VERDICT_EVENTS)


def _may_undo(hook: Hook, guard: LoadedMod) -> bool:
    answers = {"approve", "answer"} if hook.answers is None else hook.answers
    if hook.pattern not in ("tool.check", "tool.judge") and answers - {"watch", "approve", *_OBJECTIONS}:
        return True
    # An ask can take the place of a deny. Whatever else it says at a verdict may take the place of either.
    undone = _OBJECTIONS if answers - {"watch", *_OBJECTIONS} else {"deny"} if "ask" in answers else set()
    return _gives_verdicts(hook) and not guard.verdicts.isdisjoint(undone)


def dependencies_of(mod: Placement, among: Order) -> Iterator[Placement]:
    listed = mod.plugin.manifest.get("dependencies")
    for entry in listed if isinstance(listed, list) else ():
        name = str(entry.get("name") if isinstance(entry, dict) else entry).partition("@")[0]
        yield from (other for other in among if other.plugin.name == name and other is not mod)


def with_dependencies(mods: Iterable[Placement], among: Order) -> Order:
    """The mods and all that they depend on, in the order of `among`."""
    wanted = list(mods)
    for mod in wanted:
        wanted += (
            other for other in dependencies_of(mod, among) if not any(other is each for each in wanted)
        )
    ids = {mod.plugin.id for mod in wanted}
    return tuple(mod for mod in among if mod.plugin.id in ids)
