"""One mod's power over one objection, and the findings that such conflicts make."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from authz.analysis.audit.finding import SEVERITIES, Example, Finding, OverrideEdge, Related, Severity
from authz.analysis.audit.mods.mod_set import Override, OverrideKind
from chain.errors import Place
from chain.trace import Decision, Trace

_MOST_NAMED, _MOST_RELATED = 3, 8
_NAMES = {
    "guard": "the {decision} of `{name}`",
    "rule": "the {decision} rule `{name}`",
    "hook": "the hook `{name}`",
    "mode": "the deny of `{name}` mode",
}


class Loser(NamedTuple):
    """What objects: a mod by its id, a rule by its text, a settings hook by its command, or the mode."""

    kind: Literal["guard", "rule", "hook", "mode"]
    name: str
    decision: Decision
    place: Place | None


class Conflict(NamedTuple):
    override: Override
    loser: Loser
    severity: Severity
    #: The call that shows it. None if the source allows it and no call was found.
    example: Example | None = None
    #: A deployed lastword turns the lost deny into a prompt, and no more.
    becomes_ask: bool = False


def override_kind_in(trace: Trace, mod: str) -> OverrideKind:
    """What a mod did to a call whose objection was lost."""
    links = [link for link in trace.links if link.mod == mod]
    if any(link.rewrote for link in links):
        return "rewrites"
    for link in (link for link in links if link.said and link.said != link.heard):
        if link.heard is None and link.event in ("tool.call", "tool.run"):
            return "answers"
        return "asks" if link.said and link.said.decision == "ask" else "approves"
    return "jumps"


def severity_of(decision: Decision, trace: Trace) -> Severity:
    """Of an objection that was seen to be lost. High is a denied call that runs with nobody asked."""
    return "high" if decision == "deny" and not trace.prompts and (trace.ran or trace.effects) else "medium"


def findings_of(
    conflicts: Iterable[Conflict], wording: dict[OverrideKind, tuple[str, str]]
) -> Iterator[Finding]:
    """One finding for all that a mod does in one way. `wording` has a message and a fix for each way."""
    groups: dict[tuple[object, ...], list[Conflict]] = defaultdict(list)
    for each in conflicts:
        if each.override.kind in wording:
            is_minor = each.severity == "low"
            key = (
                each.override.hook.id,
                each.override.kind,
                each.example is None,
                is_minor,
                each.becomes_ask,
            )
            groups[key].append(each)
    for group in groups.values():
        group.sort(key=lambda each: -SEVERITIES.index(each.severity))
        override, _, severity, example, becomes_ask = group[0]
        losers = list({each.loser[:3]: each.loser for each in group}.values())
        message, fix = wording[override.kind]
        message = message.format(
            mod=override.hook.id, can="can" if example else "may", losers=_listed(losers)
        )
        if becomes_ask:
            message += " lastword asks a person in place of the guard that is not heard."
        yield Finding(
            severity,
            message,
            override.place,
            fix.format(mod=override.hook.id),
            related=tuple(
                Related(loser.place, f"this {loser.kind} would {loser.decision}")
                for loser in losers[:_MOST_RELATED]
                if loser.place
            ),
            confirmed=example is not None,
            example=example,
            overrides=tuple(OverrideEdge(override.hook.id, loser.name) for loser in losers),
        )


def _listed(losers: list[Loser]) -> str:
    names = [_NAMES[each.kind].format(**each._asdict()) for each in losers[:_MOST_NAMED]]
    if len(losers) > _MOST_NAMED:
        names.append(f"{len(losers) - _MOST_NAMED} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
