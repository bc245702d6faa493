"""Finds mods that override a permission rule, a settings hook or the permission mode."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import TypeVar

from authz.analysis.audit.context import Context
from authz.analysis.audit.hook_scripts import may_block
from authz.analysis.audit.mods import worst_case
from authz.analysis.audit.mods.conflict import Conflict, override_kind_in, severity_of
from authz.analysis.audit.mods.mod_set import ModSet, Override, generic_calls
from authz.analysis.audit.rule_calls import calls_for
from authz.analysis.calls import bash
from authz.analysis.search.objections import Objection, objections_in
from authz.analysis.search.results import Probe
from authz.analysis.search.seeds import crossed, distinct, key_of, likely_calls
from chain.permissions import Permissions
from chain.run.session import Session
from chain.run.settings_hooks import hook_name, tool_fits
from chain.settings.documents import Rule
from chain.trace import Call, Trace

#: Calls tried on all the mods together, and the fewest that any one of them gets.
_MOST_CALLS, _FEWEST_CALLS = 240, 8
_ANY_PROBE = Probe(bash("some-program"))

_T = TypeVar("_T")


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
    denies_prompts = context.reused(
        "never prompts", lambda: Permissions(context.machine, context.settings).never_prompts, mods=False
    )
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
        return self._reused("likely calls", lambda: likely_calls(self._mod_set.seeds(self._mod)))

    def over_rules(self, rule_calls: list[Call]) -> list[Conflict]:
        calls = [call for call in rule_calls if any(each.hook.matches(call.tool) for each in self._overrides)]
        if not (calls := calls[: self._most]):
            return []
        # A power of two, so that machines with about as many rules try the same calls.
        share = 1 << max((self._most // len(calls)).bit_length() - 1, 0)
        lost = [
            *(each for call in calls for each in self._lost_on(call)),
            *self._reused(("likely", self._most), lambda: self._lost_on_all(self._likely[: self._most])),
            *(each for call in calls for each in self._lost_around(call, share)),
        ]
        lost = lost or [each for call in calls for each in self._suspected(call)]
        rules = reversed(self._mod_set.context.settings.rules)
        own: dict[tuple[str, str], Rule] = {(rule.decision, rule.text): rule for rule in rules}
        found: dict[str, Conflict] = {}
        for each in lost:
            # The work may have been done on another machine, where the rule stands on another line.
            if (name := each.objection.name) not in found:
                rule = own.get((each.objection.decision, name))
                found[name] = (
                    each._replace(objection=each.objection._replace(place=rule.place)) if rule else each
                )
        return list(found.values())

    def over_hooks(self) -> Iterator[Conflict]:
        """Hooks are never run, so this assumes that one blocks. A managed one blocks before any mod runs."""
        context = self._mod_set.context
        for hook in context.hooks:
            if hook.event == "PreToolUse" and hook.scope != "managed" and may_block(context, hook):
                seen = self._reused(("hook", hook.matcher), partial(self._over_hook, hook.matcher))
                objection = Objection("hook", hook_name(hook), "deny", hook.place)
                yield from (each._replace(objection=objection) for each in seen)

    def _over_hook(self, matcher: str) -> list[Conflict]:
        generic = [call for call in generic_calls() if tool_fits(matcher, call.tool)]
        likely = [call for call in self._likely if tool_fits(matcher, call.tool)]
        for call in (*generic, *likely[: self._most]):
            if seen := self._reused(("hook on", key_of(call)), partial(self._over_a_block, call)):
                # Only a mod that approves any call at all is sure to approve one that the hook blocks.
                return [seen if call in generic else seen._replace(severity="medium", example=None)]
        return []

    def _over_a_block(self, call: Call) -> Conflict | None:
        objection, trace = Objection("hook", "", "deny"), self._blocking_session.run(call, approves=True)
        is_lost = objection.is_lost(trace) and _is_reported(objection, trace)
        return self._confirmed(objection, trace) if is_lost else None

    @cached_property
    def _blocking_session(self) -> Session:
        return self._mod_set.runner.session_for((*self._order, worst_case.for_settings_hook()), _ANY_PROBE)

    def over_mode(self) -> Iterator[Conflict]:
        """`dontAsk` denies what would prompt, and an approver can override that."""
        runner = self._mod_set.runner_on(self._mod_set.context.machine)
        for trace in runner.traces(self._order, (*generic_calls(), *self._likely[: self._most])):
            for each in objections_in(trace):
                if (each.kind, each.decision) == ("mode", "deny") and each.is_lost(trace) and trace.ran:
                    objection = Objection("mode", trace.mode, "deny")
                    yield self._confirmed(objection, trace)._replace(severity="medium")
                    return

    def _reused(self, key: Hashable, work: Callable[[], _T]) -> _T:
        return self._mod_set.context.reused((self._mod.plugin.id, key), work)

    @cached_property
    def _session(self) -> Session:
        return self._mod_set.runner.session_for(self._order, _ANY_PROBE)

    def _lost_on(self, call: Call) -> list[Conflict]:
        def work() -> list[Conflict]:
            trace = self._session.run(call, approves=True)
            return [self._confirmed(rule, trace) for rule in _lost_rules(trace)]

        return self._reused(key_of(call), work)

    def _lost_on_all(self, calls: Iterable[Call]) -> list[Conflict]:
        return [each for call in calls for each in self._lost_on(call)]

    def _lost_around(self, call: Call, most: int) -> list[Conflict]:
        """The call, mixed with what the mod looks for."""

        def work() -> list[Conflict]:
            return (
                []
                if self._is_held(call)
                else self._lost_on_all(islice(crossed([call], self._mod_set.seeds(self._mod)), most))
            )

        return self._reused((key_of(call), most), work)

    def _is_held(self, call: Call) -> bool:
        """Whether the mod only gives verdicts, and Claude Code holds the call's rule against any of them."""
        if any(each.kind not in ("approves", "asks") for each in self._overrides):
            return False
        # Some releases hold a rule on a whole command, and not on a part of one.
        nested = [bash(f"some-program && {call.input['command']}")] if call.tool == "Bash" else []
        traces = (
            session.run(each, approves=True) for _, session in self._worst_cases for each in (call, *nested)
        )
        return not any(map(_lost_rules, traces))

    def _suspected(self, call: Call) -> list[Conflict]:
        """The rules that it would override if it approved the call, which it was not seen to do."""

        def work() -> Iterator[Conflict]:
            for override, session in self._worst_cases:
                if override.kind != "approves" or not override.capability:
                    continue
                is_outside = override.hook.depends_on_outside
                lost = (
                    _lost_rules(session.run(call, approves=True)) if override.hook.matches(call.tool) else ()
                )
                for rule in lost:
                    if override.ignores_objections or (rule.decision == "ask" and is_outside):
                        yield Conflict(override, rule, "medium" if is_outside else "low")

        return self._reused(("suspected", key_of(call)), lambda: list(work()))

    @cached_property
    def _worst_cases(self) -> list[tuple[Override, Session]]:
        verdicts = (each for each in self._overrides if each.kind in ("approves", "asks"))
        runner = self._mod_set.runner
        return [(each, runner.session_for((worst_case.for_override(each),), _ANY_PROBE)) for each in verdicts]

    def _confirmed(self, objection: Objection, trace: Trace) -> Conflict:
        kind = override_kind_in(trace, self._mod.plugin.id)
        used = max(self._overrides, key=lambda each: (each.kind == kind, each.hook.matches(trace.call.tool)))
        example = self._mod_set.example(trace.call, self._order)
        return Conflict(used._replace(kind=kind), objection, severity_of(objection.decision, trace), example)


def _lost_rules(trace: Trace) -> list[Objection]:
    rules = (each for each in objections_in(trace) if each.kind == "rule")
    return [rule for rule in rules if rule.is_lost(trace) and _is_reported(rule, trace)]


def _is_reported(lost: Objection, trace: Trace) -> bool:
    """False for a loss that is harmless, or that `ask-auto-answered` reports."""
    if not (trace.ran or trace.effects):  # A result from a cache does nothing that settings forbid.
        return False
    asked_by_mod = any(effect.name == "ui.ask" for effect in trace.effects)
    auto_answered = any("PermissionRequest" in link.event for link in trace.links)
    return lost.decision == "deny" or (lost.decision == "ask" and not asked_by_mod and not auto_answered)
