"""What `lastword test` finds in the mods' own folders: case files, and `claude plugin test` files."""

import argparse
import sys
from typing import NamedTuple

from authz.analysis.search.plugin_tests import sessions_in_tests
from authz.analysis.search.results import CaseResult, Order
from authz.analysis.search.sessions import GivenSession
from authz.analysis.terminal import plain
from chain.machine import Machine
from chain.mods.host import Host
from chain.mods.stubs import Stub

CASE_FILE = "lastword.cases.json"


class Found(NamedTuple):
    results: list[CaseResult]
    sessions: list[GivenSession]
    #: The files' own stubs, each for its mod alone.
    stubs: list[Stub]


def run_cases(
    args: argparse.Namespace, mods: Order, machine: Machine, host: Host, stubs: tuple[Stub, ...]
) -> Found:
    """Run each mod's cases, and gather what they and its tests offer the search."""
    found = Found([], [], [])
    files = [
        (mod, path) for mod in mods if mod.plugin.folder and (path := mod.plugin.folder / CASE_FILE).exists()
    ]
    own = {path.resolve() for _, path in files}
    files += [(mods[0], path) for path in args.cases if path.resolve() not in own]
    for mod, path in files:
        # These need pydantic, which a mod without cases must not wait for.
        from authz.testing.case_file import read_cases
        from authz.testing.cases import run_case
        from authz.testing.kit import Kit

        file = read_cases(path)
        found.stubs.extend(stub._replace(mod=stub.mod or mod.plugin.id) for stub in file.stubs)
        start = {"mode": machine.permission_mode, "approver": machine.approver, "env": machine.env}
        with Kit(host) as kit:
            for case in file.cases:
                in_force = (*stubs, *file.stubs)
                found.results.append(
                    run_case(kit, case, mod, in_force, version=str(machine.version), **start)
                )
                answers = tuple(stub for stub in case.stubs if not stub.never and stub.reject is None)
                found.sessions.append(GivenSession(tuple(step for step, _ in case.steps), answers))
    for mod in mods:
        sessions, problems = sessions_in_tests(mod.plugin, host)
        found.sessions.extend(sessions)
        for problem in problems:
            print(f"warning: not every call was taken from {plain(problem)}", file=sys.stderr)
    return found
