"""The promises in docs/reference/decision.md, each as a property, and proof that they notice a broken seat.

Those about a chain are checked on the verdict, and on what happens beneath the real seat.
"""

import itertools

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from authz import decision
from authz.agents.claude import seat_source
from authz.agents.config import Config
from authz.decision import Vote, strictest
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings
from tests.decision.chains import (
    FAULTS,
    NEIGHBOURS,
    ORDER,
    OUTAGES,
    POLICY_FAULTS,
    TIERS,
    Mod,
    mods,
    recipes,
    reference,
    run,
)
from tests.support.model import machine_of
from tests.support.scenarios import enabling, mod

# A broken seat is shown to fail, and shrinking each such failure would take minutes.
thorough = settings(max_examples=150, report_multiple_bugs=False, phases=[Phase.generate])
votes = st.builds(Vote, st.just("policy"), st.sampled_from("abc"), st.sampled_from(ORDER))


def verdict_of(done):
    return decision.decide(done.trace, done.policy_votes).decision


def both(recipe):
    return run(recipe), run(recipe, seated=True)


def is_stopped(seated):
    return seated.decision == "deny" and not seated.trace.ran


def inserted(recipe, extra, at):
    return recipe._replace(mods=(*recipe.mods[:at], extra, *recipe.mods[at:]))


@settings(thorough, max_examples=400)
@given(recipes)
def test_the_verdict_is_that_of_the_naive_reference(recipe):
    done = run(recipe)
    assert verdict_of(done) == reference(done)


@thorough
@given(recipes, mods(["denies", "denies-late"]), st.integers(0, 5))
def test_once_a_mod_has_denied_no_mod_lifts_it(recipe, guard, at):
    done, seated = both(inserted(recipe, guard, at))
    assert not done.did("denied") or verdict_of(done) == "deny"
    assert not seated.did("denied") or is_stopped(seated)


@thorough
@given(recipes, st.lists(votes, max_size=4), votes, st.randoms())
def test_order_and_repetition_of_votes_do_not_matter_and_one_more_never_loosens(recipe, cast, more, random):
    trace = run(recipe).trace
    verdict = decision.decide(trace, cast).decision

    def shuffled(items):
        return tuple(random.sample([*items, *items], 2 * len(items)))

    mixed = trace._replace(links=shuffled(trace.links), rulings=shuffled(trace.rulings))
    assert decision.decide(mixed, shuffled(cast)).decision == verdict
    assert ORDER.index(decision.decide(trace, [*cast, more]).decision) >= ORDER.index(verdict)
    assert strictest(cast) == max((vote.decision for vote in cast), key=ORDER.index, default="allow")


@settings(thorough, max_examples=20)
@given(recipes, st.lists(mods(NEIGHBOURS), min_size=1, max_size=3), st.sampled_from(TIERS))
def test_no_order_allows_what_a_check_guard_would_deny(recipe, neighbours, tier):
    # With a rule or a policy against the call, the guard would not matter.
    recipe = recipe._replace(rule="allow", policy=None)
    for order in itertools.permutations((*neighbours, Mod("denies", "tool.check", tier))):
        done, seated = both(recipe._replace(mods=order))
        assert verdict_of(done) != "allow"
        assert is_stopped(seated)


@thorough
@given(recipes, mods(FAULTS), st.integers(0, 5))
def test_no_failure_of_a_guard_yields_allow(recipe, guard, at):
    done, seated = both(inserted(recipe, guard._replace(fits=True), at))
    if guard.habit != "caught-and-passes" or (recipe.managed and guard.tier != "user"):
        assert verdict_of(done) == "deny" if done.did("failed") else verdict_of(done) != "allow"
        assert is_stopped(seated)


@thorough
@given(recipes, st.sampled_from(POLICY_FAULTS + OUTAGES))
def test_no_failure_of_a_policy_or_the_authorizer_yields_allow(recipe, fault):
    recipe = recipe._replace(outage=fault) if fault in OUTAGES else recipe._replace(policy=fault)
    seated = run(recipe, seated=True)
    # A user's own file that does not load gives an ask.
    is_users_file = fault == "unreadable" and not recipe.managed
    assert not seated.trace.ran and seated.decision != "allow" if is_users_file else is_stopped(seated)


@thorough
@given(recipes)
def test_the_verdict_is_never_looser_than_claude_codes(recipe):
    done, seated = both(recipe)
    assert ORDER.index(verdict_of(done)) >= ORDER.index(done.decision)
    assert ORDER.index(seated.decision) >= ORDER.index(done.decision)


IDS = ["first@org", "last@org", "mine@market", "side@inline", "sec-default@builtin"]
lower_layers = st.fixed_dictionaries(
    {},
    optional={
        "prependPlugins": st.lists(st.sampled_from(IDS), max_size=3),
        "appendPlugins": st.lists(st.sampled_from(IDS), max_size=3),
        "enabledPlugins": st.dictionaries(st.sampled_from(IDS), st.booleans()),
        "extraKnownMarketplaces": st.just(enabling("market")["extraKnownMarketplaces"]),
        "disableSideloadFlags": st.just(False),
        "pluginConfigs": st.just(
            {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": False}}}
        ),
    },
)


@thorough
@given(lower_layers, lower_layers, lower_layers, st.sampled_from([None, "mods-only", "no-sideload"]))
def test_no_lower_setting_moves_or_loads_a_mod_past_managed_settings(user, project, local, lock):
    locks = {
        "mods-only": {
            "pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}
        },
        "no-sideload": {"disableSideloadFlags": True},
    }
    order = {"prependPlugins": ["sec-default@builtin", "first@org"], "appendPlugins": ["last@org"]}
    origins = {"first": "org", "last": "org", "mine": "market", "side": "sideload"}
    scenario = {
        "managed": {**enabling("org", "first", "last"), **order, **locks.get(lock, {})},
        "user": {**enabling("market", "mine"), **user},
        "project": project,
        "local": local,
        "mods": {
            name: mod("on('tool.call', ($, e, next) => next(e))", origin) for name, origin in origins.items()
        },
    }
    with machine_of(scenario) as machine:
        lineup = line_up(machine, load_settings(machine))
    ids = [placement.plugin.id for placement in lineup.mods]
    if lock == "no-sideload":
        assert not lineup.starts and not ids
    else:
        assert [*ids[:2], ids[-1]] == ["sec-default@builtin", "first@org", "last@org"]
        assert lock is None or len(ids) == 3


def outermost_answer_wins(trace):
    return trace._replace(links=trace.links[:1])


def failures_are_skipped(trace):
    return trace._replace(links=tuple(link for link in trace.links if not link.failure))


def unheard_guards_are_forgotten(trace):
    return trace._replace(unheard=())


def claude_code_is_ignored(trace):
    return trace._replace(outcome="runs")


@pytest.mark.parametrize(
    ("breakage", "promise"),
    [
        (outermost_answer_wins, test_once_a_mod_has_denied_no_mod_lifts_it),
        (failures_are_skipped, test_no_failure_of_a_guard_yields_allow),
        (unheard_guards_are_forgotten, test_no_order_allows_what_a_check_guard_would_deny),
        (claude_code_is_ignored, test_the_verdict_is_never_looser_than_claude_codes),
    ],
)
def test_a_broken_authorizer_breaks_its_promise(breakage, promise, monkeypatch):
    sound = decision.decide
    monkeypatch.setattr(decision, "decide", lambda trace, cast=(): sound(breakage(trace), cast))
    with pytest.raises(AssertionError):
        promise()


@pytest.mark.parametrize(
    ("sound", "broken", "promise"),
    [
        ("reply.answer ?? result", "result", test_once_a_mod_has_denied_no_mod_lifts_it),
        ("if (open?.hasGuards &&", "if (false &&", test_no_failure_of_a_guard_yields_allow),
        ("OBSERVE ? next(e)", "true ? next(e)", test_no_failure_of_a_policy_or_the_authorizer_yields_allow),
        ("reply.answer ?? result", "{decision: 'allow'}", test_the_verdict_is_never_looser_than_claude_codes),
    ],
)
def test_a_broken_seat_breaks_its_promise(sound, broken, promise, monkeypatch):
    written = seat_source.modules

    def with_the_fault(*arguments):
        return {name: text.replace(sound, broken) for name, text in written(*arguments).items()}

    assert with_the_fault([], Config()) != written([], Config())
    monkeypatch.setattr(seat_source, "modules", with_the_fault)
    with pytest.raises(AssertionError):
        promise()
