"""`lastword deploy`: print the plan, and carry it out if asked."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from authz.analysis.terminal import json_text, plain, styled
from authz.cli.notices import notice_json, print_notice
from authz.cli.options import add_format_option, add_machine_options, add_policy_options, machine_from
from authz.deploy.apply import apply, write_bundle
from authz.deploy.diff import diff_lines, shown_writes
from authz.deploy.plan import Options, Plan
from authz.deploy.planning import plan_deployment, plan_removal
from authz.deploy.target import Target, deployed_scopes
from authz.deploy.warnings import about_a_bundle
from authz.version import __version__
from chain.errors import InputError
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
    add("--python", metavar="PATH", help="this Python's path on the machine (default: its path here)")
    add_policy_options(parser)
    add_machine_options(parser)
    add_format_option(parser)


def run(args: argparse.Namespace) -> int:
    _check_usage(args)
    target = Target(machine_from(args), "user" if args.user else "managed")
    if args.remove:
        plan = plan_removal(target)
    else:
        policies = tuple(map(Path, args.policy))
        options = Options(args.observe, not args.no_baseline, policies, args.python)
        plan = plan_deployment(target, options)
        if args.out:
            plan = plan._replace(warnings=(*plan.warnings, *about_a_bundle(plan)))
    # The plan is read from the machine, so it is rendered before the machine changes.
    report = _report(plan)
    report["status"] = _carry_out(plan, args)
    if args.format == "json":
        print(json_text(report, indent=2))
    else:
        _print(plan, report, args)
    return 1 if plan.refusals else 0


def _check_usage(args: argparse.Namespace) -> None:
    if (args.managed or args.server_managed) and (args.apply or args.remove):
        raise InputError(
            "a draft is no machine to change", hint="Use --out DIR, or put the draft in place first."
        )
    if args.out and (args.user or args.remove):
        raise InputError("--out writes a managed deployment", hint="Leave out --user and --remove.")
    if args.user and not (args.root or args.home) and _is_under_sudo():
        raise InputError(
            "under sudo, --user would be for root and not for you",
            hint="Run it without sudo, or name the user's home with --home.",
        )
    if args.python and not args.python.startswith("/"):
        raise InputError(
            f"--python `{args.python}` is not an absolute path", hint="PATH must not choose the code."
        )


def _is_under_sudo() -> bool:
    return os.environ.get("SUDO_UID", "0") != "0" and os.geteuid() == 0


def _carry_out(plan: Plan, args: argparse.Namespace) -> str:
    if plan.refusals:
        return "refused"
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
        "files": [{"path": write.path, "diff": list(diff_lines(write))} for write in shown_writes(plan)],
        "runtime": {"path": plan.target.runtime, "changes": plan.runtime_changes, "python": plan.python},
        "config": plan.config and plan.config._asdict(),
        "mods": [{"id": mod.plugin.id, "tier": mod.tier} for mod in plan.chain],
        "refusals": list(map(notice_json, plan.refusals)),
        "warnings": list(map(notice_json, plan.warnings)),
    }


def _print(plan: Plan, report: dict[str, Json], args: argparse.Namespace) -> None:
    for file in report["files"]:
        for line in file["diff"]:
            print(styled(line.expandtabs(4), *_LINE_STYLES.get(line[:1], ())))
        print()
    if plan.config or plan.changes:
        print(*map(plain, _summary(plan)), sep="\n", end="\n\n")
    for notice in plan.warnings:
        print_notice("warning", notice)
    for notice in plan.refusals:
        print_notice("refused", notice)
    print(plain(_ending(plan, report["status"], args)))


def _summary(plan: Plan) -> Iterator[str]:
    if plan.runtime_changes:
        what = f"install lastword {__version__} ({len(plan.runtime)} files) in" if plan.runtime else "remove"
        yield f"Runtime: {what} {plan.target.runtime}"
    if config := plan.config:
        yield f"Python: {plan.python}"
        mode = "observe" if config.observe else "enforce"
        yield f"Mode: {mode}{', no baseline' * (not config.baseline)}"
    order = ", ".join(f"{mod.plugin.id} ({mod.tier})" for mod in plan.chain)
    yield f"Order on Claude Code {plan.target.machine.version}: {order or 'no mods'}"


def _ending(plan: Plan, status: str, args: argparse.Namespace) -> str:
    match status:
        case "bundled":
            return f"Wrote the bundle. Copy what is in {args.out} onto / of each machine, as root."
        case "applied" if args.observe:
            return "Deployed. Restart Claude Code, and read its verdicts with `lastword log`."
        case "applied":
            return "Deployed. Restart Claude Code, and prove it with `lastword verify`."
        case "removed":
            return "Removed; the decision log is kept. Restart Claude Code."
        case "unchanged" if args.remove:
            others = deployed_scopes(plan.target.machine)
            advice = "For the managed one, leave out --user." if args.user else "For the user's, add --user."
            return f"No {plan.target.scope} deployment is here.{f' {advice}' if others else ''}"
        case "unchanged":
            return "Already deployed as asked."
        case "planned":
            steps = ["drop --dry-run"] * args.dry_run
            steps += ["add --apply"] * (not (args.apply or args.remove or args.out))
            return f"Nothing was changed. To do this, {' and '.join(steps)}."
        case _:
            return "Nothing was changed."
