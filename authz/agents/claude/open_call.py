"""Everything reported about one call so far, gathered into the same `Trace` that the model makes."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from authz.agents.claude.passes import Pass
from authz.agents.claude.roster import Hooked, Roster
from authz.decision import Verdict, Vote, decide
from chain.run.matching import arguments_in, event_input
from chain.trace import Approver, Call, Json, Link, Outcome, Ruling, Trace, Unheard

if TYPE_CHECKING:
    from authz.agents.claude.messages import Open

#: The events on which a guard can stop a call that a mod would otherwise carry out itself.
_BEFORE_RUN = ("tool.call", "classic.PreToolUse", "tool.check")
_LOST = "is no longer loaded (/reload-plugins loads it again)"


def call_in(event: str, e: Json) -> Call:
    """The call in an event's input. Raises unless it has the shape that the engine gives."""
    arguments = e["input"] if event in ("tool.check", "tool.judge") else e
    if not isinstance(e["tool"], str) or not isinstance(arguments, Mapping):
        raise ValueError(f"the input of {event} is not a tool call")
    return Call(e["tool"], arguments_in(event, e), e.get("agentId"))


class OpenCall:
    """One open call. It starts from the seat's first report on it."""

    def __init__(self, report: Open, roster: Roster) -> None:
        self._roster = roster
        origin, e = report["origin"], report["e"]
        self.cwd, self.session = report["cwd"], report["session"]
        self.use_id: str = e.get("tool_use_id") or ""
        self.caller, self.caller_tier = origin["plugin"], origin["tier"]
        mod = None if self.caller == "engine" else roster.id_of(self.caller)
        self.sent = self.final = call_in(report["event"], e)._replace(mod=mod)
        #: The event of the latest report, and what the mods beneath the seat answered to it.
        self.event: str = report["event"]
        self.result: Json = None
        self.approver: Approver = "person"
        self.mode = "default"
        self.running_agents = 0
        self.links: list[Link] = []
        self.rulings: list[Ruling] = []
        #: Votes that no trace holds: the policies', a fault's, and those on a mod's refused effects.
        self.votes: list[Vote] = []
        #: The inputs that the engine's rules have judged. The last may be the subject of a query.
        self.ruled_on: list[Call] = []
        #: What Claude Code made of the call without the seat's answer.
        self.outcome: Outcome = "pending"
        #: The asks that the person had answered when the call was about to run.
        self.settled: list[Vote] = []
        #: What the policies last voted on.
        self.judged: object = None
        self.rehearsals = 0
        self.engine_asks = self.explained = self.ran = False
        self._heard = {(event, self.caller) for event in (*_BEFORE_RUN, "tool.judge")}
        self._passed_over: list[tuple[str, Unheard]] = []

    def inputs(self, event: str) -> list[Json]:
        """The call as an event presents it, before and after any rewrite."""
        calls = [self.sent] if self.sent == self.final else [self.sent, self.final]
        return [event_input(event, call, self.use_id) for call in calls]

    def hooks_on(self, event: str) -> list[Hooked]:
        """The hooks that can hear this call, outermost first."""
        return self._roster.fitting(event, *self.inputs(event)) if self._roster.on(event) else []

    def take_input(self, event: str, e: Json) -> None:
        call = call_in(event, e)._replace(agent=self.sent.agent, mod=self.sent.mod)
        # The check shows paths as absolute, which is no rewrite.
        located = {
            key: posixpath.normpath(posixpath.join(self.cwd, value))
            for key, value in self.sent.input.items()
            if key.endswith("path") and isinstance(value, str)
        }
        self.final = self.sent if call == self.sent._replace(input={**self.sent.input, **located}) else call

    def hear(self, heard: Pass, links: Iterable[Link] | None = None) -> None:
        """Add a pass: its links, or those of them that count."""
        self.links += heard.links(self._roster, late=self.ran) if links is None else links
        self._heard.update(heard.heard())
        self._passed_over += heard.passed_over(self._roster)

    def cut_off_by(self, name: str) -> None:
        """Note the guards that are not heard if this mod's `tool.call` hook carries out the call."""
        above = True
        for event in _BEFORE_RUN:
            for mod, hook in self.hooks_on(event):
                above = above and event == "tool.call" and mod.name != name
                if hook.gating and not above and mod.name != name:
                    guard = Unheard(mod.id, event, self._roster.id_of(name), hook.place)
                    self._passed_over.append((mod.name, guard))

    def trace(self) -> Trace:
        """The call so far."""
        unheard = (guard for name, guard in self._passed_over if (guard.event, name) not in self._heard)
        return Trace(
            call=self.sent,
            final=self.final,
            outcome=self.outcome,
            links=(*self.links, *self._lost_guards()),
            rulings=tuple(self.rulings),
            unheard=tuple(dict.fromkeys(unheard)),
            approver=self.approver,
            mode=self.mode,
        )

    def verdict(self) -> Verdict:
        """What the votes so far call for."""
        return decide(self.trace(), self.votes)

    def last_verdict(self) -> Verdict:
        """The verdict on a call that has ended."""
        # With nobody to ask, a call that ran was let through by the classifier or by a hook.
        if self.ran and self.approver == "none":
            self.outcome = "runs"
        return self.verdict()

    def _lost_guards(self) -> Iterator[Link]:
        for event in (*_BEFORE_RUN, "tool.run"):
            if self._roster.on(event, lost=True):
                for mod, hook in self._roster.fitting(event, *self.inputs(event), lost=True):
                    if hook.gating:
                        yield Link(mod.id, mod.tier, event, None, None, _LOST, True, place=hook.place)
