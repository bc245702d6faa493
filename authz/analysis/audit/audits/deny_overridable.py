"""A mod can lift the deny or ask of a guard, a permission rule or a hook.

A mod can approve a call over a guard mod, a deny or ask rule, or a `PreToolUse` hook that is not managed, or
can turn a deny into a prompt. The finding names both sides and shows a call and an order in which the
objection is lost. High if a denied call then runs with nobody asked, else medium. Where the source allows it
and the search found no such call, the finding is unconfirmed: medium if the search could not tell, and low if
it saw no overlap. Up to 16 guards are tried, with about 1,200 calls over all pairs; further conflicts are
read from the source alone. What sec-default holds is not reported. Have the approver call `next` first and
hand on objections, or deploy lastword.

Also medium: `allowModsToOverrideDenyRules` beside managed deny rules, while users may load mods.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding
from authz.analysis.audit.keys.misplaced import SEC_DEFAULT_OPTIONS
from authz.analysis.audit.mods.conflict import findings_of
from authz.analysis.audit.mods.guard_conflicts import guard_conflicts
from authz.analysis.audit.mods.mod_set import ModSet, OverrideKind
from authz.analysis.audit.mods.settings_conflicts import settings_conflicts
from chain.plugins.loader import admits_users_mods
from chain.settings.documents import WAIVER

_WORDING: dict[OverrideKind, tuple[str, str]] = {
    "approves": (
        "`{mod}` {can} approve a call over {objections}.",
        "Have `{mod}` call `next` first and hand on any deny, and any ask that a rule, hook or mod made. "
        "Or run `lastword deploy`, under which deny wins in any order.",
    ),
    "asks": (
        "`{mod}` {can} put a prompt in the place of {objections}, and a yes then runs the call.",
        "Have `{mod}` call `next` first and hand on a deny, or run `lastword deploy`.",
    ),
}


def audit(context: Context) -> Iterator[Finding]:
    conflicts = (*context.shared(guard_conflicts), *context.shared(settings_conflicts))
    yield from findings_of(conflicts, _WORDING)
    yield from _waiver(context)


def _waiver(context: Context) -> Iterator[Finding]:
    """Reports a policy that lets any mod that a user may install override its deny rules."""
    settings = context.settings
    if not settings.waives_deny_rules or context.shared(ModSet).deployment:
        return
    denies = any((rule.scope, rule.decision) == ("managed", "deny") for rule in settings.rules)
    if denies and admits_users_mods(context.machine, settings):
        yield Finding(
            "medium",
            f"With `{WAIVER}`, any mod that a user loads can lift the managed deny rules.",
            settings.place(*SEC_DEFAULT_OPTIONS, WAIVER, scope="managed"),
            "Remove it, or keep users' mods out with `allowManagedModsOnly`.",
        )
