"""The schema's attributes and entities as formulas. What is not listed here is never proved."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from authz.agents import NAMES
from authz.analysis.proofs.formulas import (
    AtLeast,
    Flag,
    Formula,
    Member,
    all_of,
    any_of,
    implies,
    like,
    negated,
)
from authz.analysis.proofs.globs import ANY, Chars, Glob, UndecidedError, between, exact_text, without
from authz.analysis.proofs.policies.places import PATH, in_any_case

Kind = Literal["text", "set", "flag", "number", "user", "hosts", "counts"]

DAY = 86_400_000
PRINCIPAL_TYPE = "principal.type"
#: These are followed by a space and the layer that sees them, and a count by another and its mark.
MARKS, COUNTS = "context.marks", "context.counts"
NOW, TIME_OF_DAY = "context.now", "context.now.toTime"


class Case(NamedTuple):
    """The requests of one action on one type of resource."""

    action: str
    resource: str


def _attributes(**by_kind: str) -> dict[str, Kind]:
    kinds: Mapping[str, Kind] = {"texts": "text", "sets": "set", "flags": "flag", "numbers": "number"}
    return {name: kinds[kind] for kind, names in by_kind.items() for name in names.split()}


ENTITIES: Mapping[str, Mapping[str, Kind]] = {
    "Program": _attributes(
        texts="name subcommand line lowerLine plainLine",
        flags="sendsSecret",
        sets="flags options operands wrappers fedBy traits env targets "
        "matches mismatches sql tables recipients",
    ),
    "Path": _attributes(
        texts="path name lowerName lowerPath fromProject fromHome",
        flags="exists",
        sets="within holds kinds matches mismatches",
    ),
    "Host": _attributes(texts="name url", flags="local", sets="matches mismatches"),
    "Tool": _attributes(
        texts="name server lowerServer",
        sets="matches mismatches sql tables recipients fields nameWords",
        flags="sendsSecret",
    ),
    "AgentType": {},
    "Budget": _attributes(texts="name"),
    "Mod": _attributes(texts="name marketplace tier"),
}
_ALWAYS: Mapping[str, Kind] = {
    "user": "user",
    "now": "number",
    "ci": "flag",
    "agent": "text",
    "counts": "counts",
    **_attributes(sets="marks", numbers="sessionCents dailyCents"),
}
_IN_A_CALL = {**_ALWAYS, **_attributes(texts="tool cwd")}
_OF_A_FILE = {**_IN_A_CALL, **_attributes(texts="program", flags="remote recursive")}
CONTEXTS: Mapping[str, Mapping[str, Kind]] = {
    "run": {**_IN_A_CALL, "remote": "flag"},
    "read": _OF_A_FILE,
    "inspect": _OF_A_FILE,
    "write": {**_OF_A_FILE, "deletes": "flag"},
    "fetch": {**_IN_A_CALL, "program": "text", "remote": "flag", "allowedHosts": "hosts"},
    "call": _IN_A_CALL,
    "spawn": {
        **_IN_A_CALL,
        **_attributes(
            texts="model", numbers="runningAgents maxAgents runningOfType maxOfType runningOfModel maxOfModel"
        ),
    },
    "spend": {
        **_IN_A_CALL,
        **_attributes(numbers="maxSessionCents maxDailyCents askSessionCents askDailyCents"),
    },
    "approve": {**_IN_A_CALL, "does": "text"},
    "load": {**_ALWAYS, **_attributes(sets="hooks calls")},
}
#: What a request about each type of resource can be for, as `context.does` says it.
ACTIONS_ON = {
    "Program": ("run",),
    "Path": ("write", "read", "inspect"),
    "Host": ("fetch",),
    "Tool": ("call",),
    "AgentType": ("spawn",),
    "Mod": ("load",),
    "Budget": ("spend",),
}
READABLE = frozenset(
    {
        *(f"resource.{name}" for attributes in ENTITIES.values() for name in attributes),
        *(f"principal.{name}" for name in ENTITIES["Mod"]),
        *(f"context.{name}" for attributes in CONTEXTS.values() for name in attributes),
    }
)
#: Sets that hold only what some policy in force looks for, or more if one does.
NAMED_SETS = tuple(
    f"resource.{name}" for name in ("traits", "matches", "mismatches", "sql", "tables", "recipients")
)

_LOWER_CASE = {"lowerLine": "line", "lowerName": "name", "lowerPath": "path", "lowerServer": "server"}
#: What these folders hold on every machine.
_HOLDERS = all_of(
    *(
        implies(like(PATH, folder), Member("resource.holds", landmark))
        for folder, landmark in (("/", "home"), ("/", "project"), ("/opt", "lastword"))
    )
)
_TIERS = ("user", "prepend", "append", "builtin", "core")
_NUMERIC_HOST = re.compile(r"(?:.*\.)?(?:0x[0-9a-f]*|[0-9]*)|.*:.*")


def cases_of(action: str) -> list[Case]:
    """Raises UndecidedError."""
    if action not in CONTEXTS:
        raise UndecidedError(f"the action `{action}` is not modelled")
    if action == "approve":
        return [Case(action, kind) for kind in ACTIONS_ON if kind not in ("Mod", "Budget")]
    return [Case(action, kind) for kind, actions in ACTIONS_ON.items() if action in actions]


def is_principal(kind: str) -> Formula:
    return like(PRINCIPAL_TYPE, kind)


def possible_requests(case: Case, now: float) -> Formula:
    """What is true of every request from this time on."""
    principals = {"approve": ("Mod",), "load": ("Model",)}.get(case.action, ("Model", "Agent", "Mod"))
    does = (like("context.does", action) for action in ACTIONS_ON[case.resource] if action != "inspect")
    return all_of(
        any_of(*map(is_principal, principals)),
        any_of(negated(is_principal("Mod")), *(like("principal.tier", tier) for tier in _TIERS)),
        any_of(*(like("context.agent", name) for name in NAMES)),
        case.action != "load" or any_of(*(like("resource.tier", tier) for tier in _TIERS)),
        case.action != "approve" or any_of(*does),
        case.resource != "Path" or _HOLDERS,
        AtLeast(NOW, int(now * 1000)),
        AtLeast(TIME_OF_DAY, 0),
        negated(AtLeast(TIME_OF_DAY, DAY)),
    )


def text_fits(name: str, pattern: Glob, case: Case, *, folds_case: bool) -> Formula:
    """A text that follows from another is written as a glob over that one."""
    variable, _, attribute = name.partition(".")
    source = _LOWER_CASE.get(attribute) if variable == "resource" else None
    is_lower = source or attribute in ("fromProject", "fromHome") or attribute.startswith("tag:lower:")
    if is_lower and any(isinstance(part, str) and part != part.lower() for part in pattern):
        return False
    if source and (folded := in_any_case(pattern)) is not None:
        name, pattern = f"resource.{source}", folded
    if (case.resource, name) == ("Path", "resource.name") and not folds_case:
        if any(isinstance(part, str) and "/" in part for part in pattern):
            return False
        last: list[str | Chars] = [without("/") if part == ANY else part for part in pattern]
        return any_of(like(PATH, ANY, "/", *last), like(PATH, *last))
    if (case.action, name) == ("call", "context.tool") and (tool := exact_text(pattern)):
        return is_entity("resource", "Tool", tool)
    return like(name, *pattern)


def flag(name: str) -> Formula:
    if name == "resource.local":
        return any_of(
            Flag(name), in_domain("localhost"), *(like("resource.name", a) for a in ("127.0.0.1", "::1"))
        )
    return Flag(name)


def is_entity(variable: str, kind: str, name: str) -> Formula:
    """Whether the principal or the resource, which is of this type, has this id."""
    if kind == "Mod":
        mod, _, marketplace = name.rpartition("@")
        return all_of(like(f"{variable}.name", mod), like(f"{variable}.marketplace", marketplace))
    if kind == "Tool":
        server, _, tool = (
            name.removeprefix("mcp__").partition("__") if name.startswith("mcp__") else ("", "", name)
        )
        is_usual = bool(tool) and name in (tool, f"mcp__{server}__{tool}") and not name.startswith("mcp____")
        return all_of(like("resource.server", server), like("resource.name", tool), is_usual or Flag(name))
    if kind in ("Model", "Budget"):
        return name == {"Model": "main", "Budget": "model"}[kind]
    return like(f"{variable}.{ {'Path': 'path', 'Program': 'name', 'Host': 'name'}.get(kind, 'id') }", name)


def in_domain(domain: str) -> Formula:
    """An address is in no domain, though its text may end like one."""
    beneath = like("resource.name", *between(("", f".{domain}"), without(":")))
    is_name = not _NUMERIC_HOST.fullmatch(domain) or Flag(f"resource.beneath:{domain}")
    return any_of(like("resource.name", domain), all_of(beneath, is_name))


def in_group(group: str) -> Formula:
    return Member("context.groups", group)
