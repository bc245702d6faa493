"""`lastword-runtime`: what a deployment can do for itself, on a machine without the `lastword` command."""

import argparse
import json
import os
import sys
from pathlib import Path

from authz.agents import CLAUDE
from authz.deploy import agents
from authz.deploy.apply import advice_on, apply, clean_up, locked
from authz.deploy.installing import plan_install
from authz.deploy.plan import Notice, Plan
from authz.deploy.removal import plan_removal
from authz.deploy.runtime.binaries import this_platform
from authz.deploy.runtime.versions import START
from authz.deploy.status import identify, in_claude, problems
from authz.deploy.target import AS_ADMIN, Target
from chain import layout
from chain.errors import InputError
from chain.machine import Machine

#: The folder that holds `versions/`, once this file is installed.
_RUNTIME = Path((os.path.realpath if os.name == "nt" else os.path.abspath)(f"{__file__}/../../../../../.."))


def main(argv: list[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        target = _managed(args.root) if args.root else _own_deployment()
        if args.command == "status":
            return _status(target, args)
        with locked(target) as workspace:
            if args.command == "remove":
                return _carry_out(plan_removal(target, workspace), "Removed; the decision log is kept.")
            if args.command == "install":
                plan = plan_install(target, _managed(args.bundle), workspace)
                if _carry_out(plan, "Installed."):
                    return 1
                _warn_unless_enforcing(target)
            if not workspace:
                raise InputError(f"cannot write {target.shown(target.lock)}", hint=AS_ADMIN)
            for name in clean_up(target):
                command = f"{'& ' * (target.machine.os == 'windows')}{target.quoted(target.start)} clean"
                print(f"The runtime {name} stays while sessions use it. Run `{command}` later.")
    except InputError as error:
        return _failed(str(error), error.hint)
    except OSError as error:
        return _failed(f"{error.filename or 'cannot go on'}: {error.strerror}", advice_on(error, True))
    return 0


def _failed(message: str, hint: str | None) -> int:
    print(f"lastword: {message}", *[f"  hint: {hint}"] * bool(hint), sep="\n", file=sys.stderr)
    return 2


def _parser() -> argparse.ArgumentParser:
    epilog = "Exit status: 0 done or sound; 1 refused or not sound; 2 bad usage or unreadable input."
    parser = argparse.ArgumentParser(prog=START, epilog=epilog)
    commands = parser.add_subparsers(dest="command", required=True)
    status = commands.add_parser("status", help="say what is deployed, and whether it is sound")
    status.add_argument("--format", choices=("text", "json"), default="text")
    status.add_argument("--runtime", metavar="NAME", help="fail unless this version is in force")
    status.add_argument("--policy-set", metavar="DIGEST", help="fail unless this set is in force")
    commands.add_parser("install", help="install a bundle").add_argument("bundle", type=Path)
    commands.add_parser("clean", help="delete old versions that no session uses")
    commands.add_parser("remove", help="undo the deployment")
    for command in commands.choices.values():
        command.add_argument("--root", metavar="DIR", type=Path, help="default: where this program is")
    return parser


def _own_deployment() -> Target:
    here = _managed(Path("/"))
    if (own := here.machine.files.absolute(str(_RUNTIME))).endswith(here.runtime):
        return _managed(Path(here.shown(own.removesuffix(here.runtime) or "/")))
    return Target(Machine.describe(project="/", env={"CLAUDE_CONFIG_DIR": str(_RUNTIME.parents[1])}), "user")


def _managed(root: Path) -> Target:
    """As no user in particular sees it."""
    if root == Path("/") or root.resolve() == Path("C:/" if os.name == "nt" else "/"):
        machine = Machine.describe(project="/")
    else:
        machine = Machine(layout.files_under(root, this_platform().system), "/", "/", {}, root=root)
    nobody = f"{machine.managed_dir}/lastword"
    return Target(machine._replace(home=nobody, project=nobody, env={}), "managed")


def _status(target: Target, args: argparse.Namespace) -> int:
    identity, found = identify(target), list(problems(target))
    for name in ("runtime", "policy_set"):
        if (wanted := getattr(args, name)) and wanted != getattr(identity, name):
            found.append(
                f"The {name.replace('_', ' ')} in force is not {wanted}. Run the `install` of the bundle."
            )
    if args.format == "json":
        report = {"result": "fail" if found else "pass", **identity._asdict(), "problems": found}
        print(json.dumps(report, indent=2))
    else:
        print(*identity.lines(), *(f"fail: {each}" for each in found), *["pass"] * (not found), sep="\n")
    return int(bool(found))


def _warn_unless_enforcing(target: Target) -> None:
    """The bundle was planned without this machine's settings. Its profile may also be still to come."""
    fix = "Change that, or deliver the bundle's profile if the settings come from one. Then run its `detect`."
    for problem in in_claude(target) if CLAUDE in agents.deployed(target) else ():
        _print("warning", Notice("not-enforcing", problem, fix))


def _print(kind: str, notice: Notice) -> None:
    at = f"\n  at: {notice.place}" if notice.place else ""
    print(f"{kind} [{notice.id}] {notice.message}{at}\n  fix: {notice.fix}", file=sys.stderr)


def _carry_out(plan: Plan, ending: str) -> int:
    for kind, notices in (("warning", plan.warnings), ("refused", plan.refusals)):
        for notice in notices:
            _print(kind, notice)
    if not plan.refusals:
        apply(plan)
        print(ending)
    return int(bool(plan.refusals))


if __name__ == "__main__":
    sys.exit(main())
