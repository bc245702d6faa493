"""Everything that an output format shows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from authz.analysis.audit.context import Context
from authz.analysis.audit.deployment import Deployment
from authz.analysis.audit.excerpt import Excerpt, excerpts_at
from authz.analysis.audit.finding import SEVERITIES, Finding, Severity
from authz.analysis.audit.ignores import Ignore, Ignored, apply_ignores
from authz.analysis.audit.registry import run_audits
from authz.secrets import masked
from chain.errors import Place
from chain.permissions.modes import starting_mode
from chain.plugins import Excluded
from chain.trace import Tier
from chain.versions import NEWEST, Version


class ChainEntry(NamedTuple):
    id: str
    tier: Tier
    why: str


class Report(NamedTuple):
    #: Most severe first.
    findings: tuple[Finding, ...]
    ignored: tuple[Ignored, ...] = ()
    #: What was audited, as a phrase, and why Claude Code does not start if it does not.
    subject: str = ""
    refusal: str | None = None
    chain: tuple[ChainEntry, ...] = ()
    excluded: tuple[Excluded, ...] = ()
    excerpts: Mapping[Place, Excerpt] = MappingProxyType({})
    #: Where each file that a finding names is on this host.
    host_paths: Mapping[str, Path] = MappingProxyType({})
    deployment: Deployment | None = None
    #: The releases of Claude Code that it was audited under.
    releases: tuple[str, ...] = ()
    #: The mode in which Claude Code starts.
    permission_mode: str = ""
    #: For snapshots, when the first and the last were taken, and every machine's name.
    taken: tuple[str, ...] = ()
    machines: tuple[str, ...] = ()
    #: For a fleet: the snapshots that could not be audited.
    damaged: tuple[str, ...] = ()
    #: For a fleet: the report on each group of machines, whose findings this one gathers.
    groups: "tuple[Report, ...]" = ()

    @property
    def counts(self) -> dict[Severity, int]:
        """How many findings there are of each severity, most severe first."""
        counted = Counter(finding.severity for finding in self.findings)
        return {severity: counted[severity] for severity in reversed(SEVERITIES)}


def report_of(
    context: Context, ignores: Sequence[Ignore] = (), found: Sequence[Finding] | None = None
) -> Report:
    """The report on a machine. Every audit is run, unless what they `found` is given."""
    found = run_audits(context) if found is None else found
    findings, ignored = apply_ignores(map(_without_secrets, found), ignores)
    places = {place for f in found for place in (f.place, *(other.place for other in f.related)) if place}
    machine, lineup = context.machine, context.lineup
    return Report(
        findings,
        ignored,
        subject=f"{_subject(context)} under {_release(machine.version)}",
        refusal=lineup.refusal,
        chain=tuple(ChainEntry(name, mod.tier, mod.why) for name, mod in context.loaded.items()),
        excluded=context.excluded,
        excerpts=excerpts_at(context, places),
        host_paths=context.host_paths({place.file for place in places}),
        deployment=context.deployment,
        permission_mode=starting_mode(machine, context.settings),
        releases=(f"{machine.version}{' (assumed)' * machine.version_is_assumed}",),
    )


def _subject(context: Context) -> str:
    machine = context.machine
    if machine.is_empty:
        paths = (*machine.drafts, machine.server_managed)
        return "the settings in " + ", ".join(str(path) for path in paths if path)
    name = f"the machine in {machine.root}" if machine.root else "this machine"
    return f"{name}, which has no settings file and no mod," if context.has_no_config else name


def _release(version: Version) -> str:
    unchecked = f" (newer than {NEWEST}, the last that was checked)"
    return f"Claude Code {version}{unchecked if version > NEWEST else ''}"


def _without_secrets(finding: Finding) -> Finding:
    """Reports go to CI logs and tickets, and a hook's command may carry a token."""
    return finding._replace(
        message=_masked(finding.message),
        fix=_masked(finding.fix),
        overrides=masked(finding.overrides),
        related=tuple(each._replace(label=_masked(each.label)) for each in finding.related),
    )


@lru_cache(maxsize=10_000)
def _masked(text: str) -> str:
    """A fleet's reports share most of their sentences."""
    return masked(text)
