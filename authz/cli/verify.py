"""`lastword verify`: send a harmless canary through the real agent, and see who stops it."""

import argparse
import os
import shutil

from authz.agents import CLAUDE
from authz.agents.adapter import Adapter
from authz.agents.adapters import ADAPTERS
from authz.analysis.terminal import COLOURS, json_text, plain, styled
from authz.cli.notices import notice_json, print_notice
from authz.cli.options import (
    add_agent_option,
    add_claude_option,
    add_format_option,
    add_machine_options,
    agents_from,
    claude_from,
    machine_from,
)
from authz.deploy.plan import Notice
from authz.deploy.status import Identity, identify
from authz.deploy.target import Target, deployed_target
from authz.deploy.verify.claude import about_a_trial, failure_of
from authz.deploy.verify.other_agents import prove
from authz.deploy.verify.trial import run_trial
from chain.errors import InputError
from chain.machine import Machine
from chain.settings.trust import is_trusted
from chain.trace import Json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The session runs this machine's hooks and mods in the current folder. A folder that you have not "
        "trusted in Claude Code adds no settings or hooks, unless it is given as --project. "
        "With --root, a copy of that machine runs in a sandbox."
    )
    add_agent_option(parser)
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
    results = {
        name: _verify_claude(machine, args) if name == CLAUDE else _verify(machine, ADAPTERS[name], args)
        for name in agents_from(args)
    }
    reports = [{"agent": name, **report} for name, report in results.items()]
    failed = [report for report in reports if report["failure"]]
    if args.format == "json":
        print(json_text({**(failed or reports)[0], **({"agents": reports} if reports[1:] else {})}, indent=2))
    return int(bool(failed))


def _verify_claude(machine: Machine, args: argparse.Namespace) -> dict[str, Json]:
    trusted = bool(args.project or args.root) or is_trusted(machine)
    trial = run_trial(machine, claude_from(args), trusted=trusted)
    failure = failure_of(machine, trial, trusted=trusted)
    details = {
        "claude_version": trial.seen.version and str(trial.seen.version),
        "mods": [{"id": mod, "tier": tier} for mod, tier in trial.seen.chain],
        "canary": {"outcome": trial.seen.outcomes[0], "text": trial.seen.texts[0]},
        "isolated": trial.isolated,
    }
    lines = [f"Claude Code {trial.seen.version} loaded, outermost first:"]
    lines += (f"  {tier:<8} {mod}" for mod, tier in trial.seen.chain or [("no mods", "")])
    identity, warnings = identify(deployed_target(machine), CLAUDE), list(about_a_trial(machine, trial))
    if args.format == "text":
        _print(
            [*identity.lines(), "", *([*lines, ""] if trial.seen.version else ())],
            "The seat",
            failure,
            # `deploy` has told the person that. A program that collects reports still needs it.
            [each for each in warnings if each.id != "user-install"],
        )
    return _report(identity, details, failure, warnings)


def _verify(machine: Machine, adapter: Adapter, args: argparse.Namespace) -> dict[str, Json]:
    if not (program := shutil.which(adapter.name)):
        raise InputError(f"`{adapter.name}` is not a program that can be run", hint="Add its folder to PATH.")
    target = Target(machine, adapter.scope)
    canary, isolated, failure, warnings = prove(target, adapter, os.path.abspath(program))
    outcome = "runs" if canary.ran else "unknown" if canary.told is None else "stops"
    details = {"canary": {"outcome": outcome, "text": canary.told or ""}, "isolated": isolated}
    identity = identify(target, adapter.name)
    if args.format == "text":
        _print([*identity.lines(), ""], f"The hook in {adapter.title}", failure, warnings)
    return _report(identity, details, failure, warnings)


def _report(
    identity: Identity, details: Json, failure: Notice | None, warnings: list[Notice]
) -> dict[str, Json]:
    return {
        "result": "fail" if failure else "pass",
        **identity._asdict(),
        **details,
        "failure": failure and notice_json(failure),
        "warnings": list(map(notice_json, warnings)),
    }


def _print(lines: list[str], denier: str, failure: Notice | None, warnings: list[Notice]) -> None:
    print(*map(plain, lines), sep="\n")
    for notice in warnings:
        print_notice("warning", notice)
    if failure:
        print_notice("fail", failure)
    else:
        print(styled("pass", COLOURS["pass"]), f"{denier} denied the canary, and the decision is in the log.")
