"""`lastword audit SNAPSHOTS`: one report for each group of machines that audit alike."""

import argparse
import sys
from pathlib import Path

from authz.analysis.fleet.groups import audit_fleet, snapshots_in
from authz.analysis.fleet.output import fleet_json, fleet_lines, merged
from authz.analysis.terminal import json_text, plain
from authz.cli.audit import ignores_from, print_report, revisions_from
from authz.cli.options import machine_option_in
from chain.errors import InputError


def run(args: argparse.Namespace) -> int:
    """Exit status 2 if a snapshot could not be audited: that machine is not known to be clean."""
    if flag := "--fix" if args.fix else machine_option_in(args):
        hint = "Give it to `lastword audit` or `lastword snapshot` on the machine itself."
        raise InputError(f"{flag} does not apply to snapshots", hint=hint)
    fleet = audit_fleet(snapshots_in(Path(args.snapshots)), ignores_from(args), revisions_from(args))
    if args.format == "text":
        print("\n".join(fleet_lines(fleet, everything=args.all)))
    elif args.format == "json":
        print(json_text(fleet_json(fleet)))
    elif fleet.groups:
        print_report(merged(fleet), args)
    for error in fleet.damaged:
        print(f"lastword: {plain(error)}\n  hint: {plain(error.hint)}", file=sys.stderr)
    fails = any(each.reaches(args.fail_on) for group in fleet.groups for each in group.report.findings)
    return 2 if fleet.damaged else int(fails)
