"""What outlasts an authorizer. The seat keeps a copy for the session and hands it to the next one."""

from authz.agents.claude import wording
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.passes import Pass
from authz.agents.claude.roster import Reader, Roster
from authz.decision import Verdict
from chain.trace import Json


class SessionState:
    """The roster, the permission mode, the guards to rehearse, and what the person has been told."""

    def __init__(self, load: str, kept: Json, read: Reader, *, managed: bool) -> None:
        kept = kept or {"mods": (), "mode": "default", "suspects": (), "told": ()}
        self.roster = Roster(load, kept["mods"], read, managed=managed)
        self.mode: str = kept["mode"]
        #: The ids of mods whose `tool.call` guard was found out only after a call had run.
        self.suspects: list[str] = list(kept["suspects"])
        self._told: list[str] = list(kept["told"])
        self._notices: list[str] = []

    def kept(self) -> Json:
        mods = list(self.roster.members.values())
        return {"mods": mods, "mode": self.mode, "suspects": [*self.suspects], "told": [*self._told]}

    def note_mode(self, mode: str) -> None:
        self.mode = mode

    def tell(self, notice: str) -> None:
        self._notices.append(notice)

    def tell_once(self, subject: str, notice: str) -> None:
        if subject not in self._told:
            self._told.append(subject)
            self.tell(notice)

    def take_notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        return notices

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
