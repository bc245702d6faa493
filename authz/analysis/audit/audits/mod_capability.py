"""A mod runs programs, or uses the network, files, the environment or the model.

Permission rules do not apply to it: `Read(.env)` does not stop `$.fs.read(".env")`. Medium for a user's mod
if a deny rule seems to forbid the same and lastword does not enforce, else low; info for the organization's.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding, Related, Severity
from authz.analysis.audit.mods.mod_set import ModSet
from chain.mods.source.summary import Use
from chain.plugins import Placement
from chain.rule_syntax import parse_rule

#: What a mod can do with the `$` calls that start so, and the tools whose rules seem to forbid the same.
_REACH: dict[tuple[str, ...], tuple[str, tuple[str, ...]]] = {
    ("process.",): ("run programs", ("Bash", "PowerShell", "Read", "Edit", "WebFetch")),
    ("http.",): ("use the network", ("WebFetch", "WebSearch")),
    ("fs.write", "fs.remove", "fs.rename", "fs.copy"): ("change files", ("Edit",)),
    ("fs.read", "fs.list", "fs.ancestors"): ("read files", ("Read",)),
    ("env.set",): ("set environment variables", ()),
    ("env.get",): ("read environment variables", ()),
    ("model.",): ("call the model", ()),
}
_FIX = "Review the mod. `allowManagedModsOnly` keeps such mods out, and a lastword policy can limit them."


def audit(context: Context) -> Iterator[Finding]:
    mod_set = context.shared(ModSet)
    denied = {parse_rule(rule.text).tool for rule in context.settings.rules if rule.decision == "deny"}
    for mod in mod_set.mods:
        calls = context.source(mod.plugin).calls
        uses: dict[str, Use] = {}
        undercuts = False
        for prefixes, (reach, tools) in _REACH.items():
            if use := next((use for use in calls if use.name.startswith(prefixes)), None):
                uses[reach] = use
                undercuts |= not denied.isdisjoint(tools)
        if uses:
            first, *others = uses.values()
            yield Finding(
                _severity(mod_set, mod, undercuts=undercuts),
                f"`{mod.plugin.id}` can {', '.join(uses)}. Permission rules do not cover a mod's own calls.",
                first.place,
                _FIX,
                related=tuple(Related(use.place, f"`$.{use.name}`") for use in others),
            )


def _severity(mod_set: ModSet, mod: Placement, *, undercuts: bool) -> Severity:
    if mod.tier != "user" and mod_set.context.settings.is_managed:
        return "info"
    return "medium" if undercuts and not mod_set.is_under_seat(mod.plugin.id) else "low"
