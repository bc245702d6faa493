"""Ignores: findings that someone has accepted, each for a stated reason."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from authz.analysis.audit.finding import Finding
from authz.analysis.audit.registry import all_audits
from chain.errors import InputError, Place


class Ignore(NamedTuple):
    """Covers an audit's findings: all, or those in files that fit `file` whose message has `containing`."""

    id: str
    reason: str
    file: str = "*"
    containing: str = ""

    def covers(self, finding: Finding) -> bool:
        file = finding.place.file if finding.place else ""
        in_file = fnmatchcase(file, self.file) or fnmatchcase(file.replace("\\", "/"), f"*/{self.file}")
        return finding.id == self.id and in_file and self.containing in finding.message


class Ignored(NamedTuple):
    finding: Finding
    reason: str


def checked(ignore: Ignore, place: Place | None = None) -> Ignore:
    """`ignore`, if it names an audit and gives a reason."""
    ids = [audit.id for audit in all_audits()]
    if ignore.id not in ids:
        raise InputError(
            f"there is no audit `{ignore.id}`", hint=f"The audits are {', '.join(ids)}.", place=place
        )
    if not ignore.reason.strip():
        hint = f"Say why it is acceptable, as in --ignore '{ignore.id}=the reason'."
        raise InputError(f"`{ignore.id}` is ignored without a reason", hint=hint, place=place)
    return ignore


def apply_ignores(
    findings: Iterable[Finding], ignores: Sequence[Ignore]
) -> tuple[tuple[Finding, ...], tuple[Ignored, ...]]:
    """Split findings into those that remain and those that are ignored."""
    standing, ignored = [], []
    for finding in findings:
        if ignore := next((ignore for ignore in ignores if ignore.covers(finding)), None):
            ignored.append(Ignored(finding, ignore.reason))
        else:
            standing.append(finding)
    return tuple(standing), tuple(ignored)
