"""A permission rule changes nothing, because other rules match all that it does.

Low for an allow or ask rule under a stricter one, as the allow `Bash(git status)` under the deny
`Bash(git *)`. Info, once a file, within one list.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding, Related
from authz.analysis.proofs.rules.redundancy import Overruled, covered, overruled
from authz.analysis.proofs.rules.rule_set import RuleSet
from authz.analysis.terminal import listed

_MAX_NAMED = 3


def audit(context: Context) -> Iterator[Finding]:
    rules = RuleSet(context.settings.rules, context.machine)
    beaten = {each.rule: each for each in overruled(rules)}
    for found in beaten.values():
        message = (
            f"The {found.rule.decision} rule `{found.rule.text}` never takes effect: {_matched_by(found)}."
        )
        yield Finding(
            "low", message, found.rule.place, "Remove it, or narrow the stricter rule.", _related(found)
        )
    # A list often has dozens of these, and one finding says enough.
    by_file: dict[str, list[Overruled]] = {}
    for found in covered(rules):
        if found.rule not in beaten:
            by_file.setdefault(found.rule.document.file, []).append(found)
    for *others, first in by_file.values():
        more = f" The same goes for {len(others):,} more in this file." if others else ""
        message = (
            f"The {first.rule.decision} rule `{first.rule.text}` adds nothing: {_matched_by(first)}.{more}"
        )
        related = tuple(Related(each.rule.place, f"covered by `{each.by[0].text}`") for each in others[::-1])
        yield Finding("info", message, first.rule.place, "Remove it.", (*_related(first), *related))


def _matched_by(found: Overruled) -> str:
    names = [f"the {rule.decision} rule `{rule.text}`" for rule in found.by[:_MAX_NAMED]]
    return f"all that it matches is matched by {listed(names + ['others'] * (len(found.by) > _MAX_NAMED))}"


def _related(found: Overruled) -> tuple[Related, ...]:
    return tuple(Related(rule.place, f"the {rule.decision} rule") for rule in found.by[:_MAX_NAMED])
