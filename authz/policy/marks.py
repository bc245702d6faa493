"""The marks that `@mark` policies leave on a session, and which of them each policy and request sees."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import get_args

from authz.decision import Vote
from authz.policy.definitions import LayerName
from authz.policy.entities import Request

#: The set in a session's state. A member is `layer:name`, and its count that of the calls which made it.
MARKS = "mark"
_MARKS_IT = "marks the session: "
_LAYERS = get_args(LayerName)


def mark_reason(layer: LayerName, name: str, why: str) -> str:
    return f"{_MARKS_IT}{name} ({layer}). {why}"


def marks_in(votes: Iterable[Vote]) -> set[str]:
    """The marks that these votes leave. A waived or an observed policy leaves none."""
    reasons = (vote.reason for vote in votes if vote.kind == "policy" and vote.decision == "allow")
    made = (each.removeprefix(_MARKS_IT).split()[:2] for each in reasons if each.startswith(_MARKS_IT))
    return {f"{layer.strip('().')}:{name}" for name, layer in made}


def seen_by(layer: LayerName, marks: Mapping[str, int]) -> dict[str, int]:
    """By name. A lower layer's marks are left out, since one under `unless` would lift this layer's deny."""
    seen: dict[str, int] = {}
    for key, count in marks.items():
        maker, _, name = key.partition(":")
        if maker in _LAYERS[: _LAYERS.index(layer) + 1]:
            seen[name] = max(count, seen.get(name, 0))
    return seen


def with_marks(request: Request, marks: Mapping[str, int]) -> Request:
    """The context has every layer's, for the index. The evaluator narrows it to a policy's own view."""
    names = sorted(seen_by(_LAYERS[-1], marks))
    return request._replace(context={**request.context, "marks": names}, marks=marks)


def with_own_marks(
    requests: Sequence[Request], earlier: Mapping[str, int], marks_of: Callable[[Request], set[str]]
) -> Iterator[Request]:
    """One call's requests, each with the marks of `earlier` calls and of those parts that may precede it.

    A program reads before it does anything else. The call's own marks have the count 0.
    """
    first: dict[str, int] = {}
    makers: dict[str, set[int]] = defaultdict(set)
    readers: dict[str, set[int]] = defaultdict(set)
    for at, request in enumerate(requests):
        for key in marks_of(with_marks(request, {**dict.fromkeys(first, 0), **earlier})):
            first.setdefault(key, at)
            makers[key].add(id(request.run))
            if request.action == "read":
                readers[key].add(id(request.run))
    for at, request in enumerate(requests):
        program = id(request.run)
        own = (
            key
            for key in first
            if first[key] < at
            or (program in readers[key] and request.action != "read")
            or (not request.is_in_order and makers[key] != {program})
        )
        yield with_marks(request, {**dict.fromkeys(own, 0), **earlier})
