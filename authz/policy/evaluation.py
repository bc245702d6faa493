"""Finds the policies that match one request, with the index and then with Cedar."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from authz.decision import Vote
from authz.policy import patterns
from authz.policy.definitions import ERROR_ID, Layer, Policy
from authz.policy.entities import Entity, Request
from authz.policy.fields import named_tags
from authz.policy.index import Index, apart_from
from authz.policy.layer_context import in_layer, is_within_limit
from authz.policy.marks import marks_in
from authz.policy.votes import MAX_DETAIL, InForce
from chain.trace import Json

#: The source of the vote on input that cannot be judged.
REFUSAL_ID = "refused-input"

#: What is not known of a subagent until its model is.
MODEL_READS = frozenset(("context.model", "context.runningOfModel", "context.maxOfModel"))

_FAILED = "A policy could not be evaluated, which counts as a deny."
_PATTERN_READS = tuple(f"resource.{name}" for name in patterns.ATTRIBUTES)


class Evaluator:
    """`vote` gives the vote of a policy that matches. Each request that Cedar is given is added to `seen`."""

    def __init__(
        self,
        in_force: Sequence[InForce],
        vote: Callable[[InForce, Request], Vote],
        seen: list[Request] | None = None,
    ) -> None:
        self._in_force, self._vote, self._seen = in_force, vote, seen
        self._indexes: dict[tuple[str, bool], Index] = {}

    def votes_on(self, principal: Entity, request: Request, admits: Callable[[int], bool]) -> Iterator[Vote]:
        """A policy that would match if an incomplete set had what it looks for asks."""
        votes = list(self._evaluate(principal, request, admits))
        yield from votes
        if names := request.resource.incomplete:
            # Another layer may use the same id, and its waiver must not settle this one.
            settled = {vote.source for vote in votes if vote.decision != "allow"}
            held = request.resource.attributes
            sought = {
                name: {
                    *held[name],
                    *(text for each in self._in_force for of, text in each.policy.members if of == name),
                }
                for name in names
            }
            for vote in self._evaluate(principal, _with_attributes(request, sought), admits):
                if marks_in([vote]):
                    yield vote
                elif vote.decision != "allow" and vote.source not in settled:
                    reason = f"This may apply, since `{names[0]}` cannot be told from the call. {vote.reason}"
                    yield vote if is_failure(vote) else vote._replace(decision="ask", reason=reason)

    def _evaluate(self, principal: Entity, request: Request, admits: Callable[[int], bool]) -> Iterator[Vote]:
        resource = request.resource
        candidates, tried = self._candidates(principal, request, admits)
        # A layer's policies are evaluated together, if they see the resource in the same parents.
        groups: dict[tuple[int, frozenset[str]], list[InForce]] = {}
        for entry in candidates:
            is_moot = _awaits_model(entry.policy, request) or is_within_limit(
                entry.policy, request, entry.layer.options
            )
            if _applies(entry.layer, principal, request) and not is_moot:
                for parents in self._parents_seen(entry, resource):
                    groups.setdefault((id(entry.layer), parents), []).append(entry)
        for (layer_id, parents), entries in groups.items():
            from authz.policy import cedar

            texts = tuple(entry.policy.text for entry in entries)
            names = (text for entry in entries for of, text in entry.policy.members if of == "tags")
            tags = {**resource.tags, **named_tags(resource.tags, names)}
            seen = request._replace(resource=resource._replace(parents=sorted(parents), tags=tags))
            seen = in_layer(_with_attributes(seen, tried.get(layer_id, {})), entries[0].layer)
            if self._seen is not None:
                self._seen.append(seen)
            evaluation = cedar.evaluate(texts, principal, seen, entries[0].layer.options)
            for position in sorted(evaluation.matched):
                yield self._vote(entries[position], request)
            for failed, message in evaluation.errors.items():
                yield failure(None if failed is None else entries[failed].policy, message)

    def _candidates(
        self, principal: Entity, request: Request, admits: Callable[[int], bool]
    ) -> tuple[list[InForce], dict[int, dict[str, set[str]]]]:
        """The policies that could match and, by layer, how the patterns fit, if any of them needs that."""
        numbers = self._index(request.action, patterns_known=False).candidates(principal, request)
        entries = [self._in_force[number] for number in numbers if admits(number)]
        if not any(name in _PATTERN_READS for entry in entries for name in entry.policy.reads):
            return entries, {}
        tried = {
            layer_id: patterns.tried_on(request.resource, keys, defined)
            for layer_id, (defined, keys) in self._pattern_keys.get(request.action, {}).items()
            if request.resource.type not in ("Mod", "AgentType", "Budget")
        }
        by_any = {
            name: {key for each in tried.values() for key in each[name]} for name in patterns.ATTRIBUTES
        }
        index = self._index(request.action, patterns_known=True)
        numbers = index.candidates(principal, _with_attributes(request, by_any))
        return [self._in_force[number] for number in numbers if admits(number)], tried

    def _parents_seen(self, entry: InForce, resource: Entity) -> set[frozenset[str]]:
        """A policy is judged once for each folder that `./` stands for in it."""
        if resource.type != "Path":
            return {frozenset(resource.parents)}
        excepted = entry.policy.excepted_paths
        readings = (resource.parents_by_root[root] for root in entry.roots)
        return {
            frozenset(name for name in found if name in trusted or name not in excepted)
            for found, trusted in readings
        }

    @cached_property
    def _pattern_keys(self) -> dict[str, dict[int, tuple[dict[str, str], set[str]]]]:
        """For each action, by layer: its patterns, and the keys that its policies look for."""
        found: dict[str, dict[int, tuple[dict[str, str], set[str]]]] = {}
        for policy, layer, *_ in self._in_force:
            keys = {key for of, key in policy.members if of in patterns.ATTRIBUTES}
            for action in policy.actions if keys else ():
                by_layer = found.setdefault(action, {})
                by_layer.setdefault(id(layer), (dict(layer.options.patterns), set()))[1].update(keys)
        return found

    def _index(self, action: str, *, patterns_known: bool) -> Index:
        if (key := (action, patterns_known)) not in self._indexes:
            self._indexes[key] = Index(
                (number, policy.preconditions if patterns_known else apart_from(policy, _PATTERN_READS))
                for number, (policy, *_) in enumerate(self._in_force)
                if action in policy.actions
            )
        return self._indexes[key]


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


def _applies(layer: Layer, principal: Entity, request: Request) -> bool:
    """A layer must not block a higher layer's mods or their calls: that could disable a guard."""
    if layer.name not in ("user", "project") or request.action == "approve":
        return True
    if request.action == "load":
        return layer.name == "user" and request.resource.attributes["tier"] == "user"
    return judges(layer, principal)


def _awaits_model(policy: Policy, request: Request) -> bool:
    return request.context.get("model") == "" and not MODEL_READS.isdisjoint(policy.reads)


def judges(layer: Layer, principal: Entity) -> bool:
    """Whether a user's or a project's layer has a say in what the principal does."""
    return principal.type != "Mod" or (layer.name == "user" and principal.attributes["tier"] == "user")


def failure(policy: Policy | None, message: str) -> Vote:
    reason = f"{_FAILED} Tell the user: {message[:MAX_DETAIL]}"
    return Vote("policy", policy.id if policy else ERROR_ID, "deny", reason, policy.place if policy else None)
