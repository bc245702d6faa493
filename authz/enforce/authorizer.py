"""The seat's other half: reports in, answers out. It does no input or output of its own.

The live process and the prediction of `lastword check` both drive this class. A report that is not
understood raises, and the seat then denies.
"""

from collections.abc import Callable, Mapping
from typing import Protocol

from authz.decision import Verdict, Vote, decide
from authz.enforce import rehearsal, wording
from authz.enforce.config import SEAT_NAME, Config
from authz.enforce.current import CurrentPolicies
from authz.enforce.dossier import Dossier
from authz.enforce.memory import Memory
from authz.enforce.mods import ModGates
from authz.enforce.passes import Pass, check_shape, ruling_of
from authz.policy import authorize
from chain.run.shapes import answer_in
from chain.trace import Answer, Call, Json, Outcome, Ruling

Reply = dict[str, Json]

_OUTCOMES: Mapping[str, Outcome] = {"allow": "runs", "ask": "asks", "deny": "stops"}
_ACTIVE_AGENT = ("pending", "running", "waiting")


class Recorder(Protocol):
    """Where decisions go."""

    def __call__(self, call: Call, verdict: Verdict, **details: Json) -> None: ...


class Authorizer:
    """Decides for one session."""

    def __init__(self, config: Config, policies: CurrentPolicies, memory: Memory, record: Recorder) -> None:
        self._config, self._policies, self._memory, self._record = config, policies, memory, record
        self._roster = memory.roster
        self._open: dict[int, Dossier] = {}
        mods = ModGates(policies, memory, self._open.values(), self._verdict_on, record)
        self._on_session: Mapping[str, Callable[[Json], Reply | None]] = {
            "ready": lambda _report: None,
            "mode": lambda report: memory.note_mode(str(report["mode"])),
            "reload": lambda _report: self._roster.forget_lost(),
            "register": lambda report: mods.load(report, imposes=not config.observe),
            "unjudged": lambda report: self._roster.register(report["e"], joins=False),
            "effect": mods.effect,
            "prompt": self._prompt,
            "open": self._opened,
            "close": self._closed,
        }
        self._on_call: Mapping[str, Callable[[Dossier, Json], Reply | None]] = {
            "rehearsed": self._rehearsed,
            "hooks": self._hooks_heard,
            "check": self._checked,
            "judge": self._judged,
            "queried": self._queried,
            "run": self._about_to_run,
            "ran": self._ran,
            "answered": self._answered,
            "fault": self._faulted,
        }

    @property
    def screens(self) -> bool:
        """Whether a mod can act on a call before it is checked, so that the seat must ask first."""
        return bool(self._roster.on("tool.call"))

    def hear(self, report: Json) -> Reply:
        """Take one report. The reply has an `answer` to give, a `query` or a `rehearse` to do, or nothing."""
        if (kind := report["kind"]) in self._on_call:
            reply = self._on_call[kind](self._open[report["call"]], report) or {}
        else:
            reply = self._on_session[kind](report) or {}
        return {} if self._config.observe and "answer" in reply else reply

    def close(self) -> None:
        """Log the calls that are still open as the session ends."""
        for number in list(self._open):
            self._closed({"call": number})

    def _opened(self, report: Json) -> Reply | None:
        call = self._open[report["call"]] = Dossier(report, self._roster)
        if call.event != "tool.call" or not (hooks := call.hooks_on("tool.call")):
            return None
        self._ask_policies(call)
        may_answer = any("answer" in hook.abilities or hook.handler.opaque for _, hook in hooks)
        return self._next_step(call, rules_on=call.sent if may_answer else None)

    def _rehearsed(self, call: Dossier, report: Json) -> Reply | None:
        if call.rehearsals == 1:
            call.take_input("tool.check" if "approver" in report["e"] else "tool.call", report["e"])
        rehearsed = Pass("tool.call", call.inputs("tool.call"), report["pass"])
        call.hear(rehearsed, rehearsal.links_that_count(rehearsed, self._roster))
        return self._next_step(call)

    def _hooks_heard(self, call: Dossier, report: Json) -> None:
        for trace in report["passes"]:
            call.hear(heard := Pass("classic.PreToolUse", [report["e"]], trace))
            if heard.engine and (said := answer_in(heard.event, heard.engine)):
                call.rulings.append(Ruling("hook", "PreToolUse", said.decision, said.reason))

    def _checked(self, call: Dossier, report: Json) -> Reply | None:
        e, result = report["e"], report["result"]
        passes = self._take_verdicts(call, "tool.check", report)
        own = call.sent.mod is not None and (call.use_id or call.caller.startswith("hook:"))
        # The engine asks nobody about a mod's own call, but `$.ui.ask` is a question to the person.
        call.approver = "none" if own and e["tool"] != "AskUserQuestion" else e.get("approver", "none")
        call.mode = self._memory.mode if "approver" not in e or self._memory.mode != "dontAsk" else "default"
        call.outcome = "runs" if own and result["decision"] == "ask" else _OUTCOMES[result["decision"]]
        for verdict in (each.engine for each in passes if each.engine is not None):
            self._take_ruling(call, ruling_of(verdict, call.mode))
        if e.get("ceiling") == "deny":
            call.rulings.append(Ruling("rule", "set by the organization", "deny"))
        if "agents" in report:
            call.running_agents = self._agents_beside(call, report["agents"])
        # The user's rules do not bind a mod's own call unless asked, and never the organization's mods.
        if not own or (self._config.managed and call.caller_tier != "user"):
            call.ruled_on += [call.final, call.sent] if own else [call.final]
        self._ask_policies(call)
        return self._next_step(call, rules_on=call.sent)

    def _judged(self, call: Dossier, report: Json) -> Reply | None:
        self._take_verdicts(call, "tool.judge", report)
        self._ask_policies(call)
        return self._next_step(call)

    def _take_verdicts(self, call: Dossier, event: str, report: Json) -> list[Pass]:
        check_shape(event, report["result"])
        call.event, call.result = event, report["result"]
        call.take_input(event, report["e"])
        passes = [Pass(event, [report["e"]], trace) for trace in report["passes"]]
        if not passes:
            raise ValueError(f"{event} came with no trace")
        for each in passes:
            call.hear(each)
        return passes

    def _take_ruling(self, call: Dossier, ruling: Ruling) -> None:
        # The engine hands on a mod's answer to `classic.PreToolUse` as a hook's.
        classic = (link.said for link in call.links if link.event == "classic.PreToolUse")
        if not (ruling.kind == "hook" and Answer(ruling.decision, ruling.reason) in classic):
            call.rulings.append(ruling)
        lifted = ruling.kind == "mode" and ruling.decision == "ask" and call.result["decision"] == "allow"
        if lifted and call.mode == "dontAsk":
            call.rulings.append(Ruling("mode", call.mode, "deny", "dontAsk mode denies what would prompt"))

    def _queried(self, call: Dossier, report: Json) -> Reply | None:
        ruling = ruling_of(report["verdict"], call.mode)
        if ruling.kind == "rule" and ruling.decision != "allow":
            call.rulings.append(ruling)
        return self._next_step(call)

    def _about_to_run(self, call: Dossier, report: Json) -> Reply | None:
        """A host or a hook may have changed the input since the check."""
        call.settled = wording.objections(self._verdict_on(call)) if call.outcome else []
        call.event, before = "tool.run", call.final
        call.take_input("tool.run", report["e"])
        if call.final != before or not call.judged:
            self._ask_policies(call)
        return self._next_step(call, rules_on=call.final)

    def _ran(self, call: Dossier, report: Json) -> None:
        ran = Pass("tool.run", call.inputs("tool.run"), report["pass"])
        call.ran = ran.engine is not None
        call.links += ran.links(self._roster, late=call.ran)

    def _answered(self, call: Dossier, report: Json) -> Reply | None:
        """A mod answered `tool.call` in the engine's place."""
        result, answered = report["result"], Pass("tool.call", call.inputs("tool.call"), report["pass"])
        check_shape("tool.call", result)
        call.hear(answered)
        if call.ran:
            return None
        call.outcome = "stops" if "deny" in result else "answered"
        if call.outcome == "stops":
            return None
        call.cut_off_by(answered.entries[-1].name)
        verdict = self._verdict_on(call)
        return {"answer": {"deny": wording.reason_for(verdict)}} if verdict.decision == "deny" else None

    def _prompt(self, report: Json) -> Reply | None:
        """Mods around the permission prompt may answer it, but not in place of the person or a deny."""
        e, prompted = report["e"], Pass("classic.PermissionRequest", [report["e"]], report["pass"])
        asked = [call for call in self._open.values() if call.sent.tool == e["tool_name"] and not call.ran]
        for call in [call for call in asked if call.final.input == e["tool_input"]] or asked:
            call.hear(prompted)
            self._ask_policies(call)
            verdict = self._verdict_on(call)
            if verdict.decision == "deny":
                return {"answer": {"decision": {"behavior": "deny", "message": wording.reason_for(verdict)}}}
            if verdict.decision == "ask":
                return {"answer": prompted.engine or {}} if report["result"] != prompted.engine else None
        return None

    def _faulted(self, call: Dossier, report: Json) -> None:
        call.votes.append(Vote("failure", SEAT_NAME, "deny", f"could not decide: {report.get('message')}"))

    def _closed(self, report: Json) -> None:
        if (call := self._open.pop(report["call"], None)) is None:
            return
        if "pass" in report:
            call.hear(last := Pass("tool.call", call.inputs("tool.call"), report["pass"]))
            call.outcome = call.outcome or ("stops" if not call.ran else "runs")
            self._memory.learn(call, last)
        verdict = self._verdict_on(call)
        self._memory.report_on(call, verdict)
        # A query runs nothing, so there is no call to log unless it was refused.
        if call.use_id or verdict.decision == "deny" or call.caller == "engine":
            self._record(
                call.sent,
                _with_outcome(call, verdict),
                session=call.session,
                cwd=call.cwd,
                tool_use_id=call.use_id,
                final=call.final,
                event=call.event,
            )

    def _ask_policies(self, call: Dossier) -> None:
        trace, call.judged = call.trace(), True
        call.votes += self._policies.votes(
            lambda policies: [
                vote
                for vote in authorize(trace, policies, call.cwd, call.running_agents).votes
                if vote.kind == "policy"
            ]
        )

    def _verdict_on(self, call: Dossier) -> Verdict:
        return decide(call.trace(), call.votes)

    def _next_step(self, call: Dossier, rules_on: Call | None = None) -> Reply | None:
        """Ask the engine's rules about an input that they have not judged, or else answer the gate."""
        verdict = self._verdict_on(call)
        if rules_on and rules_on not in call.ruled_on and verdict.decision != "deny":
            call.ruled_on.append(rules_on)
            return {"query": {"tool": rules_on.tool, "input": rules_on.input}}
        if call.event == "tool.call":
            return self._before_mods(call, verdict)
        if call.event == "tool.run":
            return self._before_tool(call, verdict)
        if verdict.decision == "allow" or _says_as_much(call.result, verdict):
            return None
        return {"answer": {"decision": verdict.decision, "reason": wording.reason_for(verdict)}}

    def _before_mods(self, call: Dossier, verdict: Verdict) -> Reply | None:
        if verdict.decision == "deny":
            return {"answer": {"deny": wording.reason_for(verdict)}}
        strict = self._config.strict
        if self._config.observe:
            return None
        if call.rehearsals == 0 and rehearsal.is_due(call, self._memory.suspects, strict=strict):
            call.rehearsals += 1
            return {"rehearse": {}}
        if call.rehearsals == 1 and strict and rehearsal.passes_a_guard(call):
            call.rehearsals += 1
            return {"rehearse": dict(call.final.input)}
        return None

    def _before_tool(self, call: Dossier, verdict: Verdict) -> Reply | None:
        """It is too late to ask, so an ask that the person has not had is a deny."""
        asked = {vote.source for vote in call.settled}
        if verdict.decision == "ask" and any(v.source not in asked for v in wording.objections(verdict)):
            call.votes.append(Vote("mode", call.mode, "deny", "the input changed after it was approved"))
            verdict = self._verdict_on(call)
        return {"answer": {"deny": wording.reason_for(verdict)}} if verdict.decision == "deny" else None

    def _agents_beside(self, call: Dossier, listed: Json) -> int:
        """The subagents that run, and those allowed an instant ago that the engine does not list yet."""
        running = [agent["description"] for agent in listed if agent["status"] in _ACTIVE_AGENT]
        unlisted = running.copy()
        starting = 0
        for other in self._open.values():
            if other is call or other.sent.tool != "Agent" or other.outcome is None or other.ran:
                continue
            if (description := other.final.input.get("description")) in unlisted:
                unlisted.remove(description)
            elif self._verdict_on(other).decision != "deny":
                starting += 1
        return len(running) + starting


def _says_as_much(result: Json, verdict: Verdict) -> bool:
    """Whether the answer from beneath is the verdict already, in the words of whoever gave it."""
    reason = result.get("reason", "")
    objections = wording.objections(verdict)
    return result["decision"] == verdict.decision and all(vote.reason == reason for vote in objections)


def _with_outcome(call: Dossier, verdict: Verdict) -> Verdict:
    """The verdict with Claude Code's own vote, or without one if the seat stopped the call before it."""
    if call.outcome is None:
        return verdict._replace(votes=tuple(vote for vote in verdict.votes if vote.kind != "engine"))
    # With nobody to ask, a call that ran was let through by the classifier or by a hook.
    outcome = "runs" if call.ran and call.approver == "none" else call.outcome
    return decide(call.trace()._replace(outcome=outcome), call.votes)
