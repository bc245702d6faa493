"""Evaluates past calls against the current policies and chain."""

import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from typing import NamedTuple

from authz import session as sessions
from authz.agents import CLAUDE
from authz.agents.adapters import verdict_in
from authz.agents.claude.policies import NOTHING_SUPPOSED, Supposed, load_policies
from authz.analysis.check.installation import without_lastword
from authz.analysis.replay.costs import Cost
from authz.analysis.replay.entries import Entry, results_in
from authz.analysis.replay.traces import has_own_mods, trace_in
from authz.decision import Verdict, Vote, strictest
from authz.policy import Policies, SessionFacts, authorize, finish
from authz.policy.leaks import learn_output
from authz.secrets import Masker
from chain.files import Files
from chain.machine import Machine
from chain.mods.stubs import read_stubs
from chain.run.session import Session
from chain.settings.layers import load_settings
from chain.trace import Call

_OPEN_SESSIONS = 8
_REMEMBERED_CALLS = 10_000
_MAX_REMEMBERED_INPUT = 1_000
_CUT_SHORT = Vote("engine", "decision-log", "unknown", "the log kept only a part of this input")


class Setup(NamedTuple):
    """What calls are judged by. Each process builds its own sessions and policies from it."""

    machine: Machine
    paths: tuple[str, ...] = ()
    baseline: bool = True
    #: Policies to compare with, which stand in for `paths`.
    against: tuple[str, ...] = ()
    stubs: str | None = None
    run_hooks: bool = False
    #: Judge every call in the machine's project, and not in the one where it was made.
    one_project: bool = False
    suppose: Supposed = NOTHING_SUPPOSED

    def machine_in(self, project: str | None) -> Machine:
        if project is None or self.one_project:
            return self.machine
        return self.machine._replace(project=self.machine.files.absolute(project))

    def policies_in(self, project: str | None, agent: str = CLAUDE) -> list[Policies]:
        """The policies, and those to compare with if there are any."""
        choices = [self.paths, self.against] if self.against else [self.paths]
        machine, suppose = self.machine_in(project), self.suppose._replace(agent=agent)
        return [load_policies(machine, paths, self.baseline, suppose=suppose) for paths in choices]

    def session_in(self, project: str | None) -> Session:
        stubs = read_stubs(self.stubs) if self.stubs else None
        machine = self.machine_in(project)._replace(offers_every_tool=True)
        # A deployed seat only imposes the verdict, so it is left out of the chain that leads to it.
        settings = without_lastword(load_settings(machine))
        return Session(machine, settings=settings, stubs=stubs, run_hooks=self.run_hooks)

    def keeps_state(self, session: Session) -> bool:
        """Whether a verdict there may depend on earlier calls."""
        return self.run_hooks or has_own_mods(session)


class Evaluator:
    """One process's sessions and policies, of which it keeps only the most recent."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._policies_in = lru_cache(maxsize=16)(setup.policies_in)
        self._needs_in = cache(self._needs)
        self._stateless: OrderedDict[str | None, Session] = OrderedDict()
        self._stateful: OrderedDict[tuple[str | None, str | None], Session] = OrderedDict()
        self._known: dict[object, list[Verdict]] = {}
        self._forget()

    def _forget(self) -> None:
        stores = [sessions.Store() for _ in range(2 if self._setup.against else 1)]
        #: What a session remembers, under each set of policies.
        self._states_of = cache(lambda id: [sessions.Session(store, id) for store in stores])
        #: The sessions that are to learn secrets from a call's result, by the call's id.
        self._awaiting: dict[str | None, Sequence[sessions.Session]] = {}

    def _needs(self, project: str | None, agent: str) -> tuple[bool, bool]:
        """Whether a verdict there depends on earlier calls, and whether on the time."""
        versions = self._policies_in(project, agent)
        return any(each.keeps_state for each in versions), any(each.depends_on_time for each in versions)

    def unchanging(self) -> AbstractContextManager[None]:
        """Follow each link once, unless hooks really run and may move it."""
        return nullcontext() if self._setup.run_hooks else self._setup.machine.files.unchanging()

    def take_results(self, line: bytes) -> None:
        for use_id, content in results_in(line) if self._awaiting else ():
            for state in self._awaiting.pop(use_id, ()):
                learn_output(SessionFacts(state=state, call_id=use_id or ""), content)

    def shown(self, entry: Entry, file: str) -> Call:
        """The call without the secrets that its session has read."""
        secrets = self._states_of(entry.session or file)[0].secrets
        return entry.call if secrets.is_empty else Masker(secrets.found_in).value(entry.call)

    def charge(self, cost: Cost) -> None:
        supposed = self._setup.suppose.time
        for state in self._states_of(cost.session):
            state.charge(cost.id, cost.usd, (cost.time or time.time()) if supposed is None else supposed)

    def verdicts(self, entry: Entry, file: str, *, is_alone: bool = False) -> list[Verdict]:
        """The call's verdict, and its verdict under the other policies if there are any.

        A call that `is_alone`, like a line in a list of commands, has read no secret before.
        """
        session = self._session_of(entry)
        keeps_state, depends_on_time = self._needs_in(entry.project, entry.coding_agent)
        if entry.time is not None and self._setup.suppose.time is not None:
            entry = entry._replace(time=None)
        states = self._states_of(entry.session or file) if keeps_state or not is_alone else ()
        if (
            keeps_state
            or entry.project not in self._stateless
            or (states and not all(state.secrets.is_empty for state in states))
            or len(text := repr(entry.call.input)) > _MAX_REMEMBERED_INPUT
        ):
            return self._evaluate(entry, session, states)
        call, moment = entry.call, depends_on_time and entry.time
        key = (call.tool, text, call[2:], is_alone, entry[2:5], moment, entry.coding_agent)
        if known := self._known.get(key):
            return known
        if len(self._known) >= _REMEMBERED_CALLS:
            self._known.clear()
        verdicts = self._evaluate(entry, session, states)
        # A call that reads secrets must be judged in each session, for each to learn them.
        if not (states and any(_id_of(entry) in state.secrets.awaited for state in states)):
            self._known[key] = verdicts
        return verdicts

    def end_sessions(self) -> None:
        """Close the sessions in which mods keep state, and forget what the others remember."""
        self._forget()
        while self._stateful:
            self._stateful.popitem()[1].close()

    def _session_of(self, entry: Entry) -> Session:
        if session := self._stateless.get(entry.project):
            return session
        key = (entry.project, entry.session)
        session = self._stateful.pop(key, None) or self._setup.session_in(entry.project)
        if self._setup.keeps_state(session):
            self._stateful[key] = session
        else:
            session.close()
            self._stateless[entry.project] = session
        for kept in (self._stateful, self._stateless):
            if len(kept) > _OPEN_SESSIONS:
                kept.popitem(last=False)[1].close()
        return session

    def _evaluate(
        self, entry: Entry, session: Session, states: Sequence[sessions.Session] = ()
    ) -> list[Verdict]:
        machine = session.machine
        session.permissions.cwd = cwd = _located(machine.files, entry.cwd or ".", machine.project)
        verdicts = []
        trace = trace_in(session, entry.call) if entry.coding_agent == CLAUDE else None
        for number, policies in enumerate(self._policies_in(entry.project, entry.coding_agent)):
            facts = SessionFacts(
                cwd, time=entry.time, state=states[number] if states else None, call_id=_id_of(entry)
            )
            if trace:
                verdict = authorize(trace, policies, facts)
            else:
                _, verdict = verdict_in(entry.coding_agent, entry.call, policies, facts)
            verdicts.append(verdict)
            finish(verdict.votes, facts, ran=verdict.decision != "deny")
        if entry.use_id and any(entry.use_id in state.secrets.awaited for state in states):
            self._awaiting[entry.use_id] = states
        if entry.whole:
            return verdicts
        return [Verdict(strictest((*votes, _CUT_SHORT)), (*votes, _CUT_SHORT)) for _, votes in verdicts]


_located = lru_cache(maxsize=256)(Files.absolute)


def _id_of(entry: Entry) -> str:
    return entry.use_id or "replayed"
