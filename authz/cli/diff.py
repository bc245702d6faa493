"""`lastword diff`: what changes between two set-ups, and whether anything gets looser."""

import argparse
import re
from contextlib import ExitStack
from pathlib import Path

from authz.analysis.audit.context import Context
from authz.analysis.audit.deployment import deployment_in
from authz.analysis.diff import rendering
from authz.analysis.diff.compare import compare
from authz.analysis.diff.sides import Recorded, Side, drafts_in
from authz.analysis.proofs.policies.boundary import load_boundary
from authz.cli.options import (
    add_boundary_option,
    add_format_option,
    add_machine_options,
    add_person_options,
    add_policy_options,
    machine_from,
    note_if_assumed,
    supposed_in,
)
from chain.errors import InputError
from chain.files import read_limited
from chain.machine import Machine
from chain.settings.managed import holds_policy

_SIDE = (
    "a file or folder of managed settings or of policies, a bundle, a machine's copy, a snapshot "
    "or a Claude Code version"
)
_Read = tuple[Machine, Recorded | None]
_FORMATS = {"text": rendering.as_text, "json": rendering.as_json, "markdown": rendering.as_markdown}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The options describe whatever OLD and NEW leave open. "
        "Exit status: 0 if nothing can be looser; 1 on a loosening, or if that is undecided."
    )
    parser.add_argument("old", metavar="OLD", help=_SIDE)
    parser.add_argument("new", metavar="NEW", help="the same, afterwards")
    add_format_option(parser, "markdown")
    add_boundary_option(parser)
    add_policy_options(parser)
    add_person_options(parser)
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    with ExitStack() as stack:
        old, new = _sides(args, stack)
        boundary = load_boundary(args.boundary, new.policies) if args.boundary else None
        found = compare(old, new, boundary)
    print(_FORMATS[args.format](found))
    return int(found.result != "proved")


def _sides(args: argparse.Namespace, stack: ExitStack) -> list[Side]:
    """A side that is only policies is on the other's machine, or else on an empty one."""
    paths = [Path(args.old), Path(args.new)]
    drafts = drafts_in(paths)
    # An empty folder beside policies, as on a branch that has none yet, holds no policies.
    is_bare = [
        not holds_policy(path) and (bool(own) or (any(drafts) and _is_empty(path)))
        for path, own in zip(paths, drafts, strict=True)
    ]
    read = [None if bare else _machine(path, args, stack) for path, bare in zip(paths, is_bare, strict=True)]
    shared = read[0] or read[1] or (machine_from(args, empty=True), None)
    machines, recorded = zip(*(each or shared for each in read), strict=True)
    note_if_assumed(*machines)
    contexts = [stack.enter_context(Context(machine)) for machine in machines]
    for context in contexts:
        if refusal := context.settings.refusal:
            message = f"{refusal.message} So it cannot be compared."
            raise InputError(message, hint=refusal.hint, place=refusal.place)
    sides = [
        Side(
            context,
            own if own or bare or (any(drafts) and holds_policy(path)) else None,
            args.policy,
            baseline=not args.no_baseline,
            suppose=supposed_in(args),
            recorded=record,
            folder=path if path.is_dir() and (own or bare or holds_policy(path)) else None,
        )
        for context, own, bare, path, record in zip(contexts, drafts, is_bare, paths, recorded, strict=True)
    ]
    if contexts[0].machine.root != contexts[1].machine.root and all(map(_has_nothing, sides)):
        raise InputError("neither side has a settings file or a mod", hint=f"Give {_SIDE}.")
    return sides


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not any(
        each.is_dir() and not each.name.startswith(".") for each in path.iterdir()
    )


def _has_nothing(side: Side) -> bool:
    return (
        side.context.has_no_config
        and not side.deployment.others
        and all(layer.name in ("builtin", "baseline") for layer in side.policies.layers)
    )


def _machine(path: Path, args: argparse.Namespace, stack: ExitStack) -> _Read:
    side, options = str(path), vars(args).copy()
    if path.is_dir() and not holds_policy(path):
        options["root"] = side
    elif not path.exists():
        if not re.fullmatch(r"v?\d+\.\d+\.\d+", side):
            raise InputError(f"`{side}` does not exist", hint=f"Give {_SIDE}.")
        options["claude_version"] = side
    elif path.is_file() and (found := _of_snapshot(path, stack)):
        return found
    else:
        options["managed"] = [side]
    return machine_from(argparse.Namespace(**options)), None


def _of_snapshot(path: Path, stack: ExitStack) -> _Read | None:
    from authz.analysis.fleet.format import is_snapshot, read_snapshot
    from authz.analysis.fleet.restore import CodeStore

    if not is_snapshot(read_limited(path)):
        return None
    stack.enter_context(store := CodeStore())
    machine = store.machine((snapshot := read_snapshot(path)).machine)
    deployment = snapshot.deployment or deployment_in(stack.enter_context(Context(machine)), has_files=False)
    assert deployment
    return machine, Recorded(deployment, snapshot.mcp_servers)
