"""A mod can lift the deny or ask of a guard, a permission rule or a hook."""

from collections.abc import Iterable

from authz.audit.context import Context
from authz.audit.finding import Finding
from authz.audit.mods.cast import Way
from authz.audit.mods.conflict import findings_of
from authz.audit.mods.over_guards import conflicts_over_guards
from authz.audit.mods.over_settings import conflicts_over_settings

_WORDING: dict[Way, tuple[str, str]] = {
    "approves": (
        "`{mod}` {can} approve a call over {losers}.",
        "Have `{mod}` call `next` first and hand on any deny, and any ask that a rule, hook or mod made. "
        "Or run `lastword deploy`, under which deny wins in any order.",
    ),
    "asks": (
        "`{mod}` {can} put a prompt in the place of {losers}, and a yes then runs the call.",
        "Have `{mod}` call `next` first and hand on a deny, or run `lastword deploy`.",
    ),
}


def audit(context: Context) -> Iterable[Finding]:
    conflicts = (*context.shared(conflicts_over_guards), *context.shared(conflicts_over_settings))
    return findings_of(conflicts, _WORDING)
