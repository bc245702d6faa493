"""The policies in force on a machine, and their votes."""

import re
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain

from authz.decision import Vote
from authz.policy.actions import Action
from authz.policy.agent import Agent
from authz.policy.broken import broken_vote, only_reads, reads_broken_file, state_vote
from authz.policy.definitions import ACTIONS, ERROR_ID, Layer, LayerName, Policy, Waiver
from authz.policy.entities import Entity, Request
from authz.policy.evaluation import REFUSAL_ID, Evaluator, failure, is_failure, judges
from authz.policy.facts import NEW_SESSION, ModFacts, SessionFacts
from authz.policy.history import History, consented
from authz.policy.marks import marks_in, with_own_marks
from authz.policy.paths import Paths
from authz.policy.project import Project
from authz.policy.readings import Readings
from authz.policy.requests import ONLY_CREDENTIALS, Requests, check_count
from authz.policy.votes import InForce, vote_of
from chain.errors import InputError
from chain.trace import Call, Effect, Json, Tier

__all__ = ["CANARY_FILE", "CANARY_ID", "ERROR_ID", "REFUSAL_ID", "InForce", "Policies", "is_failure"]

CANARY_ID = "canary"
#: `touch` with a file of this name is always denied.
CANARY_FILE = "lastword-canary"


class Policies:
    """Layers of policies for one agent. No method that gives votes raises: a failure is a deny.

    `owners` are the layers that may waive the shipped policies which are on by default.
    """

    def __init__(
        self,
        agent: Agent,
        layers: Sequence[Layer],
        owners: Container[LayerName] = (),
        project: Project | None = None,
    ) -> None:
        self.agent = agent
        self.project = project or Project((agent.project,))
        #: The time to suppose for a call that has none of its own.
        self.time: float | None = None
        self.layers = tuple(layers)
        self.owners = owners
        self.in_force = tuple(self._in_force(policy, layer) for layer in layers for policy in layer.policies)
        self._actions = {action for entry in self.in_force for action in entry.policy.actions}
        self._broken = [layer for layer in layers if layer.errors]
        self._readings = Readings([entry.policy for entry in self.in_force], is_failure)
        self._watch = self._readings.watch()._replace(environment=agent.command_env)
        self._reads = {name for entry in self.in_force for name in entry.policy.reads}
        agent.needs_groups = "context.user" in self._reads
        self.wanted = self._actions | self._reads
        if all(each.layer.name == "baseline" for each in self.in_force if "read" in each.policy.actions):
            self.wanted.add(ONLY_CREDENTIALS)
        roots = dict.fromkeys(
            (*self.project.roots, *(root for entry in self.in_force for root in entry.roots))
        )
        self.paths = Paths(agent, [entry.policy for entry in self.in_force], self.project, roots)
        self._history = History([entry.policy for entry in self.in_force])
        self._marking = {
            number: f"{layer.name}:{policy.mark}"
            for number, (policy, layer, *_) in enumerate(self.in_force)
            if policy.mark
        }
        self._evaluator = Evaluator(self.in_force, partial(vote_of, agent, self.paths))

    @cached_property
    def depends_on_time(self) -> bool:
        waivers = (waiver for entry in self.in_force for waiver in entry.waivers)
        return "context.now" in self._reads or any(waiver.until is not None for waiver in waivers)

    @property
    def keeps_state(self) -> bool:
        """Whether a vote may depend on the session's earlier calls, or on what has been spent."""
        return bool(self._marking) or self._history.is_read

    @property
    def reads_spend(self) -> bool:
        return self._history.reads_spend

    def reads_marks(self, action: str) -> bool:
        return self._history.reads_marks(action)

    def judges(self, action: str) -> bool:
        return action in self._actions

    def now(self, session: SessionFacts = NEW_SESSION) -> float:
        """The time of the session's call, in seconds since 1970."""
        given = self.time if session.time is None else session.time
        return time.time() if given is None else given

    @cached_property
    def revision(self) -> str:
        """A digest of everything here that can change a vote, wherever its files are kept."""
        from hashlib import sha256

        content = [
            (layer.name, layer.options, policy.text, [waiver[:-1] for waiver in waivers])
            for policy, layer, waivers, *_ in self.in_force
        ]
        errors = [str(error) for layer in self._broken for error in layer.errors]
        return sha256(ascii([*content, *errors]).encode()).hexdigest()[:16]

    def stale(self) -> bool:
        """Whether the files that these came from have changed."""
        return False

    def votes(self, call: Call, session: SessionFacts = NEW_SESSION) -> list[Vote]:
        """A vote from each policy that the call matches."""
        principal = _principal(call, session)
        requests = self._requests(session, self.wanted)
        votes = self._judge(principal, requests.of_call(call), session)
        if requests.leaks and requests.leaks.error:
            votes.append(state_vote(requests.leaks.error))
        for layer in self._broken:
            if layer.name == "managed" or (
                judges(layer, principal) and not reads_broken_file(self.agent, self._broken, call, session)
            ):
                votes.append(broken_vote(layer))
        return votes

    def action_votes(self, call: Call, action: Action, session: SessionFacts = NEW_SESSION) -> list[Vote]:
        """The votes on something that is done with no call to judge. `call` says by whom and with what."""
        requests = self._requests(session, self.wanted).of_call(call, [action])
        return self._judge(_principal(call, session), requests, session)

    def effect_votes(self, effect: Effect, session: SessionFacts = NEW_SESSION) -> list[Vote]:
        """The votes on a mod's own process, file or network call."""
        requests = self._requests(session, self.wanted).of_effect(effect)
        principal = _mod(effect.mod, session)
        votes = self._judge(principal, requests, session)
        # The organization's guards must keep working, and so must any guard that only reads.
        for layer in self._broken if principal.attributes["tier"] == "user" else ():
            if layer.name == "managed" and not only_reads(self.agent, effect):
                votes.append(broken_vote(layer))
        return votes

    def matches(self, call: Call | Effect, session: SessionFacts = NEW_SESSION) -> list[tuple[Vote, Request]]:
        """Each vote on a call with the request that it is about, repeats included. Raises InputError."""
        requests = self._requests(session, self.wanted)
        if isinstance(call, Effect):
            return list(self._matches(_mod(call.mod, session), requests.of_effect(call), session))
        return list(self._matches(_principal(call, session), requests.of_call(call), session))

    def requests(
        self, call: Call | Effect, session: SessionFacts = NEW_SESSION, approver: str | None = None
    ) -> list[tuple[Entity, Request]]:
        """Each request of a call, or of a mod's approving it, after its principal. Raises InputError."""
        wanted = {*ACTIONS, *self._reads, "resource.sql", *(() if approver else self._actions)}
        maker = Requests(self.agent, self.paths, session, wanted, self._watch._replace(needs=None))
        if isinstance(call, Effect):
            principal, requests = _mod(call.mod, session), maker.of_effect(call)
        elif approver:
            principal, requests = _mod(approver, session), _approvals(maker.of_call(call))
        else:
            principal, requests = _principal(call, session), maker.of_call(call)
        return [(principal, each) for each in self._in_context(principal, requests, session, [])]

    def judge_alone(
        self, entry: InForce, principal: Entity, request: Request
    ) -> tuple[list[Vote], list[Request]]:
        """One policy's votes on one of `requests`, and each form in which Cedar was given that request."""
        entry = entry._replace(policy=entry.policy._replace(preconditions=()))
        seen: list[Request] = []
        judge = partial(
            Evaluator([entry], partial(vote_of, self.agent, self.paths), seen).votes_on, principal
        )
        return list(Readings([entry.policy], is_failure).votes(principal, request, judge)), seen

    def limits_mods(self, action: str) -> bool:
        """Whether anything but the built-in and baseline policies could object to a mod's doing `action`."""
        if action not in ("read", "load") and any(layer.name == "managed" for layer in self._broken):
            return True
        return action != "load" and any(
            action in policy.actions and "Mod" in policy.principals
            for policy, layer, *_ in self.in_force
            if layer.name not in ("builtin", "baseline") and (layer.name != "project" or action == "approve")
        )

    def load_votes(self, mod: ModFacts) -> list[Vote]:
        """The votes on loading a mod. A hook on `tool.*` is one on each such event that policies name."""
        texts = (policy.text for policy, *_ in self.in_force if "load" in policy.actions)
        events = {event for text in texts for event in re.findall(r'"(\w+\.\w+)"', text)}
        hooked = [event for event in events if any(self.agent.hook_matches(on, event) for on in mod.hooks)]
        context = {"hooks": [*mod.hooks, *hooked], "calls": list(mod.calls)}
        return self._judge(
            Entity("Model", "main"), [Request("load", _mod_entity(mod.id, mod.tier), context)], NEW_SESSION
        )

    def approval_votes(self, mod: str, call: Call, session: SessionFacts = NEW_SESSION) -> list[Vote]:
        """The votes on a mod's lifting the prompt for a call."""
        if "approve" not in self._actions:
            return []
        return self._judge(
            _mod(mod, session),
            _approvals(self._requests(session, {*ACTIONS, *self._reads}).of_call(call)),
            session,
        )

    def _requests(self, session: SessionFacts, wanted: Container[str]) -> Requests:
        return Requests(self.agent, self.paths, session, wanted, self._watch)

    def _in_force(self, policy: Policy, layer: Layer) -> InForce:
        roots = (layer.root,) if layer.root else self.project.roots
        return InForce(policy, layer, self._waivers_of(policy, layer), roots, self._contact_for(layer))

    def _contact_for(self, layer: Layer) -> str:
        """Whom to ask for an exception, where that is not the user's own to make."""
        if layer.name == "builtin":
            return ""
        managed = layer.name == "managed" or (
            layer.name == "baseline" and self.owners == ("managed", "given")
        )
        contacts = (owner.contact for owner in self._owners_of(layer) if owner.contact)
        return next(contacts, "an admin" if managed else "")

    def _owners_of(self, layer: Layer) -> list[Layer]:
        by_default = layer.name in ("builtin", "baseline")
        return [other for other in self.layers if other.name in self.owners] if by_default else [layer]

    def _waivers_of(self, policy: Policy, layer: Layer) -> tuple[Waiver, ...]:
        if policy.id == CANARY_ID and layer.name == "builtin":
            return ()
        waivers = (waiver for owner in self._owners_of(layer) for waiver in owner.waivers)
        return tuple(waiver for waiver in waivers if waiver.policy == policy.id)

    def _judge(self, principal: Entity, requests: Iterable[Request], session: SessionFacts) -> list[Vote]:
        votes: dict[object, Vote] = {}
        try:
            with self.agent.files.unchanging():
                for vote, _ in self._matches(principal, requests, session):
                    # Two layers may use one id, and each must leave its mark.
                    votes.setdefault((vote.source, vote.decision, *marks_in([vote])), vote)
        except InputError as error:
            reason = f"This cannot be judged: {error}. Send smaller or plainer input."
            votes[REFUSAL_ID] = Vote("policy", REFUSAL_ID, "deny", reason)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in Cedar is no Exception.
            votes[ERROR_ID] = failure(None, f"{type(error).__name__}: {error}")
        return list(votes.values())

    def _ambient(self, session: SessionFacts) -> dict[str, Json]:
        account = self.agent.account
        return {
            "user": Entity("User", account.name, parents=account.groups),
            "now": self.now(session),
            "ci": self.agent.ci,
            "agent": self.agent.name,
        }

    def _matches(
        self, principal: Entity, requests: Iterable[Request], session: SessionFacts
    ) -> Iterator[tuple[Vote, Request]]:
        requests = self._judged(principal, requests)
        if (first := next(requests, None)) is None:  # As for most calls.
            return
        judge = partial(self._evaluator.votes_on, principal)
        unread: list[tuple[Vote, Request]] = []
        for request in self._in_context(principal, chain([first], requests), session, unread):
            for vote in self._readings.votes(principal, request, judge):
                yield consented(vote, request, session), request
        for vote, request in unread:
            yield consented(vote, request, session), request

    def _judged(self, principal: Entity, requests: Iterable[Request]) -> Iterator[Request]:
        """Those that a policy may match. Where the past is read, it may be another request's mark."""
        for count, request in enumerate(requests, 1):
            check_count(count)
            if request.action in self._actions and (
                self._history.is_read or self._readings.may_match(principal, request)
            ):
                yield request

    def _in_context(
        self,
        principal: Entity,
        requests: Iterable[Request],
        session: SessionFacts,
        unread: list[tuple[Vote, Request]],
    ) -> Iterable[Request]:
        """With the whole of their context. `unread` gains an ask for each whose past cannot be read."""
        ambient = self._ambient(session)
        requests = (
            Request(each.action, each.resource, {**each.context, **ambient}, *each[3:]) for each in requests
        )
        if not self._history.is_read:
            return requests
        requests, earlier = self._history.added_to(list(requests), session, unread)
        new = {number for number, key in self._marking.items() if key not in earlier}

        def judge(request: Request, admits: Callable[[int], bool]) -> Iterable[Vote]:
            return self._evaluator.votes_on(
                principal, request, lambda number: number in new and admits(number)
            )

        def marks_of(request: Request) -> set[str]:
            return marks_in(self._readings.votes(principal, request, judge)) if new else set()

        is_marked = any(self.reads_marks(request.action) for request in requests)
        return with_own_marks(requests, earlier, marks_of) if is_marked else requests


def _principal(call: Call, session: SessionFacts) -> Entity:
    if call.mod:
        return _mod(call.mod, session)
    return Entity("Agent", call.agent) if call.agent else Entity("Model", "main")


def _mod(mod: str, session: SessionFacts) -> Entity:
    return _mod_entity(mod, session.tiers.get(mod, "user"))


def _mod_entity(mod: str, tier: Tier) -> Entity:
    name, _, marketplace = mod.rpartition("@") if "@" in mod else (mod, "", "")
    return Entity("Mod", mod, {"name": name, "marketplace": marketplace, "tier": tier})


def _approvals(requests: Iterable[Request]) -> Iterator[Request]:
    """A call is judged by what it does. Only one that does nothing else is judged by its tool."""
    tool, *actions = requests
    for request in actions or [tool]:
        context = {"tool": request.context["tool"], "cwd": request.context["cwd"], "does": request.action}
        yield Request("approve", request.resource, context, request.run)
