"""One session's calls, each seen three ways: by Claude Code alone, by the votes, and with the seat."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, Self, TypeVar

from authz import session as sessions
from authz.agents import CLAUDE
from authz.agents.claude.policies import load_policies
from authz.analysis.check.installation import without_lastword
from authz.analysis.check.prediction import Prediction
from authz.decision import Verdict
from authz.policy import Policies, SessionFacts, authorize, finish
from authz.policy.leaks import learn_output
from authz.secrets import Masker
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.stubs import Stubs, stubs_for
from chain.plugins.lineup import line_up
from chain.run.session import Session
from chain.settings.layers import load_settings
from chain.steps import Finished, Prompt, Wait
from chain.trace import Call, Decision, Json, Outcome, Trace

_Shown = TypeVar("_Shown")
_OUTCOMES: dict[Decision, Outcome] = {"allow": "runs", "ask": "asks", "unknown": "unknown", "deny": "stops"}


class Report(NamedTuple):
    """What becomes of one call."""

    #: What Claude Code does without lastword; its `outcome` is the short answer.
    trace: Trace
    verdict: Verdict
    #: What happens with the seat deployed, and why that falls short of the verdict, if it does.
    enforced: Outcome
    gap: str | None
    #: Failures that stop nothing, each given once a session.
    notes: tuple[str, ...] = ()

    def as_json(self) -> Json:
        return {
            "claude": None if self.trace.outcome == "pending" else self.trace.outcome,
            "verdict": self.verdict.decision,
            "enforced": self.enforced,
            "gap": self.gap,
            "votes": [
                {"source": vote.source, "decision": vote.decision, "reason": vote.reason, "kind": vote.kind}
                | ({"file": vote.place.file, "line": vote.place.line} if vote.place else {})
                for vote in self.verdict.votes
            ],
            "notes": list(self.notes),
            "stubs": stubs_for(self.trace),
        }


class Checker(ExitStack):
    """Judges the calls of one session on a machine. Use it as a context manager.

    `policies` defaults to the baseline pack and the machine's own layers. `stubs`, `run_hooks`
    and `host` are as for `Session`.
    """

    def __init__(
        self,
        machine: Machine,
        policies: Policies | None = None,
        *,
        stubs: Stubs | None = None,
        run_hooks: bool = False,
        host: Host | None = None,
    ) -> None:
        super().__init__()
        self._finish: Callable[[], None] | None = None
        self._noted: set[tuple[str, str]] = set()
        #: What the calls so far have left. The seat only reads it, so that verdict and outcome share a past.
        self.state = sessions.Session()
        seats_view = sessions.Session(self.state.store)
        seats_view.is_frozen, seats_view.consents = True, self.state.consents
        with ExitStack() as until_ready:
            host = host or until_ready.enter_context(Host(for_check=True))
            settings = load_settings(machine)
            lineup = line_up(machine, bare := without_lastword(settings))
            #: Claude Code without lastword, even where it is deployed.
            self.session = Session(
                machine, settings=bare, lineup=lineup, stubs=stubs, run_hooks=run_hooks, host=host
            )
            self._policies = policies or load_policies(machine, keep_broken=True)
            self._prediction = Prediction(
                machine,
                settings,
                lineup,
                self._policies,
                host,
                stubs=stubs,
                run_hooks=run_hooks,
                state=seats_view,
            )
            self.push(until_ready.pop_all())

    def __enter__(self) -> Self:
        return self

    def take(self, step: Prompt | Wait) -> str:
        """Take a step that is no call. Gives what the person is told, with lastword deployed."""
        self._finish_latest()
        reply = ""
        for session in filter(None, (self.session, self._prediction.seated)):
            if isinstance(step, Prompt):
                reply = session.submit(step.text).text
            else:
                session.wait(step.ms)
        return reply

    def check(self, call: Call | Finished) -> Report:
        """Judge the session's next call."""
        self._finish_latest()
        facts = SessionFacts(self.session.permissions.cwd, state=self.state, call_id="checked")
        if (agent := self._policies.agent.name) != CLAUDE:
            return self._check_in(agent, call.call if isinstance(call, Finished) else call, facts)
        trace = self.session.run(call)
        heard, enforced = self._prediction.run(call, trace, facts)
        verdict = authorize(heard, self._policies, facts)
        if isinstance(call, Finished) and enforced != "stops":
            learn_output(facts, call.fails or call.returns or "")
        # The person is taken to say yes, so that the calls that follow can be tried.
        ran = enforced in ("runs", "asks", "answered", "unknown")
        self._finish = partial(finish, verdict.votes, facts, ran=ran)
        gap = self._prediction.gap(heard, verdict, enforced)
        notes, self._prediction.notes = self._prediction.notes, ()
        return Report(trace, verdict, enforced, gap, (*notes, *self._new_failures(trace)))

    def masked(self, shown: _Shown, trace: Trace) -> _Shown:
        """Without secrets. A reason may quote one that only this call, or an earlier one, gives away."""
        inputs = [trace.call.input]
        for each in (
            trace.final.input,
            *(part for link in trace.links for part in (link.received, link.rewrote)),
        ):
            if each and each not in inputs:
                inputs.append(each)
        return Masker(self.state.secrets.found_in).value((inputs, trace.effects, shown))[-1]

    def _check_in(self, agent: str, call: Call, facts: SessionFacts) -> Report:
        """In another agent only the policies vote."""
        from authz.agents.adapters import ADAPTERS, verdict_in

        common = ADAPTERS[agent].call_of(call.tool, call.input)._replace(agent=call.agent)
        trace, verdict = verdict_in(agent, common, self._policies, facts)
        self._finish = partial(finish, verdict.votes, facts, ran=verdict.decision != "deny")
        return Report(trace, verdict, _OUTCOMES[verdict.decision], None)

    def _finish_latest(self) -> None:
        """It waits for the next step, so that until then `state` is as the call saw it."""
        if self._finish:
            self._finish()
        self._finish = None

    def _new_failures(self, trace: Trace) -> tuple[str, ...]:
        notes = []
        for link in trace.links:
            if (
                link.failure
                and not (link.gating or link.caught)
                and (link.mod, link.event) not in self._noted
            ):
                self._noted.add((link.mod, link.event))
                notes.append(
                    f"{link.mod}: its {link.event} hook {link.failure}. As it is no guard, nothing stops."
                )
        return tuple(notes)
