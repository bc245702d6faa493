"""`lastword policy`: check the policies, list them, or print their schema."""

import argparse
import json
from pathlib import Path

from authz.agents.claude.policies import load_policies
from authz.analysis.terminal import COLOURS, plain, styled
from authz.cli.options import (
    add_format_option,
    add_machine_options,
    add_person_options,
    add_policy_options,
    machine_from,
    supposed_in,
)
from authz.policy import Policies, shipped
from authz.policy.definitions import Waiver
from authz.policy.examples import failures
from authz.policy.policies import InForce
from authz.policy.times import shown_moment
from authz.policy.waivers import void_waivers
from chain.trace import Json


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    for name, action, summary in (
        ("check", _check, "validate the policies, run their examples, and find waivers that do nothing"),
        ("list", _list, "list the policies in force, with their layers and waivers"),
    ):
        command = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        command.add_argument("paths", nargs="*", metavar="PATH", help="the same as --policy PATH")
        add_policy_options(command)
        add_person_options(command)
        add_format_option(command)
        add_machine_options(command)
        command.set_defaults(action=action, operands="paths")
    actions.add_parser("schema", help="print the Cedar schema").set_defaults(action=_schema)


def run(args: argparse.Namespace) -> int:
    status: int = args.action(args)
    return status


def _load(args: argparse.Namespace) -> Policies:
    return load_policies(
        machine_from(args),
        [*args.paths, *args.policy],
        baseline=not args.no_baseline,
        suppose=supposed_in(args),
    )


def _check(args: argparse.Namespace) -> int:
    policies = _load(args)
    found = [*failures(policies), *void_waivers(policies)]
    count = len(policies.in_force)
    examples = sum(len(policy.must_match + policy.must_not_match) for policy, *_ in policies.in_force)
    if args.format == "json":
        listed = [
            {"policy": policy, "message": message, "file": place.file, "line": place.line}
            for policy, message, place in found
        ]
        summary = {"policies": count, "examples": examples, "revision": policies.revision}
        print(json.dumps({**summary, "failures": listed}, indent=2))
    else:
        for policy, message, place in found:
            print(f"{plain(place)}: {styled(policy, 'bold')}: {plain(message)}")
        result = styled(f"{len(found)} to fix", "red") if found else styled("all pass", "green")
        print(f"Policies: {count}. Examples: {examples}. Result: {result}.")
    return 1 if found else 0


def _list(args: argparse.Namespace) -> int:
    policies = _load(args)
    files = policies.agent.files
    places = {layer: files.shown(folder) for layer, folder in policies.agent.policy_folders().items()}
    if args.format == "json":
        listed = list(map(_as_json, policies.in_force))
        print(json.dumps({"revision": policies.revision, "folders": places, "policies": listed}, indent=2))
        return 0
    for layer in policies.layers:
        folder = files.shown(layer.folder) if layer.folder else places.get(layer.name, "")
        print(styled(layer.name, "bold"), styled(folder, "dim"))
        for policy, _, waivers, *_ in (entry for entry in policies.in_force if entry.layer is layer):
            decision = styled(f"{policy.decision:<4}", COLOURS[policy.decision])
            print(f"  {decision}  {plain(policy.id)}  {styled(policy.place, 'dim')}")
            print(f"        {plain(policy.reason)}")
            if policy.observed or any(waiver.observes for waiver in waivers):
                print(f"        {styled('observed', 'cyan')}: it stops nothing")
            for waiver in (waiver for waiver in waivers if not waiver.observes):
                print(f"        {styled('waived', 'cyan')} {plain(_reach(waiver))}: {plain(waiver.reason)}")
    print(f"\nRevision {policies.revision}. Optional packs: {', '.join(shipped.names_in('optional'))}.")
    return 0


def _schema(args: argparse.Namespace) -> int:
    print(Path(shipped.SCHEMA).read_text(encoding="utf-8"), end="")
    return 0


def _reach(waiver: Waiver) -> str:
    words = {"project": "in", "user": "by", "until": "until"}
    parts = (f"{words.get(key, 'for')} {value}" for key, value in _limits(waiver).items() if value)
    return " ".join(parts) or "everywhere"


def _limits(waiver: Waiver) -> dict[str, str | None]:
    limits = {key: getattr(waiver, key) for key in ("path", "host", "command", "tool", "project", "user")}
    return {**limits, "until": None if waiver.until is None else shown_moment(waiver.until)}


def _as_json(entry: InForce) -> Json:
    policy = entry.policy
    return {
        "id": policy.id,
        "layer": entry.layer.name,
        "decision": policy.decision,
        "reason": policy.reason,
        "actions": policy.actions,
        "file": policy.place.file,
        "line": policy.place.line,
        "waivers": [{"reason": w.reason, **_limits(w)} for w in entry.waivers if not w.observes],
        "observed": policy.observed or any(waiver.observes for waiver in entry.waivers),
    }
