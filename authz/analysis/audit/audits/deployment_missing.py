"""lastword is not deployed.

High with `--expect`, medium in a fleet where other machines have it, else no finding.
"""

from collections.abc import Iterator

from authz.analysis.audit.context import Context
from authz.analysis.audit.deployment import Deployment, Expected
from authz.analysis.audit.finding import Finding
from authz.analysis.terminal import counted

_FIX = "Run `lastword deploy --apply` there, or install the bundle."


def audit(context: Context) -> Iterator[Finding]:
    return compare(context.deployment, context.expected)


def compare(deployment: Deployment | None, expected: Expected) -> Iterator[Finding]:
    if deployment is None or deployment.state != "absent":
        return
    absent = f"lastword is not deployed{' for Claude Code' * bool(deployment.other_agents)}"
    if expected.revisions:
        yield Finding("high", f"{absent}, so the expected policies judge no call.", None, _FIX)
    elif others := sum(count for _, count in expected.in_fleet):
        message = f"{absent} here, and is on {counted(others, 'other machine')}."
        yield Finding("medium", message, None, _FIX)
