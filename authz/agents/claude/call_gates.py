"""The gates on a tool call, in the order that it meets them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import TYPE_CHECKING

from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.guards import Guards
from authz.agents.claude.open_call import BEFORE_RUN, OpenCall
from authz.agents.claude.passes import Pass, check_shape, ruling_of
from authz.agents.claude.prompts import hooks_may_answer
from authz.agents.claude.replicas.replica import Steps
from authz.agents.claude.roster import may_rewrite
from authz.agents.claude.state import SessionState
from authz.agents.claude.subagents import Stage, spawn_in
from authz.agents.config import SEAT_NAME
from authz.agents.wording import objections, reason_for, sentences
from authz.decision import Verdict, Vote, strictest
from authz.policy import finish, hold
from authz.policy.actions import SpawnAgent
from authz.policy.leaks import learn_output
from chain.run.matching import arguments_in
from chain.run.shapes import answer_in
from chain.trace import Answer, Call, Json, Outcome, Ruling

if TYPE_CHECKING:
    from authz.agents.claude.messages import (
        Admitted,
        Answered,
        CallReport,
        Check,
        Halted,
        Hooks,
        Prompt,
        Reached,
        Reply,
        Run,
    )

_OUTCOMES: Mapping[str, Outcome] = {"allow": "runs", "ask": "asks", "deny": "stops"}


class CallGates:
    """`calls` is a live view of the open calls."""

    def __init__(self, deps: Dependencies, state: SessionState, calls: Iterable[OpenCall]) -> None:
        self._deps, self._config, self._calls = deps, deps.config, calls
        self._state, self._roster = state, state.roster
        self._guards = Guards(deps, state)

    def hear(self, call: OpenCall, report: CallReport) -> Steps[None]:
        """Add a report to its call. `reply` then says what the seat is to do."""
        match report["kind"]:
            case "reached":
                yield from self._reached(call, report)
            case "halted":
                yield from self._halted(call, report)
            case "hooks":
                self._hooks_heard(call, report)
            case "check":
                yield from self._checked(call, report)
            case "judge":
                _take_passes(call, "tool.judge", report)
                yield from self._collect_votes(call)
            case "run":
                yield from self._about_to_run(call, report)
            case "ran":
                heard = Pass("tool.run", call.inputs("tool.run"), report["trace"])
                call.ran = heard.entries[-1].tier == "core"
                call.was_answered_at_run = not call.ran and "deny" not in (heard.entries[0].returned or {})
                call.hear(heard)
                if "output" in report:
                    learn_output(self._state.facts(call), report["output"])
            case "answered":
                yield from self._answered(call, report)
            case "fault":
                reason = f"could not decide: {report['message']}"
                call.votes.append(Vote("failure", SEAT_NAME, "deny", reason))
                call.is_refused = not self._config.observe

    def opened(self, call: OpenCall) -> Steps[None]:
        """Judge the call as it was sent, if a mod could act on it before the check."""
        if call.event != "tool.call" or not (hooked := call.hooks_on("tool.call")):
            return
        for other in self._calls:
            if other is not call and other.event == "tool.call":
                other.is_concurrent = call.is_concurrent = True
        self._ask_policies(call)
        answerers = [mod for mod, hook in hooked if "answer" in hook.abilities or hook.handler.opaque]
        if answerers:
            yield from self._ask_rules(call, call.sent)
        # A mod's own tool runs in its hook, so there will be no check and no prompt.
        if owner := next((m for m in answerers if call.sent.tool.startswith(f"mcp__{m.name}__")), None):
            call.cut_off_by(owner.name)
            yield from self._guards.hear_unheard(call)
            _ask_is_too_late(call, f"{owner.id} runs this tool itself, so nobody can be asked")

    def reply(self, call: OpenCall) -> Reply:
        """The answer to the call's latest gate. With none, the seat passes on the result from beneath."""
        verdict = call.verdict()
        if call.event == "tool.check" and (call.use_id or call.caller == "engine"):
            verdict = self._remember(call, verdict)
        is_opposed = bool(objections(verdict))
        call.is_refused |= is_opposed and verdict.decision == "deny" and not self._config.observe
        if call.event in ("tool.check", "tool.judge"):
            if verdict.decision == "ask" and call.approver == "person" and call.engine_asks:
                self._explain(call, verdict)
            reply: Reply = {"askAtRun": True} if call.awaits_recheck or self._has_guard("tool.run") else {}
            if call.id in self._state.session(call.session).secrets.awaited:
                reply["wantsOutput"] = True
            if is_opposed and not _already_answers(call.result, verdict):
                reply["answer"] = {"decision": verdict.decision, "reason": reason_for(verdict)}
            return reply
        if call.event == "classic.PreToolUse":
            return {"halt": True} if call.suspects and not call.is_refused and call.first_time("halt") else {}
        if is_opposed and verdict.decision == "deny" and call.outcome != "stops" and not call.ran:
            return {"answer": {"deny": reason_for(verdict)}}
        return {"askWhenReached": True} if call.event == "tool.call" and self._has_guard("tool.call") else {}

    def prompt(self, report: Prompt) -> Steps[Reply]:
        """Mods and hooks around the permission prompt may answer it, but not past another's ask or deny."""
        e, heard = report["e"], Pass("classic.PermissionRequest", [report["e"]], report["trace"])
        check_shape(heard.event, report["result"])
        # This event does not say which call it is for.
        asked = [call for call in self._calls if call.sent.tool == e["tool_name"] and not call.ran]
        for call in [call for call in asked if call.final.input == e["tool_input"]] or asked:
            call.hear(heard)
            yield from self._collect_votes(call)
            if not (votes := objections(verdict := call.verdict())):
                continue
            if verdict.decision == "deny":
                call.is_refused = not self._config.observe
                return {"answer": {"decision": {"behavior": "deny", "message": reason_for(verdict)}}}
            by_hooks = answer_in(heard.event, heard.engine or {})
            is_approved = by_hooks is not None and by_hooks.decision == "allow"
            if is_approved and not hooks_may_answer(votes, call.final, call.cwd, self._deps, self._roster):
                return {"answer": {}}
            return {} if heard.engine == report["result"] else {"answer": heard.engine or {}}
        return {}

    def ended(self, call: OpenCall, trace: Json) -> None:
        """Take the call's way back through the `tool.call` hooks."""
        last = Pass("tool.call", call.inputs("tool.call"), trace)
        # After a refusal or a halt, hooks heard an error that says nothing about them.
        call.hear(last, () if call.is_refused else None)
        self._guards.explain_failures(call)
        self._guards.use_predictions(call)
        call.is_whole = True
        if call.outcome == "pending" and not call.is_refused:
            call.outcome = "runs" if call.ran else "stops"

    def closed(self, call: OpenCall) -> None:
        self._guards.note_denies(call)

    def carried_out_by(self, call: OpenCall, name: str) -> Steps[None]:
        """A mod is about to do in the engine's place what the call asks for."""
        call.cut_off_by(name)
        yield from self._guards.hear_unheard(call, "trial")

    def _reached(self, call: OpenCall, report: Reached) -> Steps[None]:
        call.event, call.now = "classic.PreToolUse", report["now"]
        self._take_rewrite(call, report["e"])
        if call.first_time("predict", call.running):
            call.suspects = yield from self._guards.predict(call)

    def _halted(self, call: OpenCall, report: Halted) -> Steps[None]:
        call.event = "tool.call"
        self._guards.confirm(call, Pass("tool.call", call.inputs("tool.call"), report["trace"]))
        yield from self._guards.hear_unheard(call)

    def _hooks_heard(self, call: OpenCall, report: Hooks) -> None:
        self._take_rewrite(call, report["e"])
        for trace in report["traces"]:
            call.hear(heard := Pass("classic.PreToolUse", [report["e"]], trace))
            if heard.engine and (said := answer_in(heard.event, heard.engine)):
                call.rulings.append(Ruling("hook", "PreToolUse", said.decision, said.reason))
        self._note_judged(call, call.passes[-len(report["traces"])])
        if "updated" in report:
            call.rewrite(report["updated"])
            for entry, beneath in heard.with_beneath():
                wrote_it = (entry.returned or {}).get("updatedInput") != (beneath or {}).get("updatedInput")
                if wrote_it and (mod := self._roster.members.get(entry.name)):
                    call.note_done("judged", heard.event, mod, call.running)

    def _checked(self, call: OpenCall, report: Check) -> Steps[None]:
        e, passes = report["e"], _take_passes(call, "tool.check", report)
        # The engine asks nobody about a mod's own call, but `$.ui.ask` is a question to the person.
        own = call.sent.mod is not None and bool(call.use_id or call.caller.startswith("hook:"))
        call.approver = "none" if own and e["tool"] != "AskUserQuestion" else e.get("approver", "none")
        # The mode is the last one heard, and the person may have left it since.
        call.mode = "default" if self._state.mode == "dontAsk" and "approver" in e else self._state.mode
        decision = call.result["decision"]
        call.outcome = "runs" if own and decision == "ask" else _OUTCOMES[decision]
        call.awaits_recheck = self._config.managed and passes[0].is_cut_by_a_user()
        for verdict in (each.engine for each in passes if each.engine is not None):
            call.engine_verdict = verdict
            self._add_engine_votes(call, call.final, verdict)
        if e.get("ceiling") == "deny":
            call.rulings.append(Ruling("rule", "set by the organization", "deny"))
        # The engine applies no rule to a mod's own call. User rules must not block organization mods.
        if not own or call.is_organizations:
            call.note_done("rules", call.sent if own else call.final)
        if "agents" in report:
            own_place = self._state.subagents.find(lambda each: call.id in (each["key"], each.get("call")))
            call.beside = self._state.subagents.beside(Stage.CHECKED, report["agents"], own_place)
            call.may_start_agent = True
        self._mark_for_earlier_calls(call)
        self._note_judged(call, passes[0])
        self._ask_policies(call)
        yield from self._ask_rules(call, call.sent)
        yield from self._collect_votes(call)
        yield from self._guards.judge_both_inputs(call, BEFORE_RUN)
        # By the time that a prompt's own event is raised, a host may have answered.
        if call.approver != "none" and call.verdict().decision == "ask":
            yield from self._guards.predict_prompt(call)

    def _about_to_run(self, call: OpenCall, report: Run) -> Steps[None]:
        """A host or a hook may have changed the input since the check. A yes covers only what was shown."""
        was_checked, shown, mark = call.outcome != "pending", call.final, call.mark()
        approved = {vote.source for vote in objections(call.verdict())} if was_checked else set()
        call.event, call.now, call.awaits_recheck = "tool.run", report["now"], False
        call.take_input("tool.run", report["e"])
        is_changed = not call.is_same(call.final, shown) and not call.is_same(call.final, call.running)
        if is_changed and (approved or call.outcome == "asks"):
            call.rewrite(call.final.input)
        # With nobody to ask, it was the classifier or a hook that let the call through.
        call.outcome = "runs" if call.approver == "none" or not was_checked else call.outcome
        if is_changed or not was_checked:
            call.votes += self._policy_votes(call, call.final)
            yield from self._ask_rules(call, call.final)
        yield from self._guards.hear_unheard(call)
        yield from self._guards.judge_both_inputs(call, BEFORE_RUN)
        yield from self._guards.predict_run(call)
        covered = set() if is_changed and call.has_new_subject(shown) else approved
        if any(vote.source not in covered for vote in call.objections_since(mark)):
            _ask_is_too_late(
                call, "the input changed after it was approved" if is_changed else "it is too late to ask"
            )

    def _answered(self, call: OpenCall, report: Answered) -> Steps[None]:
        """A mod answered `tool.call` in the engine's place, or with a result where the engine refused."""
        check_shape("tool.call", report["result"])
        call.event = "tool.call"
        call.hear(heard := Pass("tool.call", call.inputs("tool.call"), report["trace"]))
        if call.ran:
            return
        call.outcome = "stops" if "deny" in report["result"] else "answered"
        if call.outcome == "stops":
            return
        if heard.engine is None:
            call.cut_off_by(heard.entries[-1].name)
        yield from self._guards.look_inside(call, heard)
        yield from self._guards.hear_unheard(call)
        _ask_is_too_late(call, "a mod answered it without a yes")

    def _collect_votes(self, call: OpenCall) -> Steps[None]:
        self._ask_policies(call)
        for heard in [each for each in call.passes if each.event != "tool.call"]:
            yield from self._guards.look_inside(call, heard)
        yield from self._guards.hear_unheard(call)

    def _take_rewrite(self, call: OpenCall, e: Json) -> None:
        """The engine also tidies inputs, so a difference is a rewrite only if some hook can make one."""
        if may_rewrite(call.hooks_on("tool.call")):
            call.rewrite(arguments_in("tool.call", e))

    def _note_judged(self, call: OpenCall, heard: Pass) -> None:
        for _, name in heard.heard():
            if mod := self._roster.members.get(name):
                call.note_done("judged", heard.event, mod, call.running)

    def _has_guard(self, event: str) -> bool:
        # A rewrite may yet make a guard's matcher fit.
        return any(hook.gating for _, hook in self._roster.on(event))

    def _ask_rules(self, call: OpenCall, version: Call) -> Steps[None]:
        """Have the engine's rules judge an input that they have not seen."""
        is_settled = call.outcome == "stops" or (
            (verdict := call.verdict()).decision == "deny" and objections(verdict)
        )
        if call.first_time("rules", version) and not is_settled:
            done = yield {"name": "tool.check", "args": [{"tool": version.tool, "input": version.input}]}
            if not done or "value" not in done:
                raise ValueError(f"the rules could not be asked: {done and done.get('error')}")
            ruling = ruling_of(done["value"], call.mode)
            if ruling.decision == "deny" or (ruling.kind, ruling.decision) == ("rule", "ask"):
                self._add_engine_votes(call, version, done["value"])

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
        approvals = [link for link in call.links if link.said and link.said.decision == "allow"]
        # Another call may have left a mark since this one was opened.
        latest = self._deps.policies.latest
        stage = call.event == "tool.call" and (latest or self._deps.policies.now()).keeps_state
        if call.first_time("policies", call.final, call.beside, approvals, stage):
            call.votes += self._policy_votes(call)

    def _policy_votes(self, call: OpenCall, only: Call | None = None) -> list[Vote]:
        trace = call.trace()._replace(call=only or call.sent)
        return self._deps.policies.votes_on(trace, self._state.facts(call))

    def _explain(self, call: OpenCall, verdict: Verdict) -> None:
        """Where the engine asks too, the terminal shows its dialog and drops a mod's reason."""
        unshown = [vote for vote in objections(verdict) if vote.kind not in ("rule", "hook")]
        if unshown and not self._config.observe and call.first_time("explain"):
            self._state.tell(sentences(unshown))

    def _mark_for_earlier_calls(self, call: OpenCall) -> None:
        """Calls that are made together reach their checks in any order."""
        for other in takewhile(lambda each: each is not call, self._calls):
            is_unjudged = other.outcome == "pending" and other.use_id and not other.is_refused
            if is_unjudged and other.first_time("marks") and self._deps.policies.now().keeps_state:
                votes = self._policy_votes(other)
                hold(votes if strictest(votes) != "deny" else (), self._state.facts(other))

    def _remember(self, call: OpenCall, verdict: Verdict) -> Verdict:
        """Let other calls know of one that may run. Gives its verdict, which asks if that has failed."""
        facts, agents = self._state.facts(call), self._state.subagents
        earlier = agents.find(lambda each: each["key"] == call.id and each["stage"] == Stage.CHECKED)
        if verdict.decision == "deny" and not self._config.observe:
            finish((), facts, ran=False)
            agents.drop(lambda each: each is earlier)
            return verdict
        if call.may_start_agent and (agent := self._agent_of(call)):
            admitted: Admitted = {
                "key": call.id,
                "id": None,
                "stage": Stage.CHECKED.value,
                "since": time.time(),
                "type": agent.type,
                "model": agent.model,
                "tool": call.final.tool,
                "parent": call.final.agent,
                "mod": call.final.mod,
                "passed": [vote.source for vote in call.votes if vote.kind == "policy"],
            }
            # After a restart the check is heard again, though its agent has gone on since.
            if earlier or not agents.find(lambda each: call.id in (each["key"], each.get("call"))):
                agents.admit(admitted, earlier)
        unsaved = hold(call.votes, facts)
        call.votes += unsaved
        return call.verdict() if unsaved else verdict

    def _agent_of(self, call: OpenCall) -> SpawnAgent | None:
        policies = self._deps.policies.now()
        return spawn_in(policies.agent, call.final) if policies.judges("spawn") else None


def _take_passes(call: OpenCall, event: str, report: Check) -> list[Pass]:
    check_shape(event, report["result"])
    call.event, call.result, call.now = event, report["result"], report["now"]
    call.take_input(event, report["e"])
    passes = [Pass(event, [report["e"]], trace) for trace in report["traces"]]
    for each in passes:
        call.hear(each)
    return passes


def _ask_is_too_late(call: OpenCall, why: str) -> None:
    verdict = call.verdict()
    if verdict.decision == "ask" and objections(verdict):
        call.votes.append(Vote("mode", call.mode, "deny", why))


def _already_answers(result: Json, verdict: Verdict) -> bool:
    """Whether the answer from beneath is the verdict already, with the objector's own reason."""
    reason = result.get("reason", "")
    return result["decision"] == verdict.decision and all(v.reason == reason for v in objections(verdict))
