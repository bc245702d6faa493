"""Finds calls that get further under the new set-up than under the old."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee

from authz.analysis.audit.context import Context
from authz.analysis.audit.mods.guard_conflicts import guard_conflicts
from authz.analysis.audit.mods.mod_set import ModSet
from authz.analysis.audit.mods.settings_conflicts import settings_conflicts
from authz.analysis.audit.rule_calls import calls_for
from authz.analysis.audit.rules.evasions import spellings_for
from authz.analysis.calls import bash
from authz.analysis.diff.changes import working_folders
from authz.analysis.diff.results import Loosening
from authz.analysis.diff.sides import Side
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
from chain.mods.host import Host
from chain.run.session import Session
from chain.settings.documents import Rule
from chain.trace import STRICTNESS, Call, Decision, Outcome, Trace

#: The decision that each outcome enforces. The other outcomes enforce none.
_DECISIONS: dict[Outcome, Decision] = {"stops": "deny", "asks": "ask", "unknown": "unknown"}
_CAUSES = {
    "guard": "`{name}`",
    "rule": "The {decision} rule `{name}`",
    "hook": "The hook `{name}`",
    "mode": "The `{name}` mode",
}
_CALLS_PER_MOD = 60
#: Bounds on the search among rules that did not change.
_RULES_OF_A_KIND = 3
_MAX_UNCHANGED_RULES = 1000
_MAX_RESPELLED_RULES = 60


def loosenings_between(
    old: Side, new: Side, suspects: Sequence[Iterable[Call]], *, widely: bool
) -> tuple[list[Loosening], set[int]]:
    """A call for each thing that held calls before and each that now frees them; which suspects had one.

    A suspect is some calls of which one is enough. `widely` adds those of mods and of unchanged rules.
    """
    before, after = old.context, new.context
    if not (before.lineup.starts and after.lineup.starts and (suspects or widely)):
        return [], set()
    groups = [*suspects, *zip(distinct(_likely_calls(before, after)) if widely else ())]
    # Many rules of one kind give way alike to what a user does, so most are tried only as the machine stands.
    rest = (
        list(zip(_calls_about(_unchanged_rules(before, after)[:_MAX_UNCHANGED_RULES], before)))
        if widely
        else []
    )
    shown: set[int] = set()
    found: dict[tuple[str, str], Loosening] = {}
    with Host() as host:
        scenarios = zip(user_scenarios(before, host), user_scenarios(after, host), strict=True)
        for (given, options, was), (_, _, now) in scenarios:
            pending = [
                pair for pair in enumerate([*groups, *([] if given else rest)]) if pair[0] not in shown
            ]
            if not pending:
                break
            with was, now:
                for index, group in pending:
                    calls, again = tee(group)
                    if index < len(groups):
                        groups[index] = again
                    if loosening := next(
                        filter(None, (_loosening(call, was, now, new) for call in calls)), None
                    ):
                        shown.add(index)
                        # In a user scenario every call may loosen, so the first stands for the rest.
                        is_alike = given and index >= len(suspects)
                        key = (
                            (given, loosening.before) if is_alike else (loosening.cause, loosening.allowed_by)
                        )
                        found.setdefault(key, loosening._replace(given=given, options=options))
    return list(found.values()), shown


def _loosening(call: Call, before: Session, after: Session, new: Side) -> Loosening | None:
    was, now = before.run(call), after.run(call)
    for each in (before, after):
        each.permissions.cwd = each.machine.project
    if not (lost := _lost_objection(was, now)):
        return None
    votes = new.policies.votes(call) if new.counts_on_policies else ()
    if any(STRICTNESS[vote.decision] >= STRICTNESS[_DECISIONS[was.outcome]] for vote in votes):
        return None
    cause = _CAUSES[lost.kind].format(**lost._asdict())
    rules = (each.name for each in now.rulings if each.decision == "allow" and each.kind == "rule")
    return Loosening(call, was.outcome, now.outcome, cause, allowed_by=next(rules, ""))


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


def _likely_calls(old: Context, new: Context) -> Iterator[Call]:
    """Those of guards, common ones, and those of a few rules of each kind."""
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
    for folder in working_folders(new):
        yield Call("Read", {"file_path": f"{folder}/notes.txt"})
    kinds: dict[tuple[str, ...], list[Rule]] = {}
    for rule in (*old.settings.rules, *new.settings.rules):
        kinds.setdefault((rule.decision, rule.scope, rule.text.partition("(")[0][:12]), []).append(rule)
    yield from _calls_about([rule for rules in kinds.values() for rule in rules[:_RULES_OF_A_KIND]], old)


def _unchanged_rules(old: Context, new: Context) -> list[Rule]:
    kept = {rule[:3] for rule in new.settings.rules}
    return [rule for rule in old.settings.rules if rule[:3] in kept]


def _calls_about(rules: Sequence[Rule], side: Context) -> Iterator[Call]:
    """Each rule's simplest call comes before any other spelling, so that it is the one shown."""
    yield from (call for rule in rules for call in calls_for(rule, side.machine))
    for rule in rules[:_MAX_RESPELLED_RULES]:
        if rule.decision != "allow" and (spellings := spellings_for(rule, side.machine)):
            commands = (spellings.plain, *(command for _, command in spellings.others))
            yield from (bash(command) for command in commands)
