"""What policies are told of a session's past. The store is read only for an action whose policies ask."""

from collections.abc import Iterable, Sequence

from authz.decision import Vote
from authz.policy.broken import STATE_ID, state_vote
from authz.policy.definitions import Policy
from authz.policy.entities import Request
from authz.policy.facts import SessionFacts
from authz.policy.marks import MARKS
from authz.policy.votes import SPENT
from authz.session import Session, Spend, StateError

_MARK_READS = frozenset(("context.marks", "context.counts"))
_SPEND_READS = frozenset(("context.sessionCents", "context.dailyCents"))
_MICROS_PER_CENT = 10_000


class History:
    def __init__(self, policies: Sequence[Policy]) -> None:
        def actions_reading(names: frozenset[str]) -> set[str]:
            return {action for each in policies if names.intersection(each.reads) for action in each.actions}

        self._marked = actions_reading(_MARK_READS)
        self._priced = actions_reading(_SPEND_READS) | {
            "spend" for each in policies if "spend" in each.actions
        }
        self.reads_spend = bool(self._priced)
        self.is_read = bool(self._marked or self._priced)

    def reads_marks(self, action: str) -> bool:
        return action in self._marked

    def added_to(
        self, requests: list[Request], session: SessionFacts, unread: list[tuple[Vote, Request]]
    ) -> tuple[list[Request], dict[str, int]]:
        """The requests with the spend, and the marks of earlier calls. If the store fails, there are none."""
        state, spend = session.state or Session(), Spend()
        marks: dict[str, int] = {}
        priced = [request for request in requests if request.action in self._priced]
        marked = [request for request in requests if request.action in self._marked]
        try:
            if priced or marked:
                state.store.check_writable()
            spend = state.spend(priced[0].context["now"]) if priced else spend
            marks = state.members(MARKS, without=session.call_id) if marked else marks
        except StateError as error:
            unread += ((state_vote(error), request) for request in (*priced, *marked))
        if priced:
            cents = {
                "sessionCents": spend.session // _MICROS_PER_CENT,
                "dailyCents": spend.daily // _MICROS_PER_CENT,
            }
            requests = [request._replace(context={**request.context, **cents}) for request in requests]
        return requests, marks


def consents_in(votes: Iterable[Vote]) -> set[str]:
    """What a yes to these votes settles for the rest of the session: their asks about spending."""
    asks = (vote for vote in votes if vote.kind == "policy" and vote.decision == "ask")
    return {_consent(vote) for vote in asks if SPENT in vote.reason or vote.source == STATE_ID}


def consented(vote: Vote, request: Request, session: SessionFacts) -> Vote:
    if request.action != "spend" or vote.decision != "ask" or not session.state:
        return vote
    if _consent(vote) not in session.state.consents:
        return vote
    return vote._replace(decision="allow", reason="the person has said yes to this")


def _consent(vote: Vote) -> str:
    """Two layers may turn on one pack, and a yes at the user's threshold is none at the organization's."""
    return f"{vote.source} {vote.reason.partition(SPENT)[0]}"
