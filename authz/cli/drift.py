"""`lastword drift`: replay recorded scenarios on a binary, and print what it does otherwise."""

import argparse
import json
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

from authz.analysis.terminal import json_text, plain, styled
from authz.cli.options import add_claude_option, add_format_option, claude_from
from authz.deploy import transaction
from chain.errors import InputError
from chain.live.drift import Change, Replay, replay
from chain.live.sandbox import version_of
from chain.live.scenario import Scenario, recorded
from chain.live.scenario_file import read_scenarios
from chain.trace import Json
from chain.versions import NEWEST, Version


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="only these scenarios; `*` matches anything")
    add_claude_option(parser)
    add("--scenarios", metavar="FILE", type=Path, help="your own scenarios, in place of those that ship")
    add("--against", metavar="X", help="compare with release X's recordings (default: the nearest)")
    add("--record", metavar="FILE", type=Path, help="write the scenarios with this binary's recordings added")
    add("--jobs", metavar="N", type=int, default=min(os.cpu_count() or 1, 8), help="sessions to run at once")
    parser.set_defaults(operands="names")
    add_format_option(parser)


def run(args: argparse.Namespace) -> int:
    scenarios = read_scenarios(args.scenarios) if args.scenarios else recorded()
    chosen = _chosen(scenarios, args.names)
    against = Version.parse(args.against) if args.against else None
    claude = claude_from(args)
    version = version_of(claude)
    replays = []
    with ThreadPoolExecutor(max(args.jobs, 1)) as pool:
        for done in pool.map(lambda scenario: replay(scenario, claude, against or version), chosen):
            replays.append(done)
            if args.format == "text":
                _print_replay(done)
    if args.record:
        _record(args.record, scenarios, replays, version)
    if args.format == "json":
        print(json_text(_report(replays, version), indent=2))
    else:
        _print_summary(replays, version)
    unchecked = not args.record and any(done.against is None for done in replays)
    return 1 if unchecked or any(done.changes for done in replays) else 0


def _chosen(scenarios: Sequence[Scenario], patterns: Sequence[str]) -> list[Scenario]:
    for pattern in patterns:
        if not any(fnmatchcase(scenario["name"], pattern) for scenario in scenarios):
            hint = f"Names look like `{scenarios[0]['name']}`, and `*` matches anything."
            raise InputError(f"no scenario is named `{pattern}`", hint=hint)
    return [s for s in scenarios if any(fnmatchcase(s["name"], pattern) for pattern in patterns or ["*"])]


def _record(file: Path, scenarios: Iterable[Scenario], replays: Iterable[Replay], version: Version) -> None:
    fresh = {done.scenario["name"]: {str(version): done.recording} for done in replays}
    updated = ({**s, "recorded": {**s.get("recorded", {}), **fresh.get(s["name"], {})}} for s in scenarios)
    # It is often the file that the scenarios came from, which a failed write must not empty.
    with transaction.begin() as changes:
        changes.write(file.resolve(), "".join(f"{json.dumps(each)}\n" for each in updated).encode())


def _report(replays: Sequence[Replay], version: Version) -> Json:
    return {
        "claude_version": str(version),
        "newer_than_checked": version > NEWEST,
        "scenarios": len(replays),
        "unrecorded": [done.scenario["name"] for done in replays if done.against is None],
        "changes": [
            {
                "scenario": done.scenario["name"],
                "against": str(done.against),
                "kind": change.kind,
                "call": change.call and {"tool": change.call.tool, "input": change.call.input},
                "recorded": change.recorded,
                "seen": change.seen,
            }
            for done in replays
            for change in done.changes
        ],
    }


def _print_replay(done: Replay) -> None:
    name = styled(done.scenario["name"], "bold")
    if done.against is None:
        print(name, plain(f"has no recording; seen: {json.dumps(done.recording)}"), flush=True)
    elif done.changes:
        print(name, f"differs from {done.against}", *map(_described, done.changes), sep="\n  ", flush=True)


def _described(change: Change) -> str:
    if change.call:
        call = f"{change.call.tool} {json.dumps(change.call.input, ensure_ascii=False)}"
        return plain(f"{change.recorded} -> {change.seen}: {call}", 200)
    if change.kind == "starts":
        return "now starts" if change.seen else "no longer starts"
    was, now = (", ".join(f"{mod} ({tier})" for mod, tier in c) for c in (change.recorded, change.seen))
    return plain(f"order: {was or 'no mods'} -> {now or 'no mods'}")


def _print_summary(replays: Sequence[Replay], version: Version) -> None:
    compared = [done for done in replays if done.against]
    changed = sum(bool(done.changes) for done in compared)
    print(f"Claude Code {version}: {changed} of {len(compared)} recorded scenarios changed.")
    if version > NEWEST:
        print(f"It is newer than {NEWEST}, the last release that lastword was checked against.")
