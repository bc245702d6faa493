"""No sampled call contradicts a proof, and nearly every pair is decided."""

import itertools
import re
from random import Random

import pytest

from authz.analysis.proofs import globs
from authz.analysis.proofs.policies import vocabulary
from authz.analysis.proofs.policies.scenes import Judge
from authz.analysis.proofs.rules.comparison import gaps_between
from authz.policy import shipped
from authz.policy.definitions import Layer, Options, Policy, Waiver
from chain.permissions import Permissions
from chain.trace import STRICTNESS
from tests.support import proving


def test_the_search_for_a_text_agrees_with_trying_every_short_one():
    random = Random(0)
    parts = ["a", "b", "/", globs.ANY, globs.without("/"), globs.Chars("ab"), globs.Chars("/", negated=True)]
    texts = ["".join(each) for size in range(5) for each in itertools.product("ab/z", repeat=size)]
    for _ in range(150):
        required, forbidden = (
            frozenset(globs.glob(*random.choices(parts, k=random.randint(1, 4))) for _ in range(count))
            for count in (random.randint(1, 2), random.randint(0, 3))
        )

        def will_do(text, required=required, forbidden=forbidden):
            return all(globs.fits(g, text) for g in required) and not any(
                globs.fits(g, text) for g in forbidden
            )

        found = globs.find(required, forbidden)
        assert not any(map(will_do, texts)) if found is None else will_do(found)


def test_no_sampled_call_contradicts_a_proof_about_policies():
    results = []
    for seed in range(80):
        action, sides = proving.policy_pair(random := Random(seed))
        old, new = (proving.policies(*side) for side in sides)
        results.append(proving.decide(old, new)[0])
        before, after = Judge(old), Judge(new)
        for scene in (proving.sample_scene(random, action) for _ in range(30 * (results[-1] == "proved"))):
            assert STRICTNESS[after.decision(scene)] >= STRICTNESS[before.decision(scene)], (seed, scene)
    assert results.count("undecided") <= len(results) * 0.05
    assert min(results.count("proved"), results.count("looser")) > 15


def test_no_sampled_session_contradicts_a_proof_about_marks_and_spending():
    results = []
    for seed in range(60):
        action, sides = proving.session_pair(random := Random(seed))
        old, new = (proving.policies(*side) for side in sides)
        results.append(proving.decide(old, new)[0])
        before, after = Judge(old), Judge(new)
        for scene in (proving.sample_scene(random, action) for _ in range(10 * (results[-1] == "proved"))):
            assert STRICTNESS[after.decision(scene)] >= STRICTNESS[before.decision(scene)], (seed, scene)
    assert results.count("proved") > 15
    assert results.count("undecided") <= len(results) * 0.1


def test_no_sampled_call_contradicts_a_proof_about_rules():
    results = []
    for seed in range(200):
        kind, *sides = proving.rule_pair(random := Random(seed))
        old, new = map(proving.settings_with, sides)
        machines = (
            proving.MACHINE._replace(permission_mode=each) for each in ("default", "bypassPermissions")
        )
        engines = [(Permissions(machine, old), Permissions(machine, new)) for machine in machines]

        def is_looser(call, engines=engines):
            return any(
                STRICTNESS[now.decision(call)] < STRICTNESS[was.decision(call)] for was, now in engines
            )

        if gaps := list(gaps_between(proving.MACHINE, old, new)):
            results.append(
                "looser" if any(is_looser(call) for gap in gaps for call in gap.calls) else "undecided"
            )
            continue
        results.append("proved")
        for call in (proving.sample_call(random, kind) for _ in range(30)):
            assert not is_looser(call), (seed, call)
    assert results.count("undecided") <= len(results) * 0.05
    assert min(results.count("proved"), results.count("looser")) > 50


@pytest.mark.parametrize("policy", proving.SHIPPED, ids=lambda policy: policy.id)
def test_single_edits_to_a_shipped_policy_are_decided(policy):
    """A sample of them. The `proofs` benchmark tries all."""
    assert "undecided" not in proving.results_of_edits(policy, at_most=3)


def test_every_edit_to_the_policy_on_lastwords_files_is_decided():
    """Others deny deleting most of the folders that hold these."""
    (policy,) = (each for each in proving.SHIPPED if each.id == "change-lastword-files")
    assert "undecided" not in proving.results_of_edits(policy)


def test_the_prover_accounts_for_every_field_of_a_policy_and_its_layer():
    """A new one may change a vote. See to `comparison.identity` and `claims`, and then add it here."""
    known = {
        Policy: """id decision reason text place actions principals preconditions paths excepted_paths
            must_match must_not_match reads members mentions observed mark""",
        Waiver: "policy reason path project user until host command tool observes place",
        Options: "allowed_hosts max_agents patterns max_agents_by_type max_agents_by_model spend_limits",
        Layer: "name policies waivers options errors contact root folder",
    }
    assert {kind: set(kind._fields) for kind in known} == {
        k: set(names.split()) for k, names in known.items()
    }


def test_the_prover_knows_every_attribute_of_the_schema():
    with open(shipped.SCHEMA, encoding="utf-8") as file:
        schema = re.sub(r"//.*", "", file.read())
    attributes = set(re.findall(r"(\w+): ", schema)) - {"principal", "resource", "context"}
    assert attributes == {name.partition(".")[2] for name in vocabulary.READABLE}
    assert set(re.findall(r"^action (\w+)", schema, re.MULTILINE)) == set(vocabulary.CONTEXTS)
