"""`lastword audit SNAPSHOTS`: one report for each group of machines that audit alike."""

import argparse
import json
import sys
from pathlib import Path

from authz.audit.finding import SEVERITIES, Finding
from authz.audit.output.json import finding_json, report_json
from authz.audit.output.text import render
from authz.audit.report import Report
from authz.cli.audit import ignores_from, print_report
from authz.cli.terminal import plain, styled
from authz.fleet.groups import Fleet, Group, audit_fleet, snapshots_in
from chain.errors import InputError

_MACHINE_OPTIONS = (
    "root",
    "home",
    "project",
    "managed",
    "server_managed",
    "os",
    "env",
    "plugin_dir",
    "claude_version",
)
_NAMES_SHOWN = 5


def run(args: argparse.Namespace) -> int:
    """Exit status 2 if a snapshot could not be audited: that machine is not known to be clean."""
    if given := next((name for name in ("fix", *_MACHINE_OPTIONS) if getattr(args, name)), None):
        flag = "--" + given.replace("_", "-")
        raise InputError(f"{flag} does not apply to snapshots", hint="Use it on the machine itself.")
    fleet = audit_fleet(snapshots_in(Path(args.snapshots)), ignores_from(args))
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
    for number, (machines, report) in enumerate(fleet.groups, 1):
        print(styled(f"Group {number}: {_named(machines, everything=everything)}", "bold"))
        print(f"Chain: {plain(' > '.join(seat.id for seat in report.chain)) or 'no mods'}\n")
        # `--fix` cannot reach the machines, so it is not offered.
        findings = tuple(finding._replace(edits=()) for finding in report.findings)
        print(
            render(report._replace(findings=findings, subject=f"group {number}"), everything=everything),
            end="\n\n",
        )
    total, groups = sum(len(group.machines) for group in fleet.groups), len(fleet.groups)
    unread = f"; {len(fleet.damaged)} not audited" if fleet.damaged else ""
    print(styled(f"{_counted(total, 'machine')} in {_counted(groups, 'group')}{unread}.", "bold"))


def _print_json(fleet: Fleet) -> None:
    findings = [
        {**finding_json(finding), "group": index, "machine_count": len(group.machines)}
        for index, group in enumerate(fleet.groups)
        for finding in group.report.findings
    ]
    groups = [{"machines": group.machines, **report_json(group.report)} for group in fleet.groups]
    print(json.dumps({"findings": findings, "groups": groups, "damaged": list(map(str, fleet.damaged))}))


def _merged(fleet: Fleet) -> Report:
    """All groups' findings in one report, under the chain of the largest."""

    def on_machines(finding: Finding, group: Group) -> Finding:
        return finding._replace(message=f"{finding.message} On {_named(group.machines)}.", edits=())

    largest, total = fleet.groups[0], sum(len(group.machines) for group in fleet.groups)
    findings = [on_machines(finding, group) for group in fleet.groups for finding in group.report.findings]
    findings.sort(key=lambda finding: -SEVERITIES.index(finding.severity))
    return largest.report._replace(
        findings=tuple(findings),
        ignored=tuple(each for group in fleet.groups for each in group.report.ignored),
        subject=f"{_counted(total, 'machine')}, with the chain of the largest group",
        # Groups share file names, so a line of one could stand under a finding of another.
        excerpts={},
    )


def _named(machines: list[str], *, everything: bool = False) -> str:
    shown = machines if everything else machines[:_NAMES_SHOWN]
    return (
        f"{_counted(len(machines), 'machine')} ({', '.join(shown)}{', ...' * (len(shown) < len(machines))})"
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
