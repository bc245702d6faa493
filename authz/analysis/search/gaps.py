"""The branches that a search never reached, and whether an objection could be lost on one."""

from collections.abc import Iterator

from authz.analysis.search import stock
from authz.analysis.search.branches import Unreached
from authz.analysis.search.guard_profile import GuardProfile
from authz.analysis.search.objections import objection_in
from authz.analysis.search.order_search import OrderSearch
from authz.analysis.search.results import Branches, Gap
from authz.analysis.search.rivals import Rival, order_with
from authz.analysis.search.seeds import handles_calls
from chain.mods.source import CALL_EVENTS
from chain.mods.source.events import RUNNING_EVENTS
from chain.run.tool_matchers import matches_tool, named_tools, share_a_tool
from chain.tools import BUILT_IN

_MOST_PROBES = 12
_ONE_SIDE = "no call made {} {} by one part of this condition"


def branches_in(search: OrderSearch) -> Iterator[Branches]:
    for profile in (each for each in search.guarding if len(each.coverage)):
        places = tuple(each.place for each in profile.unreached if not each.is_alternative)
        yield Branches(profile.guard.name, len(profile.coverage), places)


def gaps_in(search: OrderSearch, *, is_generated: bool) -> Iterator[Gap]:
    """With given calls alone, the author has chosen what is tested, and no gap fails the run."""
    for profile in search.guarding:
        name = profile.guard.name
        for branch in profile.unreached:
            verb = "object" if branch.capability.computed else branch.capability.ability
            if branch.is_alternative:
                yield Gap(name, branch.place, _ONE_SIDE.format(name, verb))
                continue
            risk = _risk_to(branch, profile, search) if is_generated else None
            message = f"no call made {name} {verb} here{f', and {risk}' if risk else ''}"
            yield Gap(name, branch.place, message, bool(risk))
    for rival in search.rivals if is_generated else ():
        yield from _gaps_of(rival, search)


def _risk_to(branch: Unreached, profile: GuardProfile, search: OrderSearch) -> str | None:
    capability, guard, event = branch.capability, profile.guard, branch.hook.pattern
    if capability.expected_shape:
        return "Claude Code would ignore the shape of that answer"
    if event not in CALL_EVENTS:
        event = "tool.check"
    asks = (capability.ability == "ask" or capability.computed) and event not in RUNNING_EVENTS
    # A guard that always gives this objection shows whether another mod would keep it.
    always = guard.mod._replace(plugin=stock.objector(event, "ask" if asks else "deny")._replace(id=guard.id))
    for rival in (each for each in search.rivals if each.mod is not guard and each.mod.may_loosen):
        order = tuple(
            always if mod is guard.mod else mod for mod in order_with(rival.mod, guard, search.mods)
        )
        for probe in [each for each in rival.acting if matches_tool(branch.hook, each.call.tool)][
            :_MOST_PROBES
        ]:
            objection = objection_in(search.isolated.run((always,), probe).trace, guard.id)
            if objection and objection.is_lost(search.isolated.run(order, probe).trace):
                return f"{rival.mod.name} could override it"
    return None


def _gaps_of(rival: Rival, search: OrderSearch) -> Iterator[Gap]:
    mod = rival.mod
    guards = [profile.guard for profile in search.profiles if profile.guard is not mod]
    if not mod.may_loosen or (len(search.mods) > 1 and not guards):
        return
    overriding = {each.loss.by for each in search.failures}
    for hook in mod.source.hooks if mod.source and mod.id not in overriding else ():
        for each in hook.catch.capabilities if hook.catch and handles_calls(hook.pattern) else ():
            if each.ability == "approve" and not each.checks_next:
                yield Gap(mod.name, each.place, f"no call made {mod.name} fail, and its `.catch` approves")
    for hook, capability, place, is_alternative in rival.unreached:
        is_approval = capability.ability == "approve"
        could_lose = (
            guard.name
            for guard in guards
            for each in guard.gating_hooks
            if share_a_tool(each, hook)
            and (is_approval or (capability.ability == "answer" and BUILT_IN.intersection(named_tools(hook))))
            and (not is_approval or each.pattern not in RUNNING_EVENTS)
            and (not capability.checks_next or "ask" in each.abilities)
        )
        victim = next(could_lose, None)
        if is_alternative:
            yield from [Gap(mod.name, place, _ONE_SIDE.format(mod.name, capability.ability))] * bool(victim)
            continue
        risk = f", which could override {victim}" if victim else ""
        yield Gap(mod.name, place, f"no call made {mod.name} {capability.ability} here{risk}", bool(victim))
