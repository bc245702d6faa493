"""The final authorizer. Pure: a trace and the policies' votes in, a verdict out."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from chain.errors import Place
from chain.trace import AS_DECISION, STRICTNESS, Decision, Link, Trace

Kind = Literal["mod", "failure", "unheard", "rule", "hook", "mode", "policy", "engine"]
NOBODY_TO_ASK = "nobody can be asked, so an ask is a deny"


class Vote(NamedTuple):
    """One voice on one call. `source` is a mod's id, a rule's text, a hook's command or a policy's id."""

    kind: Kind
    source: str
    decision: Decision
    reason: str = ""
    place: Place | None = None


class Verdict(NamedTuple):
    """The strictest vote, and every vote."""

    decision: Decision
    votes: tuple[Vote, ...]


def strictest(votes: Iterable[Vote]) -> Decision:
    """Deny beats unknown, which beats ask, which beats allow."""
    return max((vote.decision for vote in votes), key=STRICTNESS.__getitem__, default="allow")


def decide(trace: Trace, policy_votes: Iterable[Vote] = ()) -> Verdict:
    """Give the last word on a call. Claude Code's own outcome is a vote, so this only ever tightens."""
    votes = tuple(dict.fromkeys([*_votes_in(trace), *policy_votes]))
    nobody_answers = trace.approver == "none" or trace.mode == "dontAsk"
    if nobody_answers and any(vote.decision == "ask" for vote in votes):
        votes += (Vote("mode", trace.mode, "deny", NOBODY_TO_ASK),)
    return Verdict(strictest(votes), votes)


def _votes_in(trace: Trace) -> Iterator[Vote]:
    for link in trace.links:
        if vote := vote_of(link):
            yield vote
    for ruling in trace.rulings:
        # The mode's default prompt and its classifier are all that an approver may lift.
        if ruling.kind != "mode" or ruling.decision == "deny":
            yield Vote(ruling.kind, ruling.name, ruling.decision, ruling.reason, ruling.place)
    for guard in trace.unheard:
        fix = f"; put it before {guard.cut_by}" if guard.cut_by else ""
        yield Vote("unheard", guard.mod, "ask", f"its {guard.event} guard was never heard{fix}", guard.place)
    for unknown in trace.unknowns:
        yield Vote("engine", "claude-code", "unknown", unknown)
    if trace.outcome != "pending":
        yield Vote("engine", "claude-code", AS_DECISION[trace.outcome], f"Claude Code alone: {trace.outcome}")


def vote_of(link: Link) -> Vote | None:
    """A mod that hands on what it heard casts none."""
    # With a `.catch`, the author of a user's mod has said what a failure means.
    if link.failure and link.gating and (link.is_organizations or not link.caught):
        return Vote("failure", link.mod, "deny", f"its {link.event} guard {link.failure}", link.place)
    if link.said is None or (link.said == link.heard and not link.restated):
        return None
    return Vote("mod", link.mod, link.said.decision, link.said.reason, link.place)
