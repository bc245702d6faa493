"""Which marks a change must keep, and which it must not add.

Requests are compared under the same marks. That says nothing of a session unless the marks that make the new
policies stricter are still left, and those that make them looser are left no more often.
"""

from collections.abc import Iterator
from contextlib import suppress

from authz.analysis.proofs.formulas import AtLeast, Atom, Formula, Member, literals_in, substituted
from authz.analysis.proofs.globs import UndecidedError
from authz.analysis.proofs.policies.claims import PolicySet, is_enforced
from authz.analysis.proofs.policies.vocabulary import COUNTS, MARKS, Case, cases_of
from authz.policy import Policies
from authz.policy.policies import InForce


def marks_that_matter(old: PolicySet, new: PolicySet) -> tuple[set[str], set[str]]:
    """Those that some new policy tests for, and those whose lack one tests for, if an old one reads them."""
    made = {entry.policy.mark for side in (old, new) for entry in side.policies.in_force} - {""}
    read = {mark for entry in readers(old) for mark, _ in marks_read(entry, old, made)}
    tests = [(entry, *test) for entry in readers(new) for test in marks_read(entry, new, made)]
    needed, feared = ({mark for _, mark, sign in tests if sign is side} & read for side in (True, False))
    # What leaves a feared mark must do so no more often, so the marks that it reads must stay as they are.
    while more := {mark for entry, mark, _ in tests if entry.policy.mark in feared} - (needed & feared):
        needed, feared = needed | more, feared | more
    return needed, feared


def readers(side: PolicySet) -> list[InForce]:
    return [
        e for e in side.policies.in_force if is_enforced(e) and not {MARKS, COUNTS}.isdisjoint(e.policy.reads)
    ]


def marks_read(entry: InForce, side: PolicySet, made: set[str]) -> Iterator[tuple[str, bool]]:
    """Each mark, and whether more of it makes the policy match more."""
    try:
        for atom, sign in _literals(entry, side):
            if mark := mark_of(atom):
                yield mark, sign
            elif atom.name.startswith(MARKS) and isinstance(atom, Member):
                yield from ((mark, sign) for mark in made.difference(atom.value))
    except UndecidedError:
        yield from ((mark, sign) for mark in made for sign in (True, False))


def counts_tested(side: PolicySet, mark: str) -> set[int]:
    """How often a mark must be left for some policy to notice."""
    found = {1}
    for entry in readers(side):
        with suppress(UndecidedError):
            atoms = (atom for atom, _ in _literals(entry, side) if mark_of(atom) == mark)
            found.update(atom.bound for atom in atoms if isinstance(atom, AtLeast))
    return found


def mark_of(atom: Atom) -> str | None:
    """The one mark that an atom is about, if there is one."""
    if atom.name.startswith(f"{COUNTS} "):
        return atom.name.split(" ", 2)[2]
    return atom[-1] if atom.name.startswith(MARKS) and isinstance(atom[-1], str) else None


class WithMark(PolicySet):
    """The policies as they are in a session that has left a mark so many times."""

    def __init__(self, policies: Policies, mark: str, count: int) -> None:
        super().__init__(policies)
        self._mark, self._count = mark, count

    def matches(self, entry: InForce, case: Case) -> Formula:
        return substituted(super().matches(entry, case), self._settled)

    def _settled(self, atom: Atom) -> Formula:
        if mark_of(atom) != self._mark:
            return atom
        return self._count >= (atom.bound if isinstance(atom, AtLeast) else 1)


def _literals(entry: InForce, side: PolicySet) -> Iterator[tuple[Atom, bool]]:
    for case in (case for action in entry.policy.actions for case in cases_of(action)):
        yield from literals_in(side.matches(entry, case))
