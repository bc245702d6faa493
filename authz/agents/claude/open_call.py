"""Everything reported about one call so far, gathered into the same `Trace` that the model makes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from authz.agents.claude.passes import Pass
from authz.agents.claude.roster import Hooked, Member, Roster
from authz.agents.wording import objections
from authz.decision import Verdict, Vote, decide
from chain.machine import Machine
from chain.run.matching import arguments_in, event_input
from chain.tools import INTERACTIVE, MAIN_FIELDS
from chain.trace import Approver, Call, Json, Link, Outcome, Ruling, Trace, Unheard

if TYPE_CHECKING:
    from authz.agents.claude.messages import Open
    from authz.agents.claude.replicas.instance import Run
    from authz.agents.claude.replicas.replica import Opinion

#: The events on which a guard can stop a call that a mod would otherwise carry out itself.
BEFORE_RUN = ("tool.call", "classic.PreToolUse", "tool.check")
_LOST = "is no longer loaded (/reload-plugins loads it again)"


def call_in(event: str, e: Json) -> Call:
    """The call in an event's input. Raises unless it has the shape that the engine gives."""
    arguments = e["input"] if event in ("tool.check", "tool.judge") else e
    if not isinstance(e["tool"], str) or not isinstance(arguments, Mapping):
        raise ValueError(f"the input of {event} is not a tool call")
    return Call(e["tool"], arguments_in(event, e), e.get("agentId"))


class OpenCall:
    """One open call. It starts from the seat's first report on it."""

    def __init__(self, report: Open, roster: Roster, machine: Machine) -> None:
        self._report, self._roster, self._machine = report, roster, machine
        self.origin, e = report["origin"], report["e"]
        self.cwd, self.session = machine.files.absolute(report["cwd"]), report["session"]
        self.use_id: str = e.get("tool_use_id") or ""
        self.id = self.use_id or f"{report['call']}@{report['now']}"
        self.caller = self.origin["plugin"]
        self.is_organizations = roster.is_organizations(self.origin["tier"])
        mod = None if self.caller == "engine" else roster.id_of(self.caller)
        #: As the model sent it, as mods and hooks have rewritten it, and as the engine last showed it.
        self.sent = self.running = self.final = call_in(report["event"], e)._replace(mod=mod)
        self.since = report["since"]
        self.began = self.now = report["now"]
        #: The event of the latest report, and what the mods beneath the seat answered to it.
        self.event: str = report["event"]
        self.result: Json = None
        self.engine_verdict: Json = None
        self.approver: Approver = "person"
        self.mode = "default"
        #: The type and model of each subagent that runs, if this call may start one.
        self.beside: list[tuple[str, str]] = []
        self.may_start_agent = False
        self.passes: list[Pass] = []
        self.links: list[Link] = []
        self.rulings: list[Ruling] = []
        #: Votes that no trace holds: the policies', a fault's, and those on a mod's refused effects.
        self.votes: list[Vote] = []
        #: What Claude Code made of the call without the seat's answer.
        self.outcome: Outcome = "pending"
        self.engine_asks = self.ran = self.was_answered_at_run = False
        #: The seat has refused it; the seat has seen it to its end.
        self.is_refused = self.is_whole = False
        #: Replicas' runs of this call's events, by event and mod, and their opinions on `tool.call`.
        self.followed: dict[tuple[str, str], Run] = {}
        self.predictions: dict[str, Opinion] = {}
        #: The opinions that show what each rewriter passed on.
        self.rewrites: dict[str, Opinion] = {}
        #: The links that only a replica gave, and the guards that one answered for, by event and mod's id.
        self.opinions: list[Link] = []
        self.answered_for: set[tuple[str, str]] = set()
        #: The names of the guards on whose account the seat halted the call, and what gave some away.
        self.suspects: set[str] = set()
        self.signs: dict[str, str] = {}
        #: It passed the `tool.call` hooks beside another call, in an order that the seat did not see.
        self.is_concurrent = False
        #: sec-default is about to check the call again, and appended guards will hear it then.
        self.awaits_recheck = False
        self._heard: set[tuple[str, str]] = set()
        self._passed_over: list[tuple[Member, Unheard]] = []
        self._done: list[tuple[object, ...]] = []

    def second_run(self) -> OpenCall:
        """The tool has run, and a mod sends the call down once more."""
        again = OpenCall(self._report, self._roster, self._machine)
        again.followed, again.predictions = self.followed, self.predictions
        # A halt would make the mods run the first one again.
        again.note_done("halt")
        return again

    def note_done(self, *step: object) -> None:
        self._done.append(step)

    def first_time(self, *step: object) -> bool:
        """Whether this step is yet to be taken. sec-default may have the seat check a call twice."""
        if step in self._done:
            return False
        self.note_done(*step)
        return True

    def input_of(self, event: str, version: Call) -> Json:
        """One version of the call, as an event presents it."""
        if event not in ("tool.check", "tool.judge"):
            return event_input(event, version, self.use_id or None)
        is_checked = version is self.running and self.outcome != "pending"
        e = event_input(event, self.final if is_checked else self._located(version), self.use_id or None)
        return e if self.approver == "none" else {**e, "approver": self.approver}

    def inputs(self, event: str) -> list[Json]:
        """The call as an event presents it, before and after any rewrite."""
        others = (version for version in (self.running, self.final) if version != self.sent)
        return [event_input(event, version, self.use_id) for version in (self.sent, *others)]

    def hooks_on(self, event: str, version: Call | None = None) -> list[Hooked]:
        """The hooks that are meant to hear this call, or one version of it, outermost first."""
        if not self._roster.on(event):
            return []
        inputs = [self.input_of(event, version)] if version else self.inputs(event)
        return [each for each in self._roster.fitting(event, *inputs) if self._is_meant_for(each.mod)]

    def take_input(self, event: str, e: Json) -> None:
        call = call_in(event, e)._replace(agent=self.sent.agent, mod=self.sent.mod)
        self.final = self.sent if call == self._located(self.sent) else call

    def rewrite(self, arguments: Mapping[str, Json]) -> None:
        if arguments != self.running.input:
            self.running = self.final = self.sent._replace(input=arguments)

    def is_same(self, one: Call, other: Call) -> bool:
        return self._located(one) == self._located(other)

    def has_new_subject(self, earlier: Call | None = None) -> bool:
        """Whether the command, file or address has changed, and not only a detail or the person's answers."""
        before, after = self._located(earlier or self.sent).input, self._located(self.running).input
        if field := MAIN_FIELDS.get(self.sent.tool):
            return bool(before.get(field) != after.get(field))
        return before != after and self.sent.tool not in INTERACTIVE

    def hear(self, heard: Pass, links: Iterable[Link] | None = None) -> None:
        """Add a pass: its links, or those of them that count."""
        self.passes.append(heard)
        self.links += heard.links(self._roster, late=self.ran) if links is None else links
        self._heard.update(heard.heard())
        self._heard.update(heard.absent(self._roster))
        self._passed_over += heard.passed_over(self._roster)

    def add_opinion(self, links: Iterable[Link]) -> None:
        links = [link._replace(late=False) for link in links]
        self.links += links
        self.opinions += links

    def answer_for(self, mod: Member, event: str, links: Iterable[Link]) -> None:
        """Take a replica's answer for the guard's own."""
        self.add_opinion(links)
        self.answered_for.add((event, mod.id))

    def explain_failure(self, mod: Member, event: str, seen: Iterable[Link]) -> None:
        """The engine says only that a mod failed. Its replica says how."""
        failure = next((link.failure for link in seen if link.failure), None)
        for at, link in enumerate(self.links):
            if failure and link.failure and (link.mod, link.event) == (mod.id, event):
                self.links[at] = link._replace(failure=failure)

    def cut_off_by(self, name: str) -> None:
        """Note the guards that are not heard if this mod's `tool.call` hook carries out the call."""
        above = True
        for event in BEFORE_RUN:
            for mod, hook in self.hooks_on(event):
                above = above and event == "tool.call" and mod.name != name
                if hook.gating and not above and mod.name != name:
                    guard = Unheard(mod.id, event, self._roster.id_of(name), hook.place)
                    self._passed_over.append((mod, guard))

    def unheard(self) -> Iterator[tuple[Member, Unheard]]:
        for mod, guard in self._passed_over:
            is_heard = (guard.event, mod.name) in self._heard or (guard.event, mod.id) in self.answered_for
            is_due = self.awaits_recheck and (guard.event, mod.tier) == ("tool.check", "append")
            if self._is_meant_for(mod) and not is_heard and not is_due:
                yield mod, guard

    def trace(self) -> Trace:
        """The call so far."""
        return Trace(
            call=self.sent,
            final=self.final,
            outcome=self.outcome,
            links=(*self.links, *self._lost_guards()),
            rulings=tuple(self.rulings),
            unheard=tuple(dict.fromkeys(guard for _, guard in self.unheard())),
            approver=self.approver,
            mode=self.mode,
        )

    def verdict(self) -> Verdict:
        """What the votes so far call for."""
        return decide(self.trace(), self.votes)

    def mark(self) -> tuple[int, int, int]:
        return len(self.links), len(self.rulings), len(self.votes)

    def objections_since(self, mark: tuple[int, int, int]) -> list[Vote]:
        links, rulings, votes = mark
        trace = self.trace()._replace(links=tuple(self.links[links:]), rulings=tuple(self.rulings[rulings:]))
        return objections(decide(trace, self.votes[votes:]))

    def failed_before_next(self, mod: str) -> bool:
        name = self._roster.name_of(mod)
        passes = (each for each in self.passes if each.event == "tool.call")
        return any(each.outcome_of(name) in ("skipped", "expired", "caught") for each in passes)

    def is_denied(self) -> bool:
        """Whether someone has denied it, so that no further vote can matter."""
        votes = objections(self.verdict())
        return self.outcome == "stops" or any(v.decision == "deny" and v.kind != "mode" for v in votes)

    def _is_meant_for(self, mod: Member) -> bool:
        """No hook hears its own mod's call, and no user's hook hears an organization's."""
        return mod.name != self.caller and not (self.is_organizations and mod.tier == "user")

    def _located(self, call: Call) -> Call:
        """The check shows a file's path as absolute, which is no rewrite."""
        files, home = self._machine.files, self._machine.home
        located = {
            key: files.shown(files.absolute(home + value[1:] if value[:2] == "~/" else value, self.cwd))
            for key, value in call.input.items()
            if key.endswith("_path") and isinstance(value, str)
        }
        return call._replace(input={**call.input, **located})

    def _lost_guards(self) -> Iterator[Link]:
        for event in (*BEFORE_RUN, "tool.run"):
            if self._roster.on(event, lost=True):
                for mod, hook in self._roster.fitting(event, *self.inputs(event), lost=True):
                    if hook.gating and self._is_meant_for(mod):
                        yield Link(mod.id, mod.tier, event, None, None, _LOST, True, place=hook.place)
