"""Finds the few policies that could match a request, so that the others cost nothing."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence

from authz.policy.definitions import EDGE, Policy, Precondition
from authz.policy.entities import Entity, Request

#: A subject with one of its values, and a subject with a substring of its text.
_Fact = tuple[str, object]
_Substring = tuple[str, str]


class Index:
    """The policies of one action, by number, each indexed by its rarest precondition."""

    __slots__ = ("_by_fact", "_by_substring", "_preconditions", "_subjects", "_unindexed")

    def __init__(self, policies: Iterable[tuple[int, Sequence[Precondition]]]) -> None:
        preconditions_of = dict(policies)
        uses = Counter(
            term
            for preconditions in preconditions_of.values()
            for precondition in preconditions
            for term in precondition
        )
        self._subjects = [(name, *name.partition(".")[::2]) for name in {term.subject for term in uses}]
        self._preconditions = {
            number: list(map(_split, preconditions)) for number, preconditions in preconditions_of.items()
        }
        self._unindexed = [number for number, preconditions in preconditions_of.items() if not preconditions]
        self._by_fact: dict[_Fact, list[int]] = {}
        self._by_substring: dict[str, list[tuple[str, int]]] = {}
        for number, preconditions in preconditions_of.items():
            rarest = min(
                preconditions,
                key=lambda precondition: max((uses[term], term.partial) for term in precondition),
                default=(),
            )
            facts, substrings = _split(rarest)
            for fact in facts:
                self._by_fact.setdefault(fact, []).append(number)
            for subject, substring in substrings:
                self._by_substring.setdefault(subject, []).append((substring, number))

    def candidates(self, principal: Entity, request: Request) -> list[int]:
        """Every policy that matches or errs on the request, and perhaps some that do not."""
        facts, texts = self._facts_of(principal, request)
        numbers = set(self._unindexed)
        for fact in self._by_fact.keys() & facts:
            numbers.update(self._by_fact[fact])
        for subject, filed in self._by_substring.items():
            text = texts.get(subject, "")
            numbers.update([number for substring, number in filed if substring in text])
        return [number for number in sorted(numbers) if self._could_match(number, facts, texts)]

    def _facts_of(self, principal: Entity, request: Request) -> tuple[set[_Fact], dict[str, str]]:
        facts: set[_Fact] = set()
        texts: dict[str, str] = {}
        for subject, variable, attribute in self._subjects:
            entity = principal if variable == "principal" else request.resource
            holder = request.context if variable == "context" else entity.attributes
            value = holder.get(attribute, ()) if attribute else (entity.id, *entity.parents)
            if isinstance(value, Entity):
                value = (value.id, *value.parents)
            if isinstance(value, str):
                texts[subject] = f"{EDGE}{value}{EDGE}"
            if isinstance(value, (str, int)):
                facts.add((subject, value))
            elif value:
                facts.update([(subject, member) for member in value])
        return facts, texts

    def _could_match(self, number: int, facts: set[_Fact], texts: dict[str, str]) -> bool:
        for wanted, substrings in self._preconditions[number]:
            if facts.isdisjoint(wanted) and not any(
                substring in texts.get(name, "") for name, substring in substrings
            ):
                return False
        return True


def apart_from(policy: Policy, subjects: Container[str]) -> list[Precondition]:
    """Its preconditions that do not depend on those subjects."""
    return [terms for terms in policy.preconditions if all(term.subject not in subjects for term in terms)]


def _split(precondition: Precondition) -> tuple[list[_Fact], list[_Substring]]:
    facts: list[_Fact] = [(term.subject, term.value) for term in precondition if not term.partial]
    return facts, [(term.subject, str(term.value)) for term in precondition if term.partial]
