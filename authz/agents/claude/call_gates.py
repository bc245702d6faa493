"""The gates on a tool call, in the order of its life."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from authz.agents.claude import rehearsal
from authz.agents.claude.config import SEAT_NAME
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.passes import Pass, check_shape, ruling_of
from authz.agents.claude.state import SessionState
from authz.agents.claude.wording import objections, reason_for, sentences
from authz.decision import Verdict, Vote
from authz.policy import SessionFacts
from chain.run.shapes import answer_in
from chain.trace import Answer, Call, Json, Outcome, Ruling

if TYPE_CHECKING:
    from authz.agents.claude.messages import (
        Answered,
        CallReport,
        Check,
        Hooks,
        Prompt,
        Queried,
        Ran,
        Rehearsed,
        Reply,
        Run,
        Subagent,
    )

_OUTCOMES: Mapping[str, Outcome] = {"allow": "runs", "ask": "asks", "deny": "stops"}
_ACTIVE_AGENT = ("pending", "running", "waiting")


class CallGates:
    """`calls` is a live view of the open calls."""

    def __init__(self, deps: Dependencies, state: SessionState, calls: Iterable[OpenCall]) -> None:
        self._deps, self._config, self._calls = deps, deps.config, calls
        self._state, self._roster = state, state.roster

    def hear(self, call: OpenCall, report: CallReport) -> Reply | None:
        match report["kind"]:
            case "rehearsed":
                return self._rehearsed(call, report)
            case "hooks":
                self._hooks_heard(call, report)
            case "check":
                return self._checked(call, report)
            case "judge":
                return self._judged(call, report)
            case "queried":
                return self._queried(call, report)
            case "run":
                return self._about_to_run(call, report)
            case "ran":
                self._ran(call, report)
            case "answered":
                return self._answered(call, report)
            case "fault":
                call.votes.append(
                    Vote("failure", SEAT_NAME, "deny", f"could not decide: {report['message']}")
                )
        return None

    def opened(self, call: OpenCall) -> Reply | None:
        """Judge the call as it was sent, if a mod could act on it before the check."""
        if call.event != "tool.call" or not (hooks := call.hooks_on("tool.call")):
            return None
        self._ask_policies(call)
        may_answer = any("answer" in hook.abilities or hook.handler.opaque for _, hook in hooks)
        return self._next_step(call, rules_on=call.sent if may_answer else None)

    def _rehearsed(self, call: OpenCall, report: Rehearsed) -> Reply | None:
        if call.rehearsals == 1:
            call.take_input(report["event"], report["e"])
        heard = Pass("tool.call", call.inputs("tool.call"), report["trace"])
        call.hear(heard, rehearsal.links_that_count(heard, self._roster))
        return self._next_step(call)

    def _hooks_heard(self, call: OpenCall, report: Hooks) -> None:
        for trace in report["traces"]:
            call.hear(heard := Pass("classic.PreToolUse", [report["e"]], trace))
            if heard.engine and (said := answer_in(heard.event, heard.engine)):
                call.rulings.append(Ruling("hook", "PreToolUse", said.decision, said.reason))

    def _checked(self, call: OpenCall, report: Check) -> Reply | None:
        e, passes = report["e"], _take_passes(call, "tool.check", report)
        # The engine asks nobody about a mod's own call, but `$.ui.ask` is a question to the person.
        own = call.sent.mod is not None and bool(call.use_id or call.caller.startswith("hook:"))
        call.approver = "none" if own and e["tool"] != "AskUserQuestion" else e.get("approver", "none")
        # The mode is the last one heard, and the person may have left it since.
        call.mode = "default" if self._state.mode == "dontAsk" and "approver" in e else self._state.mode
        decision = call.result["decision"]
        call.outcome = "runs" if own and decision == "ask" else _OUTCOMES[decision]
        for verdict in (each.engine for each in passes if each.engine is not None):
            self._add_engine_votes(call, call.final, verdict)
        if e.get("ceiling") == "deny":
            call.rulings.append(Ruling("rule", "set by the organization", "deny"))
        if not own:
            call.ruled_on.append(call.final)
        elif self._config.managed and call.caller_tier != "user":
            # The engine holds no mod's own call to the rules. A user's must not starve the organization's.
            call.ruled_on.append(call.sent)
        if "agents" in report:
            call.running_agents = self._agents_beside(call, report["agents"])
        self._ask_policies(call)
        return self._next_step(call, rules_on=call.sent)

    def _judged(self, call: OpenCall, report: Check) -> Reply | None:
        _take_passes(call, "tool.judge", report)
        self._ask_policies(call)
        return self._next_step(call)

    def _queried(self, call: OpenCall, report: Queried) -> Reply | None:
        ruling = ruling_of(report["verdict"], call.mode)
        if ruling.decision == "deny" or (ruling.kind, ruling.decision) == ("rule", "ask"):
            self._add_engine_votes(call, call.ruled_on[-1], report["verdict"])
        return self._next_step(call)

    def prompt(self, report: Prompt) -> Reply | None:
        """Mods around the permission prompt may answer it, but not past an explicit ask or a deny."""
        e, heard = report["e"], Pass("classic.PermissionRequest", [report["e"]], report["trace"])
        check_shape(heard.event, report["result"])
        # This event does not say which call it is for.
        asked = [call for call in self._calls if call.sent.tool == e["tool_name"] and not call.ran]
        for call in [call for call in asked if call.final.input == e["tool_input"]] or asked:
            call.hear(heard)
            self._ask_policies(call)
            if not objections(verdict := call.verdict()):
                continue
            if verdict.decision == "deny":
                return {"answer": {"decision": {"behavior": "deny", "message": reason_for(verdict)}}}
            return {"answer": heard.engine or {}}
        return None

    def _about_to_run(self, call: OpenCall, report: Run) -> Reply | None:
        """A host or a hook may have changed the input since the check."""
        was_checked = call.outcome != "pending"
        call.settled = objections(call.verdict()) if was_checked else []
        call.event, checked = "tool.run", call.final
        call.take_input("tool.run", report["e"])
        # With nobody to ask, it was the classifier or a hook that let the call through.
        call.outcome = "runs" if call.approver == "none" or not was_checked else call.outcome
        if call.final == checked and was_checked:
            return self._next_step(call)
        self._ask_policies(call)
        return self._next_step(call, rules_on=call.final)

    def _ran(self, call: OpenCall, report: Ran) -> None:
        heard = Pass("tool.run", call.inputs("tool.run"), report["trace"])
        call.ran = heard.engine is not None
        call.hear(heard)

    def _answered(self, call: OpenCall, report: Answered) -> Reply | None:
        """A mod answered `tool.call` in the engine's place."""
        check_shape("tool.call", report["result"])
        call.hear(heard := Pass("tool.call", call.inputs("tool.call"), report["trace"]))
        if call.ran:
            return None
        call.outcome = "stops" if "deny" in report["result"] else "answered"
        if call.outcome == "stops":
            return None
        call.cut_off_by(heard.entries[-1].name)
        return _refusal(call.verdict())

    def _add_engine_votes(self, call: OpenCall, about: Call, verdict: Json) -> None:
        """Add the votes behind the engine's own answer on one input."""
        ruling = ruling_of(verdict, call.mode)
        # The engine hands on a mod's answer to `classic.PreToolUse` as a hook's.
        classic = (link.said for link in call.links if link.event == "classic.PreToolUse")
        if ruling.kind != "hook" or Answer(ruling.decision, ruling.reason) not in classic:
            call.rulings.append(ruling)
        if ruling.decision != "ask":
            return
        call.engine_asks |= about == call.final
        if ruling.kind == "rule":
            # The engine names one rule, and lets an exact ask rule hide a deny rule with a wildcard.
            call.rulings += (r for r in self._deps.rules_on(about, call.cwd) if r.decision == "deny")
        elif ruling.kind == "mode" and call.mode == "dontAsk" and call.result["decision"] == "allow":
            call.rulings.append(Ruling("mode", call.mode, "deny", "dontAsk mode denies what would prompt"))

    def _ask_policies(self, call: OpenCall) -> None:
        """Their votes are kept, since they would differ once the tool has changed the files."""
        trace, facts = call.trace(), SessionFacts(call.cwd, call.running_agents)
        approvals = [link for link in trace.links if link.said and link.said.decision == "allow"]
        if (subject := (call.final, facts, approvals)) != call.judged:
            call.judged = subject
            call.votes += self._deps.policies.votes_on(trace, facts)

    def _next_step(self, call: OpenCall, rules_on: Call | None = None) -> Reply | None:
        """Ask the engine's rules about an input that they have not judged, or else answer the gate."""
        verdict = call.verdict()
        if rules_on and rules_on not in call.ruled_on and not _refusal(verdict) and call.outcome != "stops":
            call.ruled_on.append(rules_on)
            return {"query": {"tool": rules_on.tool, "input": dict(rules_on.input)}}
        if call.event == "tool.call":
            return _refusal(verdict) or self._rehearsal(call)
        if call.event == "tool.run":
            return _refusal(_too_late_to_ask(call, verdict))
        if verdict.decision == "ask" and call.approver == "person" and call.engine_asks:
            self._explain(call, verdict)
        if not objections(verdict) or _already_answers(call.result, verdict):
            return None
        return {"answer": {"decision": verdict.decision, "reason": reason_for(verdict)}}

    def _explain(self, call: OpenCall, verdict: Verdict) -> None:
        """Where the engine asks too, the terminal shows its dialog and drops a mod's reason."""
        unshown = [vote for vote in objections(verdict) if vote.kind not in ("rule", "hook")]
        if unshown and not call.explained:
            call.explained = True
            self._state.tell(sentences(unshown))

    def _rehearsal(self, call: OpenCall) -> Reply | None:
        strict = self._config.strict
        if call.rehearsals == 0 and rehearsal.is_due(call, self._state.suspects, strict=strict):
            call.rehearsals += 1
            return {"rehearse": {}}
        if call.rehearsals == 1 and strict and rehearsal.passes_a_guard(call):
            call.rehearsals += 1
            return {"rehearse": dict(call.final.input)}
        return None

    def _agents_beside(self, call: OpenCall, listed: list[Subagent]) -> int:
        """The subagents that run, and those allowed an instant ago that the engine does not list yet."""
        running = Counter(each["description"] for each in listed if each["status"] in _ACTIVE_AGENT)
        allowed = Counter(
            str(other.final.input.get("description"))
            for other in self._calls
            if other is not call and other.sent.tool == "Agent" and other.outcome != "pending"
            if other.outcome != "stops" and not _refusal(other.verdict())
        )
        return (running | allowed).total()


def _take_passes(call: OpenCall, event: str, report: Check) -> list[Pass]:
    check_shape(event, report["result"])
    call.event, call.result = event, report["result"]
    call.take_input(event, report["e"])
    passes = [Pass(event, [report["e"]], trace) for trace in report["traces"]]
    for each in passes:
        call.hear(each)
    return passes


def _refusal(verdict: Verdict) -> Reply | None:
    is_refused = verdict.decision == "deny" and objections(verdict)
    return {"answer": {"deny": reason_for(verdict)}} if is_refused else None


def _too_late_to_ask(call: OpenCall, verdict: Verdict) -> Verdict:
    """As the tool is about to run, an ask that the person has not had is a deny."""
    asked = {vote.source for vote in call.settled}
    if verdict.decision != "ask" or all(vote.source in asked for vote in objections(verdict)):
        return verdict
    call.votes.append(Vote("mode", call.mode, "deny", "the input changed after it was approved"))
    return call.verdict()


def _already_answers(result: Json, verdict: Verdict) -> bool:
    """Whether the answer from beneath is the verdict already, with the objector's own reason."""
    reason = result.get("reason", "")
    return result["decision"] == verdict.decision and all(v.reason == reason for v in objections(verdict))
