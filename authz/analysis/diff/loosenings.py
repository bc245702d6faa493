"""Finds calls that get further under the new set-up than under the old."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.analysis.audit.rule_calls import calls_for
from authz.analysis.audit.rules.evasions import spellings_for
from authz.analysis.diff.user_scenarios import USER_SCENARIOS
from authz.analysis.search.seeds import TOOLS, Seeds, calls_with, distinct, likely_calls, seeds_of
from chain.jsontext import lookup
from chain.mods.host import Host
from chain.run.matching import pattern_fits
from chain.settings.documents import Rule
from chain.trace import Call, Outcome, Trace

#: An unknown outcome may be a stop, so losing it may be a loosening, and so may gaining it.
_REACH: dict[Outcome, int] = {"stops": 0, "unknown": 1, "asks": 2, "answered": 3, "runs": 3}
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
        for given, session in USER_SCENARIOS:
            with session(old, host) as before, session(new, host) as after:
                for index, call in enumerate(calls):
                    was, now = before.run(call), after.run(call)
                    for each in (before, after):
                        each.permissions.cwd = each.machine.project
                    if index not in shown and _is_looser(was, now):
                        shown.add(index)
                        # Under a supposition every call may loosen, and the first tells it all.
                        key = (given, was.outcome) if given else (_cause(was), _allowing_rule(now))
                        found.setdefault(key, Loosening(call, was.outcome, now.outcome, _cause(was), given))
    return list(found.values())


def _is_looser(was: Trace, now: Trace) -> bool:
    # A classifier or a sandbox that gives way to a prompt holds nothing less.
    if (was.outcome, now.outcome) == ("unknown", "asks") and not _hangs_on_code(was):
        return False
    return _REACH[now.outcome] > _REACH[was.outcome]


def _hangs_on_code(trace: Trace) -> bool:
    return bool(trace.effects) or any(ruling.kind == "hook" for ruling in trace.rulings)


def _cause(trace: Trace) -> str:
    for link in trace.links:
        if link.said and link.said.decision != "allow" and link.said != link.heard:
            return f"`{link.mod}`"
    for ruling in trace.rulings:
        if ruling.decision != "allow" and ruling.kind != "mode":
            return f"The {'hook' if ruling.kind == 'hook' else ruling.decision + ' rule'} `{ruling.name}`"
    return f"The `{trace.mode}` mode"


def _allowing_rule(trace: Trace) -> str:
    return next(
        (ruling.name for ruling in trace.rulings if ruling.decision == "allow" and ruling.kind == "rule"), ""
    )


def _calls(old: Context, new: Context) -> Iterator[Call]:
    """The likeliest to differ first: those of rules that changed, of guards, and then common ones."""
    before, after = ({(r.decision, r.text, r.scope): r for r in side.settings.rules} for side in (old, new))
    yield from _calls_about([rule for key, rule in before.items() if key not in after], old)
    yield from _calls_about([rule for key, rule in after.items() if key not in before], new)
    for side in (old, new):
        for mod in side.mods:
            source = side.source(mod.plugin)
            if any(
                pattern_fits(hook.pattern, on) for hook in source.hooks for on in ("tool.call", "tool.check")
            ):
                yield from likely_calls(seeds_of(source, (), mod.plugin.options))[:_CALLS_PER_MOD]
    yield Call("Bash", {"command": "touch notes.txt"})
    for text in ("notes.txt", "/etc/notes.txt", ".git/config"):
        yield from (calls_with(tool, text, Seeds())[0] for tool in ("Write", "Read"))
    yield from (calls_with(tool, "example.com", Seeds())[0] for tool in (*TOOLS, "mcp__server__tool"))
    for folder in lookup(new.settings.effective, "permissions", "additionalDirectories") or ():
        yield Call("Read", {"file_path": f"{folder}/notes.txt"})
    yield from _calls_about(
        [rule for key, rule in before.items() if key in after][:_MAX_UNCHANGED_RULES], old
    )


def _calls_about(rules: Sequence[Rule], side: Context) -> Iterator[Call]:
    """Each rule's plainest call comes before any other spelling, so that it is the one shown."""
    yield from (call for rule in rules for call in calls_for(rule, side.machine))
    for rule in rules[:_MAX_RESPELLED_RULES]:
        if rule.decision != "allow" and (spellings := spellings_for(rule, side.machine)):
            commands = (spellings.plain, *(command for _, command in spellings.others))
            yield from (Call("Bash", {"command": command}) for command in commands)
