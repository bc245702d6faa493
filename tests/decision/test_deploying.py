"""Promises 7 and 8: a machine with lastword beside the same machine without it.

`LASTWORD_MACHINES=300` makes the run on the binary longer, and `LASTWORD_SEED` draws other machines.
"""

import json
import os
import re
from collections import Counter
from typing import NamedTuple

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from authz.analysis.check.checker import Checker
from chain.live.sandbox import observe
from chain.mods.host import Host
from chain.mods.stubs import Stub, Stubs
from chain.run.session import Session
from chain.trace import AS_DECISION, STRICTNESS
from tests.decision.chains import OUTAGES
from tests.support.deploying import deployed
from tests.support.enforcing import scope_of
from tests.support.lively import lively_machines
from tests.support.machines import varied
from tests.support.model import calls_of, machine_of
from tests.support.seated import LiveSession

MACHINES = int(os.environ.get("LASTWORD_MACHINES", "24"))
SEED = int(os.environ.get("LASTWORD_SEED", "0"))
STUBS = Stubs(
    [
        Stub("process.run", when={"argv": ["no-such-scanner"]}, reject="failed to start: ENOENT"),
        Stub("process.run", value=""),
        Stub("fs.write"),
        Stub("ui.ask", reject="no answer"),
    ]
)


class Seen(NamedTuple):
    """One call: its outcome, how many prompts and dialogs it raised, and what the mods heard of it."""

    outcome: str
    prompts: int
    heard: Counter


@pytest.fixture(scope="module")
def host():
    with Host() as shared:
        yield shared


def in_the_model(session, scenario):
    for call in calls_of(scenario):
        trace = session.run(call)
        heard = Counter(
            each.input["path"].partition("=")[0] for each in trace.effects if each.name == "fs.write"
        )
        yield Seen(trace.outcome, trace.prompts + sum(each.name == "ui.ask" for each in trace.effects), heard)


def on_the_binary(seen, scenario):
    names = [name.partition("=")[0] for name in seen.after.split()]
    uses = [message["request"].get("tool_use_id") for message in seen.run.messages if "request" in message]
    ids = dict.fromkeys(re.findall(r"toolu_(?!plugin)\w+", json.dumps(seen.run.messages)))
    assert len(ids) == len(scenario["calls"])
    for call, use_id in zip(seen.calls, ids, strict=True):
        yield Seen(call.outcome, uses.count(use_id), Counter(name for name in names if use_id in name))


def reports_on(scenario, host):
    with machine_of(scenario) as machine, Checker(machine, stubs=STUBS, run_hooks=True, host=host) as checker:
        return [checker.check(call) for call in calls_of(scenario)]


def strictness(outcome):
    return STRICTNESS[AS_DECISION[outcome]]


def compare(scenario, alone, seated, reports):
    """Mods keep state, so the machines are alike only up to the first call that lastword tightens."""
    for without, beside, report in zip(alone, seated, reports, strict=True):
        about = f"{report.trace.call}: {report.verdict.votes} in {json.dumps(scenario)}"
        assert strictness(beside.outcome) >= strictness(without.outcome), about
        assert strictness(beside.outcome) >= STRICTNESS[report.verdict.decision], about
        assert beside.outcome == report.enforced, about
        objects = any(v.decision != "allow" and v.kind != "engine" for v in report.verdict.votes)
        if not objects:
            assert beside == without, about
        elif beside != without:
            return


@settings(max_examples=150, phases=[Phase.generate])
@given(scenario=lively_machines())
def test_deploying_loosens_nothing_and_disturbs_nothing(scenario, host):
    options = {"stubs": STUBS, "run_hooks": True}
    with machine_of(scenario) as machine:
        alone = list(in_the_model(Session(machine, host=host, **options), scenario))
        seated = list(in_the_model(LiveSession(machine, host, **options), scenario))
    compare(scenario, alone, seated, reports_on(scenario, host))


@settings(max_examples=40)
@given(scenario=lively_machines(), outage=st.sampled_from(OUTAGES))
def test_a_broken_authorizer_unloads_no_mod_and_runs_no_call(scenario, outage, host):
    broken = type("Broken", (LiveSession,), {"outage": outage})
    with machine_of(scenario) as machine:
        alone, seated = Session(machine, host=host), broken(machine, host, stubs=STUBS)
        assert {each.outcome for each in in_the_model(seated, scenario)} == {"stops"}
    assert {mod.plugin.id for mod in alone.lineup.mods} <= {mod.plugin.id for mod in seated.lineup.mods}


@pytest.mark.live
@pytest.mark.parametrize("number", range(MACHINES))
def test_deploying_loosens_nothing_and_disturbs_nothing_on_the_binary(number, drawn, claude, host):
    scenario = drawn[number]
    without, beside = (
        observe(scenario, claude),
        observe(scenario, claude, prepare=deployed(*scope_of(scenario))),
    )
    assert {*without.chain} <= {*beside.chain}
    compare(
        scenario,
        on_the_binary(without, scenario),
        on_the_binary(beside, scenario),
        reports_on(scenario, host),
    )


@pytest.fixture(scope="module")
def drawn():
    return varied(lively_machines(), MACHINES, SEED)
