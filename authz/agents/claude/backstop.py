"""The `PreToolUse` hook that decides while the seat is down: `python -m ... CONFIG CLAUDE_PID`.

It sees no mod and no rewrite. If it fails, `onFailure: "block"` stops the call.
"""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from types import UnionType

from authz.agents.claude.backstop_agents import note_start, running_agents
from authz.agents.claude.outage import Outage, running_version
from authz.agents.claude.subagents import spawn_in
from authz.agents.claude.unloaded_guards import UnloadedGuard, unloaded_guards, votes_for
from authz.agents.config import SEAT_NAME
from authz.agents.deployment import Deployment
from authz.agents.wording import BACKSTOP_VOICE, reason_for
from authz.decision import Verdict, Vote, decide, strictest
from authz.policy import Policies, SessionFacts, hold
from authz.policy.broken import state_vote
from authz.policy.definitions import NO_LIMIT
from authz.policy.evaluation import MODEL_READS
from authz.policy.votes import InForce
from authz.session import Session, StateError
from chain.errors import InputError
from chain.settings.layers import load_settings
from chain.trace import Call, Json, Trace

_REPAIR = (
    "Tell the user that `lastword deploy --apply` (with --user for a personal install) "
    "or the `install` of the bundle repairs it."
)
_FIELDS: Mapping[str, type | UnionType] = {
    **dict.fromkeys(("tool_name", "tool_use_id", "session_id", "cwd", "permission_mode"), str),
    **dict.fromkeys(("agent_id", "transcript_path"), str | None),
    "tool_input": dict,
}


def verdict_on(trace: Trace, policy_votes: Iterable[Vote], unloaded: Sequence[UnloadedGuard]) -> Verdict:
    """The backstop's verdict on a call as it was sent."""
    return decide(trace, [*policy_votes, *votes_for(unloaded, trace.call)])


def answer(e: Json, deployment: Deployment, claude_pid: str) -> Json:
    """The hook's output for its input; None is no opinion. It never allows, which would lift a prompt."""
    machine = deployment.machine
    settings = load_settings(machine)
    outage = Outage(machine, settings, claude_pid)
    unloaded = unloaded_guards(machine, settings, worker_is_down=outage.worker_is_down)

    call = Call(e["tool_name"], e["tool_input"], e.get("agent_id"))
    trace = Trace(call, call, "pending", mode=e["permission_mode"])
    facts = SessionFacts(e["cwd"], state=Session(deployment.store, e["session_id"]), call_id=e["tool_use_id"])
    verdict = verdict_on(trace, deployment.policies.votes_on(trace, facts), unloaded)
    goes_on = verdict.decision != "deny" or deployment.config.observe
    if not (goes_on and outage.seat_restarts and outage.leave_to_the_seat()):
        if goes_on:
            more = _session_votes(call, deployment, facts, e.get("transcript_path") or "")
            verdict = decide(trace, [*verdict.votes, *more])
            goes_on = verdict.decision != "deny" or deployment.config.observe
        if goes_on:
            verdict = decide(trace, [*verdict.votes, *hold(verdict.votes, facts)])
        details = {"session": e["session_id"], "cwd": e["cwd"], "tool_use_id": e["tool_use_id"]}
        details["known"] = facts.state and facts.state.secrets.found_in
        if outage.cause:
            verdict = verdict._replace(
                votes=(*verdict.votes, Vote("engine", SEAT_NAME, "allow", outage.cause))
            )
        # It does not learn what becomes of a call that it lets go on.
        deployment.record(
            call, verdict, event="backstop", outcome="unknown" if goes_on else "stopped", **details
        )
    notice = outage.notice(e["session_id"], deployment.config)
    told = {"systemMessage": BACKSTOP_VOICE + notice} if notice else {}
    if verdict.decision == "allow" or deployment.config.observe:
        return told or None
    output = {
        "hookEventName": "PreToolUse",
        "permissionDecision": verdict.decision,
        "permissionDecisionReason": reason_for(verdict, BACKSTOP_VOICE),
    }
    return {"hookSpecificOutput": output, **told}


def unjudged(call: Call, policies: Policies) -> list[Vote]:
    """An ask for each kind of limit on this call that only the seat could keep."""
    votes = []
    if any(map(_limits_spending, policies.in_force)):
        reason = "Spending is limited, and cannot be counted while the seat is down. Run `lastword verify`."
        votes.append(Vote("policy", "uncounted-spend", "ask", reason))
    if policies.judges("spawn"):
        agent = spawn_in(policies.agent, call)
        if call.tool == "Workflow" or (agent and not agent.model and _limits_models(policies)):
            reason = "What this starts cannot be judged while the seat is down."
            votes.append(Vote("policy", "unjudged-agents", "ask", reason))
    return votes


def _limits_spending(entry: InForce) -> bool:
    policy = entry.policy
    unset = {f"context.{name}" for name, cents in entry.layer.options.cents().items() if cents == NO_LIMIT}
    is_waived = policy.observed or any(each.user is None and each.until is None for each in entry.waivers)
    return "spend" in policy.actions and unset.isdisjoint(policy.reads) and not is_waived


def _limits_models(policies: Policies) -> bool:
    return any(
        "context.model" in policy.reads
        or (layer.options.max_agents_by_model and MODEL_READS & {*policy.reads})
        for policy, layer, *_ in policies.in_force
    )


def _session_votes(call: Call, deployment: Deployment, facts: SessionFacts, transcript: str) -> list[Vote]:
    policies = deployment.policies.now()
    votes = unjudged(call, policies)
    if not (facts.state and policies.judges("spawn") and (agent := spawn_in(policies.agent, call))):
        return votes
    try:
        # The hooks of calls that are made together run at once.
        with deployment.store.transaction(writes=True):
            beside = list(running_agents(transcript, facts.state))
            votes += policies.votes(call, facts._replace(running_agents=len(beside), agent_kinds=beside))
            if strictest(votes) != "deny":
                note_start(facts.state, facts.call_id, agent)
    except StateError as error:
        votes.append(state_vote(error))
    return votes


def _read_input(text: bytes) -> Json:
    """Raises ValueError unless it has the shape that Claude Code gives."""
    if not isinstance(e := json.loads(text), dict):
        raise ValueError("its input is not an object")
    for name, kind in _FIELDS.items():
        if not isinstance(e.get(name), kind):
            raise ValueError(f"`{name}` in its input is missing or of the wrong type")
    return e


def main(config_file: str, claude_pid: str = "") -> None:
    try:
        e = _read_input(sys.stdin.buffer.read())
        project = os.environ.get("CLAUDE_PROJECT_DIR") or e["cwd"]
        deployment = Deployment(config_file, project, version=running_version(os.environ))
        output = answer(e, deployment, claude_pid)
    except (InputError, OSError, ValueError, RecursionError) as error:
        sys.exit(f"{BACKSTOP_VOICE}could not decide: {error}. {_REPAIR}")
    if output:
        print(json.dumps(output))


if __name__ == "__main__":
    main(*sys.argv[1:])
