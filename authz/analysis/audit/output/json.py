"""The stable format for programs. It may gain fields."""

from authz.analysis.audit.deployment import Deployment
from authz.analysis.audit.finding import Finding
from authz.analysis.audit.report import Report
from authz.analysis.calls import call_json
from authz.analysis.terminal import json_text
from chain.errors import Place
from chain.trace import Json


def render(report: Report) -> str:
    return json_text(report_json(report))


def report_json(report: Report) -> dict[str, Json]:
    return {
        "findings": [finding_json(finding) for finding in report.findings],
        "ignored": [{**finding_json(finding), "reason": reason} for finding, reason in report.ignored],
        "starts": report.refusal is None,
        "refusal": report.refusal,
        "deployment": report.deployment and deployment_json(report.deployment),
        "mods": [mod._asdict() for mod in report.chain],
        "excluded": [{"id": mod.id, "reason": mod.reason} for mod in report.excluded],
    }


def deployment_json(deployment: Deployment) -> dict[str, Json]:
    return {
        "state": deployment.state,
        "mode": deployment.mode,
        "version": deployment.version,
        "revision": deployment.revision,
        "other_agents": dict(deployment.other_agents),
        "policies": [policy._asdict() for policy in deployment.policies],
    }


def finding_json(finding: Finding) -> dict[str, Json]:
    example = finding.example
    return {
        "id": finding.id,
        "severity": finding.severity,
        "message": finding.message,
        **_place(finding.place),
        "fix": finding.fix,
        "fixable": bool(finding.edits),
        "confirmed": finding.confirmed,
        "call": call_json(example.call) if example else None,
        "order": list(example.order) if example else [],
        "related": [{**_place(place), "label": label} for place, label in finding.related],
        "overrides": [override._asdict() for override in finding.overrides],
    }


def _place(place: Place | None) -> dict[str, Json]:
    return place._asdict() if place else dict.fromkeys(Place._fields)
