"""A guard or a blocking hook lets the call through when it fails, or never blocks at all.

High for a guard that reads the wrong field (`e.command` on `tool.check`), has a matcher that misses its tool
(`"bash"`, `"Edit|Write"`), answers in the wrong shape, or was seen to throw. Medium for one with no `.catch`
that denies, low if nothing can fail. A deployed lastword denies when a guard fails, except on `tool.run`.

A `PreToolUse` hook without `"onFailure": "block"` is medium if it is managed, else low. One that refuses with
exit status 1, which blocks nothing, is medium.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example, Finding, Related, Severity
from authz.analysis.audit.hook_scripts import can_decide, missing_program, script_of
from authz.analysis.audit.mods.bounded_search import BoundedSearch
from authz.analysis.audit.mods.mod_set import ModHook, ModSet, generic_calls
from authz.analysis.search.seeds import likely_calls
from chain.run.settings_hooks import hook_name
from chain.run.tool_matchers import named_tools
from chain.settings import SettingsHook
from chain.tools import tool_meant
from chain.trace import Link

_MOST_CALLS = 40
_MISSING = "of undefined"
_SKIPPED = "Claude Code skips it, and the call goes on."
_CATCHES = {
    "tool.check": '.catch(() => ({ decision: "deny", reason: "the guard failed" }))',
    "classic.PreToolUse": '.catch(() => ({ deny: "the guard failed" }))',
}
_CATCH = '.catch(($, e, next) => next.called ? next(e) : { deny: "the guard failed" })'


def audit(context: Context) -> Iterator[Finding]:
    yield from context.reused(__name__, lambda: list(_of_mods(context.shared(ModSet))))
    for each in context.hooks:
        if each.event == "PreToolUse" and can_decide(each) and each.handler.get("onFailure") != "block":
            yield from _of_settings_hook(context, each)


def _of_mods(mod_set: ModSet) -> Iterator[Finding]:
    hooks = {
        (hook.id, hook.source.place): hook for hook in reversed(mod_set.hooks) if not mod_set.is_skipped(hook)
    }
    alike: dict[tuple[str, Severity], list[Finding]] = defaultdict(list)
    # Only so many guards are tried, so those that look broken go first.
    for hook in sorted(hooks.values(), key=lambda hook: not _looks_broken(hook)):
        if finding := _of_guard(mod_set, hook) if hook.source.gating else _of_throwing_hook(mod_set, hook):
            alike[finding.message, finding.severity].append(finding)
    # A mod often registers one guard for each tool.
    for *later, first in alike.values():
        related = (Related(each.place, "the same here") for each in reversed(later) if each.place)
        yield first._replace(related=tuple(related))


def _looks_broken(hook: ModHook) -> bool:
    return bool(hook.source.handler.misreads) or any(each.expected_shape for each in hook.objections)


def _of_guard(mod_set: ModSet, guard: ModHook) -> Finding | None:
    """The most severe fault of one guard."""
    name = f"The `{guard.source.pattern}` guard of `{guard.id}`"
    if mistake := _matcher_mistake(guard):
        return Finding("high", f"{name} {mistake[0]}.", guard.source.place, mistake[1])
    search = mod_set.context.shared(BoundedSearch)
    if guard.source.handler.misreads and not _ends_in_a_deny(mod_set, guard):
        wrote, meant, place = guard.source.handler.misreads[0]
        example = search.example_alone(guard, "never-blocks", "fails-open")
        message = f"{name} reads `{wrote}`, which that event does not have, so it blocks nothing."
        return Finding("high", message, place, f"Read `{meant}`.", confirmed=bool(example), example=example)
    if _lastword_denies(mod_set, guard) or guard.source.fails_closed:
        return None
    if misshapen := next((each for each in guard.objections if each.expected_shape), None):
        message = f"{name} answers in the wrong shape. {_SKIPPED}"
        example = search.example_alone(guard, "fails-open", "never-blocks")
        return Finding(
            "high", message, misshapen.place, f"Return `{misshapen.expected_shape}`.", example=example
        )
    if guard.objections and (failure := search.failure_alone(guard, "fails-open")):
        message = f"{name} {_failure_in(failure.loss.trace.links, guard)}. {_SKIPPED}"
        example = search.example_alone(guard, "fails-open")
        return Finding("high", message, guard.source.place, _add_catch(guard), example=example)
    lack = "has a `.catch` that does not deny" if guard.source.catch else "has no `.catch`"
    message = f"{name} {lack}, so the call goes on if it throws or times out."
    if not guard.objections:
        # Its answer cannot be read, so it may be no guard at all.
        return Finding("low", message, guard.source.place, _add_catch(guard), confirmed=False)
    has_nothing_to_fail = (
        all(each.unconditional for each in guard.objections) and not guard.source.handler.calls
    )
    return Finding("low" if has_nothing_to_fail else "medium", message, guard.source.place, _add_catch(guard))


def _matcher_mistake(guard: ModHook) -> tuple[str, str] | None:
    """Why its matcher misses a tool that it seems to name, and the fix."""
    matcher = guard.source.matcher if isinstance(guard.source.matcher, dict) else {}
    if key := next((key for key in ("tool_name", "toolName") if key in matcher), None):
        return f"never runs: it matches on `{key}`, which that event does not have", "Match on `tool`."
    for written in named_tools(guard.source):
        if (meant := tool_meant(written)) and not guard.matches(meant):
            return f"never hears `{meant}`: its matcher spells it `{written}`", f"Write `{meant}`."
        if re.search(r"[*|(,]", written):
            fix = "Give one tool's exact name, an array of names, or a RegExp."
            return f"hears no call by `{written}`: a string in a matcher is not a pattern", fix
    return None


def _ends_in_a_deny(mod_set: ModSet, guard: ModHook) -> bool:
    """Whether the mistake makes the hook throw, and its `.catch` or lastword then denies."""
    is_caught = guard.source.fails_closed or _lastword_denies(mod_set, guard)
    return is_caught and _first_failure(mod_set, guard) is not None


def _of_throwing_hook(mod_set: ModSet, hook: ModHook) -> Finding | None:
    """A hook may mean to refuse by throwing, which Claude Code takes for no answer."""
    files = mod_set.context.source(hook.mod.plugin).files.values()
    if not any("throw" in text for text in files) or (seen := _first_failure(mod_set, hook)) is None:
        return None
    failure, example = seen
    # One that throws on any call at all, and does not try to decide, is only a broken logger.
    if example.call in generic_calls() and hook.source.catch is None and hook.source.pattern != "tool.check":
        return None
    message = f"The `{hook.source.pattern}` hook of `{hook.id}` {failure}. {_SKIPPED}"
    return Finding("medium", message, hook.source.place, _add_catch(hook), example=example)


def _first_failure(mod_set: ModSet, hook: ModHook) -> tuple[str, Example] | None:
    """How the hook fails on some likely call, for a reason that no generated stub can have caused."""
    order = mod_set.order_of(hook.mod)
    calls = (*generic_calls(), *likely_calls(mod_set.seeds(hook.mod))[:_MOST_CALLS])
    for trace in mod_set.runner.traces(order, [call for call in calls if hook.matches(call.tool)]):
        for link in trace.links if not trace.effects else ():
            # A tool's result is a stub too, so a field that is missing from it proves nothing.
            is_stubbed = link.late and _MISSING in (link.failure or "")
            if link.failure and link.place == hook.source.place and not is_stubbed:
                return link.failure, mod_set.example(trace.call, order)
    return None


def _failure_in(links: Iterable[Link], hook: ModHook) -> str:
    return next((link.failure for link in links if link.mod == hook.id and link.failure), "fails")


def _lastword_denies(mod_set: ModSet, guard: ModHook) -> bool:
    """Whether a deployed seat sees this guard fail in time to deny the call."""
    return mod_set.is_under_seat(guard.id) and guard.event != "tool.run"


def _add_catch(guard: ModHook) -> str:
    return f"End the `on(...)` with `{_CATCHES.get(guard.source.pattern, _CATCH)}`."


def _of_settings_hook(context: Context, hook: SettingsHook) -> Iterator[Finding]:
    script, name = script_of(context, hook), f"The `PreToolUse` hook `{hook_name(hook)}`"
    fix = 'Add `"onFailure": "block"` to the hook.'
    severity: Severity = "medium" if hook.scope == "managed" else "low"
    if program := missing_program(context, hook):
        message = f"{name} cannot start, since `{program}` is missing, so every call goes on."
        yield Finding(severity, message, hook.place, f"Install that file, or correct the path. {fix}")
    elif script.exits_1 and script.is_readable and not script.blocks:
        message = f"{name} exits with status 1, which blocks nothing."
        yield Finding("medium", message, hook.place, f"Exit with status 2 to block. {fix}")
    elif script.blocks or (hook.scope == "managed" and not script.is_readable):
        message = f"{name} lets the call go on if it crashes, times out or cannot start."
        yield Finding(severity, message, hook.place, fix, confirmed=script.blocks)
