"""The replicas of a session's guards, and what the seat must relay to keep them in step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from authz.agents.claude import events
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.replicas.instance import Run
from authz.agents.claude.replicas.replica import Replica, SharedState
from authz.agents.claude.roster import Hooked, Member, Roster, may_rewrite
from chain.mods.source import CALL_EVENTS
from chain.mods.source.events import RUNNING_EVENTS
from chain.mods.source.influence import influences_guards
from chain.run import results

if TYPE_CHECKING:
    from authz.agents.claude.messages import Answer, Heard


class Pool:
    """`has_missed_events` says that the session began before this authorizer did."""

    def __init__(self, deps: Dependencies, roster: Roster, *, has_missed_events: bool) -> None:
        self._deps, self._roster = deps, roster
        self._replicas: dict[str, Replica] = {}
        #: The events for which the seat added a hook as the session started. None until then.
        self.relayed: list[str] | None = None
        self._has_missed_events = has_missed_events
        self.shared = SharedState(deps.machine.env)
        self._inherited = dict(roster.members)

    def get(self, name: str) -> Replica | None:
        return self._replicas.get(name)

    def refresh(self) -> None:
        """Give a replica to each mod that needs one. A mod that has loaded again gets a new one."""
        hooked = [each for event in CALL_EVENTS for each in self._roster.on(event) if each.hook.gating]
        guards = {
            mod.name: mod for mod, _ in (*hooked, *_rewriters_above_guards(self._roster.on("tool.call")))
        }
        kept = {name: each for name, each in self._replicas.items() if guards.get(name) is each.mod}
        made = ((name, kept.get(name) or self._new(mod)) for name, mod in guards.items())
        self._replicas = {name: replica for name, replica in made if replica}

    @property
    def callers(self) -> list[str]:
        """The mods whose `$` answers are wanted."""
        return list(self._replicas)

    @property
    def listeners(self) -> list[str]:
        """The mods whose every event is wanted."""
        return [name for name, replica in self._replicas.items() if replica.keeps_state]

    @property
    def readers(self) -> list[str]:
        """Those of them that need a tool's whole result."""
        return [name for name in self.listeners if self._replicas[name].reads_results]

    @property
    def events(self) -> list[str]:
        return sorted({event for replica in self._replicas.values() for event in _events_for(replica)})

    def observe(self, answer: Answer) -> None:
        if replica := self.get(answer["mod"]):
            replica.answers.observe(answer)

    def set_variable(self, name: str, value: str | None) -> None:
        if value is None:
            self.shared.env.pop(name, None)
        else:
            self.shared.env[name] = value

    def follow(self, report: Heard, started: dict[tuple[str, str], Run]) -> None:
        """`started` holds a call's runs by event and mod. Those that wait for this result are resumed."""
        event = report["event"]
        for each in report["mods"]:
            if not (replica := self.get(each["plugin"])):
                continue
            replica.catch_up(report["now"])
            beneath = each["beneath"]
            if event in RUNNING_EVENTS and not replica.reads_results and "deny" not in beneath:
                beneath = {**results.ran(""), **beneath}
            if each.get("skipped"):
                if replica.has_classic_guard and event not in CALL_EVENTS:
                    replica.follow(event, each["e"], report["origin"], report["since"], {}, "unheard")
            elif (run := started.get((event, replica.mod.name))) and run.beneath is None:
                replica.resume(run, beneath)
            else:
                started[event, replica.mod.name] = replica.follow(
                    event, each["e"], report["origin"], report["since"], beneath
                )

    def lose_step(self, name: str) -> None:
        if (replica := self.get(name)) and replica.keeps_state:
            replica.is_in_step = False

    def finish(self, started: dict[tuple[str, str], Run], *, is_last: bool) -> None:
        """A call has ended. A guard that was skipped heard no result, so its replica gets an empty one."""
        for (_, name), run in started.items():
            if run.beneath is None and (replica := self.get(name)):
                replica.resume(run, results.ran(""))
        for replica in self._replicas.values() if is_last else ():
            replica.answers.keep_latest()

    def _new(self, mod: Member) -> Replica | None:
        if (source := self._roster.source_of(mod)) is None or not source.files:
            return None
        replica = Replica(mod, source, self._deps, self.shared)
        remembers = replica.keeps_state or "state.get" in mod.calls
        earlier = self._inherited.get(mod.name)
        # A new load of the seat hears mods register again, though they have kept running.
        has_missed = earlier is not None and (
            earlier.load != mod.load or (earlier is mod and self._has_missed_events)
        )
        unheard = set(mod.events) - {*events.ALWAYS_RELAYED, *events.RELAYED, *events.NOT_FOLLOWED}
        unrelayed = self.relayed is not None and not set(self.relayed) >= _events_for(replica)
        is_misread = not {hook.pattern for hook in source.hooks}.issuperset(mod.events)
        if is_misread or (remembers and (has_missed or unrelayed)) or (replica.keeps_state and unheard):
            replica.is_in_step = False
        elif folder := self._deps.plugin_of(mod).folder:
            replica.is_in_step = not influences_guards(source, folder, mod.root, events.NOT_FOLLOWED)
        return replica


def _rewriters_above_guards(hooked: list[Hooked]) -> list[Hooked]:
    """Only their replicas can tell what a guard between two rewriters was given."""
    rewriters = [at for at, each in enumerate(hooked) if may_rewrite([each])]
    guards = [at for at, each in enumerate(hooked) if each.hook.gating and rewriters and at <= rewriters[-1]]
    return [hooked[at] for at in rewriters if guards and at < guards[-1]]


def _events_for(replica: Replica) -> set[str]:
    mod = replica.mod
    wanted = {*mod.calls, *mod.events} if replica.keeps_state else set(mod.calls)
    draws = replica.keeps_state and "ui.render" in mod.events
    return wanted.intersection(events.RELAYED).union(events.UI_INPUTS if draws else ())
