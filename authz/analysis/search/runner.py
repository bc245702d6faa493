"""Runs calls through any order of mods on one machine."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from authz.analysis.search.configuration import started_with, with_options
from authz.analysis.search.results import Order, Probe, name_of
from authz.analysis.search.seeds import key_of
from authz.analysis.search.stubs import QUIET, PacedStubs
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.source import ModSource
from chain.mods.stubs import Stub, Stubs
from chain.plugins import SEC_DEFAULT, Lineup, Plugin
from chain.plugins.lineup import line_up
from chain.run.session import Session
from chain.settings import Settings
from chain.settings.layers import load_settings
from chain.trace import Call, Effect, Trace

#: No earlier call changes what these give.
_WITHOUT_MEMORY = (
    *("process.", "http.", "model.complete", "model.classify", "mcp.call", "ui.", "env.get", "settings.read"),
    *("session.cwd", "session.id", "session.root", "tool.check"),
)


class Run(NamedTuple):
    probe: Probe
    trace: Trace
    lineup: Lineup
    #: The mods' `$` calls as the session started.
    at_start: Sequence[Effect] = ()


class ChainRunner:
    """The machine's own mods are left out, but for sec-default. A person who is asked says yes."""

    def __init__(
        self,
        name: str,
        machine: Machine,
        host: Host,
        *,
        settings: Settings | None = None,
        lineup: Lineup | None = None,
        stubs: Iterable[Stub] = (),
    ) -> None:
        self.name, self.machine, self.host, self.stubs = name, machine, host, tuple(stubs)
        self.settings = settings or load_settings(machine)
        self.lineup = lineup or line_up(machine, self.settings)
        self.runs = 0
        self._lasting: dict[object, Session] = {}
        self._finals: dict[str, dict[str, Call | None]] = {}
        self._paced = WeakKeyDictionary[Session, PacedStubs]()

    def isolated(self) -> "ChainRunner":
        """A machine with no settings at all, so that only the guard decides."""
        empty = Machine.describe(empty=True, system=self.machine.os, version=self.machine.version)
        machine = empty._replace(home=self.machine.home, project=self.machine.project, env=self.machine.env)
        machine = machine._replace(mod_files=self.machine.mod_files)
        return ChainRunner("unmanaged", machine, self.host, stubs=self.stubs)

    def on_host(self, host: Host) -> "ChainRunner":
        return ChainRunner(
            self.name, self.machine, host, settings=self.settings, lineup=self.lineup, stubs=self.stubs
        )

    def session(
        self,
        order: Order,
        stubs: Iterable[Stub] | Stubs,
        changes: Sequence[Stub] = (),
        *,
        retries: bool = False,
    ) -> Session:
        """A fresh session of these mods, in which only these stubs answer `$` calls."""
        mods, machine = (
            self.with_sec_default(with_options(order, changes)),
            started_with(self.machine, changes),
        )
        answers = stubs if isinstance(stubs, Stubs) else Stubs(stubs)
        return Session(
            machine,
            settings=self.settings,
            lineup=self.lineup,
            mods=mods,
            stubs=answers,
            host=self.host,
            retries=retries,
        )

    def session_for(self, order: Order, probe: Probe) -> Session:
        """A fresh session, with the probe's stubs in force and its earlier steps taken."""
        stubs = PacedStubs((*filter(None, [probe.fault]), *self.stubs, *probe.answers, *QUIET))
        # A probe's steps suit the guard and its rival. A third mod that refuses them protects nothing.
        session = self.session(order, stubs, probe.settings, retries=len(order) > 2)
        self._paced[session] = stubs
        for step in probe.before:
            session.take(step, approves=True)
        return session

    def run(self, order: Order, probe: Probe) -> Run:
        return next(self.run_all(order, [probe]))

    def run_all(self, order: Order, probes: Iterable[Probe]) -> Iterator[Run]:
        """Runs lazily. Probes that differ only in their call share a session, and so the mods' state."""
        sessions, lasting = dict[str, Session](), self._lasting_key(order)
        for probe in probes:
            if is_lasting := not (probe.before or probe.fault or probe.settings) and lasting is not None:
                session = self._lasting.pop(lasting, None) or self.session_for(order, probe)
                self._paced[session].stubs = (*self.stubs, *probe.answers, *QUIET)
            elif (setup := repr(probe[1:])) not in sessions or probe.before:
                session = sessions[setup] = self.session_for(order, probe)
            else:
                session = sessions[setup]
            self.runs += 1
            self._paced[session].repeats.clear()
            folder = session.permissions.cwd
            trace = session.run(probe.call, approves=True)
            is_unchanged = session.permissions.cwd == folder and not any(link.failure for link in trace.links)
            if is_lasting and is_unchanged and not trace.unknowns:
                self._lasting[lasting] = session
            yield Run(probe, trace, session.lineup, session.world.effects)

    def _lasting_key(self, order: Order) -> object:
        """Names mods that can remember nothing, so that one session serves for every fresh one. Else None."""
        sources = [self.host.source(mod.plugin) for mod in order]
        if self.settings.is_managed or not all(each and _is_forgetful(each) for each in sources):
            return None
        return _identity(order)

    def traces(self, order: Order, calls: Iterable[Call]) -> Iterator[Trace]:
        """Runs the calls lazily, in one session."""
        return (run.trace for run in self.run_all(order, map(Probe, calls)))

    def rewrites(self, order: Order, calls: Iterable[Call]) -> list[tuple[Call, Call]]:
        """Each call that these mods change, and what it becomes. Many guards ask about the same calls."""
        finals, by_key = self._finals.setdefault(_identity(order), {}), {key_of(call): call for call in calls}
        new = [key for key in by_key if key not in finals]
        traces = self.traces(order, (by_key[key] for key in new))
        finals.update(
            (key, trace.final if trace.final != trace.call else None)
            for key, trace in zip(new, traces, strict=True)
        )
        return [(call, final) for key, call in by_key.items() if (final := finals[key])]

    def is_stubbed(self, effect: Effect) -> bool:
        """Whether the user, and not the kit, supplied the answer."""
        return (
            Stubs(self.stubs).find(Plugin(effect.mod, name_of(effect.mod)), effect.name, effect.input)
            is not None
        )

    def with_sec_default(self, order: Order) -> Order:
        """The order with sec-default in it, behind only those mods that the machine puts ahead of it."""
        own = [mod.plugin.id for mod in self.lineup.mods]
        if SEC_DEFAULT not in own:
            return order
        ahead = own[: own.index(SEC_DEFAULT)]
        first = tuple(mod for mod in order if mod.plugin.id in ahead)
        return (*first, self.lineup.mods[len(ahead)], *(mod for mod in order if mod.plugin.id not in ahead))


def _identity(order: Order) -> str:
    return repr([(mod.plugin.id, mod.plugin.root, mod.plugin.options, mod.tier) for mod in order])


def _is_forgetful(source: ModSource) -> bool:
    return not source.keeps_state and all(use.name.startswith(_WITHOUT_MEMORY) for use in source.calls)
