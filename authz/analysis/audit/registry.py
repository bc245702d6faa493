"""Finds the audits and runs them."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from authz.analysis.audit import audits
from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding

#: For each audit. Nobody reads more, and a generated file could yield a million.
MAX_FINDINGS = 1000


class Audit(NamedTuple):
    id: str
    summary: str
    run: Callable[[Context], Iterable[Finding]]


@cache
def all_audits() -> tuple[Audit, ...]:
    """Every module in `audits`, in the order of their ids."""
    found = []
    for name in sorted(module.name for module in pkgutil.iter_modules(audits.__path__)):
        module = importlib.import_module(f"{audits.__name__}.{name}")
        found.append(Audit(name.replace("_", "-"), (module.__doc__ or "").partition("\n")[0], module.audit))
    return tuple(found)


def run_audits(context: Context, *ids: str) -> list[Finding]:
    """The findings of these audits, or of all, most severe first. An audit that fails raises."""
    chosen = (audit for audit in all_audits() if not ids or audit.id in ids)
    findings = (_with_id(finding, audit) for audit in chosen for finding in _capped(audit.run(context)))
    distinct = {(finding.id, finding.message, finding.place): finding for finding in findings}
    return sorted(distinct.values(), key=_rank)


def _capped(findings: Iterable[Finding]) -> Iterator[Finding]:
    for count, finding in enumerate(findings):
        if count == MAX_FINDINGS:
            message = f"This audit stopped after {MAX_FINDINGS:,} findings. The rest may be more severe."
            yield Finding("high", message, finding.place, "Fix those that are shown, and audit again.")
            return
        yield finding


def _with_id(finding: Finding, audit: Audit) -> Finding:
    # Only JSON can be edited in place: not a property list, nor the registry.
    is_editable = all(edit.document.json and edit.document.host_path for edit in finding.edits)
    return finding._replace(id=audit.id, edits=finding.edits if is_editable else ())


def _rank(finding: Finding) -> tuple[int, str, int, int]:
    file, line, column = finding.place or ("", 0, 0)
    return finding.rank, file, line or 0, column or 0
