"""`lastword check --record-stubs FILE`."""

import argparse
import json
import sys
from collections.abc import Sequence

from authz.analysis.terminal import counted, plain
from authz.cli.options import claude_from
from authz.testing.stub_recording import record_stubs
from chain.errors import InputError
from chain.machine import Machine
from chain.mods.stubs import Stubs, stub_json
from chain.mods.stubs_file import FORMAT
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings
from chain.steps import Step


def record(args: argparse.Namespace, machine: Machine, steps: Sequence[Step], given: Stubs | None) -> Stubs:
    """Write a new file of the `given` stubs and the recorded ones, and give them all."""
    if args.record_stubs.exists():
        raise InputError(f"`{args.record_stubs}` already exists", hint="Give --record-stubs a new file.")
    placed = line_up(machine, load_settings(machine)).mods
    if not (mods := [mod.plugin for mod in placed if mod.plugin.module and mod.tier == "user"]):
        raise InputError("there is no user's mod to record", hint="Give its folder with --plugin-dir.")
    recorded, notes = record_stubs(machine, mods, steps, claude_from(args))
    stubs = Stubs((*(given.stubs if given else ()), *recorded))
    with args.record_stubs.open("x", encoding="utf-8") as file:
        print(json.dumps({"format": FORMAT, "stubs": list(map(stub_json, stubs.stubs))}, indent=2), file=file)
    saved = f"Recorded {counted(len(recorded), 'stub')} in {args.record_stubs}. Read it before you commit it."
    for line in (*(f"warning: {note}" for note in notes), saved):
        print(plain(line), file=sys.stderr)
    return stubs
