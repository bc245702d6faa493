"""Cuts a policy into the tests that must all pass for it to match, and runs each alone in Cedar."""

from collections.abc import Iterator, Sequence
from re import Match
from typing import NamedTuple

from authz.policy import cedar
from authz.policy.definitions import Options, Policy
from authz.policy.entities import Entity, Request
from authz.policy.fields import as_text
from authz.policy.preconditions import attributes_read, conditions_of, members_named, nodes_in
from authz.policy.statements import Statement, tokens_in
from authz.policy.times import shown_moment
from chain.errors import Place
from chain.trace import Json

_DEPTHS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Condition(NamedTuple):
    #: `scope`, `when` or `unless`.
    clause: str
    text: str
    place: Place

    @property
    def alone(self) -> str:
        """A policy that matches where this test passes."""
        clause = "unless" if self.clause == "unless" else "when"
        return f"forbid (principal, action, resource) {clause} {{ {self.text} }};"


def conditions_in(policy: Policy) -> list[Condition]:
    """Its scope's tests of principal and resource, each side of a `when`'s `&&`, and each `unless`."""
    statement = Statement(policy.text, policy.place)
    found = []
    for keyword, tokens in _bracketed(tokens_in(policy.text)):
        if keyword == "forbid":
            parts = [part for part in _split(tokens, ",") if len(part) > 1 and part[0][0] != "action"]
        else:
            binds_looser = any(len(_split(tokens, word)) > 1 for word in ("||", "then"))
            parts = [tokens] if keyword == "unless" or binds_looser else _split(tokens, "&&")
        clause = "scope" if keyword == "forbid" else keyword
        found += [Condition(clause, _joined(part), statement.place_at(part[0].start())) for part in parts]
    return found


def unmet(
    conditions: Sequence[Condition], principal: Entity, request: Request, options: Options
) -> list[Condition]:
    """Those that fail. One that errs is left out: an earlier test guards it, or the policy's vote tells."""
    if not conditions:
        return []
    matched, errors = cedar.evaluate(tuple(each.alone for each in conditions), principal, request, options)
    return [each for at, each in enumerate(conditions) if at not in matched and at not in errors]


def values_read(
    condition: Condition, principal: Entity, request: Request, options: Options
) -> dict[str, Json]:
    """What the condition reads, by the expression that reads it. A tag that is missing is None."""
    (tree,) = cedar.parse(condition.alone)["staticPolicies"].values()
    expressions, resource = conditions_of(tree), request.resource
    holders = {
        "principal": principal.attributes,
        "resource": resource.attributes,
        "context": {
            **context_of(request),
            "allowedHosts": options.allowed_hosts,
            "maxAgents": options.max_agents,
            **options.cents(),
        },
    }
    values: dict[str, Json] = {}
    for operator, operands in nodes_in(expressions):
        for side in ("left", "right") if operator in ("==", "!=", "in", "is", "contains") else ():
            name = operands.get(side, {}).get("Var")
            if entity := {"principal": principal, "resource": resource}.get(name):
                values[name] = f"{entity.type}::{entity.id}"
    for read in attributes_read(expressions):
        variable, _, name = read.partition(".")
        values[read] = holders.get(variable, {}).get(name, ())
    if "context.user" in values:
        values["context.user's groups"] = request.context["user"].parents
    for holder, tag in members_named(expressions):
        if holder == "tags":
            values[f'resource.getTag("{tag}")'] = (
                as_text(resource.tags[tag]) if tag in resource.tags else None
            )
    return values


def context_of(request: Request) -> dict[str, Json]:
    """The request's context as plain values."""
    context = request.context
    return {**context, "user": context["user"].id, "now": shown_moment(context["now"])}


def _bracketed(tokens: Sequence[Match[str]]) -> Iterator[tuple[str, Sequence[Match[str]]]]:
    """`forbid`, and each `when` and `unless`, with the tokens between its brackets."""
    depth = start = 0
    for at, token in enumerate(tokens):
        step = _DEPTHS.get(token[0], 0)
        depth += step
        if (step, depth) == (1, 1):
            start = at
        elif (step, depth) == (-1, 0) and (keyword := tokens[start - 1][0]) in ("forbid", "when", "unless"):
            yield keyword, tokens[start + 1 : at]


def _split(tokens: Sequence[Match[str]], separator: str) -> list[Sequence[Match[str]]]:
    parts, depth, start = [], 0, 0
    for at, token in enumerate(tokens):
        depth += _DEPTHS.get(token[0], 0)
        if not depth and token[0] == separator:
            parts.append(tokens[start:at])
            start = at + 1
    return [*parts, tokens[start:]]


def _joined(tokens: Sequence[Match[str]]) -> str:
    """On one line, without comments."""
    ends = (tokens[0].start(), *(token.end() for token in tokens))
    return "".join(" " * (token.start() > end) + token[0] for token, end in zip(tokens, ends, strict=False))
