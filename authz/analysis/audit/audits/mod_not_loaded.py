"""A listed or enabled mod does not load, or not in the tier that was meant.

The finding gives the cause. High for the organization's, medium for a user's, low if one of the same name
replaces a user's. Also medium: one of the organization's that is not yet fetched or lands in the user tier,
an id on both lists, and managed `disableAllHooks`. A user's mod that the settings shut out is no finding.
"""

import difflib
from collections.abc import Iterator

from authz.agents.config import SEAT_ID
from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Edit, Finding, Related, Severity
from chain.jsontext import lookup
from chain.plugins import SEC_DEFAULT, Excluded
from chain.plugins.plugin import Cause, normalize_id
from chain.plugins.tiers import TIER_LISTS, Tiers
from chain.settings import Settings

_FIXES: dict[Cause, str] = {
    "missing": "Correct the id, and check that it is enabled and that its marketplace is declared.",
    "invalid": "Correct it. `claude plugin validate` checks a plugin's folder.",
    "dependency": "Enable what it depends on, at a version that fits.",
    "displaced": "Rename one of the two, or remove the other.",
    "policy": "Let the organization's own mods through, or stop enabling this one.",
    "switched-off": "Enable it, or take it off the list.",
    "unfetched": "Until it is fetched, sessions run without it. "
    "A marketplace in a local folder has no such gap.",
    "unread": "Unpack it and give the folder.",
}
#: For a user's own plugin, these causes are deliberate or temporary.
_EXPECTED: tuple[Cause, ...] = ("policy", "switched-off", "unfetched")


def audit(context: Context) -> Iterator[Finding]:
    settings = context.settings
    required = {
        normalize_id(key) for key, on in settings.managed.get("enabledPlugins", {}).items() if on is not False
    }
    required |= {
        normalize_id(listed) for key in TIER_LISTS.values() for listed in settings.managed.get(key, ())
    }
    is_broken = context.deployment and context.deployment.state == "broken"
    for excluded in context.excluded:
        is_required = normalize_id(excluded.id) in required
        is_fault = excluded.cause in _FIXES and (is_required or excluded.cause not in _EXPECTED)
        # `deployment-broken` has the fix for a missing runtime.
        is_runtime = excluded.id == SEAT_ID and excluded.cause == "missing" and is_broken
        if is_fault and excluded.id != SEC_DEFAULT and not is_runtime:
            yield _left_out(settings, excluded, is_required)
    refused = {each.id for each in context.refused}
    for mod in context.lineup.mods:
        if mod.tier == "user" and normalize_id(mod.plugin.id) in required and mod.plugin.id not in refused:
            yield Finding(
                "medium",
                f"`{mod.plugin.id}` runs in the user tier, where a user's mods can sit above it. "
                f"It is {mod.why}.",
                mod.place,
                "In managed settings, enable it, declare its marketplace, and list it if that is remote.",
            )
    yield from _ineffective_appends(context)
    if settings.managed.get("disableAllHooks") and not required:
        yield Finding(
            "medium",
            "`disableAllHooks` in managed settings also stops every guard and hook that the "
            "organization adds, lastword included, so nothing can back up the permission rules.",
            settings.place("disableAllHooks"),
            "Use `allowManagedHooksOnly`, which keeps out only users' hooks and mods.",
        )


def _left_out(settings: Settings, excluded: Excluded, is_required: bool) -> Finding:
    severity: Severity = "medium"
    if is_required and excluded.cause != "unfetched":
        severity = "high"
    elif excluded.cause == "displaced":
        severity = "low"
    fix, edits = _FIXES[excluded.cause], _allowlist_edit(settings, excluded)
    if edits:
        fix = "Add its marketplace's source to `strictKnownMarketplaces`, which does not spare your own."
    elif excluded.cause == "missing" and (meant := _id_meant(settings, excluded.id)):
        fix = f"Did you mean `{meant}`?"
    enabled = settings.place("enabledPlugins", excluded.id)
    fate = "was not audited" if excluded.cause == "unread" else "does not load"
    reason = excluded.reason.removeprefix(f"its module {fate}: ").rstrip(".")
    return Finding(
        severity,
        f"`{excluded.id}` {fate}: {reason}.",
        excluded.place or enabled,
        fix,
        related=(Related(enabled, "enabled here"),)
        if enabled and excluded.place not in (None, enabled)
        else (),
        edits=edits,
    )


def _id_meant(settings: Settings, listed: str) -> str | None:
    """The enabled id that a listed one nearly spells."""
    enabled = [SEC_DEFAULT, *settings.effective.get("enabledPlugins", ())]
    if normalize_id(listed) in map(normalize_id, enabled):
        return None
    return next(iter(difflib.get_close_matches(listed[:100], enabled, n=1, cutoff=0.7)), None)


def _allowlist_edit(settings: Settings, excluded: Excluded) -> tuple[Edit, ...]:
    """The edit that puts the organization's own marketplace on its allowlist, if that is the fault."""
    source = lookup(settings.managed, "extraKnownMarketplaces", excluded.id.rpartition("@")[2], "source")
    document = settings.origin("strictKnownMarketplaces", scope="managed")
    if not (source and document and excluded.place == document.place("strictKnownMarketplaces")):
        return ()
    key = document.spelling("strictKnownMarketplaces")
    is_list = isinstance(document.written[key], list)
    return (
        (Edit(document, "append", (key,), source),) if is_list and source not in document.written[key] else ()
    )


def _ineffective_appends(context: Context) -> Iterator[Finding]:
    scope = Tiers(context.machine, context.settings).scope
    prepended = {normalize_id(listed) for listed in context.settings.layer(scope).get("prependPlugins", ())}
    for document in context.settings.applied(scope):
        for index, listed in enumerate(document.data.get("appendPlugins", ())):
            if normalize_id(listed) == SEC_DEFAULT:
                message = "`appendPlugins` cannot seat sec-default: only `prependPlugins` can."
            elif normalize_id(listed) in prepended:
                message = f"`{listed}` is on both lists, so it is prepended and never appended."
            else:
                continue
            yield Finding(
                "medium", message, document.place("appendPlugins", index), "Keep it on one list only."
            )
