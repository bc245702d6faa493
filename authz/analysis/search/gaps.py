"""The branches that a search never reached, and whether an objection could be lost on one."""

from collections.abc import Iterator

from authz.analysis.search import stock
from authz.analysis.search.branches import Unreached
from authz.analysis.search.guard_profile import GuardProfile
from authz.analysis.search.loaded_mod import LoadedMod
from authz.analysis.search.objections import objection_in
from authz.analysis.search.order_search import OrderSearch
from authz.analysis.search.results import Branches, Gap
from authz.analysis.search.rivals import Rival, order_with
from authz.analysis.search.seeds import handles_calls
from chain.errors import Place
from chain.mods.source import CALL_EVENTS, HookSource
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
    yield from _entries_left(search)


def _entries_left(search: OrderSearch) -> Iterator[Gap]:
    for profile, rival in search.held_pairs:
        guard, other = profile.guard, rival.mod
        if not any(
            _overrides(rival, hook, "ask" in hook.abilities, guard, search) for hook in guard.gating_hooks
        ):
            continue
        for mod, tables in ((guard, profile.tables), (other, rival.tables)):
            risk = f"{other.name} could override {'it' if mod is guard else guard.name}"
            hook = mod.call_hooks[0].place if mod.call_hooks else None
            left = {f"no call matched `{text}` in {mod.name}": at for text, at in tables.unreached.items()}
            if not tables.is_complete:
                left[f"{mod.name} has more rules than can be tried"] = None
            for what, place in left.items():
                yield Gap(mod.name, place or hook or Place(mod.mod.plugin.root), f"{what}, and {risk}", True)


def _risk_to(branch: Unreached, profile: GuardProfile, search: OrderSearch) -> str | None:
    capability, guard = branch.capability, profile.guard
    if capability.expected_shape:
        return "Claude Code would ignore the shape of that answer"
    asks = capability.ability == "ask" or capability.computed
    rivals = (each for each in search.rivals if each.mod is not guard and each.mod.may_loosen)
    rival = next((each for each in rivals if _overrides(each, branch.hook, asks, guard, search)), None)
    return f"{rival.mod.name} could override it" if rival else None


def _overrides(rival: Rival, hook: HookSource, asks: bool, guard: LoadedMod, search: OrderSearch) -> bool:
    """Whether the rival would override this hook of the guard's, if the hook objected to every call."""
    event = hook.pattern if hook.pattern in CALL_EVENTS else "tool.check"
    decision = "ask" if asks and event not in RUNNING_EVENTS else "deny"
    always = guard.mod._replace(plugin=stock.objector(event, decision)._replace(id=guard.id))
    order = tuple(always if mod is guard.mod else mod for mod in order_with(rival.mod, guard, search.mods))
    for probe in [each for each in rival.acting if matches_tool(hook, each.call.tool)][:_MOST_PROBES]:
        objection = objection_in(search.isolated.run((always,), probe).trace, guard.id)
        if objection and objection.is_lost(search.isolated.run(order, probe).trace):
            return True
    return False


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
