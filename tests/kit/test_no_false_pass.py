"""`lastword test` never passes a pair that loses an objection."""

import os

from hypothesis import HealthCheck, Phase, given, seed, settings

from tests.support.kit_mods import write_mod
from tests.support.losing_pairs import losing_pairs


@seed(int(os.environ.get("LASTWORD_SEED", "0")))
@settings(
    max_examples=int(os.environ.get("LASTWORD_PAIRS", "5")),
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(losing_pairs())
def test_a_pair_that_loses_an_objection_is_shown_to(lastword, tmp_path_factory, pair):
    folder = tmp_path_factory.mktemp("pair")
    guard, approver = write_mod(folder, "guard", pair.guard), write_mod(folder, "approver", pair.approver)
    alone = lastword.chain(guard, stubs=pair.stubs).bash(pair.command)
    assert any(link.said.reason == "mine" for link in alone.trace.links)
    lastword.chain(approver, guard, stubs=pair.stubs).bash(pair.command).assert_runs()

    report = lastword.search(guard, approver)
    assert not report.passed
    assert ("guard", "approver@inline") in {
        (each.guard.plugin.name, each.loss.by) for each in report.failures
    }
