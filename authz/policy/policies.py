"""The policies in force on a machine, and their votes."""

import re
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from authz.decision import Vote
from authz.policy import patterns
from authz.policy.agent import Agent
from authz.policy.broken import broken_vote, only_reads, reads_broken_file
from authz.policy.definitions import ACTIONS, ERROR_ID, Layer, LayerName, Policy, Waiver
from authz.policy.entities import Entity, Request
from authz.policy.facts import NEW_SESSION, ModFacts, SessionFacts
from authz.policy.fields import named_tags
from authz.policy.index import Index
from authz.policy.paths import Paths
from authz.policy.project import Project
from authz.policy.readings import Readings
from authz.policy.requests import Requests, check_count
from chain.errors import InputError
from chain.trace import Call, Effect, Json, Tier

__all__ = ["CANARY_FILE", "CANARY_ID", "ERROR_ID", "REFUSAL_ID", "InForce", "Policies", "is_failure"]

CANARY_ID = "canary"
#: `touch` with a file of this name is always denied.
CANARY_FILE = "lastword-canary"

#: The source of the vote on input that cannot be judged.
REFUSAL_ID = "refused-input"

_MAX_DETAIL = 200
_FAILED = "A policy could not be evaluated, which counts as a deny."


class InForce(NamedTuple):
    """A policy, its layer, and the waivers that its owners gave it."""

    policy: Policy
    layer: Layer
    waivers: tuple[Waiver, ...]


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
        self._owners = owners
        self.in_force = tuple(
            InForce(policy, layer, self._waivers_of(policy, layer))
            for layer in layers
            for policy in layer.policies
        )
        self._actions = {action for entry in self.in_force for action in entry.policy.actions}
        self._broken = [layer for layer in layers if layer.errors]
        self._readings = Readings([entry.policy for entry in self.in_force], is_failure)
        self._watch = self._readings.watch()._replace(environment=agent.command_env)
        self._indexes: dict[str, Index] = {}
        self._reads = {name for entry in self.in_force for name in entry.policy.reads}
        self._wanted = self._actions | self._reads
        named = {path for entry in self.in_force for path in entry.policy.paths}
        roots = dict.fromkeys(
            (*self.project.roots, *(root for layer in layers for root in self._roots_of(layer)))
        )
        self._paths = Paths(agent, named, self.project, roots)

    @cached_property
    def depends_on_time(self) -> bool:
        waivers = (waiver for entry in self.in_force for waiver in entry.waivers)
        return "context.now" in self._reads or any(waiver.until is not None for waiver in waivers)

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
            for policy, layer, waivers in self.in_force
        ]
        errors = [str(error) for layer in self._broken for error in layer.errors]
        return sha256(ascii([*content, *errors]).encode()).hexdigest()[:16]

    def stale(self) -> bool:
        """Whether the files that these came from have changed."""
        return False

    def votes(self, call: Call, session: SessionFacts = NEW_SESSION) -> list[Vote]:
        """A vote from each policy that the call matches."""
        principal = _principal(call, session)
        votes = self._judge(principal, self._requests(session, self._wanted).of_call(call), session)
        for layer in self._broken:
            if layer.name == "managed" or (
                _judges(layer, principal) and not reads_broken_file(self.agent, self._broken, call, session)
            ):
                votes.append(broken_vote(layer))
        return votes

    def effect_votes(self, effect: Effect, session: SessionFacts = NEW_SESSION) -> list[Vote]:
        """The votes on a mod's own process, file or network call."""
        requests = self._requests(session, self._wanted).of_effect(effect)
        principal = _mod(effect.mod, session)
        votes = self._judge(principal, requests, session)
        # The organization's guards must keep working, and so must any guard that only reads.
        for layer in self._broken if principal.attributes["tier"] == "user" else ():
            if layer.name == "managed" and not only_reads(self.agent, effect):
                votes.append(broken_vote(layer))
        return votes

    def matches(self, call: Call | Effect, session: SessionFacts = NEW_SESSION) -> list[tuple[Vote, Request]]:
        """Each vote on a call with the request that it is about, repeats included. Raises InputError."""
        requests = self._requests(session, self._wanted)
        if isinstance(call, Effect):
            return list(self._matches(_mod(call.mod, session), requests.of_effect(call), session))
        return list(self._matches(_principal(call, session), requests.of_call(call), session))

    def limits_mods(self, action: str) -> bool:
        """Whether anything but the built-in and baseline policies could object to a mod's doing `action`."""
        if action not in ("read", "load") and any(layer.name == "managed" for layer in self._broken):
            return True
        return action != "load" and any(
            action in policy.actions and "Mod" in policy.principals
            for policy, layer, _ in self.in_force
            if layer.name not in ("builtin", "baseline") and (layer.name != "project" or action == "approve")
        )

    def load_votes(self, mod: ModFacts) -> list[Vote]:
        """The votes on loading a mod. A hook on `tool.*` is one on each such event that policies name."""
        texts = (policy.text for policy, _, _ in self.in_force if "load" in policy.actions)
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
        return Requests(self.agent, self._paths, session, wanted, self._watch)

    def _roots_of(self, layer: Layer) -> Sequence[str]:
        return (layer.root,) if layer.root else self.project.roots

    def _owners_of(self, layer: Layer) -> list[Layer]:
        by_default = layer.name in ("builtin", "baseline")
        return [other for other in self.layers if other.name in self._owners] if by_default else [layer]

    def _waivers_of(self, policy: Policy, layer: Layer) -> tuple[Waiver, ...]:
        if policy.id == CANARY_ID and layer.name == "builtin":
            return ()
        waivers = (waiver for owner in self._owners_of(layer) for waiver in owner.waivers)
        return tuple(waiver for waiver in waivers if waiver.policy == policy.id)

    def _judge(self, principal: Entity, requests: Iterable[Request], session: SessionFacts) -> list[Vote]:
        votes: dict[object, Vote] = {}
        try:
            for vote, _ in self._matches(principal, requests, session):
                votes.setdefault((vote.source, vote.decision), vote)
        except InputError as error:
            reason = f"This cannot be judged: {error}. Send smaller or plainer input."
            votes[REFUSAL_ID] = Vote("policy", REFUSAL_ID, "deny", reason)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in Cedar is no Exception.
            votes[ERROR_ID] = _failure(None, f"{type(error).__name__}: {error}")
        return list(votes.values())

    def _matches(
        self, principal: Entity, requests: Iterable[Request], session: SessionFacts
    ) -> Iterator[tuple[Vote, Request]]:
        account = self.agent.account
        ambient = {
            "user": Entity("User", account.name, parents=account.groups),
            "now": self.now(session),
            "ci": self.agent.ci,
        }
        judge = partial(self._votes_on, principal)
        for count, request in enumerate(requests, 1):
            check_count(count)
            if request.action in self._actions:
                request = Request(
                    request.action, request.resource, {**request.context, **ambient}, request.run
                )
                for vote in self._readings.votes(principal, request, judge):
                    yield vote, request

    def _votes_on(self, principal: Entity, request: Request, admits: Callable[[int], bool]) -> Iterator[Vote]:
        """A policy that would match if an incomplete set had what it looks for asks."""
        votes = list(self._evaluate(principal, request, admits))
        yield from votes
        if names := request.resource.incomplete:
            settled = {vote.source for vote in votes}
            held = request.resource.attributes
            sought = {
                name: {
                    *held[name],
                    *(text for each in self.in_force for of, text in each.policy.members if of == name),
                }
                for name in names
            }
            for vote in self._evaluate(principal, _with_attributes(request, sought), admits):
                if vote.decision != "allow" and vote.source not in settled:
                    reason = f"This may apply, since `{names[0]}` cannot be told from the call. {vote.reason}"
                    yield vote if is_failure(vote) else vote._replace(decision="ask", reason=reason)

    def _evaluate(self, principal: Entity, request: Request, admits: Callable[[int], bool]) -> Iterator[Vote]:
        resource = request.resource
        tried = {
            id(layer): patterns.tried_on(resource, keys, dict(layer.options.patterns))
            for layer, keys in self._pattern_keys.get(request.action, ())
            if resource.type not in ("Mod", "AgentType")
        }
        by_any = {
            name: {key for each in tried.values() for key in each[name]}
            for name in patterns.ATTRIBUTES
            if tried
        }
        # A layer's policies are evaluated together, if they see the resource in the same parents.
        groups: dict[tuple[int, frozenset[str]], list[InForce]] = {}
        for number in self._index(request.action).candidates(principal, _with_attributes(request, by_any)):
            entry = self.in_force[number]
            if admits(number) and _applies(entry.layer, principal, request):
                for parents in self._parents_seen(entry, resource):
                    groups.setdefault((id(entry.layer), parents), []).append(entry)
        for (layer_id, parents), entries in groups.items():
            from authz.policy import cedar

            texts = tuple(entry.policy.text for entry in entries)
            names = (text for entry in entries for of, text in entry.policy.members if of == "tags")
            tags = {**resource.tags, **dict(named_tags(resource.tags, names))}
            seen = request._replace(resource=resource._replace(parents=sorted(parents), tags=tags))
            seen = _with_attributes(seen, tried.get(layer_id, {}))
            evaluation = cedar.evaluate(texts, principal, seen, entries[0].layer.options)
            for position in sorted(evaluation.matched):
                yield self._vote(entries[position], request)
            for failed, message in evaluation.errors.items():
                yield _failure(None if failed is None else entries[failed].policy, message)

    def _parents_seen(self, entry: InForce, resource: Entity) -> set[frozenset[str]]:
        """A policy is judged once for each folder that `./` stands for in it."""
        if resource.type != "Path":
            return {frozenset(resource.parents)}
        excepted = entry.policy.excepted_paths
        readings = (resource.parents_by_root[root] for root in self._roots_of(entry.layer))
        return {
            frozenset(name for name in found if name in trusted or name not in excepted)
            for found, trusted in readings
        }

    @cached_property
    def _pattern_keys(self) -> dict[str, list[tuple[Layer, set[str]]]]:
        """For each action, the layers that try patterns on it."""
        found: dict[str, list[tuple[Layer, set[str]]]] = {}
        for layer, action in (
            (layer, action) for layer in self.layers if layer.options.patterns for action in ACTIONS
        ):
            members = (
                member for policy in layer.policies if action in policy.actions for member in policy.members
            )
            if keys := {key for of, key in members if of in patterns.ATTRIBUTES}:
                found.setdefault(action, []).append((layer, keys))
        return found

    def _index(self, action: str) -> Index:
        if action not in self._indexes:
            policies = enumerate(entry.policy for entry in self.in_force)
            self._indexes[action] = Index(
                (n, policy.preconditions) for n, policy in policies if action in policy.actions
            )
        return self._indexes[action]

    def _vote(self, entry: InForce, request: Request) -> Vote:
        policy = entry.policy
        reason = policy.reason + _detail(request)
        applying = [
            each for each in entry.waivers if self._waives(each, request, self._roots_of(entry.layer))
        ]
        if waiver := next((each for each in applying if not each.observes), None):
            return Vote("policy", policy.id, "allow", f"waived: {waiver.reason}", waiver.place)
        if applying or policy.observed:
            return Vote(
                "policy", policy.id, "allow", f"observed: it would {policy.decision}. {reason}", policy.place
            )
        return Vote("policy", policy.id, policy.decision, reason + self._recourse(entry), policy.place)

    def _recourse(self, entry: InForce) -> str:
        """How to get an exception, where that is not the user's own to make."""
        if entry.policy.decision != "deny" or entry.layer.name == "builtin":
            return ""
        owners = self._owners_of(entry.layer)
        managed = entry.layer.name == "managed" or (
            entry.layer.name == "baseline" and self._owners == ("managed", "given")
        )
        contact = next((owner.contact for owner in owners if owner.contact), "an admin" if managed else "")
        return (
            contact
            and f" For an exception, the user can send what `lastword log --waiver` prints to {contact}."
        )

    def _waives(self, waiver: Waiver, request: Request, roots: Sequence[str]) -> bool:
        resource, context, covers = request.resource, request.context, self._paths.covers
        return (
            waiver.user in (None, context["user"].id)
            and (waiver.until is None or context["now"] < waiver.until)
            and (not waiver.tool or self.agent.tool_name(waiver.tool) == context.get("tool"))
            and waiver.command in (None, resource.attributes.get("line"))
            and (
                not waiver.host
                or (resource.type == "Host" and waiver.host in (resource.id, *resource.parents))
            )
            and (not waiver.project or covers(waiver.project, self.agent.project, roots))
            and (not waiver.path or (resource.type == "Path" and covers(waiver.path, resource.id, roots)))
        )


def _with_attributes(request: Request, more: Mapping[str, Json]) -> Request:
    resource = request.resource
    return (
        request._replace(resource=resource._replace(attributes={**resource.attributes, **more}))
        if more
        else request
    )


def is_failure(vote: Vote) -> bool:
    """Whether a vote stands for an error and not for a match."""
    return vote.source == REFUSAL_ID or vote.reason.startswith(_FAILED)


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


def _applies(layer: Layer, principal: Entity, request: Request) -> bool:
    """A layer must not block a higher layer's mods or their calls: that could disable a guard."""
    if layer.name not in ("user", "project") or request.action == "approve":
        return True
    if request.action == "load":
        return layer.name == "user" and request.resource.attributes["tier"] == "user"
    return _judges(layer, principal)


def _judges(layer: Layer, principal: Entity) -> bool:
    """Whether a user's or a project's layer has a say in what the principal does."""
    return principal.type != "Mod" or (layer.name == "user" and principal.attributes["tier"] == "user")


def _detail(request: Request) -> str:
    """What matched, where a long command would leave that in doubt."""
    resource = request.resource
    if resource.type in ("Path", "Host"):
        subject = resource.id or "an unknown host"
    elif resource.type == "Program" and not resource.id:
        subject = resource.attributes["line"]
    else:
        return ""
    return f" ({subject[:_MAX_DETAIL]})"


def _failure(policy: Policy | None, message: str) -> Vote:
    reason = f"{_FAILED} Tell the user: {message[:_MAX_DETAIL]}"
    return Vote("policy", policy.id if policy else ERROR_ID, "deny", reason, policy.place if policy else None)
