"""What outlasts an authorizer. The seat keeps a copy for the session and hands it to the next one."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from authz.agents.claude import wording
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.passes import Pass
from authz.agents.claude.roster import Roster
from authz.decision import Verdict
from chain.trace import Call, Json

if TYPE_CHECKING:
    from authz.agents.claude.messages import Reply, SavedMod, SavedState


class SessionState:
    """The roster, the permission mode, the guards to rehearse, and what the person has been told."""

    def __init__(self, load: str, saved: SavedState | None, deps: Dependencies) -> None:
        self._deps = deps
        self._saved = saved = saved or {"mods": [], "mode": "default", "suspects": [], "told": []}
        self.roster = Roster(load, saved["mods"], deps.read_source, managed=deps.config.managed)
        self.mode = saved["mode"]
        #: The ids of mods whose `tool.call` guard was found out only after a call had run.
        self.suspects = list(saved["suspects"])
        self._told = list(saved["told"])
        self._notices: list[str] = []

    def updates(self) -> Reply:
        """What the seat needs to know beside an answer."""
        reply: Reply = {"screens": bool(self.roster.on("tool.call"))}
        if self._notices:
            reply["notices"], self._notices = self._notices, []
        mods = [cast("SavedMod", mod._asdict()) for mod in self.roster.members.values()]
        state: SavedState = {
            "mods": mods,
            "mode": self.mode,
            "suspects": [*self.suspects],
            "told": [*self._told],
        }
        if state != self._saved:
            reply["state"] = self._saved = state
        return reply

    def record(self, call: Call, verdict: Verdict, **details: Json) -> None:
        if failure := self._deps.record(call, verdict, **details):
            self.tell_once("log", f"The decision log cannot be written: {failure}")

    def tell(self, notice: str) -> None:
        self._notices.append(notice)

    def tell_once(self, subject: str, notice: str) -> None:
        if subject not in self._told:
            self._told.append(subject)
            self.tell(notice)

    def learn(self, call: OpenCall, last: Pass) -> None:
        """Note the guards that a rehearsal would have heard in time."""
        if not call.ran:
            return
        failed_after = {self.roster.id_of(entry.name) for entry in last.entries if entry.outcome == "kept"}
        late = [
            link.mod
            for link in last.links(self.roster)
            if (link.failure and link.gating) or (link.said and link.said.decision == "deny" and link.heard)
        ]
        late += (guard.mod for _, guard in last.passed_over(self.roster))
        self.suspects += (mod for mod in dict.fromkeys(late) if mod not in (*self.suspects, *failed_after))

    def report_on(self, call: OpenCall, verdict: Verdict) -> None:
        """Tell the person, once for each mod, what went wrong in a call and did not stop it."""
        for link in call.links:
            if link.failure and not link.gating:
                notice = f"{link.mod}: its {link.event} hook {link.failure}. It is no guard, so calls go on."
                self.tell_once(f"{link.mod} {link.event}", notice)
        if not (call.ran or call.outcome == "answered"):
            return
        late = {link.mod for link in call.links if link.late}
        late.update(guard.mod for guard in call.trace().unheard if guard.event == "tool.call" or not call.ran)
        for vote in wording.objections(verdict):
            if vote.source in late:
                remedy = " From now on its calls are rehearsed first." if vote.source in self.suspects else ""
                happened = "ran" if call.ran else "was answered by a mod"
                notice = f"A {call.sent.tool} call {happened} before this could be seen. "
                self.tell_once(vote.source, notice + wording.sentences([vote]) + remedy)
