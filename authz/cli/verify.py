"""`lastword verify`: send a harmless canary through the real Claude Code, and see who stops it."""

import argparse

from authz.analysis.terminal import COLOURS, json_text, plain, styled
from authz.cli.notices import notice_json, print_notice
from authz.cli.options import (
    add_claude_option,
    add_format_option,
    add_machine_options,
    claude_from,
    machine_from,
)
from authz.deploy.plan import Notice
from authz.deploy.proof import failure_of
from authz.deploy.status import identify
from authz.deploy.target import deployed_target
from authz.deploy.trial import Trial, run_trial
from authz.deploy.warnings import about_a_trial
from chain.errors import InputError
from chain.settings.trust import is_trusted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The session runs this machine's hooks and mods in the current folder. A folder that you have not "
        "trusted in Claude Code adds no settings or hooks, unless it is given as --project. "
        "With --root, a copy of that machine runs in a sandbox."
    )
    add_claude_option(parser)
    add_machine_options(parser)
    add_format_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.managed or args.server_managed or args.team_login or args.claude_version:
        raise InputError(
            "verify runs a real session, so a draft, a login or a version cannot be assumed",
            hint="Bundle a draft with `deploy --managed FILE --out DIR`, then `verify --root DIR`.",
        )
    machine = machine_from(args)
    trusted = bool(args.project or args.root) or is_trusted(machine)
    trial = run_trial(machine, claude_from(args), trusted=trusted)
    failure = failure_of(machine, trial, trusted=trusted)
    warnings = list(about_a_trial(machine, trial))
    identity = identify(deployed_target(machine))
    if args.format == "json":
        report = {
            "result": "fail" if failure else "pass",
            **identity._asdict(),
            "claude_version": trial.seen.version and str(trial.seen.version),
            "mods": [{"id": mod, "tier": tier} for mod, tier in trial.seen.chain],
            "canary": {"outcome": trial.seen.outcomes[0], "text": trial.seen.texts[0]},
            "isolated": trial.isolated,
            "failure": failure and notice_json(failure),
            "warnings": list(map(notice_json, warnings)),
        }
        print(json_text(report, indent=2))
    else:
        print(*map(plain, identity.lines()), sep="\n", end="\n\n")
        _print(trial, failure, warnings)
    return 1 if failure else 0


def _print(trial: Trial, failure: Notice | None, warnings: list[Notice]) -> None:
    if trial.seen.version:
        print(f"Claude Code {trial.seen.version} loaded, outermost first:")
        for mod, tier in trial.seen.chain or [("no mods", "")]:
            print(plain(f"  {tier:<8} {mod}"))
        print()
    for notice in warnings:
        print_notice("warning", notice)
    if failure:
        print_notice("fail", failure)
    else:
        print(styled("pass", COLOURS["pass"]), "The seat denied the canary, and the decision is in the log.")
