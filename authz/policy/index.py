"""Finds the few policies that could match a request, so that the others cost nothing."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence

from authz.policy.definitions import EDGE, Policy, Precondition
from authz.policy.entities import Entity, Request
from chain.trace import Json

_NONE: frozenset[str] = frozenset()


class _Subject:
    """Something like `resource.name`, with the policies that are filed under its values and substrings."""

    __slots__ = ("attribute", "by_substring", "by_value", "own", "variable")

    def __init__(self, name: str) -> None:
        self.variable, _, self.attribute = name.partition(".")
        #: The attribute, if it is the resource's.
        self.own = self.attribute if self.variable == "resource" else ""
        self.by_value: dict[object, list[int]] = {}
        self.by_substring: list[tuple[str, int]] = []

    def read(self, principal: Entity, request: Request) -> tuple[Json, str]:
        """Its value or its members, and its text if it has one."""
        entity = principal if self.variable == "principal" else request.resource
        holder = request.context if self.variable == "context" else entity.attributes
        value = holder.get(self.attribute, ()) if self.attribute else entity
        if isinstance(value, str):
            return (value,), f"{EDGE}{value}{EDGE}"
        if isinstance(value, Entity):
            return (value.id, *value.parents), ""
        return ((value,) if isinstance(value, int) else value or ()), ""


#: For each subject of a precondition, the values and the substrings of which one will do.
_Test = list[tuple[_Subject, set[object], list[str]]]


class Index:
    """The policies of one action, by number, each indexed by its rarest precondition."""

    __slots__ = ("_filed", "_tests", "_unindexed")

    def __init__(self, policies: Iterable[tuple[int, Sequence[Precondition]]]) -> None:
        preconditions_of = dict(policies)
        uses = Counter(
            term
            for preconditions in preconditions_of.values()
            for precondition in preconditions
            for term in precondition
        )
        subjects = {name: _Subject(name) for name in {term.subject for term in uses}}
        self._tests = {
            number: [_test(precondition, subjects) for precondition in preconditions]
            for number, preconditions in preconditions_of.items()
        }
        self._unindexed = [number for number, preconditions in preconditions_of.items() if not preconditions]
        for number, preconditions in preconditions_of.items():
            rarest = min(
                preconditions,
                key=lambda precondition: max((uses[term], term.partial) for term in precondition),
                default=(),
            )
            for term in rarest:
                if term.partial:
                    subjects[term.subject].by_substring.append((str(term.value), number))
                else:
                    subjects[term.subject].by_value.setdefault(term.value, []).append(number)
        self._filed = [each for each in subjects.values() if each.by_value or each.by_substring]

    def candidates(self, principal: Entity, request: Request) -> list[int]:
        """Every policy that matches or errs on the request, and perhaps some that do not."""
        numbers = list(self._unindexed)
        for subject in self._filed:
            if subject.own and request.resource.attributes.get(subject.own, _NONE) == _NONE:
                continue
            values, text = subject.read(principal, request)
            for value in values:
                if value in subject.by_value:
                    numbers += subject.by_value[value]
            if subject.by_substring:
                numbers += [number for substring, number in subject.by_substring if substring in text]
        return numbers and [
            number
            for number in sorted(set(numbers))
            if all(_holds(test, principal, request) for test in self._tests[number])
        ]


def apart_from(policy: Policy, subjects: Container[str]) -> list[Precondition]:
    """Its preconditions that do not depend on those subjects."""
    return [terms for terms in policy.preconditions if all(term.subject not in subjects for term in terms)]


def _test(precondition: Precondition, subjects: dict[str, _Subject]) -> _Test:
    return [
        (
            subjects[name],
            {term.value for term in precondition if term.subject == name and not term.partial},
            [str(term.value) for term in precondition if term.subject == name and term.partial],
        )
        for name in {term.subject for term in precondition}
    ]


def _holds(test: _Test, principal: Entity, request: Request) -> bool:
    for subject, wanted, substrings in test:
        values, text = subject.read(principal, request)
        if not wanted.isdisjoint(values) or any(substring in text for substring in substrings):
            return True
    return False
