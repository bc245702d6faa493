"""`lastword diff`: what changes, and what loosens, between two set-ups."""

import argparse
import re
from contextlib import ExitStack
from pathlib import Path

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Example
from authz.analysis.audit.output.wording import example_of
from authz.analysis.calls import call_json
from authz.analysis.diff.changes import Change, changes_between
from authz.analysis.diff.loosenings import Loosening, loosenings_between
from authz.analysis.fleet.format import is_snapshot, read_snapshot
from authz.analysis.fleet.restore import CodeStore
from authz.analysis.terminal import COLOURS, json_text, plain, styled
from authz.cli.options import add_format_option, add_machine_options, machine_from
from authz.secrets import masked
from chain.errors import InputError
from chain.files import read_limited
from chain.machine import Machine
from chain.settings.managed import holds_policy
from chain.trace import Json

_SIDE = "a managed settings file or folder, a machine's copy, a snapshot or a Claude Code version"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The options describe whatever OLD and NEW leave open. Exit status: 1 on a loosening."
    parser.add_argument("old", metavar="OLD", help=_SIDE)
    parser.add_argument("new", metavar="NEW", help="the same, afterwards")
    add_format_option(parser)
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:

    with ExitStack() as stack:
        old, new = (
            stack.enter_context(Context(_machine(side, args, stack))) for side in (args.old, args.new)
        )
        _check_comparable(old, new)
        changes, loosenings = changes_between(old, new), loosenings_between(old, new)
    locks = [change for change in changes if change.loosens]
    if args.format == "json":
        lifted = [{"message": lock.message, "call": None, "confirmed": False} for lock in locks]
        every = [*map(_loosening_json, loosenings), *lifted]
        print(json_text({"changes": [change._asdict() for change in changes], "loosenings": every}))
    else:
        _print_text(changes, loosenings)
    return int(bool(loosenings or locks))


def _check_comparable(old: Context, new: Context) -> None:
    for side in (old, new):
        if refusal := side.settings.refusal:
            message = f"{refusal.message} So it cannot be compared."
            raise InputError(message, hint=refusal.hint, place=refusal.place)
    if old.has_no_config and new.has_no_config and old.machine.root != new.machine.root:
        raise InputError("neither side has a settings file or a mod", hint=f"Give {_SIDE}.")


def _machine(side: str, args: argparse.Namespace, stack: ExitStack) -> Machine:

    path, options = Path(side), vars(args).copy()
    if path.is_dir() and not holds_policy(path):
        options["root"] = side
    elif not path.exists():
        if not re.fullmatch(r"v?\d+\.\d+\.\d+", side):
            raise InputError(f"`{side}` does not exist", hint=f"Give {_SIDE}.")
        options["claude_version"] = side
    elif path.is_file() and is_snapshot(read_limited(path)):
        stack.enter_context(store := CodeStore())
        return store.machine(read_snapshot(path).machine)
    else:
        options["managed"] = [side]
    return machine_from(argparse.Namespace(**options))


def _message(loosening: Loosening) -> str:

    given = f", if {loosening.given}" if loosening.given else ""
    verb = "no longer holds" if loosening.confirmed else "may no longer hold"
    return masked(f"{loosening.cause} {verb} this call{given}.")


def _loosening_json(loosening: Loosening) -> dict[str, Json]:
    return {
        "message": _message(loosening),
        "call": call_json(loosening.call),
        "confirmed": loosening.confirmed,
        "before": loosening.before,
        "after": loosening.after,
        "given": loosening.given or None,
    }


def _print_text(changes: list[Change], loosenings: list[Loosening]) -> None:

    if others := [change for change in changes if not change.loosens]:
        print(
            styled("Changes", "bold"), *(f"  {plain(change.message, 300)}" for change in others), "", sep="\n"
        )
    locks = [change for change in changes if change.loosens]
    if locks or loosenings:
        print(
            styled("Loosenings", "bold", "red"),
            *(f"  {plain(lock.message, 300)}" for lock in locks),
            sep="\n",
        )
        for each in loosenings:
            before, after = (styled(outcome, COLOURS[outcome]) for outcome in (each.before, each.after))
            print(f"  {plain(_message(each), 300)}")
            print(f"    {before} -> {after}  {plain(example_of(Example(each.call)), 200)}")
        print()
    count = len(locks) + len(loosenings)
    print(styled(f"{count} loosening{'s' * (count != 1)}." if count else "No loosening found.", "bold"))
