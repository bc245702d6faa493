"""`enforced` against the real binary with the seat deployed, on machines that nobody wrote by hand.

`LASTWORD_MACHINES=200` makes the run longer, and `LASTWORD_SEED` draws other machines.
"""

import json
import os

import pytest

from chain.live.scenario import lay_out
from tests.support.enforcing import reports
from tests.support.machines import machines, varied
from tests.support.model import PROCESSES_SUCCEED

MACHINES = int(os.environ.get("LASTWORD_MACHINES", "20"))
BATCH = 50
SEED = int(os.environ.get("LASTWORD_SEED", "0"))


@pytest.mark.live
@pytest.mark.parametrize("batch", range(0, MACHINES, BATCH))
def test_the_live_outcome_is_what_check_says_is_enforced(enforce, tmp_path, drawn, batch):
    numbers = range(batch, min(batch + BATCH, MACHINES))
    with_unknowns = sum(has_unknowns(enforce, tmp_path, drawn, number) for number in numbers)
    assert with_unknowns <= 0.02 * len(numbers)


def has_unknowns(enforce, tmp_path, drawn, number):
    """Compares the predictions that are not `unknown`."""
    scenario = drawn[number]
    seen = enforce(scenario)
    lay_out(scenario, undeployed := tmp_path / f"undeployed-{number}")
    predictions = [reports(scenario, root, stubs=PROCESSES_SUCCEED) for root in (enforce.root, undeployed)]
    for predicted in predictions:
        for report, call in zip(predicted, seen.calls, strict=True):
            assert report.enforced in (call.outcome, "unknown"), (
                f"{report.trace.call}: {json.dumps(scenario)}"
            )
            assert call.prompts <= 1
    return any(report.enforced == "unknown" for predicted in predictions for report in predicted)


@pytest.fixture(scope="module")
def drawn():
    return varied(machines(), MACHINES, SEED)
