"""Which mod can cost which guard its objection: suspected from the source, confirmed by trials."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Severity
from authz.analysis.audit.mods import stand_ins
from authz.analysis.audit.mods.cast import GATING_EVENTS, Cast, Gate, Power
from authz.analysis.audit.mods.conflict import Conflict, Loser, severity_of, way_in
from authz.analysis.audit.mods.trials import Trials
from authz.analysis.search.model import Probe
from authz.analysis.search.objections import held, objection_in
from authz.analysis.search.seeds import interleaved
from chain.plugins import SEC_DEFAULT
from chain.trace import Call

_ANY_CALL = Call("Bash", {"command": "some-program"})

_Suspicion = tuple[Power, Gate]


def conflicts_over_guards(context: Context) -> list[Conflict]:
    cast = context.shared(Cast)
    found = []
    for suspicions in _suspect_pairs(cast):
        is_tried = context.shared(Trials).can_try(suspicions[0][1].mod)
        conflicts = list(_confirmed(cast, suspicions)) if is_tried else []
        for conflict, guard in conflicts or _unconfirmed(cast, suspicions, is_tried=is_tried):
            found += _left_by_lastword(cast, conflict, guard)
    return found


def _suspect_pairs(cast: Cast) -> list[list[_Suspicion]]:
    """The suspicions about each pair of mods, the plainest first, with each loosening mod taking its turn."""
    could_lose = partial(_could_lose, cast, {})
    pairs: dict[str, dict[str, list[_Suspicion]]] = defaultdict(lambda: defaultdict(list))
    for power in cast.powers:
        for guard in cast.guards:
            is_another = guard.id != power.gate.id
            if is_another and could_lose(power, guard) and guard.shares_a_tool_with(power.gate):
                pairs[power.gate.id][guard.id].append((power, guard))
    in_turn = interleaved(list(of_one.values()) for of_one in pairs.values())
    return sorted(in_turn, key=lambda pair: not any(_is_evident(cast, *each) for each in pair))


def _could_lose(cast: Cast, known: dict[object, bool], power: Power, guard: Gate) -> bool:
    is_above = cast.is_above(power.gate.id, guard.id)
    if power.way in ("rewrites", "jumps"):
        return is_above or power.way == "rewrites"
    seats = tuple(
        (gate.event, gate.mod.tier, cast.is_above(gate.id, SEC_DEFAULT)) for gate in (power.gate, guard)
    )
    key = (seats, is_above, power.way, power.move is None or power.move.skips_next, guard.strictest)
    if key not in known:
        objecting, loosening = stand_ins.for_guard(guard), stand_ins.for_power(power)
        order = (loosening, objecting) if is_above else (objecting, loosening)
        word = objection_in(cast.bench.run((objecting,), Probe(_ANY_CALL)).trace, guard.id)
        known[key] = word is not None and not held(word, cast.bench.run(order, Probe(_ANY_CALL)).trace)
    return known[key]


def _is_evident(cast: Cast, power: Power, guard: Gate) -> bool:
    """Whether the two sources alone give reason to report it."""
    if not guard.objections or power.move is None or power.way == "asks":
        return False
    if power.way == "rewrites":
        later = GATING_EVENTS.index(power.gate.event) - GATING_EVENTS.index(guard.event)
        return later > 0 or (later == 0 and cast.is_above(guard.id, power.gate.id))
    return power.is_plain or guard.strictest == "ask"


def _confirmed(cast: Cast, suspicions: list[_Suspicion]) -> Iterator[tuple[Conflict, Gate]]:
    """Trials go on until they have shown every evident suspicion, and at least one."""
    rival, guard = suspicions[0][0].gate.mod, suspicions[0][1].mod
    order = cast.ids_in(cast.order_of(rival, guard))
    left = [each for each in suspicions if _is_evident(cast, *each)]
    for loss in cast.context.shared(Trials).losses(rival, guard):
        way = way_in(loss.trace, rival.plugin.id)
        used, lost = max(suspicions, key=lambda each: (each[0].way == way, each[1].event == loss.event))
        word = objection_in(loss.trace, lost.id)
        decision = word.said.decision if word and word.said else lost.strictest
        loser, severity = Loser("guard", lost.id, decision, loss.place), severity_of(decision, loss.trace)
        yield Conflict(used._replace(way=way), loser, severity, Example(loss.trace.call, order)), lost
        if decision == lost.strictest:
            left = [each for each in left if (each[0].way, each[1].event) != (way, lost.event)]
            if not left:
                return


def _unconfirmed(
    cast: Cast, suspicions: list[_Suspicion], *, is_tried: bool
) -> Iterator[tuple[Conflict, Gate]]:
    trials = cast.context.shared(Trials)
    for power, guard in (each for each in suspicions if _is_evident(cast, *each)):
        # A guard whose objections were never found matters only beside a mod that was seen to act.
        is_hidden = guard.looks_outside and not trials.was_seen_to_object(guard.mod)
        beyond_trials = (
            not is_tried or power.gate.looks_outside or (is_hidden and power.gate.id in trials.meddlers)
        )
        is_certain = power.way == "rewrites" or (power.move is not None and power.move.unconditional)
        severity: Severity = "medium" if beyond_trials or is_certain else "low"
        yield Conflict(power, Loser("guard", guard.id, guard.strictest, guard.hook.place), severity), guard


def _left_by_lastword(cast: Cast, conflict: Conflict, guard: Gate) -> list[Conflict]:
    """The conflict as far as a deployed seat leaves it open."""
    power = conflict.power
    if not (cast.deployment and cast.is_under_seat(power.gate.id) and cast.is_under_seat(guard.id)):
        return [conflict]
    if power.way == "rewrites":
        return [] if cast.deployment.strict and guard.event == "tool.call" else [conflict]
    is_unheard = power.way in ("answers", "jumps") or power.move is None or power.move.skips_next
    if is_unheard and conflict.loser.decision == "deny":
        return [conflict._replace(severity="low", is_softened=True)]
    return []
