"""Finds the few policies that could match a request, so that the others cost nothing."""

from collections import Counter
from collections.abc import Iterable, Sequence

from authz.policy.definitions import EDGE, Entity, Need, Request

#: A subject with one of its values, and a subject with a piece of its text.
_Fact = tuple[str, object]
_Piece = tuple[str, str]


class Index:
    """The policies of one action, by number, each filed under the rarest thing that it needs."""

    __slots__ = ("_by_fact", "_by_piece", "_needs", "_subjects", "_unfiled")

    def __init__(self, policies: Iterable[tuple[int, Sequence[Need]]]) -> None:
        needs_of = dict(policies)
        uses = Counter(test for needs in needs_of.values() for need in needs for test in need)
        self._subjects = [(name, *name.partition(".")[::2]) for name in {test.subject for test in uses}]
        self._needs = {number: list(map(_split, needs)) for number, needs in needs_of.items()}
        self._unfiled = [number for number, needs in needs_of.items() if not needs]
        self._by_fact: dict[_Fact, list[int]] = {}
        self._by_piece: dict[str, list[tuple[str, int]]] = {}
        for number, needs in needs_of.items():
            rarest = min(needs, key=lambda need: max((uses[test], test.partial) for test in need), default=())
            facts, pieces = _split(rarest)
            for fact in facts:
                self._by_fact.setdefault(fact, []).append(number)
            for subject, piece in pieces:
                self._by_piece.setdefault(subject, []).append((piece, number))

    def candidates(self, principal: Entity, request: Request) -> list[int]:
        """Every policy that matches or errs on the request, and perhaps some that do not."""
        facts, texts = self._shown_by(principal, request)
        numbers = set(self._unfiled)
        for fact in self._by_fact.keys() & facts:
            numbers.update(self._by_fact[fact])
        for subject, filed in self._by_piece.items():
            text = texts.get(subject, "")
            numbers.update([number for piece, number in filed if piece in text])
        return [number for number in sorted(numbers) if self._could_match(number, facts, texts)]

    def _shown_by(self, principal: Entity, request: Request) -> tuple[set[_Fact], dict[str, str]]:
        facts: set[_Fact] = set()
        texts: dict[str, str] = {}
        for subject, variable, attribute in self._subjects:
            entity = principal if variable == "principal" else request.resource
            holder = request.context if variable == "context" else entity.attributes
            value = holder.get(attribute, ()) if attribute else (entity.id, *entity.parents)
            if isinstance(value, str):
                texts[subject] = f"{EDGE}{value}{EDGE}"
            if isinstance(value, (str, int)):
                facts.add((subject, value))
            elif value:
                facts.update([(subject, member) for member in value])
        return facts, texts

    def _could_match(self, number: int, facts: set[_Fact], texts: dict[str, str]) -> bool:
        for wanted, pieces in self._needs[number]:
            if facts.isdisjoint(wanted) and not any(piece in texts.get(name, "") for name, piece in pieces):
                return False
        return True


def _split(need: Need) -> tuple[list[_Fact], list[_Piece]]:
    facts: list[_Fact] = [(test.subject, test.value) for test in need if not test.partial]
    return facts, [(test.subject, str(test.value)) for test in need if test.partial]
