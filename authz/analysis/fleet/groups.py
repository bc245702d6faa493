"""Audits a folder of snapshots, and groups the machines that have the same chain and findings."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from authz.analysis.audit.audits import deployment_missing, deployment_outdated
from authz.analysis.audit.deployment import Deployment, Expected
from authz.analysis.audit.finding import Finding
from authz.analysis.audit.ignores import Ignore, apply_ignores
from authz.analysis.audit.registry import all_audits, run_audits
from authz.analysis.audit.report import Report, report_of
from authz.analysis.fleet.format import Content, Snapshot, read_snapshot
from authz.analysis.fleet.member import FleetContext, Shared
from authz.analysis.fleet.restore import CodeStore
from authz.analysis.fleet.reuse import Results
from chain.errors import NO_ROOM, InputError
from chain.mods.host import Host
from chain.permissions.modes import starting_mode
from chain.settings.managed import holds_policy

#: The audits that are run only once every machine is known.
_COMPARISONS = {
    "deployment-missing": deployment_missing.compare,
    "deployment-outdated": deployment_outdated.compare,
}
_SYSTEM_FOLDERS = ("etc/claude-code", "Library/Application Support", "Program Files")


class Member(NamedTuple):
    """What differs between the snapshots of one group."""

    name: str
    host: str | None
    taken: str
    lastword_version: str | None
    claude_code: str
    permission_mode: str
    full_revision: str | None


class Group(NamedTuple):
    """Machines that audit alike. The report's places are those of the first."""

    members: list[Member]
    report: Report
    deployment: Deployment

    @property
    def machines(self) -> list[str]:
        return [member.name for member in self.members]


class Fleet(NamedTuple):
    #: The largest first.
    groups: list[Group]
    #: The snapshots that could not be audited.
    damaged: list[InputError]


def snapshots_in(path: Path) -> list[Path]:
    """The snapshot at `path`, or every `.json` file under it."""
    if path.is_file():
        return [path]
    if holds_policy(path) or any((path / folder).is_dir() for folder in _SYSTEM_FOLDERS):
        hint = "Give a machine's copy with --root, and a folder of managed settings with --managed."
        raise InputError(f"`{path}` is not a folder of snapshots", hint=hint)
    # macOS puts a `._` file beside each that it copies to a share or an archive.
    found = sorted(f for f in path.rglob("*.[jJ][sS][oO][nN]") if f.is_file() and not f.name.startswith("._"))
    if not found:
        problem = "holds no `.json` file" if path.is_dir() else "does not exist"
        raise InputError(f"`{path}` {problem}", hint="Give a folder of files made by `lastword snapshot`.")
    return found


def audit_fleet(
    paths: Iterable[Path], ignores: Sequence[Ignore] = (), revisions: tuple[str, ...] = ()
) -> Fleet:
    """Audit each distinct machine once. A damaged snapshot is listed, and stops nothing."""
    groups: dict[Hashable, Group] = {}
    by_digest: dict[Hashable, tuple[Group, str]] = {}
    own_audits = [audit.id for audit in all_audits() if audit.id not in _COMPARISONS]
    damaged = []
    store = CodeStore()
    with store, Host() as host:
        shared = Shared(host, Results())
        for path in paths:
            try:
                snapshot = read_snapshot(path)
                if (digest := (_digest(snapshot.machine), snapshot.deployment)) not in by_digest:
                    with FleetContext(store.machine(snapshot.machine), snapshot, shared) as context:
                        found = run_audits(context, *own_audits)
                        key = _group_key(context, apply_ignores(found, ignores)[0], revisions)
                        if key not in groups:
                            groups[key] = Group([], report_of(context, ignores, found), context.deployment)
                    by_digest[digest] = groups[key], starting_mode(context.machine, context.settings)
                group, mode = by_digest[digest]
                group.members.append(_member(snapshot, mode))
            except InputError as error:
                is_named = str(path) in str(error)
                damaged.append(error if is_named else InputError(f"{path}: {error}", hint=error.hint))
            except OSError as error:
                if error.errno in NO_ROOM:  # A fault of this host, and not of the snapshot.
                    raise
                damaged.append(
                    InputError(f"{path}: {error.strerror}", hint="Check the file, or take it again.")
                )
    counts: Counter[str | None] = Counter()
    for group in groups.values():
        if group.deployment.state != "absent":
            counts[deployment_outdated.comparable_revision(group.deployment)] += len(group.members)
    expected = Expected(revisions, tuple(counts.items()))
    compared = (_compared(group, expected, ignores) for group in groups.values())
    return Fleet(sorted(compared, key=lambda group: -len(group.members)), damaged)


def _member(snapshot: Snapshot, mode: str) -> Member:
    machine, revision = snapshot.machine, snapshot.deployment.full_revision if snapshot.deployment else None
    release = machine.version + " (assumed)" * machine.version_is_assumed
    return Member(
        snapshot.name, snapshot.host, snapshot.taken, snapshot.lastword_version, release, mode, revision
    )


def _compared(group: Group, expected: Expected, ignores: Sequence[Ignore]) -> Group:
    found = (
        finding._replace(id=audit)
        for audit, compare in _COMPARISONS.items()
        for finding in compare(group.deployment, expected)
    )
    report, (standing, ignored) = group.report, apply_ignores(found, ignores)
    findings = sorted((*standing, *report.findings), key=lambda each: each.rank)
    return group._replace(
        report=report._replace(findings=tuple(findings), ignored=(*ignored, *report.ignored))
    )


def _digest(content: Content) -> bytes:
    return hashlib.sha256(content.model_dump_json().encode()).digest()


def _group_key(context: FleetContext, found: Iterable[Finding], revisions: tuple[str, ...]) -> Hashable:
    """Lines and columns do not count, so that a reformatted file makes no new group."""
    deployment = context.deployment
    return (
        tuple((name, mod.tier) for name, mod in context.loaded.items()),
        context.lineup.refusal is None,
        frozenset((each.id, each.severity, each.message) for each in found),
        (deployment.state, deployment.mode, deployment.revision, deployment.version),
        deployment.other_agents,
        {deployment.revision, deployment.full_revision}.isdisjoint(revisions),
    )
