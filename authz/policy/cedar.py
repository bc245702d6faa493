"""The one place that calls cedarpy. Import it late: most calls are decided without it."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import cedarpy

from authz.policy.definitions import NO_LIMIT, Options
from authz.policy.entities import Entity, Request
from authz.policy.fields import as_text
from authz.policy.shipped import SCHEMA
from authz.policy.times import shown_moment
from chain.trace import Json

_NUMBERED = re.compile(r"(?:error while evaluating|for) policy `policy(\d+)`[:,] ")
#: Sets that are worked out only if a policy reads them.
_ON_DEMAND = {
    "Program": ("matches", "mismatches", "sql", "tables", "recipients"),
    "Tool": ("matches", "mismatches", "sql", "tables", "recipients", "fields", "nameWords"),
    "Path": ("matches", "mismatches"),
    "Host": ("matches", "mismatches"),
}
#: Texts that are, too.
_TEXTS_ON_DEMAND = {"Program": ("plainLine",), "Path": ("lowerPath", "fromProject", "fromHome")}
_ALONE = {"model": "", "runningOfType": 0, "maxOfType": NO_LIMIT, "runningOfModel": 0, "maxOfModel": NO_LIMIT}


class Evaluation(NamedTuple):
    """The policies that matched, by position; and the errors, by position or under None."""

    matched: frozenset[int]
    errors: dict[int | None, str]


@cache
def schema() -> cedarpy.Schema:
    with open(SCHEMA, encoding="utf-8") as file:
        return cedarpy.Schema.from_str(file.read())


def parse(text: str) -> Json:
    """The policies and templates in `text`, in Cedar's JSON form. Raises ValueError."""
    return json.loads(cedarpy.policies_to_json_str(text))


def type_errors(texts: Iterable[str]) -> dict[int | None, str]:
    """Each policy's first validation error, by position."""
    result = cedarpy.validate_policies("\n".join(texts), schema())
    # Cedar gives them in no order. One that quotes a name says more than one that does not.
    messages = sorted(error.error for error in result.errors)
    return _by_position(sorted(messages, key=lambda message: message.count("`") <= 2))


def evaluate(texts: tuple[str, ...], principal: Entity, request: Request, options: Options) -> Evaluation:
    """Judge one request. Cedar skips a policy that errs, so the caller must check the errors too."""
    context: dict[str, Json] = {"marks": (), "sessionCents": 0, "dailyCents": 0, **request.context}
    counts = {"type": "Counts", "id": ""}
    counted = {"uid": counts, "attrs": {}, "parents": [], "tags": context.get("counts", {})}
    context["counts"] = counts
    user = context.pop("user")
    context["user"] = {"type": "User", "id": user.id}
    context["now"] = {"fn": "datetime", "arg": shown_moment(context["now"])}
    if request.action == "fetch":
        context["allowedHosts"] = [{"type": "Host", "id": host} for host in options.allowed_hosts]
    elif request.action == "spawn":
        context = {**_ALONE, **context, "maxAgents": options.max_agents}
    elif request.action == "spend":
        context.update(options.cents())
    query = {
        "principal": {"type": principal.type, "id": _encodable(principal.id)},
        "action": {"type": "Action", "id": request.action},
        "resource": {"type": request.resource.type, "id": _encodable(request.resource.id)},
        "context": _dumped(context),
    }
    entities = _dumped([_as_json(principal), _as_json(request.resource), _as_json(user), counted])
    result = cedarpy.is_authorized(query, _policy_set(texts), entities, schema())
    errors = _by_position(result.diagnostics.errors)
    if result.decision is cedarpy.Decision.NoDecision:
        errors.setdefault(None, "Cedar gave no decision")
    return Evaluation(
        frozenset(int(name.removeprefix("policy")) for name in result.diagnostics.reasons), errors
    )


@lru_cache(maxsize=512)
def _policy_set(texts: tuple[str, ...]) -> cedarpy.PolicySet:
    return cedarpy.PolicySet.from_str("\n".join(texts))


def _as_json(entity: Entity) -> Json:
    kind = "Group" if entity.type == "User" else entity.type
    parents = (each for each in entity.parents if (kind, each) != (entity.type, entity.id))
    return {
        "uid": {"type": entity.type, "id": entity.id},
        "attrs": {
            **dict.fromkeys(_ON_DEMAND.get(entity.type, ()), ()),
            **dict.fromkeys(_TEXTS_ON_DEMAND.get(entity.type, ()), ""),
            **({"sendsSecret": False} if entity.type in ("Program", "Tool") else {}),
            **entity.attributes,
        },
        "parents": [{"type": kind, "id": parent} for parent in parents],
        "tags": {name: as_text(value) for name, value in entity.tags.items()},
    }


def _dumped(value: Json) -> str:
    return _encodable(json.dumps(value, default=list, ensure_ascii=False))


def _encodable(text: str) -> str:
    """JavaScript strings and file names can hold half a surrogate pair, and Rust's cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _by_position(messages: Sequence[str]) -> dict[int | None, str]:
    errors: dict[int | None, str] = {}
    for message in messages:
        found = _NUMBERED.match(message)
        errors.setdefault(int(found[1]) if found else None, message[found.end() :] if found else message)
    return errors
