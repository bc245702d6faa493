"""Which marks a change must keep, and which it must not add.

Requests are compared under the same marks. That says nothing of a session unless the marks that make the new
policies stricter are still left, and those that make them looser are left no more often.
"""

from collections.abc import Iterator

from authz.analysis.proofs.formulas import Member, literals_in
from authz.analysis.proofs.globs import UndecidedError
from authz.analysis.proofs.policies.claims import PolicySet, is_enforced
from authz.analysis.proofs.policies.vocabulary import COUNTS, MARKS, cases_of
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
        for case in (case for action in entry.policy.actions for case in cases_of(action)):
            for atom, sign in literals_in(side.matches(entry, case)):
                if atom.name.startswith(COUNTS):
                    yield atom.name.split(" ", 2)[2], sign
                elif atom.name.startswith(MARKS) and isinstance(atom, Member):
                    marks = [atom.value] if isinstance(atom.value, str) else made - atom.value
                    yield from ((mark, sign) for mark in marks)
    except UndecidedError:
        yield from ((mark, sign) for mark in made for sign in (True, False))
