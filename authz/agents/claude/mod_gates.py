"""The gates on mods themselves: whether one loads, and its own process, file and network calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from authz.agents.claude import wording
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.state import SessionState
from authz.agents.claude.tools import EFFECTS, without_env_values
from authz.decision import Verdict, Vote, strictest
from authz.policy import ModFacts, SessionFacts
from authz.policy.policies import ERROR_ID
from chain.mods.source import CALL_EVENTS
from chain.run.early_run import repeats
from chain.trace import Call, Effect, Json

if TYPE_CHECKING:
    from authz.agents.claude.messages import ModEffect, Register, Reply

_NOBODY = Vote("mode", "mod", "deny", "nobody can be asked about what a mod does itself")


class ModGates:
    """`calls` is a live view of the open calls."""

    def __init__(self, deps: Dependencies, state: SessionState, calls: Iterable[OpenCall]) -> None:
        self._deps, self._policies, self._calls = deps, deps.policies, calls
        self._state, self._roster = state, state.roster

    def load(self, report: Register) -> Reply | None:
        e = report["e"]
        if "refuse" in report.get("result", {}):
            self._roster.remove(e["name"])
            return None
        facts = ModFacts(e["provenance"], e["tier"], tuple(e["uses"]["events"]), tuple(e["uses"]["calls"]))
        votes = self._policies.votes(lambda policies: policies.load_votes(facts))
        refusal = self._refusal(Call("plugin.register", facts._asdict(), mod=facts.id), votes)
        if not refusal or self._deps.config.observe:
            self._roster.register(e, joins=True)
            return None
        if any(vote.source == ERROR_ID for vote in votes):
            # It was not meant to be kept out, so its guards are missed until it is back.
            self._roster.register(e, joins=False)
        else:
            self._roster.remove(e["name"])
        self._state.tell_once(f"{facts.id} load", f"{facts.id} was not loaded. {wording.sentences(votes)}")
        return {"answer": {"refuse": refusal}}

    def effect(self, report: ModEffect) -> Reply | None:
        event, e, cwd = report["event"], report["e"], report["cwd"]
        name, tier = report["origin"]["plugin"], report["origin"]["tier"]
        if event not in EFFECTS:
            raise ValueError(f"`{event}` is no effect")
        effect = Effect(self._roster.id_of(name), event, e)
        session = SessionFacts(cwd, tiers={effect.mod: tier})
        votes = self._policies.votes(lambda policies: policies.effect_votes(effect, session))
        for call in self._calls:
            if not call.ran:
                self._add_to_call(call, name, effect, votes)
        call_made = Call(event, without_env_values(e), mod=effect.mod)
        refusal = self._refusal(call_made, votes, session=report["session"], cwd=cwd)
        return {"answer": {"deny": refusal}} if refusal else None

    def _add_to_call(self, call: OpenCall, name: str, effect: Effect, votes: list[Vote]) -> None:
        """An effect made while a mod hears a call is part of that call, and the other way round."""
        if repeats(effect.name, effect.input, call.sent) and self._may_answer(call, name):
            call.cut_off_by(name)
            if held := wording.objections(call.verdict()):
                # The mod may now fail, and the engine then runs the call as that mod did not mean it to.
                call.votes.append(Vote("mod", effect.mod, "ask", "it was kept from carrying this out itself"))
                votes += held
                return
        if strictest(votes) != "allow":
            hooks = (hooked for event in CALL_EVENTS for hooked in call.hooks_on(event))
            if any(mod.name == name for mod, _ in hooks):
                call.votes += votes

    def _may_answer(self, call: OpenCall, name: str) -> bool:
        return any(
            mod.name == name and "answer" in hook.abilities for mod, hook in call.hooks_on("tool.call")
        )

    def _refusal(self, what: Call, votes: list[Vote], **details: Json) -> str | None:
        """Log a refusal and give its reason. What is allowed is not logged: mods read files all the time."""
        if (decision := strictest(votes)) == "allow":
            return None
        verdict = Verdict("deny", (*votes, *([] if decision == "deny" else [_NOBODY])))
        self._state.record(what, verdict, event=what.tool, **details)
        return wording.reason_for(verdict)
