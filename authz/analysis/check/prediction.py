"""What a call comes to with the seat deployed: the `enforced` and `gap` of `lastword check`."""

from authz.agents.claude.current_policies import CurrentPolicies
from authz.agents.claude.wording import objections
from authz.analysis.check.installation import installation_on
from authz.analysis.check.seated_session import SeatedSession
from authz.decision import Verdict, Vote
from authz.policy import Policies, SessionFacts
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.stubs import Stubs
from chain.settings import Settings
from chain.trace import AS_DECISION, STRICTNESS, Outcome, Trace


class Prediction:
    """A session on the machine with lastword deployed. The caller owns `host`."""

    def __init__(
        self,
        machine: Machine,
        settings: Settings,
        policies: Policies,
        host: Host,
        *,
        stubs: Stubs | None = None,
        run_hooks: bool = False,
    ) -> None:
        self._policies = policies
        self._installation = installation = installation_on(machine, settings)
        self.notes = installation.notes
        if not installation.absence:
            current = CurrentPolicies(lambda: policies, follows=False)
            self._seated = SeatedSession(
                machine, settings, installation, current, host, stubs=stubs, run_hooks=run_hooks
            )

    def enforced(self, trace: Trace, verdict: Verdict, session: SessionFacts) -> tuple[Outcome, str | None]:
        """The outcome of the next call, which is `trace` without lastword, and why it falls short."""
        if absence := self._installation.absence:
            backstop = self._installation.backstop
            outcome = backstop.outcome(trace, self._policies, session) if backstop else trace.outcome
            return outcome, absence if _falls_short(outcome, verdict) else None
        outcome = self._seated.run(trace.call).outcome
        return outcome, _gap(trace, verdict, outcome) if _falls_short(outcome, verdict) else None


def _falls_short(outcome: Outcome, verdict: Verdict) -> bool:
    if outcome == "unknown":
        return verdict.decision == "deny"
    return verdict.decision != "unknown" and STRICTNESS[AS_DECISION[outcome]] < STRICTNESS[verdict.decision]


def _gap(trace: Trace, verdict: Verdict, outcome: Outcome) -> str:
    if outcome == "unknown":
        return "Whether the seat can impose this hangs on something unknown. Give --stubs or --run-hooks."
    votes = objections(verdict)
    return _gap_of(votes[0], trace, outcome) if votes else "Claude Code settles this call itself."


def _gap_of(vote: Vote, trace: Trace, outcome: Outcome) -> str:
    strict = "`lastword deploy --strict` rehearses each call to see it in time."
    if guard := next((guard for guard in trace.unheard if guard.mod == vote.source), None):
        reorder = f"Put {guard.mod} before {guard.cut_by}."
        if outcome == "answered":
            return f"{guard.cut_by} answers the call itself, so nobody can be asked. {reorder}"
        if guard.event == "tool.call":
            return f"That {guard.mod} was skipped shows only after the tool has run. {reorder} Or {strict}"
        return f"The seat hears {guard.mod} in a pass of its own, and it does not object. {reorder}"
    links = [link for link in trace.links if link.mod == vote.source and link.place == vote.place]
    if link := next((link for link in links if link.failure or link.said != link.heard), None):
        if link.event == "tool.run" or (link.event == "tool.call" and link.failure and link.heard):
            return (
                f"{link.mod} goes wrong once the tool has run. Have it decide at tool.check, before `next`."
            )
        if link.event == "tool.call" and (link.failure or link.late):
            return f"The engine shows {link.mod}'s tool.call guard only after the tool has run. {strict}"
        return (
            f"The engine hides this answer of {link.mod}: it lists a mod's hooks as one, and only the last "
            "of two calls to `next`. Give the guard a mod of its own, ahead of the others."
        )
    if outcome == "answered":
        return "A mod answers the call itself, so nobody can be asked. Deny it by a rule or a policy."
    if vote.decision == "ask" and any(ruling.kind == "hook" for ruling in trace.rulings):
        return (
            "A hook answers the prompt in the person's place. `allowManagedHooksOnly` shuts out users' hooks."
        )
    return f"The engine does not show the seat what {vote.source} said in time. Deny the call by a policy."
