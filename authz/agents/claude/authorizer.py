"""Takes the seat's reports and gives its answers. It does no input or output of its own."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, assert_never

from authz.agents.claude.call_gates import CallGates
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.mod_gates import ModGates
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.replicas.replica import Steps, without_the_seat
from authz.agents.claude.request_gates import RequestGates
from authz.agents.claude.state import SessionState
from authz.agents.claude.status import status
from authz.agents.claude.subagents import Stage
from authz.log.records import Outcome
from authz.policy import finish

if TYPE_CHECKING:
    from authz.agents.claude.messages import Close, Performed, Reply, Report


class Authorizer:
    """Decides for one session."""

    def __init__(self, deps: Dependencies, state: SessionState) -> None:
        self._deps, self.state = deps, state
        self.open_calls: dict[int, OpenCall] = {}
        #: For each call, the work that waits for the seat to make a `$` call, and that call's name.
        self._waiting: dict[int, tuple[Steps[None], str]] = {}
        self._calls = CallGates(deps, state, self.open_calls.values())
        self._requests = RequestGates(deps, state)
        self._mods = ModGates(deps, state, self._calls, self.open_calls.values())

    def hear(self, report: Report) -> Reply:
        """Take one report, and say what the seat is to do."""
        reply = self._dispatch(report) or {}
        if self._deps.config.observe:
            reply.pop("answer", None)
            reply.pop("halt", None)
        return reply

    def close(self) -> None:
        """Log the calls that are still open as the session ends."""
        for call in self.open_calls.values():
            self._log(call, "stopped" if call.is_refused else "ran" if call.ran else "unknown")
        self.open_calls.clear()

    def _dispatch(self, report: Report) -> Reply | None:
        state = self.state
        if report["kind"] not in ("register", "unjudged", "reload"):
            state.finish_loading()
        if report["kind"] in ("reached", "hooks", "check") and self.open_calls[report["call"]].ran:
            self._log(earlier := self.open_calls[report["call"]], "ran")
            self.open_calls[report["call"]] = earlier.second_run()
        match report["kind"]:
            case "flush":
                pass
            case "start":
                state.start(report)
            case "mode":
                state.mode = report["mode"]
            case "session":
                parent = state.session(report.get("parent", report["session"]))
                state.session(report["session"]).continues(parent)
            case "status":
                session = state.session(report["session"])
                return {"text": status(self._deps, session, state.sessions, report["args"])}
            case "spent":
                return self._requests.spent(report)
            case "request":
                return self._requests.request(report)
            case "spawn":
                return self._requests.spawn(report)
            case "spawned":
                self._requests.spawned(report)
            case "agent-end":
                state.subagents.drop(lambda each: each["id"] == report["agent"])
            case "reload":
                state.roster.forget_lost()
                state.mods_changed()
            case "register" | "unjudged":
                return self._mods.load(report)
            case "effect":
                return self._mods.effect(report)
            case "answer":
                state.replicas.observe(report)
            case "heard":
                call = self.open_calls.get(report.get("of", 0))
                state.replicas.follow(report, call.followed if call else {})
            case "input":
                state.replicas.lose_step(report["mod"])
            case "variable":
                state.replicas.set_variable(report["name"], report.get("value"))
            case "prompt":
                return without_the_seat(self._calls.prompt(report))
            case "open":
                call = self.open_calls[report["call"]] = OpenCall(report, state.roster, self._deps.machine)
                call.votes += state.standing_votes()
                reply = self._advance(report["call"], self._calls.opened(call), None)
                return reply if call.event == "tool.call" else None
            case "close":
                self._closed(report)
            case "performed":
                steps, name = self._waiting.pop(report["call"], (None, report["name"]))
                if name != report["name"]:
                    raise ValueError(f"`{report['name']}` was not asked for")
                return self._advance(report["call"], steps, report)
            case "hooks" | "ran" | "fault":
                without_the_seat(self._calls.hear(self.open_calls[report["call"]], report))
            case "reached" | "halted" | "check" | "judge" | "run" | "answered":
                return self._advance(
                    report["call"], self._calls.hear(self.open_calls[report["call"]], report), None
                )
            case _:
                assert_never(report)
        return None

    def _advance(self, number: int, steps: Steps[None] | None, done: Performed | None) -> Reply:
        """There may be no steps after a restart, for the new authorizer may have needed fewer."""
        if steps:
            with suppress(StopIteration):
                request = steps.send(done)
                self._waiting[number] = steps, request["name"]
                return {"perform": request}
        call = self.open_calls[number]
        return (
            self._calls.reply(call) if call.result or call.event not in ("tool.check", "tool.judge") else {}
        )

    def _closed(self, report: Close) -> None:
        self._waiting.pop(report["call"], None)
        if (call := self.open_calls.pop(report["call"], None)) is None:
            return
        if "trace" in report:
            self._calls.ended(call, report["trace"])
        self._calls.closed(call)
        self.state.replicas.finish(call.followed, is_last=not self.open_calls)
        self.state.subagents.drop(lambda each: each["key"] == call.id and each["stage"] == Stage.CHECKED)
        self._log(call, outcome := _outcome_of(call))
        # A skill's inline shell has only its check, and a query runs nothing.
        is_inline = outcome == "unknown" and call.caller == "engine" and call.verdict().decision == "allow"
        finish(call.votes, self.state.facts(call), ran=is_inline or outcome in ("ran", "answered"))

    def _log(self, call: OpenCall, outcome: Outcome) -> None:
        # With nobody to ask, a call that ran was let through by the classifier or by a hook.
        if call.ran and call.approver == "none":
            call.outcome = "runs"
        verdict = call.verdict()
        self.state.review(call, verdict)
        # A query runs nothing, so there is no call to log unless it was refused.
        if call.use_id or verdict.decision == "deny" or call.caller == "engine":
            details = {
                "session": call.session,
                "cwd": self._deps.machine.files.shown(call.cwd),
                "tool_use_id": call.use_id,
            }
            self.state.record(call.sent, verdict, outcome, final=call.final, event=call.event, **details)


def _outcome_of(call: OpenCall) -> Outcome:
    if call.ran:
        return "ran"
    if call.is_refused or call.outcome == "stops":
        return "stopped"
    if call.outcome == "answered" or call.was_answered_at_run:
        return "answered"
    if not call.is_whole:
        return "unknown"
    return "declined" if call.outcome == "asks" or call.verdict().decision == "ask" else "stopped"
