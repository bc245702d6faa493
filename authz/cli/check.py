"""`lastword check`: what Claude Code does with a call, beside what deny-wins decides."""

import argparse
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from authz.agents import CLAUDE, NAMES
from authz.analysis.calls import bash, call_from, describe, parse_json, read_steps
from authz.cli.options import (
    add_claude_option,
    add_format_option,
    add_list_option,
    add_machine_options,
    add_person_options,
    add_policy_options,
    add_stubs_option,
    machine_from,
    note_if_assumed,
    supposed_in,
)
from chain.errors import InputError, Place
from chain.steps import Prompt, Step, Wait


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if every verdict is allow, else 1; 2 for bad usage or unreadable input."
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("command", nargs="?", help="a Bash command, or with --tool that tool's input as JSON")
    given.add_argument(
        "--calls", metavar="FILE", help='one session\'s steps, like {"tool", "input"}, one a line; - is stdin'
    )
    parser.add_argument("--tool", metavar="NAME", help="the tool to call (default: Bash)")
    parser.add_argument("--agent", choices=NAMES, default=CLAUDE, help="the coding agent (default: claude)")
    parser.add_argument("--explain", action="store_true", help="show the requests that the policies saw")
    add_list_option(parser, "--why", "ID", "also show why this policy matched or did not; repeatable")
    parser.add_argument("--spent", metavar="USD", type=_dollars, default=0, help="what the session has spent")
    add_stubs_option(parser)
    parser.add_argument(
        "--record-stubs", metavar="FILE", type=Path, help="first write stubs from a real run in the sandbox"
    )
    add_claude_option(parser)
    parser.add_argument(
        "--run-hooks", action="store_true", help="really run the settings' hooks, on this host"
    )
    add_format_option(parser)
    add_policy_options(parser)
    add_person_options(parser)
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    from chain.mods.host import Host

    machine, calls = machine_from(args), _calls(args)
    note_if_assumed(machine)
    with Host(for_check=True) as host:
        # Deno starts while Python is still importing.
        host.start()
        from authz.agents.claude.policies import load_policies
        from authz.analysis.check.checker import Checker
        from authz.analysis.reports import print_caveats, print_report, print_step
        from chain.mods.stubs import read_stubs

        stubs = read_stubs(args.stubs) if args.stubs else None
        if args.record_stubs:
            from authz.cli.recording import record

            stubs = record(args, machine, calls := list(calls), stubs)
        policies = load_policies(
            machine,
            args.policy,
            baseline=not args.no_baseline,
            keep_broken=True,
            suppose=supposed_in(args)._replace(agent=args.agent),
        )
        explainer = None
        if args.explain or args.why:
            from authz.analysis.check.explanation import Explainer

            explainer = Explainer(policies, args.why)
        allowed = True
        with Checker(machine, policies, stubs=stubs, run_hooks=args.run_hooks, host=host) as checker:
            checker.state.charge("supposed", args.spent, policies.now())
            print_caveats(checker.session, file=sys.stderr)
            for call in calls:
                if isinstance(call, Prompt | Wait):
                    reply = checker.take(call)
                    if args.format == "text":
                        print_step(describe(call), reply)
                    continue
                cwd = checker.session.permissions.cwd
                report = checker.check(call)
                more = (
                    {"explanation": explainer.explain(report.trace, cwd, checker.state)} if explainer else {}
                )
                allowed &= report.verdict.decision == "allow"
                if args.format == "json":
                    shown = checker.masked(report.as_json() | more, report.trace)
                    print(json.dumps(shown), flush=args.calls == "-")
                else:
                    print_report(checker.masked(report, report.trace))
                    if explainer:
                        explainer.print(more["explanation"])
    return 0 if allowed else 1


def _dollars(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"`{text}` is not a number of dollars, like 4.50")
    return float(text)


def _calls(args: argparse.Namespace) -> Iterable[Step]:
    if args.calls and args.tool:
        raise InputError(
            "--tool has no meaning beside --calls", hint="Name the tool on each line of the file."
        )
    if args.calls:
        return read_steps(args.calls)
    if args.tool is None or (args.tool == "Bash" and not args.command.startswith('{"')):
        return [bash(args.command)]
    place = Place(f"the input of {args.tool}")
    return [call_from({"tool": args.tool, "input": parse_json(args.command, place)}, place)]
