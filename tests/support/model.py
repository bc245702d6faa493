"""A scenario as the model sees it."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from chain.live.scenario import lay_out, machine_for
from chain.mods.stubs import Stub, Stubs
from chain.run.session import Session
from chain.trace import Call
from chain.versions import NEWEST

#: The processes that scenarios' mods start are harmless, and succeed.
PROCESSES_SUCCEED = Stubs([Stub(call="process.run", value={"exitCode": 0, "stdout": "", "stderr": ""})])


@contextmanager
def machine_of(scenario, version=NEWEST):
    with tempfile.TemporaryDirectory() as folder:
        lay_out(scenario, Path(folder))
        yield machine_for(scenario, Path(folder), version)


def calls_of(scenario):
    return [Call(call["tool"], call["input"]) for call in scenario.get("calls", ())]


def modelled(scenario, version=NEWEST, *, stubs=PROCESSES_SUCCEED, run_hooks=True, host=None):
    """The lineup, and each call's trace."""
    with (
        machine_of(scenario, version) as machine,
        Session(machine, stubs=stubs, run_hooks=run_hooks, host=host) as session,
    ):
        approves = scenario.get("person") == "yes"
        return session.lineup, [session.run(call, approves=approves) for call in calls_of(scenario)]


def chain_of(lineup):
    return [[mod.plugin.id, mod.tier] for mod in lineup.mods]
