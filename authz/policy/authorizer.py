"""Joins a trace and the policies into one verdict."""

from collections.abc import Iterator

from authz.decision import Verdict, Vote, decide
from authz.policy.policies import Policies, is_failure
from chain.trace import Link, Tier, Trace

#: The events on which a mod's allow lifts a prompt.
_APPROVAL_EVENTS = frozenset(("tool.check", "tool.judge", "classic.PreToolUse", "classic.PermissionRequest"))


def authorize(trace: Trace, policies: Policies, cwd: str | None = None, running_agents: int = 0) -> Verdict:
    """The last word on a call, for the model and for the live engine alike.

    Policies judge the input that was sent, the input that will run, and what mods did themselves.
    """
    tiers: dict[str | None, Tier] = {link.mod: link.tier for link in trace.links}
    votes = []
    for call in [trace.call] if trace.final == trace.call else [trace.call, trace.final]:
        votes += policies.votes(call, cwd, running_agents, tiers.get(call.mod, "user"))
    for effect in trace.effects:
        votes += policies.effect_votes(effect, cwd, tiers.get(effect.mod, "user"))
    return decide(trace, [*votes, *_ignored_approvals(trace, policies, cwd)])


def _ignored_approvals(trace: Trace, policies: Policies, cwd: str | None) -> Iterator[Vote]:
    """An approval out of scope counts for nothing, so the prompt that it lifted comes back."""
    approvals = [link for link in trace.links if _lifts_a_prompt(link)]
    if any(ruling.decision == "allow" for ruling in trace.rulings):  # There was no prompt to lift.
        return
    judged = [(link, policies.approval_votes(link.mod, trace.final, link.tier, cwd)) for link in approvals]
    in_scope = [votes for _, votes in judged if all(vote.decision == "allow" for vote in votes)]
    if in_scope:
        yield from in_scope[0]
        return
    for link, votes in judged:
        for vote in votes:
            if vote.decision == "allow" or is_failure(vote):
                yield vote
            else:
                yield vote._replace(decision="ask", reason=f"{link.mod} may not approve this. {vote.reason}")


def _lifts_a_prompt(link: Link) -> bool:
    if link.event not in _APPROVAL_EVENTS or link.said is None or link.said.decision != "allow":
        return False
    return link.heard is None or link.heard.decision != "allow"
