"""A call gets past a guard, a rule or a hook without being checked.

A mod rewrites the input beneath a `tool.call` guard, wraps a denied command, answers the call itself, skips
the guard with `next.to`, or answers the guard's own `$` calls. Or a guard denies after `next`, sec-default
skips a user's `classic.*` guard, or a project turns off a user's guard or hooks. Severity is as for
`deny-overridable`; the last two are high. Deploying lastword does not shield a guard's `$` calls.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding, OverrideEdge, Related, Severity
from authz.analysis.audit.mods.answered_calls import answered_calls
from authz.analysis.audit.mods.bounded_search import BoundedSearch
from authz.analysis.audit.mods.conflict import findings_of
from authz.analysis.audit.mods.guard_conflicts import guard_conflicts
from authz.analysis.audit.mods.mod_set import ModSet, OverrideKind
from authz.analysis.audit.mods.settings_conflicts import settings_conflicts
from authz.analysis.search.seeds import handles_calls
from chain.jsontext import lookup
from chain.plugins import SEC_DEFAULT

_WORDING: dict[OverrideKind, tuple[str, str]] = {
    "rewrites": (
        "`{mod}` {can} rewrite a call so that what runs gets past {objections}.",
        "Guard on `tool.check`, which sees the input that will run, and keep `{mod}` from wrapping commands. "
        "`lastword deploy` judges the input both as sent and as rewritten.",
    ),
    "answers": (
        "`{mod}` {can} answer a call itself, with no regard for {objections}.",
        "Put the guard ahead of `{mod}`, and have `{mod}` ask `$.tool.check` before it carries out a call.",
    ),
    "jumps": (
        "`{mod}` {can} skip {objections} with `next.to`.",
        "Put the guard ahead of `{mod}`, or have `{mod}` call `next`.",
    ),
}


def audit(context: Context) -> Iterator[Finding]:
    conflicts = (*context.shared(guard_conflicts), *context.shared(settings_conflicts))
    yield from findings_of(conflicts, _WORDING)
    yield from context.reused(__name__, lambda: _of_guards(context))
    yield from _turned_off_by_the_project(context)


def _of_guards(context: Context) -> list[Finding]:
    mod_set = context.shared(ModSet)
    return [*_too_late(mod_set), *_skipped_by_sec_default(mod_set), *answered_calls(context)]


def _too_late(mod_set: ModSet) -> Iterator[Finding]:
    for guard in mod_set.guards:
        late = [each for each in guard.objections if each.late and not each.expected_shape]
        if not late or (guard.event == "tool.call" and mod_set.is_under_seat(guard.id)):
            continue
        example = mod_set.context.shared(BoundedSearch).example_alone(guard, "too-late")
        # One that also objects in time may mean only to withhold the output.
        unconfirmed: Severity = "medium" if len(late) == len(guard.objections) else "low"
        yield Finding(
            "high" if example else unconfirmed,
            f"`{guard.id}` denies after `next`. The tool has run by then, and only its result is withheld.",
            late[0].place,
            "Decide before calling `next`, or move the guard to `tool.check`.",
            confirmed=example is not None,
            example=example,
        )


def _skipped_by_sec_default(mod_set: ModSet) -> Iterator[Finding]:
    # A deployed seat asks such a guard's replica.
    for event in () if mod_set.context.is_enforced else ("classic.PreToolUse", "classic.PermissionRequest"):
        for guard in mod_set.hooks_on(event):
            if guard.objections and guard.source.pattern.startswith("classic.") and mod_set.is_skipped(guard):
                yield Finding(
                    "high",
                    f"The `{event}` guard of `{guard.id}` never runs: "
                    "sec-default skips a user's `classic.*` hooks.",
                    guard.source.place,
                    "Move the guard to `tool.check`, or make it one of the organization's mods.",
                    example=mod_set.context.shared(BoundedSearch).example_alone(
                        guard, "skipped-by-sec-default"
                    ),
                    overrides=(OverrideEdge(SEC_DEFAULT, guard.id),),
                )


def _turned_off_by_the_project(context: Context) -> Iterator[Finding]:
    """A repository's files are written by whoever can commit to it, and they outrank the user's own."""
    settings = context.settings
    files = {document.file for document in settings.applied("project", "local")}
    fix = "Remove it, or install the guard through managed settings, which a project cannot override."
    for mod in context.lineup.excluded:
        is_wanted = any(
            lookup(settings.layer(scope), "enabledPlugins", mod.id) for scope in ("user", "managed")
        )
        if not (mod.place and mod.place.file in files and mod.plugin and mod.plugin.module):
            continue
        guards = [
            hook for hook in context.source(mod.plugin).hooks if hook.gating and handles_calls(hook.pattern)
        ]
        if guards and (is_wanted or mod.plugin.marketplace in ("inline", "skills-dir")):
            related = (Related(guards[0].place, "this guard does not run"),)
            yield Finding(
                "high", f"This project's settings turn off the guard `{mod.id}`.", mod.place, fix, related
            )
    switch = settings.origin("disableAllHooks")
    has_hooks = lookup(settings.layer("user"), "hooks", "PreToolUse")
    if has_hooks and switch and switch.file in files and settings.effective.get("disableAllHooks"):
        message = "This project's `disableAllHooks` turns off the user's own `PreToolUse` hooks."
        yield Finding("high", message, switch.place("disableAllHooks"), fix)
