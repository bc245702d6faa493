"""The seat's other half: reports in, answers out. It does no input or output of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, assert_never

from authz.agents.claude.call_gates import CallGates
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.mod_gates import ModGates
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.passes import Pass
from authz.agents.claude.state import SessionState

if TYPE_CHECKING:
    from authz.agents.claude.messages import Close, Reply, Report


class Authorizer:
    """Decides for one session."""

    def __init__(self, deps: Dependencies, state: SessionState) -> None:
        self._deps, self.state, self._roster = deps, state, state.roster
        self._open: dict[int, OpenCall] = {}
        self._calls = CallGates(deps, state, self._open.values())
        self._mods = ModGates(deps, state, self._open.values())

    def hear(self, report: Report) -> Reply:
        """Take one report, and say what the seat is to do."""
        reply = self._dispatch(report) or {}
        return {} if self._deps.config.observe and "query" not in reply else reply

    def close(self) -> None:
        """Log the calls that are still open as the session ends."""
        for number in list(self._open):
            self._closed({"kind": "close", "call": number})

    def _dispatch(self, report: Report) -> Reply | None:
        match report["kind"]:
            case "flush":
                pass
            case "mode":
                self.state.mode = report["mode"]
            case "reload":
                self._roster.forget_lost()
            case "register":
                return self._mods.load(report)
            case "unjudged":
                self._roster.register(report["e"], joins=False)
            case "effect":
                return self._mods.effect(report)
            case "prompt":
                return self._calls.prompt(report)
            case "open":
                call = self._open[report["call"]] = OpenCall(report, self._roster)
                return self._calls.opened(call)
            case "close":
                self._closed(report)
            case "rehearsed" | "hooks" | "check" | "judge" | "queried" | "run" | "ran" | "answered" | "fault":
                return self._calls.hear(self._open[report["call"]], report)
            case _:
                assert_never(report)
        return None

    def _closed(self, report: Close) -> None:
        if (call := self._open.pop(report["call"], None)) is None:
            return
        if "trace" in report:
            call.hear(last := Pass("tool.call", call.inputs("tool.call"), report["trace"]))
            if call.outcome == "pending":
                call.outcome = "runs" if call.ran else "stops"
            if not self._deps.config.observe:
                self.state.learn(call, last)
        verdict = call.last_verdict()
        self.state.report_on(call, verdict)
        # A query runs nothing, so there is no call to log unless it was refused.
        if call.use_id or verdict.decision == "deny" or call.caller == "engine":
            details = {"session": call.session, "cwd": call.cwd, "tool_use_id": call.use_id}
            self.state.record(call.sent, verdict, final=call.final, event=call.event, **details)
