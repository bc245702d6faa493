"""A fleet's audit as text, as JSON, and as one report for the other formats."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from authz.analysis.audit.output import text
from authz.analysis.audit.output.json import finding_json, report_json
from authz.analysis.audit.output.wording import state_name, state_of
from authz.analysis.audit.report import Report
from authz.analysis.fleet.groups import Fleet, Group
from authz.analysis.terminal import counted, plain, styled
from chain.trace import Json

_NAMES_SHOWN = 5


def fleet_lines(fleet: Fleet, *, everything: bool) -> Iterator[str]:
    """Unless `everything` is asked for, a finding is written out only for the first group that has it."""
    first_in: dict[object, int] = {}
    for number, group in enumerate(fleet.groups, 1):
        report = _of_group(group, f"group {number}")
        machines = _named(group.machines, everything=everything)
        yield styled(f"Group {number}: {machines}", "bold") + plain(f", as of {' to '.join(report.taken)}")
        yield f"lastword: {plain(state_of(group.deployment))}"
        yield f"Chain: {plain(' > '.join(mod.id for mod in report.chain)) or 'no mods'}\n"
        repeats = []
        for finding in text.shown(report, everything=everything):
            key = (finding.id, finding.severity, finding.message, finding.place and finding.place.file)
            if (first := first_in.setdefault(key, number)) == number or everything:
                yield from text.finding_lines(report, finding, everything=everything)
            else:
                repeats.append(f"{text.heading(finding)} as in group {first}")
        yield from (*repeats, *text.closing_lines(report, everything=everything), "")
    yield styled(f"{_totals(fleet)}.", "bold")
    if any(group.deployment.state != "absent" for group in fleet.groups):
        yield from _machines_by_state(fleet, everything=everything)


def _machines_by_state(fleet: Fleet, *, everything: bool) -> Iterator[str]:
    by_state: dict[str, list[str]] = defaultdict(list)
    for group in fleet.groups:
        state, findings = state_name(group.deployment), group.report.findings
        is_outdated = any(each.id == "deployment-outdated" and each.reaches("medium") for each in findings)
        by_state[f"{state} other policies" if is_outdated and state == "enforcing" else state] += (
            group.machines
        )
    for state in sorted(by_state, key=lambda state: (state != "enforcing", state)):
        yield f"  {state}: {plain(_named(sorted(by_state[state]), everything=everything))}"


def fleet_json(fleet: Fleet) -> dict[str, Json]:
    findings = [
        {**finding_json(finding), "group": index, "machine_count": len(group.members)}
        for index, group in enumerate(fleet.groups)
        for finding in group.report.findings
    ]
    groups = [
        {
            "machines": group.machines,
            "snapshots": [each._asdict() for each in group.members],
            **report_json(group.report),
        }
        for group in fleet.groups
    ]
    return {"findings": findings, "groups": groups, "damaged": list(map(str, fleet.damaged))}


def merged(fleet: Fleet) -> Report:
    """All groups' findings in one report, each naming its machines."""
    groups = [_of_group(group, _named(group.machines)) for group in fleet.groups]
    findings = [
        finding._replace(message=f"{finding.message} On {group.subject}.")
        for group in groups
        for finding in group.findings
    ]
    findings.sort(key=lambda finding: finding.rank)
    ignored = tuple(each for group in groups for each in group.ignored)
    return Report(
        tuple(findings),
        ignored,
        subject=_totals(fleet),
        releases=tuple(sorted({release for group in groups for release in group.releases})),
        taken=_span(each for group in groups for each in group.taken),
        damaged=tuple(map(str, fleet.damaged)),
        groups=tuple(groups),
    )


def _of_group(group: Group, subject: str) -> Report:
    # `--fix` cannot reach the machines, so it is not offered.
    findings = tuple(finding._replace(edits=()) for finding in group.report.findings)
    return group.report._replace(
        findings=findings,
        subject=subject,
        releases=tuple(sorted({each.claude_code for each in group.members})),
        taken=_span(each.taken for each in group.members),
        machines=tuple(group.machines),
        permission_mode=", ".join(sorted({each.permission_mode for each in group.members})),
    )


def _span(times: Iterable[str]) -> tuple[str, ...]:
    days = sorted({time.partition("T")[0] for time in times})
    return tuple(days[:1] + days[1:][-1:])


def _totals(fleet: Fleet) -> str:
    total = sum(len(group.machines) for group in fleet.groups)
    unread = f"; {len(fleet.damaged)} not audited" if fleet.damaged else ""
    return f"{counted(total, 'machine')} in {counted(len(fleet.groups), 'group')}{unread}"


def _named(machines: Sequence[str], *, everything: bool = False) -> str:
    shown = machines if everything else machines[:_NAMES_SHOWN]
    return f"{counted(len(machines), 'machine')} ({', '.join(shown)}{', ...' * (len(shown) < len(machines))})"
