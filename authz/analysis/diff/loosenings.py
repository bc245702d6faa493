"""Finds calls that get further under the new set-up than under the old."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.analysis.audit.mods.guard_conflicts import guard_conflicts
from authz.analysis.audit.mods.mod_set import ModSet
from authz.analysis.audit.mods.settings_conflicts import settings_conflicts
from authz.analysis.audit.rule_calls import calls_for
from authz.analysis.audit.rules.evasions import spellings_for
from authz.analysis.calls import bash
from authz.analysis.diff.user_scenarios import user_scenarios
from authz.analysis.search.objections import Objection, objections_in
from authz.analysis.search.seeds import (
    TOOLS,
    Seeds,
    calls_with,
    distinct,
    handles_calls,
    likely_calls,
)
from chain.jsontext import lookup
from chain.mods.host import Host
from chain.settings.documents import Rule
from chain.trace import Call, Decision, Outcome, Trace

#: The decision that each outcome enforces. The other outcomes enforce none.
_DECISIONS: dict[Outcome, Decision] = {"stops": "deny", "asks": "ask", "unknown": "unknown"}
_CAUSES = {
    "guard": "`{name}`",
    "rule": "The {decision} rule `{name}`",
    "hook": "The hook `{name}`",
    "mode": "The `{name}` mode",
}
_CALLS_PER_MOD = 60
#: Bounds on the search. Every rule that changed is always tried.
_MAX_UNCHANGED_RULES = 1000
_MAX_RESPELLED_RULES = 60


class Loosening(NamedTuple):
    """A call that gets further than it did. `cause` names what held it before, as the start of a sentence."""

    call: Call
    before: Outcome
    after: Outcome
    cause: str
    #: What a user has to do first, if anything.
    given: str

    @property
    def confirmed(self) -> bool:
        return "unknown" not in (self.before, self.after)


def loosenings_between(old: Context, new: Context) -> list[Loosening]:
    """One call for each thing that held calls before and for each that now frees them."""
    if not (old.lineup.starts and new.lineup.starts):
        return []
    calls, shown = distinct(_calls(old, new)), set()
    found: dict[tuple[str, str], Loosening] = {}
    with Host() as host:
        scenarios = zip(user_scenarios(old, host), user_scenarios(new, host), strict=True)
        for (given, before), (_, after) in scenarios:
            with before, after:
                for index, call in enumerate(calls):
                    was, now = before.run(call), after.run(call)
                    for each in (before, after):
                        each.permissions.cwd = each.machine.project
                    if index not in shown and (lost := _lost_objection(was, now)):
                        shown.add(index)
                        cause = _CAUSES[lost.kind].format(**lost._asdict())
                        # In a user scenario every call may loosen, so the first stands for the rest.
                        key = (given, was.outcome) if given else (cause, _allowing_rule(now))
                        found.setdefault(key, Loosening(call, was.outcome, now.outcome, cause, given))
    return list(found.values())


def _lost_objection(was: Trace, now: Trace) -> Objection | None:
    """What held the call before, if it no longer does or may no longer do so."""
    if was.outcome not in _DECISIONS:
        return None
    first = next(iter(objections_in(was)), Objection("mode", was.mode, "ask"))
    if "unknown" in (was.outcome, now.outcome):
        return first if _may_be_looser(was, now) else None
    # Neither run answers a prompt, and the person may say yes.
    approved = now._replace(ran=True) if now.outcome == "asks" else now
    return first if first._replace(decision=_DECISIONS[was.outcome]).is_lost(approved) else None


def _may_be_looser(was: Trace, now: Trace) -> bool:
    """An unknown outcome may be a stop, so losing it may be a loosening, and so may gaining it."""
    if now.outcome == "asks":
        # A classifier or a sandbox that gives way to a prompt is no loosening.
        return bool(was.effects) or any(ruling.kind == "hook" for ruling in was.rulings)
    return was.outcome == "stops" or now.outcome in ("runs", "answered")


def _allowing_rule(trace: Trace) -> str:
    return next(
        (ruling.name for ruling in trace.rulings if ruling.decision == "allow" and ruling.kind == "rule"), ""
    )


def _calls(old: Context, new: Context) -> Iterator[Call]:
    """The likeliest to differ first: those of rules that changed, of guards, and then common ones."""
    before, after = ({(r.decision, r.text, r.scope): r for r in side.settings.rules} for side in (old, new))
    yield from _calls_about([rule for key, rule in before.items() if key not in after], old)
    yield from _calls_about([rule for key, rule in after.items() if key not in before], new)
    for mod_set in (old.shared(ModSet), new.shared(ModSet)):
        for mod in mod_set.mods:
            if any(handles_calls(hook.pattern) for hook in mod_set.context.source(mod.plugin).hooks):
                yield from likely_calls(mod_set.seeds(mod))[:_CALLS_PER_MOD]
    conflicts = (*guard_conflicts(new), *settings_conflicts(new))
    yield from (conflict.example.call for conflict in conflicts if conflict.example)
    yield bash("touch notes.txt")
    for text in ("notes.txt", "/etc/notes.txt", ".git/config"):
        yield from (calls_with(tool, text, Seeds())[0] for tool in ("Write", "Read"))
    yield from (calls_with(tool, "example.com", Seeds())[0] for tool in (*TOOLS, "mcp__server__tool"))
    for folder in lookup(new.settings.effective, "permissions", "additionalDirectories") or ():
        yield Call("Read", {"file_path": f"{folder}/notes.txt"})
    yield from _calls_about(
        [rule for key, rule in before.items() if key in after][:_MAX_UNCHANGED_RULES], old
    )


def _calls_about(rules: Sequence[Rule], side: Context) -> Iterator[Call]:
    """Each rule's simplest call comes before any other spelling, so that it is the one shown."""
    yield from (call for rule in rules for call in calls_for(rule, side.machine))
    for rule in rules[:_MAX_RESPELLED_RULES]:
        if rule.decision != "allow" and (spellings := spellings_for(rule, side.machine)):
            commands = (spellings.plain, *(command for _, command in spellings.others))
            yield from (bash(command) for command in commands)
