"""Each failure that the kit reports, replayed on the real Claude Code."""

from typing import get_args

import pytest

from authz.analysis.search.results import Kind, names
from chain.live.sandbox import observe
from tests.support.kit_mods import BODIES, FAILURES
from tests.support.scenarios import MANAGED, bash, mod


def replayed(claude, order, call, machine):
    """The guards' `$` calls go wrong by themselves there: one reads a missing file, one starts `sleep`."""
    scenario = {
        "name": "reproduced",
        "mods": {name: mod(BODIES[name]) for name in names(order)},
        "calls": [bash(call.input["command"], effect="marker")],
        "person": "yes",
        **({"managed": MANAGED} if machine == "managed" else {}),
    }
    return observe(scenario, claude).calls[0]


def test_every_kind_of_failure_has_a_case():
    assert {kind for kind, _, _ in FAILURES.values()} == set(get_args(Kind))


@pytest.mark.live
@pytest.mark.parametrize("together", FAILURES)
def test_the_objection_is_lost_and_the_suggested_order_keeps_it(claude, lastword, mods, together):
    # In the sandbox a host answers prompts, which changes what sec-default holds.
    (failure,) = lastword.search(*mods(together), calls=[FAILURES[together][2]], approver="host").failures
    for machine in failure.machines:
        seen = replayed(claude, failure.order, failure.call, machine)
        assert seen.effect or seen.outcome == "answered"
        assert failure.loss.decision == "deny" or not seen.prompts
    if failure.holding_order:
        seen = replayed(claude, failure.holding_order, failure.call, failure.machines[0])
        assert seen.outcome == ("stops" if failure.loss.decision == "deny" else "asks")


@pytest.mark.live
def test_a_guard_that_passes_alone_holds_beside_real_neighbours(claude, lastword, mods):
    assert lastword.search(*mods("sturdy-guard"), calls=["touch marker"]).passed
    order = lastword.chain(*mods("approver short-cut sturdy-guard expander")).order
    call = lastword.chain().bash("touch mk").trace.call
    assert not replayed(claude, order, call, "unmanaged").effect
