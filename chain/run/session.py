"""A Claude Code session, modelled: mods are loaded once and keep their state from call to call."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Self

from chain.machine import Machine
from chain.mods.hooks import Hook
from chain.mods.host import Hooks, Host
from chain.mods.registry import Registry
from chain.mods.source import ModSource
from chain.mods.stubs import Stubs
from chain.mods.timing import BETWEEN_CALLS_MS
from chain.mods.world import World
from chain.permissions import Permissions
from chain.plugins import Lineup, Placement
from chain.plugins.lineup import line_up
from chain.run.admission import Admission, Loaded
from chain.run.call_run import CallRun, Engine
from chain.run.conversation import Conversation, Reply
from chain.run.dispatch import Caller, Dispatcher
from chain.run.early_run import EarlyRun
from chain.run.mod_calls import check_only, run_mod_call
from chain.run.record import Record, Unknown
from chain.run.refusals import Refusal
from chain.run.sec_default_hooks import sec_default_hooks
from chain.run.settings_hooks import SettingsHooks
from chain.sec_default import SEC_DEFAULT, SEC_DEFAULT_NAME
from chain.settings import Settings
from chain.settings.layers import load_settings
from chain.steps import Finished, Prompt, Step, Wait
from chain.trace import Call, Json, Ruling, Trace

#: Python frames that one hook adds to the stack while the hooks beneath it run.
_FRAMES_PER_HOOK = 24


class Session:
    """Claude Code on one machine. Use it as a context manager, since it may start a process for mods.

    `mods` stands in for the machine's own order, and `stubs` answers mods' process, file, network
    and model calls. Settings hooks run only with `run_hooks`. Sessions on one machine can share
    their `host`, and the `settings` and `lineup` that were read from its files. With `retries`, a
    refused prompt or subagent stops later calls only if the mod would refuse every other one too.
    """

    def __init__(
        self,
        machine: Machine,
        *,
        settings: Settings | None = None,
        lineup: Lineup | None = None,
        mods: Sequence[Placement] | None = None,
        stubs: Stubs | None = None,
        run_hooks: bool = False,
        host: Host | None = None,
        retries: bool = False,
    ) -> None:
        self.machine = machine
        self.settings = settings or load_settings(machine)
        #: The mods that loaded, outermost first, and why the others did not.
        self.lineup: Lineup = lineup or line_up(machine, self.settings)
        #: Each loaded mod's hooks, by its id.
        self.hooks: dict[str, tuple[Hook, ...]] = {}
        self._loaded: dict[int, Loaded] = {}
        self.world = World(machine, self.settings, stubs)
        self.permissions = Permissions(machine, self.settings)
        self.world.cwd = lambda: self.permissions.cwd
        self._host, self._owns_host = host or Host(), host is None
        is_managed = self.settings.is_managed or machine.team_login
        dispatcher = Dispatcher(self.world, self._serve, machine.version, is_managed)

        self._engine = Engine(
            machine,
            self.permissions,
            SettingsHooks(
                machine, self.permissions, (*self.settings.hooks, *self.lineup.hooks), run=run_hooks
            ),
            dispatcher,
            EarlyRun(self._is_allowed_without_users),
            Conversation(machine, self.permissions, dispatcher, retries=retries),
        )
        self.world.unknown.footprint_of = self._host.footprint
        self._is_started = False
        self._calls = 0
        try:
            self._load(self.lineup.mods if mods is None else mods)
        except BaseException:
            self.close()
            raise

    def run(self, call: Call | Finished, *, approves: bool = False) -> Trace:
        """What Claude Code does with a call. With `approves`, a person who is asked says yes."""
        step, approves = (call, True) if isinstance(call, Finished) else (Finished(call), approves)
        if not self.lineup.starts:
            refusal = Ruling("mode", "refused start", "deny", self.lineup.refusal or "")
            return Trace(step.call, step.call, "stops", rulings=(refusal,), approver=self.machine.approver)
        self._start()
        self._calls += 1
        use = self._engine.conversation.request(step.call, f"toolu_{self._calls:04}")
        self.world.clock.now += BETWEEN_CALLS_MS
        if isinstance(use, Refusal):
            return self._never_made(step.call, use)
        effects_before = len(self.world.effects)
        record = Record()
        for mod, cause in self.world.unknown.missing_hooks().items():
            record.unknowns.append(Unknown(f"{mod} may have more hooks: {cause}", effect=cause.effect))
        record.unknowns += map(Unknown, self.lineup.unknowns)
        running = CallRun(self._engine, record, step._replace(call=use.call), use.id, approves=approves)
        trace = running.run()
        if use.call != step.call:
            trace = trace._replace(call=step.call, final=trace.final._replace(agent=step.call.agent))
        self._engine.conversation.finish(use, running.result)
        if effects := tuple(self.world.effects[effects_before:]):
            del self.world.effects[effects_before:]
            return trace._replace(effects=effects)
        return trace

    def submit(self, text: str) -> Reply:
        """The person sends a prompt or a slash command, which ends the turn before it."""
        self._start()
        return self._engine.conversation.submit(text)

    def wait(self, ms: float) -> None:
        """Let time pass, and the mods' timers fire."""
        self._start()
        self.world.clock.advance(ms)

    def take(self, step: Step, *, approves: bool = False) -> Trace | None:
        """Take a step of any kind. A call gives its trace."""
        if isinstance(step, Prompt):
            self.submit(step.text)
        elif isinstance(step, Wait):
            self.wait(step.ms)
        else:
            return self.run(step, approves=approves)
        return None

    def close(self) -> None:
        if self._owns_host:
            self._host.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _load(self, mods: Sequence[Placement]) -> None:
        if not self.lineup.starts:
            return
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + 4 * _FRAMES_PER_HOOK * len(mods)))
        version = self.machine.version
        admission = Admission(self._host, self._engine.dispatcher, version)
        admission.admit(mods, lambda: sec_default_hooks(version, self.settings, self._engine.early_run))
        self._loaded = admission.loaded
        self.hooks = {placement.plugin.id: hooks for placement, hooks in self._loaded.values()}
        self.lineup = self.lineup._replace(
            mods=tuple(placement for placement, _ in self._loaded.values()),
            excluded=(*self.lineup.excluded, *admission.excluded),
            unknowns=(*self.lineup.unknowns, *admission.unknowns),
        )

    def _start(self) -> None:
        if self._is_started:
            return
        self._is_started = True
        plugins = (mod.plugin for mod in self.lineup.mods if mod.plugin.id != SEC_DEFAULT)
        if not any(_may_read_messages(self._host.source(plugin)) for plugin in plugins):
            self.world.history.keep_no_messages()
        # A hook that is added during `session.start` counts at once. None can be added later.
        registries = {
            at: hooks.registry for at, (_, hooks) in self._loaded.items() if isinstance(hooks, Hooks)
        }
        for position, registry in registries.items():
            registry.on_change = partial(self._take_hooks, position, registry)
        self._engine.conversation.start()
        for registry in registries.values():
            registry.on_change = lambda: None

    def _take_hooks(self, position: int, registry: Registry) -> None:
        mod, _ = self._loaded[position]
        self.hooks[mod.plugin.id] = hooks = tuple(registry.hooks)
        self._engine.dispatcher.place(position, mod, hooks)

    def _never_made(self, call: Call, refusal: Refusal) -> Trace:
        return Trace(
            call,
            call,
            "unknown" if refusal.unknowns else "stops",
            (refusal.link,),
            unknowns=tuple(dict.fromkeys(unknown.text for unknown in refusal.unknowns)),
            unanswered=tuple(filter(None, (unknown.effect for unknown in refusal.unknowns))),
            approver=self.machine.approver,
            mode=self.permissions.mode,
        )

    def _serve(self, event: str, e: Json, caller: Caller) -> Json:
        if event == "tool.check":
            return check_only(self._engine, Call(e["tool"], e.get("input") or {}), caller)
        return run_mod_call(self._engine, e, caller)

    def _is_allowed_without_users(self, call: Call) -> bool:
        users = (mod.plugin.id for mod in self.lineup.mods if mod.tier == "user")
        left_out = frozenset(id(hook) for mod in users for hook in self.hooks[mod])
        verdict = check_only(self._engine, call, Caller(SEC_DEFAULT_NAME, "prepend", SEC_DEFAULT, left_out))
        return bool(verdict["decision"] == "allow")


def _may_read_messages(source: ModSource | None) -> bool:
    return source is None or any("messages" in text for text in source.files.values())
