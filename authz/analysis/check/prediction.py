"""What a call comes to with the seat deployed: the `enforced` and `gap` of `lastword check`."""

from authz.agents.current_policies import CurrentPolicies
from authz.agents.wording import objections
from authz.analysis.check.installation import installation_on
from authz.analysis.check.seated_session import SeatedSession
from authz.decision import Verdict, Vote
from authz.policy import Policies, SessionFacts
from authz.session import Session
from chain.errors import Place
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.source.events import RUNNING_EVENTS
from chain.mods.stubs import Stubs
from chain.plugins import Lineup
from chain.settings import Settings
from chain.steps import Finished
from chain.trace import AS_DECISION, STRICTNESS, Call, Outcome, Trace


class Prediction:
    """A session on the machine with lastword deployed. `lineup` is that without lastword."""

    def __init__(
        self,
        machine: Machine,
        settings: Settings,
        lineup: Lineup,
        policies: Policies,
        host: Host,
        *,
        stubs: Stubs | None = None,
        run_hooks: bool = False,
        state: Session | None = None,
    ) -> None:
        self._policies = policies
        self._installation = installation = installation_on(machine, settings, lineup)
        self.notes = installation.notes
        self.seated: SeatedSession | None = None
        #: Whether an earlier call ran in only one of the two sessions, so that a mod's state may differ.
        self._has_diverged = False
        #: The hooks that handed on the latest call here, since then.
        self._passing: set[tuple[str, Place | None]] = set()
        if not installation.absence:
            current = CurrentPolicies(lambda: policies, follows=False)
            self.seated = SeatedSession(
                machine,
                settings,
                installation,
                current,
                host,
                lineup=lineup,
                stubs=stubs,
                run_hooks=run_hooks,
                state=state,
            )

    def run(self, call: Call | Finished, trace: Trace, session: SessionFacts) -> tuple[Trace, Outcome]:
        """Gives the call's trace without lastword, completed by guards' replicas, and its outcome here."""
        if self.seated is None:
            backstop = self._installation.backstop
            return trace, backstop.outcome(trace, self._policies, session) if backstop else trace.outcome
        seated = self.seated.run(call)
        if self._has_diverged:
            self._passing = {
                (each.mod, each.place)
                for each in seated.links
                if each.heard and each.said == each.heard and not each.failure
            }
        self._has_diverged |= seated.ran != trace.ran
        return self.seated.with_replicas(trace), seated.outcome

    def gap(self, trace: Trace, verdict: Verdict, outcome: Outcome) -> str | None:
        """Why the outcome falls short of the verdict, if it does."""
        if not _falls_short(outcome, verdict):
            return None
        votes = objections(verdict)
        if votes and all((vote.source, vote.place) in self._passing for vote in votes):
            return f"Earlier calls go otherwise when deployed, and {votes[0].source} then does not object."
        return self._installation.absence or _gap(trace, verdict, outcome)


def _falls_short(outcome: Outcome, verdict: Verdict) -> bool:
    if outcome == "unknown":
        return verdict.decision == "deny"
    return verdict.decision != "unknown" and STRICTNESS[AS_DECISION[outcome]] < STRICTNESS[verdict.decision]


def _gap(trace: Trace, verdict: Verdict, outcome: Outcome) -> str:
    if outcome == "unknown":
        return "Whether the seat can impose this hangs on something unknown. Give --stubs or --run-hooks."
    votes = objections(verdict)
    return _gap_of(votes[0], trace) if votes else "Claude Code settles this call itself."


def _gap_of(vote: Vote, trace: Trace) -> str:
    if guard := next((guard for guard in trace.unheard if guard.mod == vote.source), None):
        return f"The seat gets {guard.mod}'s answer too late or not at all. Put it before {guard.cut_by}."
    links = [link for link in trace.links if link.mod == vote.source and link.place == vote.place]
    if link := next((link for link in links if link.failure or link.said != link.heard), None):
        if link.event == "agent.spawn":
            return f"{link.mod} refuses the subagent only once the person has been asked."
        if link.event in RUNNING_EVENTS:
            return (
                f"{link.mod} goes wrong only as the tool runs. Have it decide at tool.check, before `next`."
            )
        return (
            f"The engine hides this answer of {link.mod}: it lists only the last of two calls to `next`. "
            "Put the guard ahead of the other mods."
        )
    if vote.decision == "ask" and any(ruling.kind == "hook" for ruling in trace.rulings):
        return "A hook of the same layer or a higher one answers the prompt in the person's place."
    return f"The engine does not show the seat what {vote.source} said in time. Deny the call by a policy."
