"""Finds the few policies that could match a request, so that the others cost nothing."""

from collections import Counter
from collections.abc import Iterable, Sequence

from authz.policy.model import Entity, Need, Request, Test

#: A `Test` that is not partial, or a plain tuple equal to one.
_Shown = tuple[str, object, bool]


class Index:
    """The policies of one action, by number, each filed under the rarest thing that it needs."""

    __slots__ = ("_filed", "_needs", "_subjects", "_unfiled")

    def __init__(self, policies: Iterable[tuple[int, Sequence[Need]]]) -> None:
        self._needs = {number: [_split(need) for need in needs] for number, needs in policies}
        self._filed: dict[_Shown, list[int]] = {}
        self._unfiled: list[int] = []
        every = [need for needs in self._needs.values() for need in needs]
        uses = Counter(test for whole, _ in every for test in whole)
        subjects = {test[0] for test in uses} | {subject for _, partial in every for subject, _ in partial}
        self._subjects = [(subject, *subject.partition(".")[::2]) for subject in subjects]
        for number, needs in self._needs.items():
            choices = [whole for whole, partial in needs if not partial]
            if not choices:
                self._unfiled.append(number)
            for test in min(choices, key=lambda tests: max(uses[test] for test in tests), default=()):
                self._filed.setdefault(test, []).append(number)

    def candidates(self, principal: Entity, request: Request) -> list[int]:
        """Every policy that matches or errs on the request, and perhaps some that do not."""
        shown: set[_Shown] = set()
        texts: dict[str, str] = {}
        for subject, variable, attribute in self._subjects:
            entity = principal if variable == "principal" else request.resource
            if not attribute:
                value = (entity.id, *entity.parents)
            else:
                value = (request.context if variable == "context" else entity.attributes).get(attribute, ())
            if isinstance(value, str):
                texts[subject] = value
            if isinstance(value, str | int):
                shown.add((subject, value, False))
            else:
                shown.update([(subject, member, False) for member in value])
        filed = {number for test in shown for number in self._filed.get(test, ())}
        return [
            number
            for number in sorted(filed.union(self._unfiled))
            if all(
                not shown.isdisjoint(whole)
                or any(piece in texts.get(subject, "") for subject, piece in partial)
                for whole, partial in self._needs[number]
            )
        ]


def _split(need: Iterable[Test]) -> tuple[list[_Shown], list[tuple[str, str]]]:
    whole: list[_Shown] = [test for test in need if not test.partial]
    return whole, [(test.subject, str(test.value)) for test in need if test.partial]
