"""What an authorizer knows of its session. The seat keeps a copy, and hands it to a restarted one."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from authz.agents import wording
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.open_call import OpenCall
from authz.agents.claude.replicas.pool import Pool
from authz.agents.claude.roster import Roster
from authz.agents.claude.subagents import Subagents
from authz.agents.claude.telemetry import attributes_of
from authz.decision import Verdict, Vote
from authz.log.records import Outcome
from authz.policy import Policies, SessionFacts
from authz.session import Session
from chain.run.matching import pattern_fits
from chain.trace import Call, Json

if TYPE_CHECKING:
    from authz.agents.claude.messages import FetchGate, Hello, Reply, SavedMod, SavedState, Start, Wanted

#: The events on which the seat may need the engine's answer past the other prepended mods.
_RECOVERED_EVENTS = ("tool.check", "classic.PreToolUse")
_MODEL_CALLS = ("model.complete", "model.classify", "model.fork")


class SessionState:
    def __init__(self, hello: Hello, deps: Dependencies) -> None:
        self._deps = deps
        nothing: SavedState = {
            "mods": [],
            "mode": "default",
            "suspects": [],
            "unwanted": {},
            "told": [],
            "start": None,
        }
        self._saved = saved = hello.get("state") or nothing
        self.roster = Roster(hello["load"], saved["mods"], deps.source_of, managed=deps.config.managed)
        self.mode = saved["mode"]
        #: The ids of mods whose `tool.call` guard failed unforeseen. Their calls are halted until one passes.
        self.suspects = list(saved["suspects"])
        #: Mods that loaded while no authorizer could judge them, with the reason why they should not have.
        self.unwanted = dict(saved["unwanted"])
        self._start = saved["start"] if hello.get("started") else None
        self.replicas = Pool(deps, self.roster, has_missed_events=bool(hello.get("missed")))
        if self._start:
            self.start(self._start)
        self.replicas.refresh()
        self._told = list(saved["told"])
        self._mods = saved["mods"]
        self._notices: list[str] = []
        self._wanted: Wanted | None = None
        self._is_stale, self.is_loading = True, False
        self.sessions: dict[str, Session] = {}
        self.subagents = Subagents(saved.get("agents", ()))
        self._consents = set(saved.get("consents", ()))
        self._telemetry: list[Json] = []
        self._policies: Policies | None = None

    def session(self, id: str) -> Session:
        """What the session remembers."""
        if id not in self.sessions:
            session = self.sessions[id] = self._deps.session_of(id)
            session.consents |= self._consents
            self._consents = session.consents
        return self.sessions[id]

    def facts(self, call: OpenCall) -> SessionFacts:
        state = self.session(call.session)
        return SessionFacts(call.cwd, len(call.beside), state=state, call_id=call.id, agent_kinds=call.beside)

    def start(self, report: Start) -> None:
        self._start, self.replicas.relayed, self._is_stale = report, report["events"], True
        self.replicas.shared.plugin_configs = report.get("configs")

    def mods_changed(self) -> None:
        """Until the session starts, mods come one after another, and work on them all waits for the last."""
        self._is_stale = self.is_loading = True
        if self._start:
            self.finish_loading()

    def finish_loading(self) -> None:
        if self.is_loading:
            self.is_loading = False
            self.replicas.refresh()

    def wants_may_change(self) -> None:
        """Policies that were just read, or a replica, may need more from the seat."""
        self._is_stale = True

    def updates(self) -> Reply:
        """What the seat needs to know beside an answer."""
        reply: Reply = {"screens": bool(self.roster.on("tool.call"))}
        reply.update({"isLoading": True} if self.is_loading else self._changes())
        if self._telemetry:
            reply["telemetry"], self._telemetry = self._telemetry, []
        if self._notices:
            reply["notices"], self._notices = self._notices, []
        return reply

    def _changes(self) -> Reply:
        reply: Reply = {}
        if self._is_stale or self._policies is not self._deps.policies.latest:
            self._mods = [cast("SavedMod", mod._asdict()) for mod in self.roster.members.values()]
            if (wanted := self._wants()) != self._wanted:
                reply["wanted"] = self._wanted = wanted
        self._is_stale = False
        state: SavedState = {
            "mods": self._mods,
            "mode": self.mode,
            "suspects": [*self.suspects],
            "unwanted": {**self.unwanted},
            "told": [*self._told],
            "start": self._start,
            "agents": self.subagents.admitted,
            "consents": sorted(self._consents),
        }
        if state != self._saved:
            reply["state"] = self._saved = state
        return reply

    def standing_votes(self) -> list[Vote]:
        """The votes against every call."""
        return [Vote("failure", mod, "deny", reason) for mod, reason in self.unwanted.items()]

    def record(self, call: Call, verdict: Verdict, outcome: Outcome, **details: Json) -> None:
        known = self.session(details["session"]).secrets.found_in if details.get("session") else None
        logged = self._deps.record(call, verdict, outcome=outcome, known=known, **details)
        if logged.failure:
            self.tell_once("log", f"The decision log cannot be written: {logged.failure}")
        facts = {"outcome": outcome, "imposed": logged.imposed, "tool_use_id": details.get("tool_use_id", "")}
        if verdict.decision != "allow" and (
            record := attributes_of(call, verdict, decision_id=logged.id, revision=logged.revision, **facts)
        ):
            self._telemetry.append(record)

    def tell(self, notice: str) -> None:
        self._notices.append(notice)

    def tell_once(self, subject: str, notice: str) -> None:
        if subject not in self._told:
            self._told.append(subject)
            self.tell(notice)

    def clear_suspect(self, mod: str) -> None:
        self.suspects = [each for each in self.suspects if each != mod]

    def review(self, call: OpenCall, verdict: Verdict) -> None:
        """Tell the person, once for each mod, what went wrong in a call and did not stop it."""
        for link in call.links:
            if link.failure and not link.gating and not link.caught:
                notice = f"{link.mod}: its {link.event} hook {link.failure}. It is no guard, so calls go on."
                self.tell_once(f"{link.mod} {link.event}", notice)
        if not call.ran or self._deps.config.observe:
            return
        for vote in verdict.votes:
            is_skipped = vote.kind == "unheard" and any(
                (guard.mod, guard.event) == (vote.source, "tool.call") for _, guard in call.unheard()
            )
            if vote.kind == "failure" or is_skipped:
                if is_skipped or call.failed_before_next(vote.source):
                    self.suspects = [*dict.fromkeys([*self.suspects, vote.source])]
                notice = f"A {call.sent.tool} call ran before this could be seen. {wording.sentences([vote])}"
                self.tell_once(vote.source, notice)

    def _wants(self) -> Wanted:
        pool, start = self.replicas, self._start
        policies = self._policies = self._deps.policies.now()
        limits_fetches, gates = policies.limits_mods("fetch"), self._gates(policies)
        if start and not set(gates) <= set(start.get("gates", ())):
            self.tell_once("gates", "Restart Claude Code for a new policy on spending or subagents to hold.")
        if start and start["fetch"] != "all" and limits_fetches and self._makes("http.fetch"):
            self.tell_once("fetch", "Restart Claude Code for a new policy to apply to all that mods fetch.")
        prepended = [e for e in _RECOVERED_EVENTS if any(m.tier == "prepend" for m, _ in self.roster.on(e))]
        return {
            "callers": pool.callers,
            "listeners": pool.listeners,
            "readers": pool.readers,
            "events": start["events"] if start else pool.events,
            "prepended": start["prepended"] if start else prepended,
            "fetch": start["fetch"] if start else self._fetch_gate(limits_fetches),
            "redirects": limits_fetches,
            "gates": gates,
        }

    def _gates(self, policies: Policies) -> list[str]:
        gates = {"agent.spawn", "turn.step"} if policies.judges("spawn") else set()
        if policies.reads_spend:
            hooked = (pattern for mod in self.roster.members.values() for pattern in mod.events)
            is_exposed = any(pattern_fits(pattern, "session.usage") for pattern in hooked)
            gates |= {"meter", "turn.step", *["session.usage"] * is_exposed}
        if policies.judges("spend"):
            gates |= {"session.compact", *filter(self._makes, _MODEL_CALLS)}
        return sorted(gates)

    def _fetch_gate(self, limits_fetches: bool) -> FetchGate:
        """A hook on `http.fetch` slows the engine's requests, and makes a stream come in one piece."""
        if limits_fetches:
            return "all" if self._makes("http.fetch") or self._makes("http.stream") else "most"
        return "none" if self._makes("http.stream") else "most"

    def _makes(self, call: str) -> bool:
        return any(call in mod.calls for mod in self.roster.members.values())
