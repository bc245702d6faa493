"""`lastword audit`: settings that do nothing, and orders that lose a deny."""

import argparse
import importlib
import os
import re
import sys
from pathlib import Path

from authz.analysis.audit.context import Context
from authz.analysis.audit.deployment import Expected, revision_of
from authz.analysis.audit.finding import SEVERITIES
from authz.analysis.audit.ignores import Ignore, checked
from authz.analysis.audit.report import Report, report_of
from authz.analysis.terminal import json_text, plain
from authz.cli.options import (
    add_format_option,
    add_list_option,
    add_machine_options,
    machine_from,
    machine_option_in,
    note_if_assumed,
)
from chain.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 1 if there is a finding at --fail-on or above."
    add = parser.add_argument
    add(
        "snapshots",
        nargs="?",
        metavar="SNAPSHOTS",
        help="a folder of snapshots to audit in place of one machine",
    )
    add(
        "--fail-on",
        choices=SEVERITIES,
        default="medium",
        help="the lowest severity that fails (default: medium)",
    )
    add("--fix", action="store_true", help="apply the safe fixes, keeping each file's formatting")
    add_list_option(parser, "--ignore", "ID=REASON", "set an audit's findings aside")
    add("--ignore-file", metavar="FILE", type=Path, help="a TOML file of findings to set aside")
    add_list_option(
        parser, "--expect", "REVISION|PATH", "what should be deployed: a revision, or as for deploy --policy"
    )
    add("--all", action="store_true", help="in text, leave out no finding, place or machine")
    add_format_option(parser, "sarif", "html")
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.snapshots:
        return _audit_fleet(args)
    machine, ignores = machine_from(args), ignores_from(args)
    note_if_assumed(machine)
    if args.fix:
        from authz.analysis.audit.fix import fix

        for finding in fix(machine, ignores):
            print(plain(f"fixed [{finding.id}] {finding.place}: {finding.fix}"), file=sys.stderr)
    with Context(machine, Expected(_revisions_from(args))) as context:
        report = report_of(context, ignores)
    _print_report(report, args)
    return int(any(finding.reaches(args.fail_on) for finding in report.findings))


def _audit_fleet(args: argparse.Namespace) -> int:
    """Exit status 2 if a snapshot could not be audited: that machine is not known to be clean."""
    from authz.analysis.fleet.groups import audit_fleet, snapshots_in
    from authz.analysis.fleet.output import fleet_json, fleet_lines, merged

    if flag := "--fix" if args.fix else machine_option_in(args):
        hint = "Give it to `lastword audit` or `lastword snapshot` on the machine itself."
        raise InputError(f"{flag} does not apply to snapshots", hint=hint)
    fleet = audit_fleet(snapshots_in(Path(args.snapshots)), ignores_from(args), _revisions_from(args))
    if args.format == "text":
        print("\n".join(fleet_lines(fleet, everything=args.all)))
    elif args.format == "json":
        print(json_text(fleet_json(fleet)))
    elif fleet.groups:
        _print_report(merged(fleet), args)
    for error in fleet.damaged:
        print(f"lastword: {plain(error)}\n  hint: {plain(error.hint)}", file=sys.stderr)
    fails = any(each.reaches(args.fail_on) for group in fleet.groups for each in group.report.findings)
    return 2 if fleet.damaged else int(fails)


def ignores_from(args: argparse.Namespace, kinds: tuple[str, ...] = ()) -> list[Ignore]:
    ignores = [checked(Ignore(*given.partition("=")[::2]), kinds=kinds) for given in args.ignore]
    if args.ignore_file:
        from authz.analysis.audit.ignores_file import read_ignores

        ignores += read_ignores(args.ignore_file, kinds)
    return ignores


def _revisions_from(args: argparse.Namespace) -> tuple[str, ...]:
    revisions = []
    for given in args.expect:
        if re.fullmatch(r"[0-9a-fA-F]{16}", given):
            revisions.append(given.lower())
        elif given and os.path.exists(given):
            revisions.append(revision_of(given))
        else:
            hint = "Give a revision as `audit` prints it, or what `deploy --policy` was given."
            raise InputError(f"`{given}` is neither a revision nor a path", hint=hint)
    return tuple(revisions)


def _print_report(report: Report, args: argparse.Namespace) -> None:
    render = importlib.import_module(f"authz.analysis.audit.output.{args.format}").render
    if args.format == "text":
        print(render(report, everything=args.all))
    else:  # Only ASCII comes through a redirection unharmed on every system.
        print(render(report).encode("ascii", "xmlcharrefreplace").decode())
