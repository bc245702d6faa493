"""`lastword deploy`: print the plan, and carry it out if asked."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from authz.agents import CLAUDE
from authz.agents.adapters import ADAPTERS
from authz.analysis.terminal import json_text
from authz.cli import deploy_server
from authz.cli.deploy_report import is_under_sudo, print_report, report_of
from authz.cli.options import (
    add_agent_option,
    add_format_option,
    add_machine_options,
    add_policy_options,
    agents_from,
    machine_from,
    note_if_assumed,
)
from authz.deploy.agents import ENTRY_POINTS
from authz.deploy.apply import apply, clean_up, locked
from authz.deploy.assembly import FOREIGN, platform_of
from authz.deploy.bundle import write_bundle
from authz.deploy.checks.warnings import about_a_bundle
from authz.deploy.locking import stoppable
from authz.deploy.plan import Options, Plan
from authz.deploy.planning import plan_deployment
from authz.deploy.removal import plan_removal
from authz.deploy.runtime.binaries import PROCESSORS
from authz.deploy.runtime.contents import requirements
from authz.deploy.runtime.fetch import fetch
from authz.deploy.target import Target
from chain.errors import InputError
from chain.machine import Machine
from chain.plugins.lineup import line_up


def configure(parser: argparse.ArgumentParser) -> None:
    action = parser.add_argument_group("what to do (default: print the plan)").add_mutually_exclusive_group()
    action.add_argument("--apply", action="store_true", help="carry out the plan")
    action.add_argument("--out", metavar="DIR", type=Path, help="write a bundle for device management")
    add = parser.add_argument_group("what to deploy").add_argument
    add("--remove", action="store_true", help="undo the deployment now; --dry-run only prints how")
    add("--dry-run", action="store_true", help="change nothing, whatever else is given")
    add("--user", action="store_true", help="for one user of an unmanaged machine")
    add("--observe", action="store_true", help="log verdicts without imposing them")
    add("--policies-only", action="store_true", help="replace the policies, and leave all else as it is")
    add = parser.add_argument_group(
        "a runtime for other machines (default: a copy of this Python)"
    ).add_argument
    add("--arch", choices=PROCESSORS, help="their processor; --os names their system")
    add("--runtime-from", metavar="DIR", type=Path, help="a Python for them, with lastword's libraries")
    add("--fetch", action="store_true", help="first fill that folder from conda-forge and PyPI")
    deploy_server.configure(parser)
    add_agent_option(parser)
    add_policy_options(parser)
    add_machine_options(parser)
    add_format_option(parser)


def run(args: argparse.Namespace) -> int:
    if deploy_server.is_asked_for(args):
        return deploy_server.run(args)
    _check_usage(args)
    served = _served(_target(args), args)
    if CLAUDE in agents_from(args) and not (args.remove or args.policies_only):
        note_if_assumed(served[0][0].machine)
    acts = (args.apply or args.remove) and not args.dry_run
    with stoppable(), ExitStack() as locks:
        workspaces = [locks.enter_context(locked(target)) if acts else None for target, _ in served]
        plans = [
            plan_removal(target, workspace, line_up, names)
            if args.remove
            # A personal install reads the managed policies too.
            else _plan(target, names, args, workspace, with_policies=target is served[0][0])
            for (target, names), workspace in zip(served, workspaces, strict=True)
        ]
        # A plan is read from the machine, so it is rendered before the machine changes.
        reports = list(map(report_of, plans))
        is_refused = any(plan.refusals for plan in plans)
        for plan, report, workspace in zip(plans, reports, workspaces, strict=True):
            report["status"] = "refused" if is_refused else _carry_out(plan, args)
            if workspace and not is_refused:
                clean_up(plan.target)
    if args.format == "json":
        joined = {
            key: [each for r in reports for each in r[key]] for key in ("files", "refusals", "warnings")
        }
        changed = next((report for report in reports if report["status"] != "unchanged"), reports[0])
        print(json_text({**changed, **joined, "agents": agents_from(args)}, indent=2))
    else:
        for plan, report, (_, names) in zip(plans, reports, served, strict=True):
            print_report(plan, report, names, args)
    return int(is_refused)


def _served(target: Target, args: argparse.Namespace) -> list[tuple[Target, tuple[str, ...]]]:
    """The agents for each scope. One that has only personal installs needs no --user."""
    names = agents_from(args)
    personal = tuple(name for name in names if name in ADAPTERS and ADAPTERS[name].scope == "user")
    if (args.user or personal) and not (args.root or args.home or args.out) and is_under_sudo():
        raise InputError(
            f"under sudo, {'--user' if args.user else personal[0]} would be for root and not for you",
            hint="Run it without sudo, or name the user's home with --home.",
        )
    if args.user or args.out:
        return [(target, names)]
    managed = tuple(name for name in names if name not in personal)
    return [each for each in ((target, managed), (target._replace(scope="user"), personal)) if each[1]]


def _target(args: argparse.Namespace) -> Target:
    machine = machine_from(args)
    if args.os and args.os != machine.os:
        if args.apply or args.remove:
            raise InputError(f"this machine does not run {args.os}", hint="Use --out DIR to write a bundle.")
        machine = Machine.describe(empty=True, system=args.os, version=args.claude_version)
    return Target(machine, "user" if args.user else "managed")


def _plan(
    target: Target,
    names: tuple[str, ...],
    args: argparse.Namespace,
    workspace: Path | None,
    *,
    with_policies: bool,
) -> Plan:
    if args.policies_only and not with_policies:
        return Plan(target)
    options = Options(
        args.observe,
        not args.no_baseline,
        tuple(map(Path, args.policy)) if with_policies else (),
        args.policies_only,
        bool(args.out),
        args.arch,
        args.runtime_from,
        names,
    )
    if args.fetch:
        fetch(args.runtime_from, platform_of(target, options), requirements(ENTRY_POINTS))
    plan = plan_deployment(target, options, workspace)
    notes = [*about_a_bundle(plan)] if args.out else []
    if not (args.out or args.apply):
        # Whether the seat would load can be told without the binaries.
        notes += [each for each in plan.refusals if each.id == FOREIGN]
        plan = plan._replace(refusals=tuple(each for each in plan.refusals if each.id != FOREIGN))
    return plan._replace(warnings=(*plan.warnings, *notes))


def _check_usage(args: argparse.Namespace) -> None:
    if (args.managed or args.server_managed) and (args.apply or args.remove):
        raise InputError(
            "a draft is no machine to change", hint="Use --out DIR, or put the draft in place first."
        )
    if args.out and (args.user or args.remove):
        raise InputError("--out writes a managed deployment", hint="Leave out --user and --remove.")
    if args.fetch and not args.runtime_from:
        raise InputError("--fetch needs a folder to fill", hint="Add --runtime-from DIR.")
    if args.policies_only and (not args.policy or args.remove or args.observe or args.no_baseline):
        raise InputError(
            "--policies-only ships what --policy names, and changes no mode",
            hint="Give --policy PATH, and leave out --remove, --observe and --no-baseline.",
        )


def _carry_out(plan: Plan, args: argparse.Namespace) -> str:
    if args.out and not args.dry_run:
        write_bundle(plan, args.out)
        return "bundled"
    if not plan.changes:
        return "unchanged"
    if args.dry_run or not (args.apply or args.remove):
        return "planned"
    apply(plan)
    return "removed" if args.remove else "applied"
