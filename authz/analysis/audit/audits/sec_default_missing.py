"""Managed `prependPlugins` omits `sec-default@builtin`, or `enabledPlugins` switches it off.

Any user's mod can then lift a managed deny rule, and `allowManagedModsOnly` does nothing. High; medium under
a lock on hooks.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Edit, Finding
from chain.plugins import SEC_DEFAULT, Excluded
from chain.plugins.tiers import Tiers
from chain.settings import Settings
from chain.settings.locks import hooks_lock


def audit(context: Context) -> Iterator[Finding]:
    settings = context.settings
    mod = Tiers(context.machine, settings).sec_default()
    if not isinstance(mod, Excluded):
        return
    lock = hooks_lock(context.machine, settings)
    is_shut = lock is not None and lock.kind in ("total", "managed")
    harm = (
        "Only a lock on hooks now keeps users' mods from lifting a managed deny rule."
        if is_shut
        else "Any user's mod can lift a managed deny rule, and `allowManagedModsOnly` has no effect."
    )
    is_listing = mod.cause == "policy"
    yield Finding(
        "medium" if is_shut else "high",
        f"sec-default is not seated: {mod.reason}. {harm}",
        mod.place,
        f'Add `"{SEC_DEFAULT}"` to `prependPlugins`.' if is_listing else "Remove this entry.",
        edits=_listing(settings) if is_listing else (),
    )


def _listing(settings: Settings) -> tuple[Edit, ...]:
    documents = [document for document in settings.applied("managed") if "prependPlugins" in document.data]
    for document in documents:
        for index, listed in enumerate(document.data["prependPlugins"]):
            if listed.lower().partition("@")[0].strip() in ("sec-default", "cc-plugin-sec-default"):
                return (Edit(document, "set", ("prependPlugins", index), SEC_DEFAULT),)
    return (Edit(documents[-1], "append", ("prependPlugins",), SEC_DEFAULT),)
