"""`lastword audit SNAPSHOTS`: one report for each group of machines that audit alike."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from authz.analysis.audit.finding import SEVERITIES
from authz.analysis.audit.output.json import finding_json, report_json
from authz.analysis.audit.output.text import render
from authz.analysis.audit.output.wording import state_of, states_of
from authz.analysis.audit.report import Report
from authz.analysis.fleet.groups import Fleet, Group, audit_fleet, snapshots_in
from authz.analysis.terminal import counted, json_text, plain, styled
from authz.cli.audit import ignores_from, print_report, revisions_from
from authz.cli.options import machine_option_in
from chain.errors import InputError

_NAMES_SHOWN = 5


def run(args: argparse.Namespace) -> int:
    """Exit status 2 if a snapshot could not be audited: that machine is not known to be clean."""
    if flag := "--fix" if args.fix else machine_option_in(args):
        hint = "Give it to `lastword audit` or `lastword snapshot` on the machine itself."
        raise InputError(f"{flag} does not apply to snapshots", hint=hint)
    fleet = audit_fleet(snapshots_in(Path(args.snapshots)), ignores_from(args), revisions_from(args))
    if args.format == "text":
        _print_text(fleet, everything=args.all)
    elif args.format == "json":
        _print_json(fleet)
    elif fleet.groups:
        print_report(_merged(fleet), args)
    for error in fleet.damaged:
        print(f"lastword: {plain(error)}\n  hint: {plain(error.hint)}", file=sys.stderr)
    fails = any(each.reaches(args.fail_on) for group in fleet.groups for each in group.report.findings)
    return 2 if fleet.damaged else int(fails)


def _print_text(fleet: Fleet, *, everything: bool) -> None:
    for number, group in enumerate(fleet.groups, 1):
        print(styled(f"Group {number}: {plain(_named(group.machines, everything=everything))}", "bold"))
        print(f"lastword: {plain(state_of(group.deployment))}")
        print(f"Chain: {plain(' > '.join(mod.id for mod in group.report.chain)) or 'no mods'}\n")
        print(render(_of_group(group, f"group {number}"), everything=everything), end="\n\n")
    print(styled(f"{_totals(fleet)}.", "bold"))
    if (states := states_of(_merged(fleet).groups)) and any(
        group.deployment.state != "absent" for group in fleet.groups
    ):
        print(f"lastword: {states}.")


def _print_json(fleet: Fleet) -> None:
    findings = [
        {**finding_json(finding), "group": index, "machine_count": len(group.machines)}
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
    print(json_text({"findings": findings, "groups": groups, "damaged": list(map(str, fleet.damaged))}))


def _merged(fleet: Fleet) -> Report:
    """All groups' findings in one report, each naming its machines."""
    groups = [_of_group(group, _named(group.machines)) for group in fleet.groups]
    findings = [
        finding._replace(message=f"{finding.message} On {group.subject}.")
        for group in groups
        for finding in group.findings
    ]
    findings.sort(key=lambda finding: -SEVERITIES.index(finding.severity))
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


def _named(machines: list[str], *, everything: bool = False) -> str:
    shown = machines if everything else machines[:_NAMES_SHOWN]
    return f"{counted(len(machines), 'machine')} ({', '.join(shown)}{', ...' * (len(shown) < len(machines))})"
