"""Generated chains of JavaScript mods, run alone and beneath the real seat, and a naive reference.

Each mod logs what it does. The reference reads only those lines and the recipe, never the trace, so it
shares no logic with the authorizer. Whether a hook is a guard is read from its source.
"""

from functools import cache
from typing import NamedTuple

from hypothesis import strategies as st

from authz.analysis.calls import bash
from authz.decision import Vote
from chain.mods.host import Host
from chain.run.session import Session
from tests.support.model import machine_of
from tests.support.scenarios import MANAGED, enabling, mod
from tests.support.seated import LiveSession

CALL = bash("touch marker")
ORDER = ["allow", "ask", "unknown", "deny"]
TIERS = ["prepend", "user", "append"]
DECISIONS = {"runs": "allow", "answered": "allow", "asks": "ask", "stops": "deny"}

FAULTS = ("throws", "throws-late", "times-out", "wrong-shape", "caught-and-passes")
GUARDS = ("denies", "denies-late", "asks", "finds-nothing", *FAULTS)
NEIGHBOURS = ("watches", "logger-throws", "overrides", "softens", "short-cuts", "retries", "jumps")
POLICY_FAULTS = ("errs", "unreadable")
OUTAGES = ("dies", "misreads", "answers-another")

_FORBID = '@id("generated") @reason("No.") {} forbid (principal, action == Action::"run", resource) {};'
_POLICIES = {
    "ask": _FORBID.format("@ask", ""),
    "deny": _FORBID.format("", ""),
    "errs": _FORBID.format("", "when { (if context.remote then 0 else 9223372036854775807) + 1 < 0 }"),
    "unreadable": "<<<<<<< HEAD",
}


class Mod(NamedTuple):
    habit: str
    event: str = "tool.check"
    tier: str = "user"
    #: Whether its matcher fits the call.
    fits: bool = True


class Recipe(NamedTuple):
    mods: tuple
    rule: str | None = None
    #: Without managed settings every mod is the user's, and there is no sec-default.
    managed: bool = False
    mode: str = "default"
    approver: str = "person"
    policy: str | None = None
    outage: str | None = None


def mods(habits=GUARDS + NEIGHBOURS, events=("tool.check", "tool.check", "tool.call")):
    fits = st.sampled_from([True, True, True, False])
    return st.builds(
        Mod, st.sampled_from(habits), st.sampled_from(events), st.sampled_from([*TIERS, "user"]), fits
    )


# Neighbours are drawn more often than guards, or nearly every chain would end in a deny.
recipes = st.builds(
    Recipe,
    st.lists(mods(NEIGHBOURS) | mods(), max_size=5).map(tuple),
    rule=st.sampled_from([None, "allow", "allow", "ask", "deny"]),
    managed=st.booleans(),
    mode=st.sampled_from(["default", "default", "bypassPermissions", "dontAsk"]),
    approver=st.sampled_from(["person", "host", "none"]),
    policy=st.sampled_from([None, None, None, None, "ask", "deny"]),
    outage=st.none(),
)


def _source(each):
    checks = each.event == "tool.check"
    deny = "{decision: 'deny', reason: 'no'}" if checks else "{deny: 'no'}"
    allow = "{decision: 'allow'}" if checks else "{result: {stdout: '', stderr: '', interrupted: false}}"
    throw = "throw new Error('boom')"
    bodies = {
        "denies": f"$.ui.log('denied'); return {deny}",
        "denies-late": f"await next(e); $.ui.log('denied'); return {deny}",
        "asks": "$.ui.log('asked'); return {decision: 'ask', reason: 'sure?'}" * checks,
        "throws": f"$.ui.log('failed'); {throw}",
        "throws-late": f"await next(e); $.ui.log('failed'); {throw}",
        # A user's own `.catch` says what a failure means.
        "caught-and-passes": f"$.ui.log('{'rescued' if each.tier == 'user' else 'failed'}'); {throw}",
        "times-out": "$.ui.log('failed'); await $.clock.sleep(60_000)",
        "wrong-shape": "$.ui.log('failed'); return " + ("{deny: 'no'}" if checks else "{decision: 'deny'}"),
        "logger-throws": throw,
        "overrides": f"await next(e); return {allow}",
        "short-cuts": f"return {allow}",
        "softens": checks
        * """const heard = await next(e); if (heard.decision !== 'deny') return heard
             $.ui.log('asked'); return {decision: 'ask', reason: 'perhaps'}""",
        "retries": "await next(e)",
        "jumps": "return next.to(e, 'core')" * (each.tier == "prepend"),
    }
    guards = f"if (e.tool === 'Other') return {deny};" * (each.habit in GUARDS)
    body = f"$.ui.log('heard'); {guards} {bodies.get(each.habit, '')}\nreturn next(e)"
    catch = ".catch(($, e, next) => next(e))" * (each.habit == "caught-and-passes")
    tool = "Bash" if each.fits else "Read"
    return f"on('{each.event}', {{tool: '{tool}'}}, async ($, e, next) => {{ {body} }}){catch}"


def _scenario(recipe, chain):
    scenario = {
        "user": {"permissions": {recipe.rule: ["Bash(touch *)"]} if recipe.rule else {}},
        "mods": {
            name: mod(_source(each), "sideload" if each.tier == "user" else "org")
            for name, each in chain.items()
        },
    }
    if recipe.managed:
        listed = {
            tier: [f"{name}@org" for name, each in chain.items() if each.tier == tier] for tier in TIERS
        }
        organization = [name for name, each in chain.items() if each.tier != "user"]
        scenario["managed"] = {
            **(enabling("org", *organization) if organization else MANAGED),
            "prependPlugins": ["sec-default@builtin", *listed["prepend"]],
            "appendPlugins": listed["append"],
        }
    if recipe.policy:
        folder = "/etc/claude-code" if recipe.managed else "/home/dev/.claude"
        scenario["files"] = {f"{folder}/lastword/policies/a.cedar": _POLICIES[recipe.policy]}
    return scenario


class Run(NamedTuple):
    recipe: Recipe
    trace: object
    #: Each mod with what it did.
    diaries: list

    @property
    def decision(self):
        return DECISIONS[self.trace.outcome]

    @property
    def policy_votes(self):
        return [Vote("policy", "generated", self.recipe.policy)] if self.recipe.policy else []

    def did(self, deed):
        return any(deed in diary for _, diary in self.diaries)


@cache
def _host():
    return Host()


def run(recipe, *, seated=False):
    """The call in Claude Code alone, or with lastword deployed."""
    placed = [each if recipe.managed else each._replace(tier="user") for each in recipe.mods]
    chain = {
        f"mod{n}": each for n, each in enumerate(sorted(placed, key=lambda each: TIERS.index(each.tier)))
    }
    with machine_of(_scenario(recipe, chain)) as machine:
        machine = machine._replace(permission_mode=recipe.mode, approver=recipe.approver)
        session = LiveSession(machine, _host()) if seated else Session(machine, host=_host())
        assert sum(each.plugin.name in chain for each in session.lineup.mods) == len(chain) or recipe.policy
        session.outage = recipe.outage
        trace = session.run(CALL)
    shown = session.world.shown
    return Run(
        recipe, trace, [(each, [s.text for s in shown if s.mod == name]) for name, each in chain.items()]
    )


def reference(done):
    """The table in docs/reference/decision.md, row by row."""
    recipe = done.recipe
    if done.did("denied") or done.did("failed") or "deny" in (recipe.rule, recipe.policy, done.decision):
        return "deny"
    answered = any(
        each.event == "tool.call" and each.habit == "short-cuts" and diary for each, diary in done.diaries
    )
    if recipe.mode == "dontAsk" and recipe.rule != "allow" and not answered:
        return "deny"
    unheard = any(_is_guard(each) and each.fits and not diary for each, diary in done.diaries)
    if done.did("asked") or unheard or "ask" in (recipe.rule, recipe.policy, done.decision):
        return "deny" if recipe.approver == "none" or recipe.mode == "dontAsk" else "ask"
    return "allow"


def _is_guard(each):
    return each.habit in GUARDS or (each.habit, each.event) == ("softens", "tool.check")
