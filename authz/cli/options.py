"""The options that commands share: which machine, policies and Claude Code to use, and how to print."""

import argparse
import os
import shutil
import sys
from typing import TYPE_CHECKING, get_args

from authz.agents import CLAUDE, NAMES
from chain.errors import InputError
from chain.files import System
from chain.machine import Machine
from chain.trace import Approver

if TYPE_CHECKING:
    from authz.agents.claude.policies import Supposed

PERMISSION_MODES = ("manual", "default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions")


def add_list_option(parser: argparse._ActionsContainer, flag: str, metavar: str, help: str) -> None:
    """Add an option that may be given any number of times."""
    parser.add_argument(flag, metavar=metavar, action="append", default=[], help=help)


def add_stubs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stubs", metavar="FILE", help="answers for mods' process, file, network and model calls"
    )


def add_claude_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--claude", metavar="BINARY", help="the Claude Code to run (default: `claude` on PATH)"
    )


def claude_from(args: argparse.Namespace) -> str:
    """The binary's absolute path."""
    name = args.claude or "claude"
    if not (found := shutil.which(os.path.abspath(name) if os.path.isfile(args.claude or "") else name)):
        raise InputError(f"`{name}` is not a program that can be run", hint="Name Claude Code with --claude.")
    return os.path.abspath(found)


def add_agent_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agent", action="append", choices=NAMES, help="the coding agent (default: claude); repeatable"
    )


def agents_from(args: argparse.Namespace) -> tuple[str, ...]:
    return tuple(dict.fromkeys(args.agent or [CLAUDE]))


def add_policy_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("policies")
    add_list_option(
        group, "--policy", "PATH", "a Cedar file or a folder of them, added to the machine's own; repeatable"
    )
    group.add_argument("--no-baseline", action="store_true", help="leave out the baseline pack")


def add_boundary_option(parser: argparse.ArgumentParser) -> None:
    add_list_option(parser, "--boundary", "PATH", "policies whose every objection must be proved to hold")


def add_person_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `supposed_in` reads."""
    group = parser.add_argument_group("who and when")
    group.add_argument(
        "--user", metavar="NAME", help="the account (default: ours, or the home's owner in a copy)"
    )
    add_list_option(group, "--group", "NAME", "a group, in place of the account's own; repeatable")
    group.add_argument(
        "--now", metavar="TIME", help="like 2030-01-31T17:00Z (default: a past call's, or now)"
    )


def supposed_in(args: argparse.Namespace) -> "Supposed":
    from authz.agents.claude.policies import Supposed
    from authz.policy.times import parse_moment

    return Supposed(args.user, tuple(args.group), parse_moment(args.now) if args.now else None)


def add_machine_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `machine_from` reads."""
    add = parser.add_argument_group("the machine (default: this one, in the current folder)").add_argument
    add("--root", metavar="DIR", help="read every absolute path under DIR: a copied machine or an image")
    add("--home", metavar="PATH", help="the user's home")
    add("--project", metavar="PATH", help="the project")
    add(
        "--managed",
        metavar="FILE",
        action="append",
        help="a draft (JSON, plist or .reg) in place of the managed settings; "
        "without --root, --home or --project the machine is otherwise empty",
    )
    add("--server-managed", metavar="FILE", help="the JSON that the organization's server sends")
    add("--os", choices=get_args(System), help="the system of a copy or a draft (default: by its files)")

    group = parser.add_argument_group("how Claude Code starts")
    add = group.add_argument
    add_list_option(group, "--env", "NAME=VALUE", "its environment; with --root, ours is ignored")
    add_list_option(group, "--plugin-dir", "DIR", "as for claude")
    add("--settings", metavar="JSON|FILE", help="as for claude")
    add("--managed-settings", metavar="JSON|FILE", help="the policy that an SDK or desktop host passes")
    add_list_option(group, "--add-dir", "DIR", "as for claude; repeatable")
    add("--safe-mode", action="store_true", help="as for claude")
    add("--bare", action="store_true", help="as for claude")
    add("--permission-mode", metavar="MODE", choices=PERMISSION_MODES, help="as for claude")
    add(
        "--approver",
        choices=get_args(Approver),
        default="person",
        help="who answers prompts (default: person)",
    )
    add("--team-login", action="store_true", help="the user has a Team or Enterprise login")
    add("--claude-version", metavar="X", help="default: the installed one, else the newest modelled")


def machine_from(args: argparse.Namespace, *, empty: bool = False) -> Machine:
    """The machine that the options describe. If they name none, it is this one or else `empty`."""
    return Machine.describe(
        empty=empty and not (args.root or args.home or args.project),
        root=args.root,
        home=args.home,
        project=args.project,
        managed=args.managed,
        server_managed=args.server_managed,
        system=args.os,
        env=dict(map(_variable, args.env)),
        plugin_dirs=args.plugin_dir,
        settings=args.settings,
        managed_settings=args.managed_settings,
        add_dirs=args.add_dir,
        safe_mode=args.safe_mode,
        bare=args.bare,
        permission_mode=args.permission_mode,
        approver=args.approver,
        team_login=args.team_login,
        version=args.claude_version,
    )


def machine_option_in(args: argparse.Namespace) -> str | None:
    """The first option that describes a machine and was given."""
    add_machine_options(parser := argparse.ArgumentParser())
    given = (name for name, default in vars(parser.parse_args([])).items() if getattr(args, name) != default)
    return next(("--" + name.replace("_", "-") for name in given), None)


def add_format_option(parser: argparse.ArgumentParser, *formats: str) -> None:
    """Add `--format`, which takes `text` (the default), `json` and any further `formats`."""
    choices = tuple(dict.fromkeys(("text", "json", *formats)))
    parser.add_argument("--format", choices=choices, default="text", help="default: text")


def _variable(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not name or not equals:
        raise InputError(f"--env `{assignment}` is not an assignment", hint="Write it as NAME=VALUE.")
    return name, value


def note_if_assumed(*machines: Machine) -> None:
    """Warn where a machine has Claude Code's files, since the answer may be taken for its own release's."""
    if any(
        machine.version_is_assumed
        and not machine.is_empty
        and any(map(machine.files.exists, (machine.config_dir, machine.managed_dir)))
        for machine in machines
    ):
        message = "no release of Claude Code was found, so the newest is assumed"
        print(f"note: {message}. Name it with --claude-version.", file=sys.stderr)
