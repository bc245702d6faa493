"""The seat's other half: reports in, answers out. It does no input or output of its own.

The live process and the prediction of `lastword check` both drive this class. A report that is not
understood raises, and the seat then denies.
"""

from collections.abc import Callable, Mapping

from authz.agents.claude.call_gates import CallGates
from authz.agents.claude.dependencies import Dependencies, Reply
from authz.agents.claude.mod_gates import ModGates
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.passes import Pass
from authz.agents.claude.state import SessionState
from chain.trace import Json


class Authorizer:
    """Decides for one session."""

    def __init__(self, deps: Dependencies, state: SessionState) -> None:
        self._deps, self._state, self._roster = deps, state, state.roster
        self._open: dict[int, OpenCall] = {}
        self._calls = calls = CallGates(deps, state, self._open.values())
        mods = ModGates(deps, state, self._open.values())
        self._on_session: Mapping[str, Callable[[Json], Reply | None]] = {
            "flush": lambda _report: None,
            "mode": lambda report: state.note_mode(str(report["mode"])),
            "reload": lambda _report: self._roster.forget_lost(),
            "register": mods.load,
            "unjudged": lambda report: self._roster.register(report["e"], joins=False),
            "effect": mods.effect,
            "prompt": calls.prompt,
            "open": self._opened,
            "close": self._closed,
        }
        self._on_call: Mapping[str, Callable[[OpenCall, Json], Reply | None]] = {
            "rehearsed": calls.rehearsed,
            "hooks": calls.hooks_heard,
            "check": calls.checked,
            "judge": calls.judged,
            "queried": calls.queried,
            "run": calls.about_to_run,
            "ran": calls.ran,
            "answered": calls.answered,
            "fault": calls.faulted,
        }

    @property
    def screens(self) -> bool:
        """Whether a mod can act on a call before it is checked, so that the seat must ask first."""
        return bool(self._roster.on("tool.call"))

    def hear(self, report: Json) -> Reply:
        """Take one report, and say what the seat is to do."""
        if (kind := report["kind"]) in self._on_call:
            reply = self._on_call[kind](self._open[report["call"]], report) or {}
        else:
            reply = self._on_session[kind](report) or {}
        return {} if self._deps.config.observe and "query" not in reply else reply

    def close(self) -> None:
        """Log the calls that are still open as the session ends."""
        for number in list(self._open):
            self._closed({"call": number})

    def _opened(self, report: Json) -> Reply | None:
        call = self._open[report["call"]] = OpenCall(report, self._roster)
        return self._calls.opened(call)

    def _closed(self, report: Json) -> None:
        if (call := self._open.pop(report["call"], None)) is None:
            return
        if "pass" in report:
            call.hear(last := Pass("tool.call", call.inputs("tool.call"), report["pass"]))
            call.outcome = call.outcome or ("runs" if call.ran else "stops")
            if not self._deps.config.observe:
                self._state.learn(call, last)
        verdict = call.last_verdict()
        self._state.report_on(call, verdict)
        # A query runs nothing, so there is no call to log unless it was refused.
        if call.use_id or verdict.decision == "deny" or call.caller == "engine":
            self._deps.record(
                call.sent,
                verdict,
                session=call.session,
                cwd=call.cwd,
                tool_use_id=call.use_id,
                final=call.final,
                event=call.event,
            )
