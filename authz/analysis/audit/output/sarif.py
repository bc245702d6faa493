"""SARIF 2.1.0, for code scanning."""

import os
from pathlib import Path
from urllib.parse import quote

from authz.analysis.audit.finding import Finding
from authz.analysis.audit.output.wording import example_of
from authz.analysis.audit.registry import all_audits
from authz.analysis.audit.report import Report
from authz.analysis.terminal import json_text
from authz.version import __version__
from chain.errors import Place
from chain.trace import Json

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"high": "error", "medium": "warning", "low": "note", "info": "note"}


def render(report: Report) -> str:
    rules = [{"id": audit.id, "shortDescription": {"text": audit.summary}} for audit in all_audits()]
    # GitHub takes no notice of `suppressions`, and would raise an alert for an ignored finding.
    results = [_result(report, finding) for finding in report.findings]
    driver = {"name": "lastword", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return json_text({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _result(report: Report, finding: Finding) -> dict[str, Json]:
    shown = f" Shown by: {example_of(finding.example)}." if finding.example else ""
    unconfirmed = "" if finding.confirmed else "Unconfirmed: "
    return {
        "ruleId": finding.id,
        "level": _LEVELS[finding.severity],
        "message": _message(f"{unconfirmed}{finding.message}{shown} Fix: {finding.fix}"),
        "locations": [_location(report, finding.place)] if finding.place else [],
        "relatedLocations": [
            {"id": number, **_location(report, place), "message": _message(label)}
            for number, (place, label) in enumerate(finding.related, 1)
        ],
        "properties": {"severity": finding.severity, "confirmed": finding.confirmed},
    }


def _message(text: str) -> dict[str, str]:
    # Viewers read `[text](target)` as a link even in plain text.
    return {"text": text.replace("](", "] (")}


def _location(report: Report, place: Place) -> dict[str, Json]:
    physical: dict[str, Json] = {
        "artifactLocation": {"uri": _uri(report.host_paths.get(place.file), place.file)}
    }
    if place.line:
        physical["region"] = {"startLine": place.line, "startColumn": place.column or 1}
    return {"physicalLocation": physical}


def _uri(host_path: Path | None, file: str) -> str:
    """Relative to the current folder where it can be, which is how code scanning finds a file."""
    if host_path is None:
        return quote(file.replace("\\", "/"), errors="replace")
    path = Path(os.path.abspath(host_path))
    if path.is_relative_to(Path.cwd()):
        return quote(os.fsencode(path.relative_to(Path.cwd()).as_posix()))
    return path.as_uri()
