"""The gates on requests to the model and on agents' starts, which come with no tool call to judge."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from authz.agents import wording
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.state import SessionState
from authz.agents.claude.subagents import Stage
from authz.decision import Verdict, Vote, strictest
from authz.policy import SessionFacts, finish, hold
from authz.policy.actions import AskModel, SpawnAgent
from authz.policy.marks import marks_in
from chain.trace import Call

if TYPE_CHECKING:
    from authz.agents.claude.messages import Admitted, Gated, ModelRequest, Reply, Spawn, Spawned, Spent

_NO_YES = Vote("mode", "person", "deny", "nobody said yes")


class RequestGates:
    def __init__(self, deps: Dependencies, state: SessionState) -> None:
        self._deps, self._state, self._agents = deps, state, state.subagents

    def spent(self, report: Spent) -> Reply:
        self._charge(report)
        policies = self._deps.policies.latest
        # The call that comes before the next request may leave a mark.
        if not policies or policies.reads_marks("spend"):
            return {}
        facts = SessionFacts(state=self._state.session(report["session"]))
        votes = policies.action_votes(Call("turn.step", {}, report.get("agent")), AskModel(), facts)
        return {"mayGoOn": strictest(votes) == "allow"}

    def _charge(self, report: Spent | Gated) -> None:
        if meter := report.get("meter"):
            self._state.session(report["session"]).charge(meter["id"], meter["usd"], time.time())

    def request(self, report: ModelRequest) -> Reply:
        """A step of a turn, a compaction, or a mod's own call on `$.model`."""
        self._charge(report)
        call = Call(report["event"], {}, report.get("agent"), self._mod_of(report))
        facts = self._facts(report)
        votes = self._deps.policies.now().action_votes(call, AskModel(), facts)
        if "agents" in report and (agent := self._starting(report)):
            return self._admit(report, *agent, votes)
        return self._decide(report, call, votes, facts)

    def spawn(self, report: Spawn) -> Reply:
        e = report["e"]
        checked = self._agents.find(
            lambda each: each["stage"] == Stage.CHECKED and each["key"] == e.get("tool_use_id")
        )
        model = e.get("parentModel") if e.get("fork") or e.get("model") == "inherit" else e.get("model")
        agent: Admitted = {
            "key": report["key"],
            "call": checked["key"] if checked else "",
            "id": e.get("resume", {}).get("agentId"),
            "stage": Stage.SPAWNED.value,
            "since": time.time(),
            "type": e["subagentType"],
            "model": model or "",
            "tool": "Workflow" if "workflow" in e else "Agent",
            "parent": e.get("parentAgentId"),
            "mod": checked["mod"] if checked else self._mod_of(report),
            "passed": checked["passed"] if checked else [],
        }
        return self._admit(report, agent, checked, [])

    def spawned(self, report: Spawned) -> None:
        if agent := self._agents.find(lambda each: each["key"] == report["key"]):
            if "agent" in report:
                model = agent["model"] if agent["stage"] == Stage.RUNNING else report.get("model", "")
                self._agents.admit({**agent, "id": report["agent"], "model": model}, agent)
            else:
                self._agents.drop(lambda each: each is agent)

    def _starting(self, report: ModelRequest) -> tuple[Admitted, Admitted | None] | None:
        """The agent that makes its first request, and its earlier admission. None for an engine's fork."""
        id, model = report["agent"], report["model"]
        listed = next((each for each in report["agents"] if each["id"] == id), None)
        earlier = self._agents.find(lambda each: each["id"] == id)
        if listed and not earlier:
            earlier = self._agents.find(lambda each: each["tool"] == "Skill" and not each["id"])
        if earlier:
            kind = listed["type"] if listed else earlier["type"]
            return {**earlier, "id": id, "stage": Stage.RUNNING.value, "type": kind, "model": model}, earlier
        return listed and (
            {
                "key": id,
                "id": id,
                "stage": Stage.RUNNING.value,
                "since": time.time(),
                "type": listed["type"],
                "model": model,
                "tool": "Skill" if listed.get("description", "").startswith("/") else "Agent",
                "parent": listed.get("parentId"),
                "mod": None,
                "passed": [],
            },
            None,
        )

    def _admit(
        self, report: Spawn | ModelRequest, agent: Admitted, earlier: Admitted | None, votes: list[Vote]
    ) -> Reply:
        beside = self._agents.beside(Stage(agent["stage"]), report["agents"], earlier, agent["id"])
        facts = self._facts(report)._replace(running_agents=len(beside), agent_kinds=beside)
        call = Call(
            agent["tool"], {"type": agent["type"], "model": agent["model"]}, agent["parent"], agent["mod"]
        )
        found = self._deps.policies.now().action_votes(call, SpawnAgent(agent["type"], agent["model"]), facts)
        votes = [*votes, *(v for v in found if v.decision == "deny" or v.source not in agent["passed"])]
        reply = self._decide(report, call._replace(tool="agent.spawn"), votes, facts)
        if not reply or self._deps.config.observe:
            passed = [*agent["passed"], *(vote.source for vote in votes)]
            self._agents.admit({**agent, "passed": passed}, earlier)
        elif "answer" in reply:
            self._agents.drop(lambda each: each is earlier)
        return reply

    def _decide(self, report: Gated, call: Call, votes: list[Vote], facts: SessionFacts) -> Reply:
        observes = self._deps.config.observe
        if strictest(votes) != "deny":
            votes = votes + hold(votes, facts)
        unanswered = [v for v in votes if v.decision == "ask" and v.source not in report.get("approved", ())]
        if unanswered and strictest(votes) == "ask" and not observes:
            if "approved" not in report and not call.mod:
                finish(votes, facts, ran=False)
                text = f"{wording.reason_for(Verdict('ask', tuple(votes)))} Go on?"
                return {"question": {"text": text, "about": [vote.source for vote in unanswered]}}
            votes = [*votes, _NO_YES]
        verdict = Verdict(strictest(votes), tuple(votes))
        goes_on = verdict.decision != "deny" or observes
        finish(votes, facts, ran=goes_on)
        if verdict.decision != "allow" or marks_in(votes) or (votes and call.tool == "agent.spawn"):
            details = {"session": report["session"], "cwd": facts.cwd or "", "event": report["event"]}
            self._state.record(call, verdict, "ran" if goes_on else "stopped", **details)
        return {} if goes_on else {"answer": {"deny": wording.reason_for(verdict)}}

    def _mod_of(self, report: Gated) -> str | None:
        """A turn or a compaction is the model's, whoever has set it off."""
        name = report["origin"]["plugin"]
        is_mods = name != "engine" and report["event"] not in ("turn.step", "session.compact")
        return self._state.roster.id_of(name) if is_mods else None

    def _facts(self, report: Gated) -> SessionFacts:
        tiers = {mod.id: mod.tier for mod in self._state.roster.members.values()}
        state = self._state.session(report["session"])
        return SessionFacts(report.get("cwd"), tiers=tiers, state=state, call_id=f"request@{time.time()}")
