"""Decides whether a change loosens anything: by proof where there can be one, and else by search."""

from collections.abc import Iterable, Iterator
from itertools import chain

from authz.agents import CLAUDE
from authz.analysis.audit.context import Context
from authz.analysis.audit.rule_calls import calls_for
from authz.analysis.diff.changes import changes_between
from authz.analysis.diff.deployment_changes import deployment_changes
from authz.analysis.diff.policy_changes import policy_changes, policy_findings
from authz.analysis.diff.results import Change, Comparison, Loosening, Undecided
from authz.analysis.diff.sides import Side
from authz.analysis.diff.unread import unread_changes
from authz.analysis.proofs.rules.comparison import gaps_between
from authz.analysis.terminal import listed
from authz.policy import Policies
from chain.settings.documents import Rule
from chain.trace import Call

#: Set by `deploy`, so that the first managed file does not drop a host's policy.
_SET_BY_DEPLOY = "parentSettingsBehavior"
_NO_DIRECTION = "Whether that loosens is not known."
_NOT_PROVED = {
    "mod": "A mod's code is searched, and cannot be proved.",
    "hook": "What a hook does is not known.",
}


def compare(old: Side, new: Side, boundary: Policies | None = None) -> Comparison:
    """With a `boundary`, the new policies must also hold all that it does. Raises InputError."""
    own = list(changes_between(old.context, new.context))
    if old.deployment.state == "absent" != new.deployment.state:
        own = [
            each._replace(direction="neutral")
            if each.subject == _SET_BY_DEPLOY and each.message.endswith("is new.")
            else each
            for each in own
        ]
    found: list[Change | Loosening | Undecided] = [
        *deployment_changes(old, new),
        *own,
        *unread_changes(old, new),
    ]
    found += policy_changes(old.policies, new.policies)
    searched: list[str] = []
    found += _of_claude_code(old, new, own, searched)
    found += policy_findings(old.policies, new.policies, old, new)
    found += _of_other_agents(old, new)
    found += _of_boundary(boundary, new) if boundary else ()
    changes = [each for each in found if isinstance(each, Change)]
    unknown = (
        Undecided(
            each.subject,
            f"{each.message} {_NOT_PROVED.get(each.kind.partition('-')[0], _NO_DIRECTION)}",
        )
        for each in changes
        if each.direction == "unknown"
    )
    return Comparison(
        changes,
        [each for each in found if isinstance(each, Loosening)],
        [*(each for each in found if isinstance(each, Undecided)), *unknown],
        searched,
    )


def _of_other_agents(old: Side, new: Side) -> Iterator[Loosening | Undecided]:
    """The proof for Claude Code holds for every agent that has the baseline where Claude Code does."""
    for was in old.deployment.others:
        now, usual = new.served.get(was.agent), (old.deployment.baseline, new.deployment.baseline)
        if now and was.state == now.state == "enforcing" and (was.baseline, now.baseline) != usual:
            yield from policy_findings(old.policies_for(was), new.policies_for(now), old, new, was.agent)


def _of_boundary(boundary: Policies, side: Side) -> Iterator[Loosening | Undecided]:
    for served in side.served.values():
        if served.state not in ("enforcing", "absent"):
            yield Undecided(
                "boundary", f"No boundary holds while lastword does not enforce for `{served.agent}`."
            )
        elif served.agent == CLAUDE:
            yield from policy_findings(boundary, side.policies, None, side)
        elif served.baseline != side.deployment.baseline:
            yield from policy_findings(boundary, side.policies_for(served), None, side, served.agent)


def _of_claude_code(
    old: Side, new: Side, changes: list[Change], searched: list[str]
) -> Iterator[Loosening | Undecided]:
    before, after = old.context, new.context
    gaps = list(gaps_between(after.machine, before.settings, after.settings))
    mods = list(dict.fromkeys(mod.plugin.id for side in (before, after) for mod in side.mods))
    widely = any(
        each.direction in ("looser", "unknown") or (mods and each.kind != "setting") for each in changes
    )
    if not (gaps or widely):
        return
    from authz.analysis.diff.loosenings import loosenings_between

    suspects: list[Iterable[Call]] = [chain(calls_for(gap.rule, after.machine), gap.calls) for gap in gaps]
    # A mod hears what the rules say, and could answer a stricter verdict with a looser one.
    suspects += [calls_for(rule, after.machine) for rule in _changed_rules(before, after)] if mods else []
    loosenings, shown = loosenings_between(old, new, suspects, widely=widely)
    yield from loosenings
    for rule, why, _ in (gap for index, gap in enumerate(gaps) if index not in shown):
        yield Undecided(rule.text, f"The {rule.scope} {rule.decision} rule `{rule.text}`: {why}.")
    if widely and mods:
        searched.append(
            f"The code of {listed([f'`{mod}`' for mod in mods])} ran on calls made from its source,"
            " from the rules and from the audit's search for overridden guards."
        )
    if widely:
        searched.append(
            "Common calls and those of the rules were tried on both sides, also in `bypassPermissions` mode,"
            " with every tool allowed, and beside a mod that approves everything."
        )


def _changed_rules(old: Context, new: Context) -> list[Rule]:
    before, after = ({rule[:3]: rule for rule in side.settings.rules} for side in (old, new))
    return [rule for key, rule in {**before, **after}.items() if (key in before) != (key in after)]
