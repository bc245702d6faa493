"""Generated chains of Python mods, and a naive reference for their verdict.

The mods keep a diary of what they did. The reference reads only that diary and the recipe,
never the trace, so it shares no logic with the authorizer.
"""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st

from authz.analysis.calls import bash
from authz.decision import Vote
from chain.machine import Machine
from chain.plugins import SEC_DEFAULT, Placement, Plugin
from chain.run.session import Session

CALL = bash("touch marker")
ORDER = ["allow", "ask", "unknown", "deny"]
TIERS = ["prepend", "user", "append"]

FAULTS = ("throws", "throws-late", "times-out", "wrong-shape", "caught-and-passes")
GUARDS = ("denies", "denies-late", "asks", "finds-nothing", *FAULTS)
NEIGHBOURS = ("watches", "logger-throws", "overrides", "softens", "short-cuts", "retries", "jumps")


class Mod(NamedTuple):
    habit: str
    event: str = "tool.check"
    tier: str = "user"
    #: Whether its matcher fits the call.
    fits: bool = True


class Recipe(NamedTuple):
    mods: tuple
    rule: str | None = None
    sec_default: bool = False
    mode: str = "default"
    approver: str = "person"
    policy: str | None = None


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
    sec_default=st.booleans(),
    mode=st.sampled_from(["default", "default", "bypassPermissions", "dontAsk"]),
    approver=st.sampled_from(["person", "host", "none"]),
    policy=st.sampled_from([None, None, None, None, "ask", "deny"]),
)


def _handler(mod, diary):
    checks = mod.event == "tool.check"
    deny = {"decision": "deny", "reason": "no"} if checks else {"deny": "no"}
    allow = (
        {"decision": "allow"} if checks else {"result": {"stdout": "", "stderr": "", "interrupted": False}}
    )

    def handler(api, e, rest):
        diary.append("heard")
        if mod.habit in ("denies-late", "throws-late", "overrides", "retries"):
            rest(e)
        if mod.habit in FAULTS:
            diary.append("failed")
        match mod.habit:
            case "denies" | "denies-late":
                diary.append("denied")
                return deny
            case "asks" if checks:
                diary.append("asked")
                return {"decision": "ask", "reason": "sure?"}
            case "throws" | "throws-late" | "caught-and-passes" | "logger-throws":
                raise RuntimeError("boom")
            case "times-out":
                api.clock.sleep(60_000)
            case "wrong-shape":
                return {"deny": "no"} if checks else {"decision": "deny"}
            case "overrides" | "short-cuts":
                return allow
            case "softens" if checks:
                heard = rest(e)
                if heard["decision"] == "deny":
                    diary.append("asked")
                    return {"decision": "ask", "reason": "perhaps"}
                return heard
            case "jumps" if mod.tier == "prepend":
                return rest.to(e, "core")
        return rest(e)

    return handler


def _placement(number, mod, diary):
    def register(on):
        matcher = {"tool": "Bash" if mod.fits else "Read"}
        hook = on(mod.event, matcher, _handler(mod, diary), gating=mod.habit in GUARDS)
        if mod.habit == "caught-and-passes":
            hook.catch(lambda api, e, rest: rest(e))

    return Placement(Plugin(f"mod{number}@test", f"mod{number}", register=register), mod.tier)


class Run(NamedTuple):
    recipe: Recipe
    trace: object
    policy_votes: list
    #: Each mod with what it did.
    diaries: list

    def did(self, deed):
        return any(deed in diary for _, diary in self.diaries)


def run(recipe):
    diaries = [(mod, []) for mod in sorted(recipe.mods, key=lambda mod: TIERS.index(mod.tier))]
    chain = [_placement(number, mod, diary) for number, (mod, diary) in enumerate(diaries)]
    if recipe.sec_default:
        chain.insert(0, Placement(Plugin(SEC_DEFAULT, "cc-plugin-sec-default"), "prepend"))
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "managed.json")
        draft.write_text(json.dumps({"permissions": {recipe.rule: ["Bash(touch *)"]}} if recipe.rule else {}))
        machine = Machine.describe(managed=draft, permission_mode=recipe.mode, approver=recipe.approver)
        with Session(machine, mods=chain) as session:
            trace = session.run(CALL)
    votes = [Vote("policy", "generated", recipe.policy)] if recipe.policy else []
    return Run(recipe, trace, votes, diaries)


def claude_decision(done):
    return {"runs": "allow", "answered": "allow", "asks": "ask", "stops": "deny"}[done.trace.outcome]


def reference(done):
    """The table in docs/decision.md, row by row."""
    recipe = done.recipe
    if (
        done.did("denied")
        or done.did("failed")
        or "deny" in (recipe.rule, recipe.policy, claude_decision(done))
    ):
        return "deny"
    answered = any(
        mod.event == "tool.call" and mod.habit == "short-cuts" and diary for mod, diary in done.diaries
    )
    if recipe.mode == "dontAsk" and recipe.rule != "allow" and not answered:
        return "deny"
    unheard = any(mod.habit in GUARDS and mod.fits and not diary for mod, diary in done.diaries)
    if done.did("asked") or unheard or "ask" in (recipe.rule, recipe.policy, claude_decision(done)):
        return "deny" if recipe.approver == "none" or recipe.mode == "dontAsk" else "ask"
    return "allow"
