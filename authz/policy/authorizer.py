"""Joins a trace and the policies into one verdict."""

from collections.abc import Iterable, Iterator, Sequence

from authz.decision import Verdict, Vote, decide
from authz.policy.broken import state_vote
from authz.policy.facts import NEW_SESSION, SessionFacts
from authz.policy.history import consents_in
from authz.policy.marks import MARKS, marks_in
from authz.policy.policies import Policies, is_failure
from authz.session import StateError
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
    if trace.links:
        votes += _ignored_approvals(trace, policies, session)
    return decide(trace, votes)


def hold(votes: Iterable[Vote], session: SessionFacts) -> list[Vote]:
    """Leave the marks of a call that may run, so that calls beside it see them. Gives an ask if that fails.

    `Session.settle` takes them back if the call does not run after all.
    """
    if session.state and (marks := marks_in(votes)):
        session.state.hold(session.call_id, MARKS, marks)
        try:
            session.state.save()
        except StateError as error:
            return [state_vote(error)]
    return []


def finish(votes: Sequence[Vote], session: SessionFacts, *, ran: bool) -> None:
    """Record how a call ended. One that ran has left its marks, and had a yes to each ask."""
    if state := session.state:
        if ran:
            state.hold(session.call_id, MARKS, marks_in(votes))
            state.consents.update(consents_in(votes))
        state.settle(session.call_id, ran=ran)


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
