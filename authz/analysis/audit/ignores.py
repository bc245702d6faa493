"""Ignores: findings that someone has accepted, each for a stated reason."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from authz.analysis.audit.finding import Finding
from authz.analysis.audit.registry import all_audits
from authz.analysis.ignore import Ignore
from chain.errors import InputError, Place

__all__ = ["Ignore", "Ignored", "apply_ignores", "checked"]


class Ignored(NamedTuple):
    finding: Finding
    reason: str


def checked(ignore: Ignore, place: Place | None = None, kinds: Sequence[str] = ()) -> Ignore:
    """`ignore`, if it gives a reason and names an audit, or else one of `kinds`."""
    noun, ids = ("kind", kinds) if kinds else ("audit", [audit.id for audit in all_audits()])
    if ignore.id not in ids:
        raise InputError(
            f"there is no {noun} `{ignore.id}`", hint=f"The {noun}s are {', '.join(ids)}.", place=place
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
        if ignore := next(
            (each for each in ignores if each.fits(finding.id, finding.place, finding.message)), None
        ):
            ignored.append(Ignored(finding, ignore.reason))
        else:
            standing.append(finding)
    return tuple(standing), tuple(ignored)
