"""A conflict, in which a mod overrides an objection, and the findings made from conflicts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from authz.analysis.audit.finding import SEVERITIES, Example, Finding, OverrideEdge, Related, Severity
from authz.analysis.audit.mods.mod_set import Override, OverrideKind
from authz.analysis.search.objections import Objection, answers_call
from authz.analysis.terminal import listed
from chain.trace import Decision, Trace

_MOST_NAMED, _MOST_RELATED = 3, 8
_NAMES = {
    "guard": "the {decision} of `{name}`",
    "rule": "the {decision} rule `{name}`",
    "hook": "the hook `{name}`",
    "mode": "the deny of `{name}` mode",
}


class Conflict(NamedTuple):
    override: Override
    objection: Objection
    severity: Severity
    #: The call that shows it. None if the source allows it and no call was found.
    example: Example | None = None


def override_kind_in(trace: Trace, mod: str) -> OverrideKind:
    """What a mod did to a call whose objection was lost."""
    links = [link for link in trace.links if link.mod == mod]
    if any(link.rewrote for link in links):
        return "rewrites"
    for link in (link for link in links if link.said and link.said != link.heard):
        if answers_call(link):
            return "answers"
        return "asks" if link.said and link.said.decision == "ask" else "approves"
    return "jumps"


def severity_of(decision: Decision, trace: Trace) -> Severity:
    """The severity of a confirmed loss. High is a denied call that runs with nobody asked."""
    return "high" if decision == "deny" and not trace.prompts and (trace.ran or trace.effects) else "medium"


def findings_of(
    conflicts: Iterable[Conflict], wording: dict[OverrideKind, tuple[str, str]]
) -> Iterator[Finding]:
    """One finding for each mod and kind of override. `wording` has each kind's message and fix."""
    groups: dict[tuple[object, ...], list[Conflict]] = defaultdict(list)
    for each in conflicts:
        mod, kind = each.override.hook.id, each.override.kind
        if kind in wording:
            groups[mod, kind, each.example is None, each.severity == "low"].append(each)
    for group in groups.values():
        group.sort(key=lambda each: -SEVERITIES.index(each.severity))
        override, _, severity, example = group[0]
        objections = list({each.objection[:3]: each.objection for each in group}.values())
        message, fix = wording[override.kind]
        message = message.format(
            mod=override.hook.id, can="can" if example else "may", objections=_listed(objections)
        )
        yield Finding(
            severity,
            message,
            override.place,
            fix.format(mod=override.hook.id),
            related=tuple(
                Related(objection.place, f"this {objection.kind} would {objection.decision}")
                for objection in objections[:_MOST_RELATED]
                if objection.place
            ),
            confirmed=example is not None,
            example=example,
            overrides=tuple(OverrideEdge(override.hook.id, objection.name) for objection in objections),
        )


def _listed(objections: list[Objection]) -> str:
    names = [_NAMES[each.kind].format(**each._asdict()) for each in objections[:_MOST_NAMED]]
    if len(objections) > _MOST_NAMED:
        names.append(f"{len(objections) - _MOST_NAMED} more")
    return listed(names)
