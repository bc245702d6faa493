"""The requests that a call no longer makes.

Searching or deleting a folder makes a request for each path beneath it that some policy names, and every
policy judges those. So to name a path no more can loosen, though each request is judged as before.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from authz.analysis.proofs import globs
from authz.analysis.proofs.formulas import (
    Atom,
    Flag,
    Formula,
    Member,
    Text,
    all_of,
    any_of,
    like,
    negated,
    substituted,
)
from authz.analysis.proofs.globs import OTHER, UndecidedError
from authz.analysis.proofs.policies.claims import Claim, PolicySet, covering, premise
from authz.analysis.proofs.policies.places import BELOW
from authz.analysis.proofs.policies.vocabulary import Case
from authz.analysis.proofs.solver import Model, models
from authz.policy import Policies
from authz.policy.entities import Entity, Request
from authz.policy.index import Index
from authz.policy.policies import InForce
from authz.policy.requests import ONLY_CREDENTIALS
from chain.files import Files, is_within
from chain.shell.path_kinds import kinds_of

_REACHES_BENEATH = {
    "read": Flag("context.recursive"),
    "write": any_of(Flag("context.deletes"), Flag("context.recursive")),
    "approve": any_of(like("context.does", "read"), like("context.does", "write")),
}
#: What a path alone settles.
_SETTLED = (
    "resource",
    *(f"resource.{name}" for name in ("path", "name", "lowerName", "kinds", "within", "holds")),
)
#: A proof must not lean on the project's lying in the home.
_OTHER_PROJECT = "/srv/work/project"


class Lost(NamedTuple):
    """A policy objected to `path` when `folder` was worked on, and nothing is proved to do so now."""

    entry: InForce
    case: Case
    #: None if that could not be decided.
    model: Model | None
    folder: str
    path: str


def lost_requests(old: PolicySet, new: PolicySet, matters: Callable[[InForce], bool]) -> Iterator[Lost]:
    """At most one for each path, among the old policies that matter."""
    is_skipping = _skips_reads(new.policies) > _skips_reads(old.policies)
    if _names(old.policies) <= _names(new.policies) and not is_skipping:
        return
    for move in (lambda policies: policies, _elsewhere):
        before, after = (_Layout(side, move(side.policies)) for side in (old, new))
        found = []
        for path in before.named:
            actions = _REACHES_BENEATH if path not in after.named else ("read",) * is_skipping
            if lost := next(
                (each for action in actions for each in _lost(path, action, before, after, matters)), None
            ):
                found.append(lost)
        if found:
            yield from found
            return


def _lost(
    path: str, action: str, before: "_Layout", after: "_Layout", matters: Callable[[InForce], bool]
) -> Iterator[Lost]:
    case, now = Case(action, "Path"), after.side.policies.now()
    folders = [path[:at] or "/" for at in range(len(path) - 1, -1, -1) if path[at] == "/"]
    related = [each for each in (path, *folders) if each in after.named] + after.named_beneath(path)
    for entry in filter(matters, before.candidates(action, path)):
        try:
            for level in before.side.levels_of(entry, case):
                claim = before.on(path, before.side.claim(entry, case, level))
                goal = all_of(premise(claim, case, now), _REACHES_BENEATH[action])
                for folder in folders if goal is not False else ():
                    if before.skips(action, folder):
                        continue
                    reached = [] if after.skips(action, folder) else [folder, *related]
                    others = (
                        after.on(each, other)
                        for each in reached
                        if is_within(each, folder)
                        for other in after.side.claims(after.candidates(action, each), case, level)
                    )
                    covered = any_of(*(covering(claim, other, level) for other in others))
                    if model := next(models(all_of(goal, negated(covered))), None):
                        yield Lost(entry, case, model, before.shortened(folder), before.shortened(path))
        except UndecidedError:
            yield Lost(entry, case, None, "", before.shortened(path))


class _Layout:
    """A set of policies, with the home and the project where `placed` has them."""

    def __init__(self, side: PolicySet, placed: Policies) -> None:
        self.side, self._placed = side, placed
        self.named_beneath = placed.paths.named_beneath
        self.named = dict.fromkeys(self.named_beneath("/"))
        self._indexes: dict[str, Index] = {}
        self._entities: dict[str, Entity] = {}

    def skips(self, action: str, folder: str) -> bool:
        is_ordinary = "credentials" not in kinds_of(folder, self._placed.agent.home)
        return action == "read" and is_ordinary and _skips_reads(self._placed)

    def candidates(self, action: str, path: str) -> list[InForce]:
        """The policies that could match a request about the path."""
        in_force = self.side.policies.in_force
        if action not in self._indexes:
            self._indexes[action] = Index(
                (
                    number,
                    [terms for terms in policy.preconditions if all(t.subject in _SETTLED for t in terms)],
                )
                for number, (policy, *_) in enumerate(in_force)
                if action in policy.actions
            )
        numbers = self._indexes[action].candidates(Entity("", ""), Request(action, self._entity(path), {}))
        return [in_force[number] for number in numbers]

    def on(self, path: str, claim: Claim) -> Claim:
        """What is left of a claim when the resource is this path."""
        facts = {**self._entity(path).attributes, **self._placed.paths.lower_forms(path)}

        def settled(atom: Atom) -> Formula:
            held = facts.get(atom.name.removeprefix("resource."))
            if isinstance(atom, Text) and atom.name.startswith(BELOW):
                held = self._below(path, atom.name.removeprefix(BELOW).removesuffix(":waived"))
            if not atom.name.startswith("resource."):
                return atom
            if isinstance(atom, Text) and isinstance(held, str):
                return globs.fits(atom.pattern, held)
            if isinstance(atom, Member) and isinstance(held, set | frozenset):
                return atom.value in held if isinstance(atom.value, str) else not held <= atom.value
            return atom._replace(name=f"{path}:{atom.name}")

        return claim._replace(formula=substituted(claim.formula, settled))

    def shortened(self, path: str) -> str:
        agent = self._placed.agent
        bases = (
            (anchor, base)
            for anchor, base in ((".", agent.project), ("~", agent.home))
            if is_within(path, base)
        )
        return next((anchor + path.removeprefix(base) for anchor, base in bases), path)

    def _below(self, path: str, anchor: str) -> str:
        project = self._placed.project
        roots = (anchor[1:],) if anchor[1:] else project.roots
        bases = (
            [self._placed.agent.home]
            if anchor == "~"
            else [c for root in roots for c in project.copies(root)]
        )
        base = max((each for each in bases if is_within(path, each)), key=len, default=None)
        return OTHER if base is None else path.removeprefix(base.rstrip("/"))

    def _entity(self, path: str) -> Entity:
        if path not in self._entities:
            self._entities[path] = self._placed.paths.entity(path)
        return self._entities[path]


def _names(policies: Policies) -> set[tuple[str, str]]:
    roots = {
        "",
        *(root for entry in policies.in_force for root in entry.roots if root not in policies.project.roots),
    }
    return {(path, root) for entry in policies.in_force for path in entry.policy.paths for root in roots}


def _skips_reads(policies: Policies) -> bool:
    return ONLY_CREDENTIALS in policies.wanted


def _elsewhere(policies: Policies) -> Policies:
    agent = policies.agent
    if any(layer.root for layer in policies.layers):
        return policies
    moved = agent.for_examples(Files({}, agent.files.system), agent.home, _OTHER_PROJECT)
    return Policies(moved, policies.layers, policies.owners)
