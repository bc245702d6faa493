"""Decides which findings fail a run, which are warnings, and which are set aside."""

from collections.abc import Sequence
from typing import Literal, get_args

from authz.analysis.ignore import Ignore
from authz.analysis.search import stock
from authz.analysis.search.results import Failure, Gap, Ignored, Kind, Report
from authz.analysis.search.stubs import is_likely
from chain.mods import timing

Level = Literal["failure", "warning"]
#: What an ignore can name.
KINDS = (*get_args(Kind), "unreached")


def why_a_warning(failure: Failure) -> str | None:
    """None for a fault in the mod's own code, or between mods that the author named."""
    for plugin in (mod.plugin for mod in failure.order):
        if plugin.marketplace == stock.MARKETPLACE:
            return f"it needs a mod that you did not name: {plugin.name} is a stand-in that lastword added"
    if (fault := failure.probe.fault) is None:
        return None
    if not is_likely(fault):
        return f"`$.{fault.call}` is not known to go wrong like this"
    failed = failure.failed_hooks
    if any(link.caught for link in failed):
        return "its own `.catch` chooses this"
    if any(timing.waited_too_long(timing.WAITING_MS) in str(link.failure) for link in failed):
        return "the call first hangs for as long as Claude Code waits"
    return None


def graded(report: Report, fail_on: Level = "failure", ignores: Sequence[Ignore] = ()) -> Report:
    """The report with only what fails the run under `failures`."""
    ignored = list(report.ignored)

    def stands(finding: Failure | Gap) -> bool:
        fitting = [each for each in ignores if each.fits(finding.kind, finding.place, finding.message)]
        ignored.extend(Ignored(finding, each.reason) for each in fitting[:1])
        return not fitting

    losses = list(filter(stands, report.losses))
    is_strict = fail_on == "warning"
    return report._replace(
        failures=tuple(each for each in losses if is_strict or not why_a_warning(each)),
        warnings=tuple(each for each in losses if not is_strict and why_a_warning(each)),
        gaps=tuple(
            gap._replace(is_at_risk=gap.is_at_risk or is_strict) for gap in filter(stands, report.gaps)
        ),
        ignored=tuple(ignored),
    )
