"""The settings rely on something that older releases of Claude Code lack.

Medium if the installed release, or one that `requiredMinimumVersion` admits, lacks it. Low if no minimum is
set, or the maximum is too old for lastword. High if the installed release is refused. With no release known,
the audit assumes the newest that `requiredMaximumVersion` admits.
"""

from collections.abc import Iterator
from typing import NamedTuple

from authz.agents.config import SEAT_ID
from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding, Related, Severity
from chain.errors import Place
from chain.jsontext import lookup
from chain.plugins import SEC_DEFAULT
from chain.plugins.loader import admits_users_mods
from chain.plugins.plugin import normalize_id
from chain.plugins.sources import is_local
from chain.plugins.tiers import TIER_LISTS
from chain.settings.managed import required_version
from chain.versions import Since, Version

_FLOOR = "requiredMinimumVersion"
_PERMISSION_KEYS = {
    "blockWritesOutsideWorkingDirectories": Since.BLOCK_WRITES_OUTSIDE,
    "denyInsteadOfPrompting": Since.DENY_INSTEAD_OF_PROMPTING,
}


class _Requirement(NamedTuple):
    since: Version
    #: What an older release does.
    lack: str
    place: Place | None


def audit(context: Context) -> Iterator[Finding]:
    settings = context.settings
    if (refusal := settings.refusal) and not refusal.document.ignored:
        yield Finding("high", refusal.message, refusal.place, refusal.hint)
    ceiling = required_version(settings.managed, "requiredMaximumVersion")
    if ceiling and not ceiling >= Since.ENFORCEABLE:
        yield Finding(
            "low",
            f"The policy admits no Claude Code newer than {ceiling}. "
            "Later releases hold more against users' mods, "
            f"and `lastword deploy` needs {Since.ENFORCEABLE}.",
            settings.place("requiredMaximumVersion"),
            "Raise it, once a newer release has been tried.",
        )
    yield from _gaps(context)


def _gaps(context: Context) -> Iterator[Finding]:
    """One setting closes every gap, so they make one finding, led by the newest release needed."""
    settings, version = context.settings, context.machine.version
    floor = required_version(settings.managed, _FLOOR)
    distinct = {requirement.lack: requirement for requirement in _requirements(context)}.values()
    is_unbounded = settings.is_managed and not floor
    gaps = [each for each in distinct if is_unbounded or not min(version, floor or version) >= each.since]
    if not gaps:
        return
    (since, lack, place), *others = sorted(gaps, key=lambda each: each.since, reverse=True)
    fix = (
        f'Set `"{_FLOOR}": "{since}"` in managed settings.'
        if settings.is_managed
        else f"Install {since} or later."
    )
    severity: Severity = "medium"
    if not version >= since:
        who = f"Claude Code {version} is older than {since}"
    elif floor:
        who = f"The policy admits Claude Code from {floor}, which is older than {since}"
    else:
        severity, who = "low", f"Nothing keeps out a Claude Code older than {since}"
        fix += " `minimumVersion` only limits updates." * ("minimumVersion" in settings.managed)
    related = tuple(Related(each.place, f"before {each.since}, {each.lack}") for each in others if each.place)
    yield Finding(severity, f"{who}. In an older release, {lack}.", place, fix, related)


def _requirements(context: Context) -> Iterator[_Requirement]:
    settings = context.settings
    for hook in settings.hooks:
        if hook.handler.get("onFailure") == "block":
            yield _Requirement(
                Since.HOOK_ON_FAILURE, "a hook that fails lets the call run despite `onFailure`", hook.place
            )
    for key, since in _PERMISSION_KEYS.items():
        if lookup(settings.effective, "permissions", key):
            yield _Requirement(since, f"`{key}` does nothing", settings.place("permissions", key))
    if lookup(settings.effective, "enabledPlugins", SEAT_ID):
        yield _Requirement(
            Since.ENFORCEABLE,
            "lastword's seat is not known to hold",
            settings.place("enabledPlugins", SEAT_ID),
        )
    for mod in context.mods:
        for hook_source in context.source(mod.plugin).hooks:
            if hook_source.gating and hook_source.pattern in ("tool.run", "tool.judge"):
                lack = f"the guard of `{mod.plugin.id}` on `{hook_source.pattern}` is never called"
                yield _Requirement(Since.TOOL_JUDGE_AND_RUN, lack, hook_source.place)
    if settings.is_managed:
        yield from _of_the_organization(context)


def _of_the_organization(context: Context) -> Iterator[_Requirement]:
    settings = context.settings
    listed = {normalize_id(plugin) for key in TIER_LISTS.values() for plugin in settings.managed.get(key, ())}
    appended = set(map(normalize_id, settings.managed.get("appendPlugins", ())))
    guards = {
        mod.plugin.id for mod in context.mods if any(h.gating for h in context.source(mod.plugin).hooks)
    }
    # In a draft the mods cannot be read, and one that is put on a list is taken for a guard.
    guards |= {
        item.id
        for item in context.lineup.excluded
        if item.cause == "unknown" and normalize_id(item.id) in listed
    }
    has_user_mods = SEC_DEFAULT in context.loaded and admits_users_mods(context.machine, settings)
    for plugin, is_on in settings.managed.get("enabledPlugins", {}).items():
        place = settings.place("enabledPlugins", plugin)
        source = lookup(settings.managed, "extraKnownMarketplaces", plugin.rpartition("@")[2], "source")
        if is_on is True and source and not is_local(source) and normalize_id(plugin) in listed:
            yield _Requirement(
                Since.REMOTE_ORGANIZATION_MODS,
                f"`{plugin}` is a user's mod, since its source is remote",
                place,
            )
        if plugin in guards and plugin != SEAT_ID:
            yield _Requirement(
                Since.SAFE_MODE_KEEPS_ORGANIZATION_MODS,
                "`--safe-mode` may turn the organization's guards off",
                place,
            )
            if has_user_mods and normalize_id(plugin) in appended:
                yield _Requirement(
                    Since.SEC_DEFAULT_HOLDS_ORGANIZATION_VERDICTS,
                    "a user's mod may lift an appended guard's deny",
                    place,
                )
    asks = (rule for rule in settings.rules if (rule.scope, rule.decision) == ("managed", "ask"))
    if has_user_mods and (ask := next(asks, None)):
        lack = "a user's mod may approve what an `ask` rule holds"
        yield _Requirement(Since.SEC_DEFAULT_HOLDS_ASKS_AND_HOOKS, lack, ask.place)
