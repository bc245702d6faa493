"""The part of a request's context that depends on the layer: its options, and the marks that it sees."""

import re
from collections.abc import Iterable

from authz.policy.definitions import NO_LIMIT, Layer, Options, Policy
from authz.policy.entities import Request
from authz.policy.marks import seen_by
from chain.trace import Json

_LIMIT_TEST = re.compile(
    r", resource\)\nwhen \{ context\.(sessionCents|dailyCents) >= context\.(\w+) \};\s*$"
)


def folded(name: str) -> str:
    """An agent's type or model, which means the same in any case and with any separators."""
    return re.sub(r"[\s_-]", "", name.lower())


def is_within_limit(policy: Policy, request: Request, options: Options) -> bool:
    """Whether a policy's only test is of a spending limit that is not reached. That saves running Cedar."""
    test = _LIMIT_TEST.search(policy.text) if request.action == "spend" else None
    return test is not None and bool(request.context[test[1]] < options.cents().get(test[2], 0))


def in_layer(request: Request, layer: Layer) -> Request:
    more: dict[str, Json] = {}
    if request.marks:
        seen = seen_by(layer.name, request.marks)
        more = {"marks": sorted(seen), "counts": {name: count for name, count in seen.items() if count}}
    if request.action == "spawn":
        options, kind, model = layer.options, request.resource.id, folded(request.context.get("model", ""))
        types, models = ([folded(each[at]) for each in request.beside] for at in (0, 1))
        more["runningOfType"] = types.count(kind)
        more["maxOfType"] = dict(options.max_agents_by_type).get(kind, NO_LIMIT)
        more["runningOfModel"], more["maxOfModel"] = _fullest(
            (sum(key in each for each in models), cap)
            for key, cap in options.max_agents_by_model
            if key in model
        )
    return request._replace(context={**request.context, **more}) if more else request


def _fullest(caps: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """Of several counts, each with its cap, the one with the least room."""
    return min(caps, key=lambda each: each[1] - each[0], default=(0, NO_LIMIT))
