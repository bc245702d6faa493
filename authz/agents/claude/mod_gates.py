"""The gates on mods themselves: whether one loads, and its own process, file and network calls."""

from __future__ import annotations

import time
from collections.abc import Container, Iterable
from typing import TYPE_CHECKING

from authz.agents import wording
from authz.agents.claude.call_gates import CallGates
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.replicas.replica import without_the_seat
from authz.agents.claude.state import SessionState
from authz.agents.claude.tools import EFFECTS, without_env_values
from authz.decision import Verdict, Vote, strictest
from authz.log.records import Outcome
from authz.policy import ModFacts, SessionFacts, finish, hold
from authz.policy.marks import marks_in
from authz.policy.policies import is_failure
from chain.mods.source import CALL_EVENTS
from chain.run.early_run import repeats
from chain.trace import Call, Effect, Json, Trace

if TYPE_CHECKING:
    from authz.agents.claude.messages import ModEffect, Register, Reply

_NOBODY = Vote("mode", "mod", "deny", "nobody can be asked about what a mod does itself")


class ModGates:
    """`calls` is a live view of the open calls."""

    def __init__(
        self, deps: Dependencies, state: SessionState, gates: CallGates, calls: Iterable[OpenCall]
    ) -> None:
        self._deps, self._policies, self._gates, self._calls = deps, deps.policies, gates, calls
        self._state, self._roster = state, state.roster

    def load(self, report: Register) -> Reply | None:
        e = report["e"]
        facts = ModFacts(e["provenance"], e["tier"], tuple(e["uses"]["events"]), tuple(e["uses"]["calls"]))
        is_kept_out = "refuse" in report["result"]
        votes = [] if is_kept_out else self._policies.now().load_votes(facts)
        # A policy that errs is not one that keeps this mod out.
        votes = [vote for vote in votes if not is_failure(vote)]
        is_too_late = report["kind"] == "unjudged"
        refusal = self._refusal(
            Call("plugin.register", facts._asdict(), mod=facts.id), votes, ran=is_too_late
        )
        if refusal and not self._deps.config.observe:
            is_kept_out = not is_too_late
            self._keep_out(facts.id, votes, is_too_late=is_too_late)
        if is_kept_out:
            self._roster.remove(e["name"])
        else:
            self._roster.register(e)
        self._state.mods_changed()
        return {"answer": {"refuse": refusal}} if refusal else None

    def effect(self, report: ModEffect) -> Reply | None:
        event, e, cwd = report["event"], report["e"], report["cwd"]
        if event == "prompt.mention":
            return self._mention(report)
        name, tier = report["origin"]["plugin"], report["origin"]["tier"]
        if event not in EFFECTS:
            raise ValueError(f"`{event}` is no effect")
        if (replica := self._state.replicas.get(name)) and "isRedirect" not in e:
            replica.answers.expect(event, e)
        effect = Effect(self._roster.id_of(name), event, e)
        session = SessionFacts(cwd, tiers={effect.mod: tier}, state=self._state.session(report["session"]))
        votes = self._policies.now().effect_votes(effect, session)
        if event == "http.fetch":
            self._state.wants_may_change()
        for call in self._calls:
            if not call.ran:
                self._add_to_call(call, name, effect, votes)
        votes += self._leave_marks(votes, session, refused_by=("ask", "deny"))
        call_made = Call(event, without_env_values(e), mod=effect.mod)
        refusal = self._refusal(call_made, votes, session=report["session"], cwd=cwd)
        return {"answer": {"deny": refusal}} if refusal else None

    def _leave_marks(
        self, votes: list[Vote], session: SessionFacts, refused_by: Container[str]
    ) -> list[Vote]:
        """Gives an ask if that fails."""
        if not marks_in(votes) or (strictest(votes) in refused_by and not self._deps.config.observe):
            return []
        session = session._replace(call_id=f"effect@{time.time()}")
        unsaved = hold(votes, session)
        finish((), session, ran=not unsaved)
        return unsaved

    def _keep_out(self, mod: str, votes: list[Vote], *, is_too_late: bool) -> None:
        why = wording.sentences(votes)
        if is_too_late:
            self._state.unwanted[mod] = f"it loaded while lastword was down. {why} Restart Claude Code"
        else:
            self._state.tell_once(f"{mod} load", f"{mod} was not loaded. {why}")

    def _mention(self, report: ModEffect) -> Reply | None:
        """The person named the file themselves, which answers an ask."""
        call = Call("Read", {"file_path": report["e"]["path"]}, report["e"].get("agentId"))
        session = SessionFacts(report["cwd"], state=self._state.session(report["session"]))
        votes = self._policies.votes_on(Trace(call, call, "pending"), session)
        # The person has not answered an ask about the state.
        votes += (
            v._replace(decision="deny") for v in self._leave_marks(votes, session, refused_by=("deny",))
        )
        if strictest(votes) != "deny":
            return None
        refusal = self._refusal(
            call, votes, session=report["session"], cwd=report["cwd"], event=report["event"]
        )
        if not self._deps.config.observe:
            self._state.tell(f"@{report['e'].get('mention')} was not attached. {wording.sentences(votes)}")
        return {"answer": {"deny": refusal}}

    def _add_to_call(self, call: OpenCall, name: str, effect: Effect, votes: list[Vote]) -> None:
        """An effect made while a mod hears a call is part of that call, and the other way round."""
        if repeats(effect.name, effect.input, call.sent) and self._may_answer(call, name):
            without_the_seat(self._gates.carried_out_by(call, name))
            if held := wording.objections(call.verdict()):
                # The mod may now fail, and the engine then runs the call as that mod did not mean it to.
                call.votes.append(Vote("mod", effect.mod, "ask", "it was kept from carrying this out itself"))
                votes += held
                return
        if strictest(votes) != "allow":
            hooks = (hooked for event in CALL_EVENTS for hooked in call.hooks_on(event))
            # A mod that only watches has no say in the call, whatever it is refused.
            if any(
                mod.name == name and (hook.gating or set(hook.abilities) - {"watch"}) for mod, hook in hooks
            ):
                call.votes += votes

    def _may_answer(self, call: OpenCall, name: str) -> bool:
        return any(
            mod.name == name and ("answer" in hook.abilities or hook.handler.opaque)
            for mod, hook in call.hooks_on("tool.call")
        )

    def _refusal(self, what: Call, votes: list[Vote], *, ran: bool = False, **details: Json) -> str | None:
        """Log a refusal and give its reason. What is allowed is not logged: mods read files all the time."""
        if (decision := strictest(votes)) == "allow":
            return None
        verdict = Verdict("deny", (*votes, *([] if decision == "deny" else [_NOBODY])))
        outcome: Outcome = "ran" if ran or self._deps.config.observe else "stopped"
        self._state.record(what, verdict, outcome, **{"event": what.tool, **details})
        return wording.reason_for(verdict)
