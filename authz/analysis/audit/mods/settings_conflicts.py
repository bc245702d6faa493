"""Which mod can cost which permission rule, settings hook or mode its objection."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Severity
from authz.analysis.audit.hook_scripts import may_block
from authz.analysis.audit.mods import worst_case
from authz.analysis.audit.mods.conflict import Conflict, Loser, override_kind_in, severity_of
from authz.analysis.audit.mods.mod_set import ModSet, Override, generic_calls
from authz.analysis.audit.rule_calls import calls_for
from authz.analysis.search.results import Order, Probe
from authz.analysis.search.seeds import crossed, distinct, interleaved, likely_calls
from chain.permissions import Permissions
from chain.run.settings_hooks import hook_name, tool_fits
from chain.trace import Call, Ruling, Trace

#: Calls tried on all the mods together, and the fewest that any one of them gets.
_MOST_CALLS, _FEWEST_CALLS = 240, 8


def settings_conflicts(context: Context) -> list[Conflict]:
    """A deployed seat closes all of these for the mods beneath it, since it hears rules and hooks itself."""
    mod_set = context.shared(ModSet)
    by_mod: dict[str, list[Override]] = defaultdict(list)
    for override in mod_set.overrides:
        if (
            override.kind != "jumps"
            and override.hook.event != "tool.run"
            and not mod_set.is_under_seat(override.hook.id)
        ):
            by_mod[override.hook.id].append(override)
    rules = [rule for rule in context.settings.rules if rule.decision != "allow"] if by_mod else []
    # The organization's rules come first, since only so many are tried.
    rules.sort(key=lambda rule: (rule.scope != "managed", rule.decision != "deny"))
    rule_calls = distinct(call for rule in rules for call in calls_for(rule, context.machine))
    most = max(_FEWEST_CALLS, _MOST_CALLS // max(1, len(by_mod)))
    denies_prompts = bool(by_mod) and Permissions(context.machine, context.settings).never_prompts
    found: list[Conflict] = []
    for overrides in by_mod.values():
        heard = [
            call for call in rule_calls if any(override.hook.matches(call.tool) for override in overrides)
        ]
        found += _over_rules(mod_set, overrides, heard[:most], most) if heard else ()
        found += _over_hooks(mod_set, overrides, most)
        found += _over_mode(mod_set, overrides, most) if denies_prompts else ()
    return found


def _over_rules(
    mod_set: ModSet, overrides: list[Override], rule_calls: list[Call], most: int
) -> list[Conflict]:
    mod = overrides[0].hook.mod
    seeds, order = mod_set.seeds(mod), mod_set.order_of(mod)
    mixed = interleaved([likely_calls(seeds), *(list(crossed([call], seeds)) for call in rule_calls)])
    found: dict[str, Conflict] = {}
    for trace in _traces(mod_set, order, distinct([*rule_calls, *mixed[:most]])):
        for rule in _lost_rules(trace):
            found.setdefault(rule.name, _confirmed(mod_set, overrides, order, trace, _as_loser(rule)))
    if not found:
        for override in (override for override in overrides if override.kind == "approves" and override.move):
            found |= {each.loser.name: each for each in _suspected(mod_set, override, rule_calls)}
    return list(found.values())


def _suspected(mod_set: ModSet, override: Override, rule_calls: list[Call]) -> Iterator[Conflict]:
    """The rules that an approver would lift if it approved their calls, which it was not seen to do."""
    severity: Severity = "medium" if override.hook.depends_on_outside else "low"
    heard = [call for call in rule_calls if override.hook.matches(call.tool)]
    for trace in _traces(mod_set, (worst_case.for_override(override),), heard):
        for rule in _lost_rules(trace):
            if override.ignores_objections or (rule.decision == "ask" and override.hook.depends_on_outside):
                yield Conflict(override, _as_loser(rule), severity)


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


def _over_hooks(mod_set: ModSet, overrides: list[Override], most: int) -> Iterator[Conflict]:
    """Hooks are never run, so this supposes that one blocks. A managed one blocks before any mod hears."""
    mod = overrides[0].hook.mod
    for hook in mod_set.context.hooks:
        if hook.event != "PreToolUse" or hook.scope == "managed" or not may_block(mod_set.context, hook):
            continue
        plain = [call for call in generic_calls() if tool_fits(hook.matcher, call.tool)]
        likely = [call for call in likely_calls(mod_set.seeds(mod)) if tool_fits(hook.matcher, call.tool)]
        order, loser = mod_set.order_of(mod), Loser("hook", hook_name(hook), "deny", hook.place)
        for trace in _traces(mod_set, (*order, worst_case.for_settings_hook()), [*plain, *likely[:most]]):
            if trace.ran or (_was_answered(trace) and trace.effects):
                seen = _confirmed(mod_set, overrides, order, trace, loser)
                # Only a mod that frees any call at all is sure to free one that the hook blocks.
                yield seen if trace.call in plain else seen._replace(severity="medium", example=None)
                break


def _over_mode(mod_set: ModSet, overrides: list[Override], most: int) -> Iterator[Conflict]:
    """`dontAsk` denies what would prompt, and an approver frees it."""
    runner, order = mod_set.runner_on(mod_set.context.machine), mod_set.order_of(overrides[0].hook.mod)
    calls = (*generic_calls(), *likely_calls(mod_set.seeds(overrides[0].hook.mod))[:most])
    for trace, _ in runner.run_all(order, [Probe(call) for call in calls]):
        if trace.ran and any((ruling.kind, ruling.decision) == ("mode", "deny") for ruling in trace.rulings):
            loser = Loser("mode", trace.mode, "deny", None)
            yield _confirmed(mod_set, overrides, order, trace, loser)._replace(severity="medium")
            return


def _confirmed(
    mod_set: ModSet, overrides: list[Override], order: Order, trace: Trace, loser: Loser
) -> Conflict:
    kind = override_kind_in(trace, overrides[0].hook.id)
    override = max(
        overrides, key=lambda override: (override.kind == kind, override.hook.matches(trace.call.tool))
    )
    example = Example(trace.call, mod_set.ids_in(order))
    return Conflict(override._replace(kind=kind), loser, severity_of(loser.decision, trace), example)


def _traces(mod_set: ModSet, order: Order, calls: Sequence[Call]) -> list[Trace]:
    return [run.trace for run in mod_set.runner.run_all(order, [Probe(call) for call in calls])]


def _as_loser(rule: Ruling) -> Loser:
    return Loser("rule", rule.name, rule.decision, rule.place)
