"""Finds mods that override a guard. Candidates come from the source, and the search confirms them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Severity
from authz.analysis.audit.mods import worst_case
from authz.analysis.audit.mods.bounded_search import BoundedSearch
from authz.analysis.audit.mods.conflict import Conflict, override_kind_in, severity_of
from authz.analysis.audit.mods.mod_set import GATING_EVENTS, ModHook, ModSet, Override
from authz.analysis.calls import bash
from authz.analysis.search.objections import Objection, objection_in
from authz.analysis.search.results import Probe
from authz.analysis.search.seeds import interleaved
from chain.plugins import SEC_DEFAULT
from chain.run.tool_matchers import share_a_tool

_ANY_PROBE = Probe(bash("some-program"))

_Candidate = tuple[Override, ModHook]


def guard_conflicts(context: Context) -> list[Conflict]:
    return context.reused(__name__, partial(_conflicts, context))


def _conflicts(context: Context) -> list[Conflict]:
    mod_set = context.shared(ModSet)
    found = []
    for candidates in _candidate_pairs(mod_set):
        is_tried = context.shared(BoundedSearch).can_try(candidates[0][1].mod)
        conflicts = list(_confirmed(mod_set, candidates)) if is_tried else []
        for conflict, guard in conflicts or _unconfirmed(mod_set, candidates, is_tried=is_tried):
            if not (mod_set.is_under_seat(conflict.override.hook.id) and mod_set.is_under_seat(guard.id)):
                found.append(conflict)
    return found


def _candidate_pairs(mod_set: ModSet) -> list[list[_Candidate]]:
    """The candidates for each pair of mods: evident ones first, and overriding mods in turn."""
    could_lose = partial(_could_lose, mod_set, {})
    pairs: dict[str, dict[str, list[_Candidate]]] = defaultdict(lambda: defaultdict(list))
    for override in mod_set.overrides:
        for guard in mod_set.guards:
            can_meet = guard.id != override.hook.id and could_lose(override, guard)
            if can_meet and share_a_tool(guard.source, override.hook.source):
                pairs[override.hook.id][guard.id].append((override, guard))
    in_turn = interleaved(list(of_one.values()) for of_one in pairs.values())
    return sorted(in_turn, key=lambda pair: not any(_is_evident(mod_set, *each) for each in pair))


def _could_lose(mod_set: ModSet, known: dict[object, bool], override: Override, guard: ModHook) -> bool:
    is_above = mod_set.is_above(override.hook.id, guard.id)
    if override.kind in ("rewrites", "jumps"):
        return is_above or override.kind == "rewrites"
    positions = tuple(
        (hook.event, hook.mod.tier, mod_set.is_above(hook.id, SEC_DEFAULT)) for hook in (override.hook, guard)
    )
    key = (positions, is_above, override.kind, override.may_skip_next, guard.strictest)
    if key not in known:
        objecting, loosening = worst_case.for_guard(guard), worst_case.for_override(override)
        order = (loosening, objecting) if is_above else (objecting, loosening)
        objection = objection_in(mod_set.runner.run((objecting,), _ANY_PROBE).trace, guard.id)
        known[key] = objection is not None and objection.is_lost(mod_set.runner.run(order, _ANY_PROBE).trace)
    return known[key]


def _is_evident(mod_set: ModSet, override: Override, guard: ModHook) -> bool:
    """Whether the two sources alone give reason to report it."""
    if not guard.objections or override.capability is None or override.kind == "asks":
        return False
    if override.kind == "rewrites":
        later = GATING_EVENTS.index(override.hook.event) - GATING_EVENTS.index(guard.event)
        return later > 0 or (later == 0 and mod_set.is_above(guard.id, override.hook.id))
    return override.ignores_objections or guard.strictest == "ask"


def _confirmed(mod_set: ModSet, candidates: list[_Candidate]) -> Iterator[tuple[Conflict, ModHook]]:
    """Search until every evident candidate, and at least one candidate, is confirmed."""
    other, guard = candidates[0][0].hook.mod, candidates[0][1].mod
    order = mod_set.order_of(other, guard)
    left = [each for each in candidates if _is_evident(mod_set, *each)]
    for loss in mod_set.context.shared(BoundedSearch).losses(other, guard):
        kind = override_kind_in(loss.trace, other.plugin.id)
        used, lost = max(candidates, key=lambda each: (each[0].kind == kind, each[1].event == loss.event))
        objection = objection_in(loss.trace, lost.id)
        decision = objection.decision if objection else lost.strictest
        objection = Objection("guard", lost.id, decision, loss.place)
        severity, example = severity_of(decision, loss.trace), mod_set.example(loss.trace.call, order)
        yield Conflict(used._replace(kind=kind), objection, severity, example), lost
        if decision == lost.strictest:
            left = [each for each in left if (each[0].kind, each[1].event) != (kind, lost.event)]
            if not left:
                return


def _unconfirmed(
    mod_set: ModSet, candidates: list[_Candidate], *, is_tried: bool
) -> Iterator[tuple[Conflict, ModHook]]:
    search = mod_set.context.shared(BoundedSearch)
    for override, guard in (each for each in candidates if _is_evident(mod_set, *each)):
        # A guard whose objections were never found matters only beside a mod that was seen to act.
        profile = search.profile(guard.mod)
        is_hidden = not (profile and (profile.objections or profile.detector.misreads))
        is_untestable = (
            not is_tried
            or (override.hook.id, guard.id) in search.cut_short
            or override.hook.depends_on_outside
            or (is_hidden and override.hook.id in search.seen_to_interfere)
        )
        is_certain = override.kind == "rewrites" or (
            override.capability is not None and override.capability.unconditional
        )
        severity: Severity = "medium" if is_untestable or is_certain else "low"
        objection = Objection("guard", guard.id, guard.strictest, guard.source.place)
        yield Conflict(override, objection, severity), guard
