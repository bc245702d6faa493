"""What a call comes to with the seat deployed: the `enforced` and `gap` of `lastword check`."""

from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile

from authz.agents.claude.config import SEAT_ID
from authz.agents.claude.wording import objections
from authz.analysis.check.installation import installation_on
from authz.decision import Verdict, Vote, strictest
from authz.policy import ModFacts, Policies, SessionFacts
from chain.mods.host import Host
from chain.mods.stubs import Stubs
from chain.plugins import SEC_DEFAULT
from chain.run.matching import pattern_fits
from chain.run.session import Session
from chain.settings import Settings
from chain.trace import AS_DECISION, STRICTNESS, Call, Outcome, Trace


class Prediction:
    """Follows `alone`, a session without lastword, call by call. `settings` are the machine's own.

    Most outcomes follow from the trace. For the others a second session runs with the seat in it, and
    first catches up on the earlier calls, since mods keep state. The caller owns `host`.
    """

    def __init__(
        self,
        alone: Session,
        settings: Settings,
        policies: Policies,
        host: Host,
        *,
        stubs: Stubs | None = None,
        run_hooks: bool = False,
    ) -> None:
        self._alone, self._policies, self._host = alone, policies, host
        self._stubs, self._run_hooks = stubs, run_hooks
        self._installation = installation_on(alone.machine, settings)
        self._behind: list[Call] = []
        self._cwd = alone.permissions.cwd

    def enforced(self, trace: Trace, verdict: Verdict) -> tuple[Outcome, str | None]:
        """The outcome of the call that `alone` has just run, and why it falls short of the verdict."""
        cwd, self._cwd = self._cwd, self._alone.permissions.cwd
        if absence := self._installation.absence:
            votes = (
                self._policies.votes(trace.call, SessionFacts(cwd)) if self._installation.has_backstop else ()
            )
            outcome = _by_policies(trace, votes) or trace.outcome
            return outcome, absence if _falls_short(outcome, verdict) else None
        self._behind.append(trace.call)
        outcome = self._evident(trace, verdict, cwd) or self._seated_outcome()
        return outcome, _gap(trace, verdict, outcome) if _falls_short(outcome, verdict) else None

    def _evident(self, trace: Trace, verdict: Verdict, cwd: str) -> Outcome | None:
        """The outcome, where the seat can do only one thing."""
        if not self._alone.lineup.starts:
            return "stops"
        if not self._keeps_the_chain:
            return None
        if trace.outcome == "stops":
            return "stops"
        if trace.effects or trace.unheard or trace.final != trace.call or self._installation.config.strict:
            return None
        if any(link.failure for link in trace.links):
            return None
        if verdict.decision == "allow" or (verdict.decision, trace.outcome) == ("ask", "asks"):
            return trace.outcome
        if verdict.decision == "unknown":
            return "unknown"
        if trace.outcome != "unknown" and self._shows_a_deny(trace):
            return "stops"
        # A policy on approvals votes only if the engine shows the approval, so those are asked again.
        approved = any(link.said and link.said != link.heard for link in trace.links)
        votes = self._policies.votes(trace.call, SessionFacts(cwd)) if approved else verdict.votes
        if (outcome := _by_policies(trace, votes)) == "stops":
            return outcome
        only_policies = all(vote.kind == "policy" for vote in objections(verdict))
        return outcome if only_policies and trace.ran and not self._answers_prompts else None

    def _shows_a_deny(self, trace: Trace) -> bool:
        """Whether a rule denied, or a `tool.check` guard whose answer the engine is sure to list."""
        if any(ruling.kind == "rule" and ruling.decision == "deny" for ruling in trace.rulings):
            return True
        links = [link for link in trace.links if link.event == "tool.check"]
        if len({link.mod for link in links}) < len(links):
            return False
        # Only users' mods cannot jump, and so cannot drop a guard from a second pass.
        for link in takewhile(lambda link: link.tier == "user", links):
            hooks = [hook for hook in self._alone.hooks[link.mod] if pattern_fits(hook.pattern, "tool.check")]
            if link.said and link.said.decision == "deny" and len(hooks) == 1:
                return True
        return False

    @cached_property
    def _keeps_the_chain(self) -> bool:
        """Whether a deployment adds the seat and changes nothing else."""
        loaded = {mod.plugin.id for mod in self._alone.lineup.mods}
        left_out = {mod.id for mod in self._alone.lineup.excluded} - {SEC_DEFAULT}
        if {mod.plugin.id for mod in self._installation.mods} - left_out - {SEAT_ID} != loaded:
            return False
        for mod in self._alone.lineup.mods:
            if source := self._host.source(mod.plugin):
                hooks = tuple(hook.pattern for hook in source.hooks)
                facts = ModFacts(mod.plugin.id, mod.tier, hooks, tuple(use.name for use in source.calls))
                if strictest(self._policies.load_votes(facts)) != "allow":
                    return False
        return True

    @cached_property
    def _answers_prompts(self) -> bool:
        alone = self._alone
        patterns = (hook.pattern for mod, hooks in alone.hooks.items() for hook in hooks if hook.gating)
        by_mod = any(pattern_fits(pattern, "classic.PermissionRequest") for pattern in patterns)
        return by_mod or any(
            h.event == "PermissionRequest" for h in (*alone.settings.hooks, *alone.lineup.hooks)
        )

    def _seated_outcome(self) -> Outcome:
        calls, self._behind = self._behind, []
        return [self._seated.run(call).outcome for call in calls][-1]

    @cached_property
    def _seated(self) -> Session:
        from authz.analysis.check.model_seat import ModelSeat

        seat = ModelSeat(self._installation, self._policies, self._host, self._alone.permissions)
        session = Session(
            self._alone.machine,
            settings=self._alone.settings,
            mods=seat.lineup(),
            stubs=self._stubs,
            run_hooks=self._run_hooks,
            host=self._host,
        )
        seat.follow(session.permissions)
        return session


def _by_policies(trace: Trace, votes: Iterable[Vote]) -> Outcome | None:
    """What the policies' votes on the input as sent make of a call, if they settle it."""
    decision = strictest(vote for vote in votes if vote.kind == "policy")
    if decision == "deny" or (decision == "ask" and (trace.approver == "none" or trace.mode == "dontAsk")):
        return "stops"
    return "asks" if decision == "ask" and trace.outcome == "runs" else None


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
