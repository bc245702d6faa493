"""A mod can lift the deny or ask of a guard, a rule, or a `PreToolUse` hook that is not managed.

Turning a deny into a prompt counts too. The finding shows a call and an order. High if a denied call then
runs with nobody asked, else medium. If only the source suggests it, the finding is unconfirmed: medium if the
search could not tell, low if it saw no overlap. The search tries up to 16 guards, about 1,200 calls over
all pairs, and 3,000 for tables' entries. What sec-default or a deployed lastword prevents is not reported.

Also medium: `allowModsToOverrideDenyRules` beside managed deny rules, while users may load mods.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding
from authz.analysis.audit.keys.misplaced import SEC_DEFAULT_OPTIONS
from authz.analysis.audit.mods.conflict import findings_of
from authz.analysis.audit.mods.guard_conflicts import guard_conflicts
from authz.analysis.audit.mods.mod_set import OverrideKind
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
    if not settings.waives_deny_rules or context.is_enforced:
        return
    denies = any((rule.scope, rule.decision) == ("managed", "deny") for rule in settings.rules)
    if denies and admits_users_mods(context.machine, settings):
        yield Finding(
            "medium",
            f"With `{WAIVER}`, any mod that a user loads can lift the managed deny rules.",
            settings.place(*SEC_DEFAULT_OPTIONS, WAIVER, scope="managed"),
            "Remove it, or keep users' mods out with `allowManagedModsOnly`.",
        )
