"""Well-formed settings that have no effect, because of the file that they are in or of another setting."""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Edit, Finding, Related
from authz.analysis.audit.keys.misplaced import SEC_DEFAULT_OPTIONS
from chain.jsontext import dotted, lookup
from chain.plugins import Placement
from chain.plugins.loader import is_mods_only
from chain.plugins.tiers import TIER_LISTS, Tiers
from chain.settings import Document
from chain.settings.documents import WAIVER
from chain.settings.layers import PERMISSIVE_MODES
from chain.settings.schema import MANAGED_ONLY, NOT_FROM_PROJECTS
from chain.shapes import quoted


def in_the_wrong_file(context: Context, document: Document) -> Iterator[Finding]:
    """Keys that have no effect in a file that is not managed."""

    def only_in(files: str, *path: str | int) -> Finding:
        message = f"`{dotted(path)}` does nothing in {document.scope} settings: it counts only in {files}."
        return Finding("medium", message, document.place(*path), "Move it there, or remove it.")

    def says(*path: str | int) -> bool:
        return lookup(document.written, *path) not in (None, False)

    yield from (only_in("managed settings", key) for key in map(document.spelling, MANAGED_ONLY) if says(key))
    if document.scope == "added":
        for path in (("permissions", "deny"), ("permissions", "ask"), ("hooks",)):
            if lookup(document.written, *path):
                message = f"`{dotted(path)}` does not apply in a session that only adds this folder."
                yield Finding("low", message, document.place(*path), "Repeat it in your own settings.")
        return
    if document.scope == "flag":
        yield from (only_in("user or managed settings", key) for key in TIER_LISTS.values() if says(key))
    elif document.scope != "user":
        yield from (only_in("user or managed settings", key) for key in NOT_FROM_PROJECTS if says(key))
        if lookup(document.written, "permissions", "defaultMode") in PERMISSIVE_MODES:
            yield only_in("user or managed settings", "permissions", "defaultMode")
        return
    if says(*SEC_DEFAULT_OPTIONS):
        yield only_in("managed settings", *SEC_DEFAULT_OPTIONS)
    if document.scope == "user" and Tiers(context.machine, context.settings).scope == "managed":
        yield from (
            only_in("managed settings, once a machine has any", key)
            for key in TIER_LISTS.values()
            if says(key)
        )


def disabled_by_locks(context: Context, document: Document) -> Iterator[Finding]:
    """Restrictions that a managed lock disables along with the grants."""
    settings = context.settings
    lock = settings.place("allowManagedPermissionRulesOnly", scope="managed")
    if lock and document.scope != "managed" and settings.managed["allowManagedPermissionRulesOnly"]:
        for decision in ("deny", "ask"):
            held = lookup(settings.managed, "permissions", decision) or ()
            if lost := set(lookup(document.data, "permissions", decision) or ()).difference(held):
                yield Finding(
                    "medium",
                    f"`allowManagedPermissionRulesOnly` voids these `{decision}` rules too, "
                    f"`{min(lost)}` among them.",
                    document.place("permissions", decision),
                    "Put the rules that matter in managed settings.",
                    related=(Related(lock, "only managed rules count"),),
                )
    lock = settings.place("disableAllHooks", scope="managed")
    if lock and document.scope == "managed" and settings.managed["disableAllHooks"] and document.hooks:
        yield Finding(
            "high",
            "These managed hooks never run: `disableAllHooks` in managed settings turns them off too.",
            document.place("hooks"),
            "Use `allowManagedHooksOnly` to keep out only users' hooks.",
            related=(Related(lock, "all hooks are off"),),
        )


def sec_default_options(context: Context) -> Iterator[Finding]:
    settings = context.settings
    for name, value in settings.sec_default_options.items():
        path = (*SEC_DEFAULT_OPTIONS, name)
        if (document := settings.origin(*path, scope="managed")) is None:
            continue
        place, meant = document.place(*path), str(value).lower() not in ("false", "0", "no", "off", "")
        if name == "allowManagedModsOnly" and not isinstance(value, bool):
            yield Finding(
                "low" if meant else "medium",
                f"`{name}` is {quoted(value)}, which turns it on: every value but a bare `false` does.",
                place,
                f"Write `{str(meant).lower()}`, without quotes.",
                edits=(Edit(document, "set", path, meant),),
            )
        if name == WAIVER and value is not True and meant:
            message = f"`{name}` is {quoted(value)}, which leaves it off: only a bare `true` turns it on."
            yield Finding(
                "medium", message, place, "Remove it, or write `true` if users' mods may lift denies."
            )
        is_seated = isinstance(Tiers(context.machine, settings).sec_default(), Placement)
        if name == "allowManagedModsOnly" and is_mods_only(settings) and not is_seated:
            message = f"`{name}` does nothing: sec-default enforces it, and is not seated."
            yield Finding(
                "high", message, place, "Seat sec-default, as the `sec-default-missing` finding says."
            )
