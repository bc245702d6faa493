"""What `lastword deploy` says of a plan, as JSON and as text."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from authz.agents import CLAUDE
from authz.agents.adapters import ADAPTERS
from authz.analysis.terminal import plain, styled
from authz.cli.notices import notice_json, print_notice
from authz.deploy.agents import deployed
from authz.deploy.diff import diff_lines, shown_writes
from authz.deploy.plan import Plan
from authz.deploy.target import POLICY_STEPS, STEPS, deployed_scopes
from authz.version import __version__
from chain.trace import Json

_LINE_STYLES = {"+": ("green",), "-": ("red",), "@": ("cyan",)}


def is_under_sudo() -> bool:
    return sys.platform != "win32" and os.environ.get("SUDO_UID", "0") != "0" and os.geteuid() == 0


def report_of(plan: Plan) -> dict[str, Json]:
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


def print_report(
    plan: Plan, report: dict[str, Json], names: tuple[str, ...], args: argparse.Namespace
) -> None:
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
            command = f"{'sudo ' * is_under_sudo()}lastword {join(args.words)}"
            return f"Nothing was changed. Once that is fixed, run `{command}` again."
