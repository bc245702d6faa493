"""Traces, failures and reports, as text for people."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from textwrap import indent

from authz.analysis.calls import describe
from authz.analysis.search.fixes import fix_for
from authz.analysis.search.grading import why_a_warning
from authz.analysis.search.results import Failure, Report, name_of, names
from authz.analysis.terminal import COLOURS, counted, json_text, listed, plain, shortened, styled
from chain.mods.stubs import Stub, stubs_for
from chain.plugins import SEC_DEFAULT
from chain.steps import Step
from chain.trace import Link, Trace

_WIDEST = 200
_MOST_EXAMPLES = 6


def trace_lines(trace: Trace) -> Iterator[str]:
    """What each hook did, outermost first, and the outcome."""
    links = [link for link in trace.links if link.mod != SEC_DEFAULT or link.said != link.heard]
    width = max((len(plain(name_of(link.mod))) for link in links), default=0)
    for event, group in groupby(links, key=lambda link: link.event):
        yield event
        for link in group:
            yield f"  {plain(name_of(link.mod)):<{width}}  {_link_text(link)}"
    for guard in trace.unheard:
        yield plain(f"never heard: {name_of(guard.mod)} on {guard.event}")
    for ruling in trace.rulings:
        if ruling.kind != "mode":
            yield plain(f"{ruling.kind} {ruling.name}: {ruling.decision}", _WIDEST)
    for unknown in trace.unknowns:
        yield plain(f"unknown: {unknown}")
    for stub in stubs_for(trace):
        yield plain(f"stub to fill in: {json_text(stub)}")
    yield f"Claude Code {_outcome_text(trace)}"


def failure_lines(failure: Failure, *, is_warning: bool = False) -> Iterator[str]:
    loss, probe = failure.loss, failure.probe
    yield f"{_label(fails=not is_warning)} {styled(loss.kind, 'bold')}: {plain(loss.message, 400)}"
    rows = [
        *(("at", shortened(place)) for place in filter(None, [loss.place])),
        *(("after", text) for text in _steps_text(probe.before)),
        ("call", describe(probe.call)),
        *(("with", setting_text(each)) for each in probe.settings),
        *(("given", _stub_text(stub)) for stub in failure.stubs),
        ("order", " > ".join(names(failure.order)) + " (outermost first)" * (len(failure.order) > 1)),
        ("machine", ", ".join(failure.machines)),
        *(("warning", f"because {why}") for why in filter(None, [is_warning and why_a_warning(failure)])),
    ]
    yield from (f"  {label:<9}{plain(text, _WIDEST)}" for label, text in rows)
    yield from (f"  {'' if at else 'trace':<9}{line}" for at, line in enumerate(trace_lines(loss.trace)))
    yield f"  {'fix':<9}{plain(fix_for(failure))}"


def report_lines(report: Report) -> Iterator[str]:
    for name, place, problem in report.failed_cases:
        yield f"{_label(fails=True)} {styled('case', 'bold')}: {plain(name, 400)}"
        yield from (f"  {'at':<9}{plain(shortened(place), _WIDEST)}", indent(problem or "", "  "), "")
    for failure in report.failures:
        yield from (*failure_lines(failure), "")
    for warning in report.warnings:
        yield from (*failure_lines(warning, is_warning=True), "")
    for gap in report.gaps:
        yield f"{_label(fails=gap.is_at_risk)} {styled(gap.kind, 'bold')}: {plain(gap.message, 400)}"
        yield from (f"  {'at':<9}{plain(shortened(gap.place), _WIDEST)}", "")
    for finding, reason in report.ignored:
        yield from (f"ignored {finding.kind}: {plain(finding.message, 400)}", f"  {plain(reason, 400)}", "")
    for advice in report.advice:
        yield f"{styled('advice', 'cyan')} {advice.kind}: {plain(advice.message, 400)}"
        yield from (f"  {plain(describe(call), _WIDEST)}" for call in advice.calls[:_MOST_EXAMPLES])
        if more := advice.calls[_MOST_EXAMPLES:]:
            yield f"  and {len(more)} more, which --format json lists"
        yield ""
    for unknown in report.unknowns:
        yield from (f"{styled('unknown', 'magenta')} {plain(unknown)}", "")
    yield from (plain(line) for line in coverage_lines(report))
    yield styled(conclusion(report), "bold", COLOURS["pass" if report.passed else "fail"])


def coverage_lines(report: Report) -> Iterator[str]:
    calls, objections, orders, runs, sampled = report.coverage
    beside = f" beside the stock {listed(report.neighbours)}" if report.neighbours else ""
    yield f"Tested {listed(names(report.mods))}{beside}, on the {listed(report.machines)} machines."
    tried = f"{counted(orders, 'order')}; {counted(runs, 'run')}"
    yield f"{counted(calls, 'call')}, {objections:,} objected to; {tried}."
    if report.cases:
        passed = len(report.cases) - len(report.failed_cases)
        yield f"{passed:,} of {counted(len(report.cases), 'case')} passed."
    for guard, total, unreached in report.branches:
        yield f"Objecting branches of {guard}: {total - len(unreached)} of {total} reached."
    if sampled:
        yield f"Not exhaustive: {counted(sampled, 'call')} met only some orders. Raise --max-runs for more."


def conclusion(report: Report) -> str:
    if report.failures:
        return f"Failed: {counted(len(report.failures), 'way')} to lose an objection."
    if report.failed_cases:
        return f"Failed: {counted(len(report.failed_cases), 'case')}."
    if report.unknowns:
        return "Not passed: some outcomes are unknown. Answer what they hang on with --stubs."
    if any(gap.is_at_risk for gap in report.gaps) and report.tested:
        return "Not passed: no call reached code that may lose an objection. Give --calls or --stubs that do."
    if not report.guards and not report.tested:
        return "Nothing was tested: no mod here can deny or ask. Give a guard's folder as well."
    if not report.tested:
        return "Nothing was tested: no call made any guard object. Give --calls that should be stopped."
    is_partial = report.gaps or any(advice.kind == "untested" for advice in report.advice)
    reservations = [
        *[counted(len(report.warnings), "warning")] * bool(report.warnings),
        *[f"{len(report.ignored):,} ignored"] * bool(report.ignored),
        *["some code never reached"] * bool(is_partial),
    ]
    if reservations:
        return f"Passed, with {listed(reservations)}."
    return "Passed: every objection held." if report.coverage.objections else "Passed: it lifts no objection."


def setting_text(setting: Stub) -> str:
    """As the command line would give it."""
    value = setting.value if isinstance(setting.value, str) else json_text(setting.value)
    if setting.when:
        return f"--option {name_of(setting.mod)}.{setting.when['name']}={value}"
    return f"{setting.call} {value}"


def _label(*, fails: bool) -> str:
    return styled("FAIL", "bold", "red") if fails else styled("warning", "yellow")


def _steps_text(steps: Iterable[Step]) -> Iterator[str]:
    for text, same in groupby(map(describe, steps)):
        yield f"{times} times {text}" if (times := len(list(same))) > 1 else text


def _stub_text(stub: Stub) -> str:
    if stub.never:
        return f"$.{stub.call} never settles"
    wanted = (
        part for each in (stub.when or {}).values() for part in (each if isinstance(each, list) else [each])
    )
    about = " ".join(map(str, wanted))
    ending = f"gives {stub.value!r}" if stub.reject is None else "rejects"
    return f"$.{stub.call}({about}) {ending}" if about else f"$.{stub.call} {ending}"


def _link_text(link: Link) -> str:
    said, heard = link.said, link.heard
    if said is None:
        words = [styled("skipped", "red") if link.failure else "passes"]
    elif said == heard:
        words = ["passes"]
    else:
        answers = said.decision == "allow" and link.event in ("tool.call", "tool.run")
        words = [styled("answers" if answers else said.decision, COLOURS[said.decision])]
        words += [f'"{plain(said.reason, _WIDEST)}"'] if said.reason else []
        hearing = f"heard {heard.decision}" if heard else "without next"
        words.append(f"({'after the tool ran' if link.late else hearing})")
    words += [plain(f"(it {link.failure})", _WIDEST)] if link.failure else []
    words += [plain(f"(rewrote it to {link.rewrote})", _WIDEST)] if link.rewrote else []
    return " ".join(words)


def _outcome_text(trace: Trace) -> str:
    if trace.outcome == "asks":
        return "asks the person, and runs it on a yes" if trace.ran else "asks the person"
    endings = {"runs": "runs it", "stops": "stops it", "answered": "takes the mod's answer, and runs nothing"}
    return endings.get(trace.outcome, "may or may not run it")
