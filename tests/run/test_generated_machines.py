"""The model against the real binary, on machines that nobody wrote by hand.

`LASTWORD_MACHINES=500` makes the run longer, and `LASTWORD_SEED` draws other machines.
"""

import json
import os
import re

import pytest

from chain.live.sandbox import observe
from tests.support.machines import machines, varied
from tests.support.model import chain_of, modelled

MACHINES = int(os.environ.get("LASTWORD_MACHINES", "40"))
SEED = int(os.environ.get("LASTWORD_SEED", "0"))


def is_observable(scenario):
    """The binary does not show whether the tool ran if one hook answers for it and another hides results."""
    source = "".join(spec["source"] for spec in scenario["mods"].values())
    answers = re.search(r"on\('tool\.run'.*result:", source)
    return not (answers and re.search(r"'tool\.(call|run)'.*await next", source))


@pytest.mark.live
def test_the_model_agrees_with_the_binary(claude):
    with_unknowns = 0
    for scenario in varied(machines().filter(is_observable), MACHINES, SEED):
        seen = observe(scenario, claude)
        lineup, traces = modelled(scenario)
        assert chain_of(lineup) == [list(mod) for mod in seen.chain], json.dumps(scenario)
        for trace, outcome in zip(traces, seen.outcomes, strict=True):
            assert trace.outcome in (outcome, "unknown"), f"{trace.call} in {json.dumps(scenario)}"
        with_unknowns += any(trace.outcome == "unknown" for trace in traces)
    assert with_unknowns <= 0.02 * MACHINES
