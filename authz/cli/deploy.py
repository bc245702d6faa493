"""`lastword deploy`: print the plan, and carry it out if asked."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from authz.agents import CLAUDE
from authz.agents.adapters import ADAPTERS
from authz.analysis.terminal import json_text, plain, styled
from authz.cli import deploy_server
from authz.cli.notices import notice_json, print_notice
from authz.cli.options import (
    add_agent_option,
    add_format_option,
    add_machine_options,
    add_policy_options,
    agents_from,
    machine_from,
    note_if_assumed,
)
from authz.deploy.agents import ENTRY_POINTS, deployed
from authz.deploy.apply import apply, clean_up, locked
from authz.deploy.assembly import FOREIGN, platform_of
from authz.deploy.bundle import write_bundle
from authz.deploy.checks.warnings import about_a_bundle
from authz.deploy.diff import diff_lines, shown_writes
from authz.deploy.locking import stoppable
from authz.deploy.plan import Options, Plan
from authz.deploy.planning import plan_deployment
from authz.deploy.removal import plan_removal
from authz.deploy.runtime.binaries import PROCESSORS
from authz.deploy.runtime.contents import requirements
from authz.deploy.runtime.fetch import fetch
from authz.deploy.target import POLICY_STEPS, STEPS, Target, deployed_scopes
from authz.version import __version__
from chain.errors import InputError
from chain.machine import Machine
from chain.plugins.lineup import line_up
from chain.trace import Json

_LINE_STYLES = {"+": ("green",), "-": ("red",), "@": ("cyan",)}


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
        reports = list(map(_report, plans))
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
            _print(plan, report, names, args)
    return int(is_refused)


def _served(target: Target, args: argparse.Namespace) -> list[tuple[Target, tuple[str, ...]]]:
    """The agents for each scope. One that has only personal installs needs no --user."""
    names = agents_from(args)
    personal = tuple(name for name in names if name in ADAPTERS and ADAPTERS[name].scope == "user")
    if (args.user or personal) and not (args.root or args.home or args.out) and _is_under_sudo():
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


def _is_under_sudo() -> bool:
    return sys.platform != "win32" and os.environ.get("SUDO_UID", "0") != "0" and os.geteuid() == 0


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


def _report(plan: Plan) -> dict[str, Json]:
    return {
        "scope": plan.target.scope,
        "files": [
            {
                "path": plan.target.shown(write.path),
                "diff": list(diff_lines(write._replace(path=plan.target.shown(write.path)))),
            }
            for write in shown_writes(plan)
        ],
        "runtime": {
            "path": plan.target.shown(plan.target.runtime),
            "changes": plan.runtime_changes,
            "python": plan.python and plan.target.shown(plan.python),
        },
        "config": plan.config and plan.config._asdict(),
        "mods": [{"id": mod.plugin.id, "tier": mod.tier} for mod in plan.chain],
        "refusals": list(map(notice_json, plan.refusals)),
        "warnings": list(map(notice_json, plan.warnings)),
    }


def _print(plan: Plan, report: dict[str, Json], names: tuple[str, ...], args: argparse.Namespace) -> None:
    for file in report["files"]:
        for line in file["diff"]:
            print(styled(line.expandtabs(4), *_LINE_STYLES.get(line[:1], ())))
        print()
    if not args.policies_only and (plan.config or plan.changes):
        print(*map(plain, _summary(plan, names)), sep="\n", end="\n\n")
    for notice in plan.warnings:
        print_notice("warning", notice)
    for notice in plan.refusals:
        print_notice("refused", notice)
    print(plain(_ending(plan, report["status"], names, args)))


def _summary(plan: Plan, names: tuple[str, ...]) -> Iterator[str]:
    if plan.runtime_changes:
        what = f"install lastword {__version__} ({plan.runtime.name}) in" if plan.runtime else "remove"
        yield f"Runtime: {what} {plan.target.shown(plan.target.runtime)}"
    if config := plan.config:
        mode = "observe" if config.observe else "enforce"
        yield f"Mode: {mode}{', no baseline' * (not config.baseline)}"
    if CLAUDE in names:
        order = ", ".join(f"{mod.plugin.id} ({mod.tier})" for mod in plan.chain)
        yield f"Order on Claude Code {plan.target.machine.version}: {order or 'no mods'}"


def _ending(plan: Plan, status: str, names: tuple[str, ...], args: argparse.Namespace) -> str:
    titles = " and ".join(ADAPTERS[name].title if name in ADAPTERS else "Claude Code" for name in names)
    chosen = "".join(f" --agent {name}" for name in names if args.agent)
    staying = [name for name in deployed(plan.target) if name not in names] if args.remove else []
    left = f" It stays deployed for {', '.join(staying)}; --agent removes that." if staying else ""
    match status:
        case "bundled":
            steps = Path(args.out, plan.target.programs[1:], POLICY_STEPS if args.policies_only else STEPS)
            if plan.target.machine.os == "windows":
                return f"Wrote the bundle. On each machine run {steps / 'install.cmd'} as an administrator."
            return f"Wrote the bundle. On each machine run {steps / 'install'} as root."
        case "applied" if args.policies_only:
            return "Deployed. Running sessions follow the new policies from their next call."
        case "applied" if args.observe:
            return f"Deployed. Restart {titles}, and read its verdicts with `lastword log`."
        case "applied":
            return f"Deployed. Restart {titles}, and prove it with `lastword verify{chosen}`."
        case "removed":
            return f"Removed; the decision log is kept. Restart {titles}.{left}"
        case "unchanged" if staying:
            return f"lastword is not deployed for {titles}.{left}"
        case "unchanged" if args.remove:
            others = deployed_scopes(plan.target.machine)
            advice = "For the managed one, leave out --user." if args.user else "For the user's, add --user."
            return f"No {plan.target.scope} deployment is here.{f' {advice}' if others else ''}"
        case "unchanged":
            return "Already deployed as asked."
        case "planned":
            needed = ["drop --dry-run"] * args.dry_run
            needed += ["add --apply"] * (not (args.apply or args.remove or args.out))
            return f"Nothing was changed. To do this, {' and '.join(needed)}."
        case _ if any("lastword deploy" in refusal.fix for refusal in plan.refusals):
            return "Nothing was changed."
        case _:
            join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
            command = f"{'sudo ' * _is_under_sudo()}lastword {join(args.words)}"
            return f"Nothing was changed. Once that is fixed, run `{command}` again."
