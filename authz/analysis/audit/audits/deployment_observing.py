"""lastword was deployed with `--observe`, and stops nothing.

Medium. Ignore it while the trial lasts.
"""

from collections.abc import Iterator

from authz.agents.config import SEAT_ID
from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding

_FIX = "Deploy it again without `--observe`, or ignore this finding while the trial lasts."


def audit(context: Context) -> Iterator[Finding]:
    for name, state in context.deployment.other_agents if context.deployment else ():
        if state == "observing":
            yield Finding("medium", f"lastword only observes {name} here, and stops nothing.", None, _FIX)
    if context.deployment and context.deployment.mode == "observe":
        yield Finding(
            "medium",
            "lastword only observes here: it logs its verdicts, and stops nothing.",
            context.settings.place("enabledPlugins", SEAT_ID),
            _FIX,
        )
