"""Which mod can cost which permission rule, settings hook or mode its objection."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Severity
from authz.analysis.audit.hook_scripts import may_block
from authz.analysis.audit.mods import stand_ins
from authz.analysis.audit.mods.cast import Cast, Power, plain_calls
from authz.analysis.audit.mods.conflict import Conflict, Loser, severity_of, way_in
from authz.analysis.audit.rule_calls import calls_for
from authz.analysis.search.model import Order, Probe
from authz.analysis.search.seeds import crossed, distinct, interleaved, likely_calls
from chain.permissions import Permissions
from chain.run.settings_hooks import hook_name, tool_fits
from chain.trace import Call, Ruling, Trace

#: Calls tried on all the mods together, and the fewest that any one of them gets.
_MOST_CALLS, _FEWEST_CALLS = 240, 8


def conflicts_over_settings(context: Context) -> list[Conflict]:
    """A deployed seat closes all of these for the mods beneath it, since it hears rules and hooks itself."""
    cast = context.shared(Cast)
    by_mod: dict[str, list[Power]] = defaultdict(list)
    for power in cast.powers:
        if power.way != "jumps" and power.gate.event != "tool.run" and not cast.is_under_seat(power.gate.id):
            by_mod[power.gate.id].append(power)
    rules = [rule for rule in context.settings.rules if rule.decision != "allow"] if by_mod else []
    # The organization's rules come first, since only so many are tried.
    rules.sort(key=lambda rule: (rule.scope != "managed", rule.decision != "deny"))
    ruled = distinct(call for rule in rules for call in calls_for(rule, context.machine))
    most = max(_FEWEST_CALLS, _MOST_CALLS // max(1, len(by_mod)))
    denies_prompts = bool(by_mod) and Permissions(context.machine, context.settings).never_prompts
    found: list[Conflict] = []
    for powers in by_mod.values():
        heard = [call for call in ruled if any(power.gate.hears(call.tool) for power in powers)]
        found += _over_rules(cast, powers, heard[:most], most) if heard else ()
        found += _over_hooks(cast, powers, most)
        found += _over_mode(cast, powers, most) if denies_prompts else ()
    return found


def _over_rules(cast: Cast, powers: list[Power], ruled: list[Call], most: int) -> list[Conflict]:
    mod = powers[0].gate.mod
    seeds, order = cast.seeds(mod), cast.order_of(mod)
    mixed = interleaved([likely_calls(seeds), *(list(crossed([call], seeds)) for call in ruled)])
    found: dict[str, Conflict] = {}
    for trace in _traces(cast, order, distinct([*ruled, *mixed[:most]])):
        for rule in _lost_rules(trace):
            found.setdefault(rule.name, _seen(cast, powers, order, trace, _as_loser(rule)))
    if not found:
        for power in (power for power in powers if power.way == "approves" and power.move):
            found |= {each.loser.name: each for each in _suspected(cast, power, ruled)}
    return list(found.values())


def _suspected(cast: Cast, power: Power, ruled: list[Call]) -> Iterator[Conflict]:
    """The rules that an approver would lift if it approved their calls, which it was not seen to do."""
    severity: Severity = "medium" if power.gate.looks_outside else "low"
    heard = [call for call in ruled if power.gate.hears(call.tool)]
    for trace in _traces(cast, (stand_ins.for_power(power),), heard):
        for rule in _lost_rules(trace):
            if power.is_plain or (rule.decision == "ask" and power.gate.looks_outside):
                yield Conflict(power, _as_loser(rule), severity)


def _lost_rules(trace: Trace) -> Iterator[Ruling]:
    # An answer with nothing behind it, as from a cache, does nothing that a rule forbids.
    took_effect = trace.ran or (_was_answered(trace) and bool(trace.effects))
    for ruling in trace.rulings if took_effect else ():
        is_lost = ruling.decision == "deny" or (ruling.decision == "ask" and not _reached_prompt(trace))
        if ruling.kind == "rule" and is_lost:
            yield ruling


def _was_answered(trace: Trace) -> bool:
    first = trace.links[0] if trace.links else None
    return bool(first and first.said and first.said.decision == "allow" and first.heard is None)


def _reached_prompt(trace: Trace) -> bool:
    asked_by_mod = any(effect.name == "ui.ask" for effect in trace.effects)
    return trace.prompts > 0 or asked_by_mod or any("PermissionRequest" in link.event for link in trace.links)


def _over_hooks(cast: Cast, powers: list[Power], most: int) -> Iterator[Conflict]:
    """Hooks are never run, so this supposes that one blocks. A managed one blocks before any mod hears."""
    mod = powers[0].gate.mod
    for hook in cast.context.hooks:
        if hook.event != "PreToolUse" or hook.scope == "managed" or not may_block(cast.context, hook):
            continue
        plain = [call for call in plain_calls() if tool_fits(hook.matcher, call.tool)]
        liked = [call for call in likely_calls(cast.seeds(mod)) if tool_fits(hook.matcher, call.tool)]
        order, loser = cast.order_of(mod), Loser("hook", hook_name(hook), "deny", hook.place)
        for trace in _traces(cast, (*order, stand_ins.for_settings_hook()), [*plain, *liked[:most]]):
            if trace.ran or (_was_answered(trace) and trace.effects):
                seen = _seen(cast, powers, order, trace, loser)
                # Only a mod that frees any call at all is sure to free one that the hook blocks.
                yield seen if trace.call in plain else seen._replace(severity="medium", example=None)
                break


def _over_mode(cast: Cast, powers: list[Power], most: int) -> Iterator[Conflict]:
    """`dontAsk` denies what would prompt, and an approver frees it."""
    bench, order = cast.bench_on(cast.context.machine), cast.order_of(powers[0].gate.mod)
    calls = (*plain_calls(), *likely_calls(cast.seeds(powers[0].gate.mod))[:most])
    for trace, _ in bench.run_all(order, [Probe(call) for call in calls]):
        if trace.ran and any((ruling.kind, ruling.decision) == ("mode", "deny") for ruling in trace.rulings):
            loser = Loser("mode", trace.mode, "deny", None)
            yield _seen(cast, powers, order, trace, loser)._replace(severity="medium")
            return


def _seen(cast: Cast, powers: list[Power], order: Order, trace: Trace, loser: Loser) -> Conflict:
    way = way_in(trace, powers[0].gate.id)
    power = max(powers, key=lambda power: (power.way == way, power.gate.hears(trace.call.tool)))
    example = Example(trace.call, cast.ids_in(order))
    return Conflict(power._replace(way=way), loser, severity_of(loser.decision, trace), example)


def _traces(cast: Cast, order: Order, calls: Sequence[Call]) -> list[Trace]:
    return [run.trace for run in cast.bench.run_all(order, [Probe(call) for call in calls])]


def _as_loser(rule: Ruling) -> Loser:
    return Loser("rule", rule.name, rule.decision, rule.place)
