"""`lastword policy`: check the policies, list them, import rules, or print their schema."""

import argparse
import json
import sys
from itertools import groupby
from pathlib import Path

from authz.agents.claude.policies import ClaudeCode, load_policies
from authz.analysis.terminal import COLOURS, json_text, plain, styled
from authz.cli.options import (
    add_boundary_option,
    add_format_option,
    add_machine_options,
    add_person_options,
    add_policy_options,
    machine_from,
    supposed_in,
)
from authz.policy import Policies, shipped
from authz.policy.definitions import Waiver
from authz.policy.examples import Failure, failures
from authz.policy.policies import InForce
from authz.policy.times import shown_moment
from authz.policy.waivers import void_waivers
from chain.errors import InputError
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
        if action is _check:
            command.add_argument(
                "--strict",
                action="store_true",
                help="exit 1 if another spelling gets through, or a policy is covered",
            )
            add_boundary_option(command)
    command = actions.add_parser(
        "import",
        help="print the settings' deny and ask rules as policies",
        description="Print the settings' deny and ask rules as policies.",
        epilog="Exit status: 1 if a rule is not converted; 2 if there is none, or a file cannot be read.",
    )
    command.add_argument("paths", nargs="*", metavar="FILE", help="settings (default: the machine's own)")
    command.add_argument(
        "--scope",
        choices=("managed", "user", "project", "local"),
        help="whose settings the files are; with no file, take only these of the machine's",
    )
    add_format_option(command)
    add_machine_options(command)
    command.set_defaults(action=_import, operands="paths")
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
    from authz.analysis.proofs.policies.boundary import breaches, load_boundary
    from authz.analysis.proofs.policies.redundancy import redundant
    from authz.analysis.spellings.misses import misses

    policies = _load(args)
    found = [*failures(policies), *void_waivers(policies)]
    needless = list(redundant(policies))
    found += (
        Failure(each.policy.id, each.why, each.policy.place) for each in needless if not each.covered_by
    )
    found += breaches(load_boundary(args.boundary, policies), policies) if args.boundary else ()
    covered = [each for each in needless if each.covered_by]
    # The shipped packs' spellings are tried before a release.
    own = (entry for entry in policies.in_force if not shipped.is_shipped(entry.policy))
    missed = [(entry.policy, miss) for entry in own for miss in misses(entry, policies)]
    count = len(policies.in_force)
    examples = sum(len(policy.must_match + policy.must_not_match) for policy, *_ in policies.in_force)
    if args.format == "json":
        listed = [
            {"policy": policy, "message": message, "file": place.file, "line": place.line}
            for policy, message, place in found
        ]
        summary = {"policies": count, "examples": examples, "revision": policies.revision}
        spellings = [
            {"policy": each.id, **miss._asdict(), "file": each.place.file, "line": each.place.line}
            for each, miss in missed
        ]
        covers = [
            {
                "policy": each.id,
                "by": [other.id for other in by],
                "file": each.place.file,
                "line": each.place.line,
            }
            for each, by in covered
        ]
        print(json_text({**summary, "failures": listed, "spellings": spellings, "covered": covers}, indent=2))
    else:
        for policy, message, place in found:
            print(f"{plain(place)}: {styled(policy, 'bold')}: {plain(message)}")
        for note in covered:
            print(f"{plain(note.policy.place)}: {styled(note.policy.id, 'bold')}: {plain(note.why)}")
        result = styled(f"{len(found)} to fix", "red") if found else styled("all pass", "green")
        for (each, example), group in groupby(missed, lambda pair: (pair[0], pair[1].example)):
            print(f"{plain(each.place)}: {styled(each.id, 'bold')}: it matches `{plain(example)}`, and not:")
            for _, miss in group:
                print(f"    {plain(miss.spelling)}  {styled(f'({miss.kind})', 'dim')}")
        through = styled(f" Other spellings that get through: {len(missed)}.", "yellow") if missed else ""
        print(f"Policies: {count}. Examples: {examples}. Result: {result}.{through}")
    return 1 if found or (args.strict and (missed or covered)) else 0


def _import(args: argparse.Namespace) -> int:
    from authz.analysis.importing.convert import Imported, Left, convert
    from authz.analysis.importing.sources import rules_in_files, rules_of_machine

    machine = machine_from(args)
    read = list(
        rules_in_files(args.paths, args.scope, machine)
        if args.paths
        else rules_of_machine(machine, args.scope)
    )
    if not read:
        raise InputError("there is no deny or ask rule to import", hint="Name a settings file that has some.")
    rules = [each for each in read if not isinstance(each, Left)]
    results = [*convert(rules, ClaudeCode(machine)), *(each for each in read if isinstance(each, Left))]
    done = [each for each in results if isinstance(each, Imported)]
    left = [each for each in results if isinstance(each, Left)]
    cedar = "\n".join(each.cedar for each in done if each.cedar)
    if args.format == "json":
        imported = [
            {"rule": rule.text, "policy": name or None, "file": rule.place.file, "line": rule.place.line}
            for rule, name, _ in done
        ]
        others = [{"rule": text, "reason": why, "file": at.file, "line": at.line} for text, at, why in left]
        print(json.dumps({"cedar": cedar, "imported": imported, "not_imported": others}, indent=2))
    else:
        print(cedar, end="")
        for text, place, why in left:
            print(
                plain(f"{place}: not imported: {f'`{text[:200]}`: ' if text else ''}{why}."), file=sys.stderr
            )
        print(f"Rules imported: {len(done)}. Not imported: {len(left)}.", file=sys.stderr)
    return 1 if left else 0


def _list(args: argparse.Namespace) -> int:
    policies = _load(args)
    files = policies.agent.files
    places = {layer: files.shown(folder) for layer, folder in policies.agent.policy_folders().items()}
    if args.format == "json":
        listed = list(map(_as_json, policies.in_force))
        print(json_text({"revision": policies.revision, "folders": places, "policies": listed}, indent=2))
        return 0
    for layer in policies.layers:
        folder = files.shown(layer.folder) if layer.folder else places.get(layer.name, "")
        print(styled(layer.name, "bold") + (f" {styled(folder, 'dim')}" if folder else ""))
        for policy, _, waivers, *_ in (entry for entry in policies.in_force if entry.layer is layer):
            decision = styled(f"{policy.decision:<4}", COLOURS.get(policy.decision, "cyan"))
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
        "mark": policy.mark or None,
        "reason": policy.reason,
        "actions": policy.actions,
        "file": policy.place.file,
        "line": policy.place.line,
        "waivers": [{"reason": w.reason, **_limits(w)} for w in entry.waivers if not w.observes],
        "observed": policy.observed or any(waiver.observes for waiver in entry.waivers),
    }
