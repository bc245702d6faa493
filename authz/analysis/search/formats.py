"""A report for programs: JSON and JUnit XML."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from authz.analysis.calls import call_json, step_json
from authz.analysis.search.fixes import fix_for
from authz.analysis.search.grading import why_a_warning
from authz.analysis.search.rendering import conclusion, coverage_lines, failure_lines, setting_text
from authz.analysis.search.results import Failure, Gap, Report, name_of, names
from authz.analysis.terminal import plain
from chain.mods.stubs import stub_json
from chain.trace import Json

_NOT_IN_XML = re.compile(r"\x1b\[[\d;]*m|[\ufffe\uffff]")


def as_json(report: Report) -> dict[str, Json]:
    return {
        "passed": report.passed,
        "tested": report.tested,
        "exhaustive": not report.coverage.sampled,
        "summary": conclusion(report),
        "failures": [_failure(failure) for failure in report.failures],
        "warnings": [{**_failure(each), "because": why_a_warning(each)} for each in report.warnings],
        "unreached": [{**_finding(gap), "mod": gap.mod, "fails": gap.is_at_risk} for gap in report.gaps],
        "ignored": [{**_finding(finding), "reason": reason} for finding, reason in report.ignored],
        "branches": [
            {"guard": guard, "total": total, "unreached": [{"file": at.file, "line": at.line} for at in left]}
            for guard, total, left in report.branches
        ],
        "advice": [
            {**advice._asdict(), "calls": [call_json(call) for call in advice.calls]}
            for advice in report.advice
        ],
        "cases": [
            {"name": name, "file": place.file, "line": place.line, "passed": not failure, "failure": failure}
            for name, place, failure in report.cases
        ],
        "unknowns": list(report.unknowns),
        "mods": names(report.mods),
        "neighbours": list(report.neighbours),
        "machines": list(report.machines),
        "coverage": report.coverage._asdict(),
    }


def as_junit(report: Report) -> str:
    """A test case for each failure and each case, and one for the whole run if there is no failure."""
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="lastword")

    def add(group: str, name: str, kind: str | None, message: str, lines: Iterable[str]) -> None:
        case = SubElement(suite, "testcase", classname=plain(group), name=plain(name))
        if kind:
            SubElement(case, "failure", type=kind, message=plain(message)).text = "\n".join(lines)

    for each in report.failures:
        add(
            each.guard.plugin.name,
            f"{each.kind}: {each.message}",
            each.kind,
            each.message,
            failure_lines(each),
        )
    for name, place, problem in report.cases:
        lines = (problem or "").split("\n")
        add(place.file, name, problem and "case", lines[0], lines)
    report = report._replace(cases=())
    if not report.failures:
        summary = conclusion(report)
        name = (
            "nothing fails the run"
            if report.passed and not summary.endswith("held.")
            else "every objection holds"
        )
        kind = "unknown" if report.unknowns else "unreached" if report.tested else "nothing-tested"
        causes = (*report.unknowns, *(f"{gap.place}: {gap.message}" for gap in report.gaps if gap.is_at_risk))
        add("+".join(names(report.mods)), name, None if report.passed else kind, summary, map(plain, causes))
    counts = {"tests": str(len(suite)), "failures": str(len(suite.findall("*/failure"))), "errors": "0"}
    suites.attrib |= counts
    suite.attrib |= counts
    warnings: list[Failure | Gap] = [*report.warnings, *report.gaps]
    notes = (
        *coverage_lines(report),
        *(f"warning {each.kind}: {each.place}: {each.message}" for each in warnings),
        *(f"{advice.kind}: {advice.message}" for advice in report.advice),
    )
    SubElement(suite, "system-out").text = "\n".join(map(plain, notes))
    indent(suites)
    text = _NOT_IN_XML.sub("", tostring(suites, encoding="unicode"))
    return text.encode("ascii", "xmlcharrefreplace").decode()


def _finding(finding: Failure | Gap) -> dict[str, Json]:
    place = finding.place
    where = {"file": place and place.file, "line": place and place.line}
    return {"kind": finding.kind, "message": finding.message, **where}


def _failure(failure: Failure) -> dict[str, Json]:
    loss = failure.loss
    return {
        **_finding(failure),
        "order": names(failure.order),
        "call": step_json(failure.call),
        "guard": failure.guard.plugin.name,
        "by": loss.by and name_of(loss.by),
        "event": loss.event,
        "machines": list(failure.machines),
        "claude": loss.trace.outcome,
        "before": list(map(step_json, failure.probe.before)),
        "with": list(map(setting_text, failure.probe.settings)),
        "stubs": list(map(stub_json, failure.stubs)),
        "found_with": call_json(failure.found_with),
        "holding_order": failure.holding_order and names(failure.holding_order),
        "fix": fix_for(failure),
    }
