"""Finds mods that answer or rewrite a guard's own `$` calls, and so choose what the guard learns."""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Finding, OverrideEdge, Related, Severity
from authz.analysis.audit.mods.bounded_search import BoundedSearch
from authz.analysis.audit.mods.conflict import severity_of
from authz.analysis.audit.mods.mod_set import ModHook, ModSet
from authz.analysis.search.objections import objection_in
from chain.versions import Since

#: These tell a guard nothing, or are calls of tools, which the other audits cover.
_SKIPPED_CALLS = ("ui.", "tool.", "fs.write", "store.set", "env.set", "clock.sleep", "state.set")
_HIDDEN = f"From Claude Code {Since.USERS_MISS_ORGANIZATION_CALLS}, users' mods miss an organization's calls."


def answered_calls(context: Context) -> list[Finding]:
    mod_set = context.shared(ModSet)
    found: dict[tuple[str, str], Finding] = {}
    for guard in mod_set.guards:
        for use in guard.source.handler.calls:
            for other in () if use.name.startswith(_SKIPPED_CALLS) else _answerers(mod_set, guard, use.name):
                if (pair := (other.id, guard.id)) in found:
                    continue
                severity, example = _lost(mod_set, other, guard) or ("low", None)
                if example or (guard.objections and _is_written_to_answer(other)):
                    found[pair] = Finding(
                        severity,
                        f"`{other.id}` {'can' if example else 'may'} answer the `$.{use.name}` call on which "
                        f"the guard `{guard.id}` relies, and so make it let a call through.",
                        other.source.place,
                        f"Have `{other.id}` hand on other mods' calls, which `next.origin` names. {_HIDDEN}",
                        related=(Related(use.place, "the guard asks here"),),
                        confirmed=example is not None,
                        example=example,
                        overrides=(OverrideEdge(*pair),),
                    )
    return list(found.values())


def _answerers(mod_set: ModSet, guard: ModHook, event: str) -> Iterator[ModHook]:
    """A `$` call passes every other mod, whether it sits above the caller or beneath."""
    machine = mod_set.context.machine
    is_managed = mod_set.context.settings.is_managed or machine.team_login
    is_hidden = (
        is_managed and guard.mod.tier != "user" and machine.version >= Since.USERS_MISS_ORGANIZATION_CALLS
    )
    for hook in mod_set.hooks_on(event):
        misses_it = mod_set.is_skipped(hook) or (is_hidden and hook.mod.tier == "user")
        if hook.id != guard.id and not misses_it and not hook.source.handler.hands_on:
            yield hook


def _is_written_to_answer(hook: ModHook) -> bool:
    """A hook on every event is seldom meant for this one."""
    return hook.source.pattern[0] not in "*!" and not {"answer", "rewrite"}.isdisjoint(hook.source.abilities)


def _lost(mod_set: ModSet, other: ModHook, guard: ModHook) -> tuple[Severity, Example] | None:
    """A call to which the guard objects alone, and which it lets through beside the other mod."""
    profile = mod_set.context.shared(BoundedSearch).profile(guard.mod)
    alone, both = mod_set.order_of(guard.mod), mod_set.order_of(other.mod, guard.mod)
    for probe in profile.objections if profile else ():
        if objection := objection_in(mod_set.runner.run(alone, probe).trace, guard.id):
            trace = mod_set.runner.run(both, probe).trace
            was_heard = any(link.mod == guard.id and not link.failure for link in trace.links)
            if was_heard and not objection_in(trace, guard.id) and objection.is_lost(trace):
                return severity_of(objection.decision, trace), mod_set.example(probe.call, both)
    return None
