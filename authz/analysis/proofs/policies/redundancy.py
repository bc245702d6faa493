"""Policies that can never match, and those whose every objection others make."""

from collections.abc import Iterator
from contextlib import suppress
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
    side, gone = PolicySet(policies), set[int]()
    found = []
    for entry in reversed(policies.in_force):
        if not shipped.is_shipped(entry.policy):
            with suppress(UndecidedError):
                if not _can_match(entry, side):
                    found.append(Redundant(entry.policy))
                elif covers := _covering(entry, side, gone):
                    gone.add(id(entry))
                    found.append(Redundant(entry.policy, covers))
    return reversed(found)


def _can_match(entry: InForce, side: PolicySet) -> bool:
    cases = (case for action in entry.policy.actions for case in cases_of(action))
    now = side.policies.now()
    return any(is_possible(all_of(side.matches(entry, case), possible_requests(case, now))) for case in cases)


def _covering(entry: InForce, side: PolicySet, gone: set[int]) -> tuple[Policy, ...]:
    used: dict[int, Policy] = {}

    def counts(other: InForce) -> bool:
        return other is not entry and id(other) not in gone

    if not is_enforced(entry) or gap_in(entry, side, side, counts=counts, used=used):
        return ()
    if entry.policy.paths:
        # Its paths may be what makes the others see a search of the folder above.
        policies = side.policies
        dropped = {id(each.policy) for each in policies.in_force if not counts(each)}
        layers = [
            layer._replace(policies=tuple(each for each in layer.policies if id(each) not in dropped))
            for layer in policies.layers
        ]
        rest = Policies(policies.agent, layers, policies.owners, policies.project)
        if next(lost_requests(side, PolicySet(rest), lambda other: True), None):
            return ()
    return tuple(used.values())
