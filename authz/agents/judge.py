"""Decides and logs the calls of a live session of pi or Codex."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from authz.agents.config import MAX_OUTPUT
from authz.agents.deployment import Deployment
from authz.agents.readings import trace_of, verdict_on
from authz.agents.wording import reason_for
from authz.decision import Verdict, decide
from authz.log.records import Outcome
from authz.policy import SessionFacts, finish, hold
from authz.policy.actions import AskModel
from authz.policy.leaks import learn_output
from authz.session import Session
from chain.trace import Call, Decision

_OPEN_SESSIONS = 64


class Request(NamedTuple):
    """A call, in the common names of its tool and fields."""

    call: Call
    id: str
    session: Session
    cwd: str
    can_ask: bool = False
    #: The type and model of each subagent that runs.
    subagents: Sequence[tuple[str, str]] = ()
    #: What else the agent may take the call for, or the model sent in its place. Each is judged too.
    readings: Sequence[Call] = ()


class Ruling(NamedTuple):
    request: Request
    verdict: Verdict
    #: What the agent is to do. Under `--observe` it is always to go on.
    decision: Decision
    reason: str


class Judge:
    """For the sessions of one agent in one project. Raises InputError or OSError."""

    def __init__(self, config_file: str, project: str, agent: str) -> None:
        self._deployment = Deployment(config_file, project, agent)
        self.session = lru_cache(_OPEN_SESSIONS)(self._session)
        self.policies = self._deployment.policies.now()

    def refresh(self) -> None:
        """Follow any change to the policy files. Call it once for each message."""
        self.policies = self._deployment.policies.now()

    def rule(self, request: Request) -> Ruling:
        """A call that may run leaves its marks at once, so that the calls beside it see them."""
        facts, readings = _facts(request), (request.call, *request.readings)
        trace, verdict = verdict_on(readings, self.policies, facts, can_ask=request.can_ask)
        if verdict.decision != "deny" or self._deployment.config.observe:
            verdict = decide(trace, [*verdict.votes, *hold(verdict.votes, facts)])
        return self._ruling(request._replace(call=trace.call), verdict)

    def rule_on_spending(self, request: Request) -> Ruling:
        """On one more request to the model."""
        votes = self.policies.action_votes(request.call, AskModel(), _facts(request))
        return self._ruling(request, decide(trace_of(request.call, can_ask=request.can_ask), votes))

    def end(self, ruling: Ruling, outcome: Outcome, final: Call | None = None) -> str | None:
        """Log the call. One whose outcome is `unknown` may have run. Gives why it could not be logged."""
        request = ruling.request
        finish(ruling.verdict.votes, _facts(request), ran=outcome in ("ran", "unknown"))
        about = {"session": request.session.id, "cwd": request.cwd, "tool_use_id": request.id}
        known = request.session.secrets.found_in
        self._deployment.record(
            request.call, ruling.verdict, outcome=outcome, final=final, event="hook", known=known, **about
        )
        return self._deployment.log.failure

    def wants_output(self, request: Request) -> bool:
        """Whether the call shows secrets, which are to be learnt from its output."""
        return storable(request.id) in request.session.secrets.awaited

    def learn(self, request: Request, output: str) -> None:
        learn_output(_facts(request), output[:MAX_OUTPUT])

    def _session(self, id: str, parent: str | None = None) -> Session:
        session = Session(self._deployment.store, storable(id))
        if parent:
            session.continues(Session(session.store, storable(parent)))
        return session

    def _ruling(self, request: Request, verdict: Verdict) -> Ruling:
        if verdict.decision == "allow" or self._deployment.config.observe:
            return Ruling(request, verdict, "allow", "")
        return Ruling(request, verdict, verdict.decision, reason_for(verdict))


def storable(text: str) -> str:
    """SQLite refuses half a surrogate pair, and one failed write makes a session's state unreadable."""
    return text.encode(errors="backslashreplace").decode()


def _facts(request: Request) -> SessionFacts:
    beside = request.subagents
    return SessionFacts(
        request.cwd, len(beside), state=request.session, call_id=storable(request.id), agent_kinds=beside
    )
