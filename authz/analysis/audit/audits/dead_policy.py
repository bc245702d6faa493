"""A deployed policy can never match, or others cover it.

High for a dead deny, medium for a dead ask, else info.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding, Related


def audit(context: Context) -> Iterator[Finding]:
    if context.deployment and context.deployment.revision:
        yield from context.reused("dead-policy", lambda: list(_findings(context)), mods=False)


def _findings(context: Context) -> Iterator[Finding]:
    from authz.analysis.proofs.policies.redundancy import redundant
    from authz.policy.shipped import is_shipped

    for found in redundant(context.policies):
        policy, message = found.policy, f"The policy `{found.policy.id}` changes nothing: {found.why}."
        if found.covered_by:
            related = tuple(
                Related(each.place, "covers it") for each in found.covered_by[:3] if not is_shipped(each)
            )
            yield Finding(
                "info", message, policy.place, "Remove it, unless its reason is the better one.", related
            )
        else:
            fix = "Correct its conditions. `lastword check COMMAND --why ID` shows which one fails."
            yield Finding("high" if policy.decision == "deny" else "medium", message, policy.place, fix)
