"""Other policies are deployed than expected, or an older lastword.

High if `--expect` does not name the revision. Without that option, medium and unconfirmed if another revision
is at least as common in the fleet. Low for a lastword older than this one.
"""

import re
from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.deployment import Deployment, Expected
from authz.analysis.audit.finding import Finding
from authz.analysis.terminal import counted
from authz.version import __version__

_FIX = "Deploy the current policies there."


def audit(context: Context) -> Iterator[Finding]:
    return compare(context.deployment, context.expected)


def compare(deployment: Deployment | None, expected: Expected) -> Iterator[Finding]:
    if deployment and deployment.version and _numbers(deployment.version) < _numbers(__version__):
        message = f"lastword {deployment.version} is deployed, with its baseline, and this is {__version__}."
        yield Finding("low", message, None, "Run `lastword deploy --apply` again, or install a new bundle.")
    # The revision of policies that do not load says nothing about which were deployed.
    if deployment is None or (revision := comparable_revision(deployment)) is None:
        return
    if expected.revisions:
        if {revision, deployment.full_revision}.isdisjoint(expected.revisions):
            wanted = " or ".join(f"`{each}`" for each in expected.revisions)
            yield Finding(
                "high", f"The policies are at revision `{revision}`, and not at {wanted}.", None, _FIX
            )
        return
    counts = dict(expected.in_fleet)
    others = [(count, other) for other, count in counts.items() if other not in (None, revision)]
    if others and (most := max(others))[0] >= counts[revision]:
        yield Finding(
            "medium",
            f"The policies are at revision `{revision}` here, and at `{most[1]}` on "
            f"{counted(most[0], 'other machine')}. A revision is a digest, and does not show which is newer.",
            None,
            f"{_FIX} Name the right revisions with `--expect`.",
            confirmed=False,
        )


def comparable_revision(deployment: Deployment) -> str | None:
    layers = {"managed", *(policy.layer for policy in deployment.policies)}
    return None if any(fault.part in layers for fault in deployment.faults) else deployment.revision


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]
