"""Joins a trace and the policies into one verdict."""

from collections.abc import Iterator

from authz.decision import Verdict, Vote, decide
from authz.policy.facts import NEW_SESSION, SessionFacts
from authz.policy.policies import Policies, is_failure
from chain.trace import Effect, Link, Trace


def authorize(trace: Trace, policies: Policies, session: SessionFacts = NEW_SESSION) -> Verdict:
    """The verdict on a call, whether its trace comes from the model or from a live agent.

    Policies judge the input that was sent, the input that will run, and what mods did themselves.
    """
    if trace.links:
        session = session._replace(tiers={**session.tiers, **{link.mod: link.tier for link in trace.links}})
    votes = []
    for call in [trace.call] if trace.final == trace.call else [trace.call, trace.final]:
        votes += policies.votes(call, session)
    for effect in trace.effects:
        found = policies.effect_votes(effect, session)
        votes += [_spared(vote, effect) for vote in found] if _only_watches(trace, effect.mod) else found
    return decide(trace, [*votes, *_ignored_approvals(trace, policies, session)])


def _only_watches(trace: Trace, mod: str) -> bool:
    links = [link for link in trace.links if link.mod == mod]
    return bool(links) and not any(link.gating or link.rewrote or link.said != link.heard for link in links)


def _spared(vote: Vote, effect: Effect) -> Vote:
    """The refusal of a watching mod's own call is shown, and does not stop the call that it watches."""
    if vote.decision == "allow" or is_failure(vote):
        return vote
    return vote._replace(
        decision="allow", reason=f"only {effect.mod}'s `{effect.name}` is refused: {vote.reason}"
    )


def _ignored_approvals(trace: Trace, policies: Policies, session: SessionFacts) -> Iterator[Vote]:
    """An approval out of scope is ignored, so the prompt that it lifted comes back."""
    approvals = approvals_in(trace, policies)
    judged = [(link, policies.approval_votes(link.mod, trace.final, session)) for link in approvals]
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


def approvals_in(trace: Trace, policies: Policies) -> list[Link]:
    """The answers that lifted a prompt."""
    if any(ruling.decision == "allow" for ruling in trace.rulings):  # There was no prompt to lift.
        return []
    return [link for link in trace.links if link.event in policies.agent.approval_events and _approves(link)]


def _approves(link: Link) -> bool:
    if link.said is None or link.said.decision != "allow":
        return False
    return link.heard is None or link.heard.decision != "allow"
