"""Policies that can never match, and those whose every objection others make."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from authz.analysis.proofs.formulas import all_of
from authz.analysis.proofs.globs import UndecidedError
from authz.analysis.proofs.policies.claims import PolicySet, is_enforced
from authz.analysis.proofs.policies.comparison import gap_in
from authz.analysis.proofs.policies.named_paths import lost_requests
from authz.analysis.proofs.policies.vocabulary import cases_of, possible_requests
from authz.analysis.proofs.solver import is_possible
from authz.analysis.terminal import listed
from authz.policy import Policies, shipped
from authz.policy.definitions import Policy
from authz.policy.policies import InForce

_MAX_NAMED = 3


class Redundant(NamedTuple):
    policy: Policy
    #: The policies that cover it. None do if it can never match.
    covered_by: tuple[Policy, ...] = ()

    @property
    def why(self) -> str:
        """A clause."""
        if not self.covered_by:
            return "it can never match"
        names = [f"`{each.id}`" for each in self.covered_by[:_MAX_NAMED]]
        names += ["others"] * (len(self.covered_by) > _MAX_NAMED)
        return f"all that it holds is also held by {listed(names)}"


def redundant(policies: Policies) -> Iterator[Redundant]:
    """Among those that are not shipped. Of two that are alike the later is given, so all can go at once."""
    side = PolicySet(policies)
    found, gone = _redundant(side, lambda gone: True)
    # A policy's paths may be what makes the others see a search of the folder above. That is slow to tell.
    if gone and not _keeps_searches(side, gone):
        found, _ = _redundant(side, partial(_keeps_searches, side))
    return reversed(found)


def _redundant(side: PolicySet, may_go: Callable[[set[int]], bool]) -> tuple[list[Redundant], set[int]]:
    found, gone = [], set[int]()
    for entry in reversed(side.policies.in_force):
        policy, without = entry.policy, gone | {id(entry.policy)}
        if not shipped.is_shipped(policy):
            with suppress(UndecidedError):
                if not _can_match(entry, side):
                    found.append(Redundant(policy))
                elif (covers := _covering(entry, side, without)) and (not policy.paths or may_go(without)):
                    gone = without
                    found.append(Redundant(policy, covers))
    return found, gone


def _can_match(entry: InForce, side: PolicySet) -> bool:
    cases = (case for action in entry.policy.actions for case in cases_of(action))
    now = side.policies.now()
    return any(is_possible(all_of(side.matches(entry, case), possible_requests(case, now))) for case in cases)


def _covering(entry: InForce, side: PolicySet, gone: set[int]) -> tuple[Policy, ...]:
    used: dict[int, Policy] = {}

    def counts(other: InForce) -> bool:
        # A draft is meant to replace the policy of its name.
        is_version = other.policy.id == entry.policy.id and "given" in (other.layer.name, entry.layer.name)
        return not is_version and id(other.policy) not in gone

    if not is_enforced(entry) or gap_in(entry, side, side, (), counts, used):
        return ()
    return tuple(used.values())


def _keeps_searches(side: PolicySet, gone: set[int]) -> bool:
    policies = side.policies
    layers = [
        layer._replace(policies=tuple(each for each in layer.policies if id(each) not in gone))
        for layer in policies.layers
    ]
    rest = PolicySet(Policies(policies.agent, layers, policies.owners, policies.project))
    return not any(lost_requests(side, rest, lambda other: True))
