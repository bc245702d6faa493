"""Managed settings limit where mods come from, and leave a way in.

Medium for each of: the flags and `CLAUDE_CODE_PLUGIN_DIRS`, the skills folder, and a user's own marketplace.
Info if they set no limit. `allowManagedModsOnly` shuts every way.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding
from chain.plugins.discovery import PLUGIN_DIRS, skills_folder_lock
from chain.plugins.loader import admits_users_mods

_LIMITS = ("disableSideloadFlags", "strictKnownMarketplaces")
_OR = " Or set sec-default's `allowManagedModsOnly`, which shuts every way at once."


def audit(context: Context) -> Iterator[Finding]:
    settings, policy = context.settings, context.settings.managed
    if not settings.is_managed or not admits_users_mods(context.machine, settings):
        return
    limit = next((key for key in _LIMITS if policy.get(key, False) is not False), None)
    if limit is None:
        yield Finding(
            "info",
            f"Users can load any mod: from a marketplace, with `--plugin-dir` or `{PLUGIN_DIRS}`, "
            "or from the skills folder.",
            next((document.place() for document in settings.applied("managed")), None),
            "If that is not meant, `lastword init` writes settings that shut these ways.",
        )
        return
    ways = []
    if not policy.get("disableSideloadFlags"):
        ways.append(
            (f"with `--plugin-dir`, `--plugin-url` or `{PLUGIN_DIRS}`", "Set `disableSideloadFlags`.")
        )
    if not skills_folder_lock(settings):
        fix = 'Add `{"source": "skills-dir"}` to `blockedMarketplaces`.'
        ways.append(("by putting it in the skills folder, `~/.claude/skills`", fix))
    if "strictKnownMarketplaces" not in policy:
        ways.append(
            ("from a marketplace of their own, which any folder can be", "Set `strictKnownMarketplaces`.")
        )
    for way, fix in ways:
        yield Finding(
            "medium", f"Despite `{limit}`, users can load any mod {way}.", settings.place(limit), fix + _OR
        )
