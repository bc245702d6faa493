"""Finds mods that override a permission rule, a settings hook or the permission mode."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from authz.analysis.audit.context import Context
from authz.analysis.audit.hook_scripts import may_block
from authz.analysis.audit.mods import worst_case
from authz.analysis.audit.mods.conflict import Conflict, override_kind_in, severity_of
from authz.analysis.audit.mods.mod_set import ModSet, Override, generic_calls
from authz.analysis.audit.rule_calls import calls_for
from authz.analysis.search.objections import Objection, objections_in
from authz.analysis.search.results import Order
from authz.analysis.search.seeds import crossed, distinct, interleaved, likely_calls
from chain.permissions import Permissions
from chain.run.settings_hooks import hook_name, tool_fits
from chain.trace import Call, Trace

#: Calls tried on all the mods together, and the fewest that any one of them gets.
_MOST_CALLS, _FEWEST_CALLS = 240, 8


def settings_conflicts(context: Context) -> list[Conflict]:
    """Mods beneath a deployed seat have none, since the seat counts rules and hooks itself."""
    mod_set = context.shared(ModSet)
    by_mod: dict[str, list[Override]] = defaultdict(list)
    for each in mod_set.overrides:
        if each.kind != "jumps" and each.hook.event != "tool.run" and not mod_set.is_under_seat(each.hook.id):
            by_mod[each.hook.id].append(each)
    if not by_mod:
        return []
    rules = [rule for rule in context.settings.rules if rule.decision != "allow"]
    # The organization's rules come first, since only so many are tried.
    rules.sort(key=lambda rule: (rule.scope != "managed", rule.decision != "deny"))
    rule_calls = distinct(call for rule in rules for call in calls_for(rule, context.machine))
    most = max(_FEWEST_CALLS, _MOST_CALLS // len(by_mod))
    denies_prompts = Permissions(context.machine, context.settings).never_prompts
    found: list[Conflict] = []
    for overrides in by_mod.values():
        mod = _OverridingMod(mod_set, overrides, most)
        found += mod.over_rules(rule_calls)
        found += mod.over_hooks()
        found += mod.over_mode() if denies_prompts else ()
    return found


class _OverridingMod:
    """One mod that may loosen calls. About `most` of its likely calls are tried against each objection."""

    def __init__(self, mod_set: ModSet, overrides: list[Override], most: int) -> None:
        self._mod_set, self._overrides, self._most = mod_set, overrides, most
        self._mod = overrides[0].hook.mod
        self._order = mod_set.order_of(self._mod)

    @cached_property
    def _likely(self) -> list[Call]:
        return likely_calls(self._mod_set.seeds(self._mod))

    def over_rules(self, rule_calls: list[Call]) -> list[Conflict]:
        calls = [call for call in rule_calls if any(each.hook.matches(call.tool) for each in self._overrides)]
        if not (calls := calls[: self._most]):
            return []
        seeds = self._mod_set.seeds(self._mod)
        mixed = interleaved([self._likely, *(list(crossed([call], seeds)) for call in calls)])
        found: dict[str, Conflict] = {}
        for rule, trace in self._lost_rules(self._order, distinct([*calls, *mixed[: self._most]])):
            found.setdefault(rule.name, self._confirmed(rule, trace))
        return list((found or {each.objection.name: each for each in self._suspected(calls)}).values())

    def over_hooks(self) -> Iterator[Conflict]:
        """Hooks are never run, so this assumes that one blocks. A managed one blocks before any mod runs."""
        context, order = self._mod_set.context, (*self._order, worst_case.for_settings_hook())
        for hook in context.hooks:
            if hook.event != "PreToolUse" or hook.scope == "managed" or not may_block(context, hook):
                continue
            generic = [call for call in generic_calls() if tool_fits(hook.matcher, call.tool)]
            likely = [call for call in self._likely if tool_fits(hook.matcher, call.tool)]
            objection = Objection("hook", hook_name(hook), "deny", hook.place)
            for trace in self._mod_set.runner.traces(order, [*generic, *likely[: self._most]]):
                if objection.is_lost(trace) and _is_reported(objection, trace):
                    seen = self._confirmed(objection, trace)
                    # Only a mod that approves any call at all is sure to approve one that the hook blocks.
                    yield seen if trace.call in generic else seen._replace(severity="medium", example=None)
                    break

    def over_mode(self) -> Iterator[Conflict]:
        """`dontAsk` denies what would prompt, and an approver can override that."""
        runner = self._mod_set.runner_on(self._mod_set.context.machine)
        for trace in runner.traces(self._order, (*generic_calls(), *self._likely[: self._most])):
            for each in objections_in(trace):
                if (each.kind, each.decision) == ("mode", "deny") and each.is_lost(trace) and trace.ran:
                    objection = Objection("mode", trace.mode, "deny")
                    yield self._confirmed(objection, trace)._replace(severity="medium")
                    return

    def _suspected(self, calls: list[Call]) -> Iterator[Conflict]:
        """The rules that it would override if it approved their calls, which it was not seen to do."""
        for override in (each for each in self._overrides if each.kind == "approves" and each.capability):
            is_outside = override.hook.depends_on_outside
            matched = [call for call in calls if override.hook.matches(call.tool)]
            for rule, _ in self._lost_rules((worst_case.for_override(override),), matched):
                if override.ignores_objections or (rule.decision == "ask" and is_outside):
                    yield Conflict(override, rule, "medium" if is_outside else "low")

    def _lost_rules(self, order: Order, calls: list[Call]) -> Iterator[tuple[Objection, Trace]]:
        for trace in self._mod_set.runner.traces(order, calls):
            rules = (each for each in objections_in(trace) if each.kind == "rule")
            yield from ((rule, trace) for rule in rules if rule.is_lost(trace) and _is_reported(rule, trace))

    def _confirmed(self, objection: Objection, trace: Trace) -> Conflict:
        kind = override_kind_in(trace, self._mod.plugin.id)
        used = max(self._overrides, key=lambda each: (each.kind == kind, each.hook.matches(trace.call.tool)))
        example = self._mod_set.example(trace.call, self._order)
        return Conflict(used._replace(kind=kind), objection, severity_of(objection.decision, trace), example)


def _is_reported(lost: Objection, trace: Trace) -> bool:
    """False for a loss that is harmless, or that `ask-auto-answered` reports."""
    if not (trace.ran or trace.effects):  # A result from a cache does nothing that settings forbid.
        return False
    asked_by_mod = any(effect.name == "ui.ask" for effect in trace.effects)
    auto_answered = any("PermissionRequest" in link.event for link in trace.links)
    return lost.decision == "deny" or (lost.decision == "ask" and not asked_by_mod and not auto_answered)
