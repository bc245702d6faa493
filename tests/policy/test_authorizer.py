import pytest

from authz.analysis.calls import bash
from authz.policy import authorize
from chain.trace import Answer, Call, Effect, Link, Ruling, Trace
from tests.support.policies import forbid, no_program

READS_ONLY = forbid(
    "approve", 'principal == Mod::"helper@org" && !(context.does == "read" && resource in Path::".")'
)
ALLOW, ASK = Answer("allow"), Answer("ask")
PROMPT = (Ruling("mode", "default", "ask"),)


def approval(mod="helper@org", heard=ASK, event="tool.check"):
    return Link(mod, "user", event, ALLOW, heard)


def verdict(policies, call, *links, rulings=PROMPT, **more):
    return authorize(Trace(call, call, "runs", links, rulings, **more), policies).decision


def test_both_the_sent_and_the_final_input_are_judged(site):
    policies = site.load(no_program("npm"))
    for sent, final, expected in (("npm i", "ls", "deny"), ("ls", "npm i", "deny"), ("ls", "pwd", "allow")):
        assert authorize(Trace(bash(sent), bash(final), "runs"), policies).decision == expected


def test_a_mods_effect_during_the_call_is_judged_with_its_tier(site):
    policies = site.load(forbid("run", 'principal is Mod && principal.tier == "user"'))
    effects = (Effect("m@org", "process.run", {"argv": ["ls"]}),)
    for tier, expected in (("user", "deny"), ("prepend", "allow")):
        link = Link("m@org", tier, "tool.call", ALLOW, ALLOW, gating=True)
        assert verdict(policies, bash("pwd"), link, effects=effects) == expected
        assert verdict(policies, bash("pwd"), link._replace(gating=False), effects=effects) == "allow"


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (Call("Read", {"file_path": "src/a.py"}), "allow"),
        (Call("Read", {"file_path": "../.ssh/key"}), "ask"),
        (Call("Write", {"file_path": "src/a.py"}), "ask"),
        (Call("mcp__db__query", {}), "ask"),
        (bash("cat src/a.py"), "ask"),
    ],
)
@pytest.mark.parametrize("heard", [ASK, None])
def test_an_approval_counts_only_in_its_scope(site, call, heard, expected):
    policies = site.load(READS_ONLY)
    assert verdict(policies, call, approval(heard=heard)) == expected
    assert (policies.approval_votes("helper@org", call) == []) == (expected == "allow")


def test_an_ignored_approval_stops_nothing_that_would_have_run(site):
    policies, call = site.load(READS_ONLY), bash("ls")
    assert verdict(policies, call, approval(heard=ALLOW)) == "allow"
    assert (
        verdict(policies, call, approval(heard=None), rulings=(Ruling("mode", "default", "allow"),))
        == "allow"
    )
    assert (
        verdict(policies, call, approval(heard=None), rulings=(Ruling("rule", "Bash(ls)", "allow"),))
        == "allow"
    )
    assert verdict(policies, call, approval(heard=None, event="tool.call")) == "allow"
    assert verdict(policies, call, approval("other@org"), approval()) == "allow"


def test_an_ignored_approval_denies_where_nobody_can_be_asked(site):
    assert verdict(site.load(READS_ONLY), bash("make"), approval(), approver="none") == "deny"


def test_an_erroring_scope_denies(site):
    policies = site.load(forbid("approve", "9223372036854775807 + 1 > 0"))
    assert verdict(policies, bash("make"), approval()) == "deny"
