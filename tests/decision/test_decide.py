"""Each row of the decision table on a trace made by hand, with the vote that it casts."""

import pytest

from authz.analysis.calls import bash
from authz.decision import Vote, decide, strictest
from chain.errors import Place
from chain.trace import Answer, Link, Ruling, Trace, Unheard

CALL, HERE = bash("ls"), Place("guard.js", 3)
NO, YES = Answer("deny", "no"), Answer("allow")


def verdict(outcome="runs", **parts):
    return decide(Trace(CALL, CALL, outcome, **parts))


def link(said, heard=None, **rest):
    return {"links": (Link("guard", "user", "tool.check", said, heard, place=HERE, **rest),)}


def ruling(kind, decision):
    return {"rulings": (Ruling(kind, "name", decision, "why", HERE),)}


@pytest.mark.parametrize(
    ("parts", "vote"),
    [
        (link(NO), ("mod", "guard", "deny", "no", HERE)),
        (link(YES, NO), ("mod", "guard", "allow", "", HERE)),
        (link(NO, NO), None),
        (link(None, YES, failure="threw"), None),
        (link(NO, failure="threw"), ("mod", "guard", "deny", "no", HERE)),
        (link(YES, YES, gating=True), None),
        (
            link(YES, YES, failure="threw", gating=True),
            ("failure", "guard", "deny", "its tool.check guard threw", HERE),
        ),
        (ruling("rule", "ask"), ("rule", "name", "ask", "why", HERE)),
        (ruling("hook", "unknown"), ("hook", "name", "unknown", "why", HERE)),
        (ruling("mode", "deny"), ("mode", "name", "deny", "why", HERE)),
        (ruling("mode", "ask"), None),
        (ruling("mode", "unknown"), None),
        (
            {"unheard": (Unheard("guard", "tool.call", "hasty", HERE),)},
            ("unheard", "guard", "ask", "its tool.call guard was never heard; put it before hasty", HERE),
        ),
        (
            {"unheard": (Unheard("guard", "tool.call"),)},
            ("unheard", "guard", "ask", "its tool.call guard was never heard", None),
        ),
        ({"unknowns": ("a helper",)}, ("engine", "claude-code", "unknown", "a helper", None)),
    ],
)
def test_each_happening_casts_its_vote(parts, vote):
    decided = verdict(**parts)
    assert list(decided.votes[:-1]) == ([vote] if vote else [])
    assert decided.decision == (vote[2] if vote else "allow")


@pytest.mark.parametrize(
    ("outcome", "decision"),
    [("runs", "allow"), ("answered", "allow"), ("asks", "ask"), ("unknown", "unknown"), ("stops", "deny")],
)
def test_otherwise_claude_code_decides(outcome, decision):
    own = Vote("engine", "claude-code", decision, f"Claude Code alone: {outcome}")
    assert verdict(outcome) == (decision, (own,))


@pytest.mark.parametrize("nobody", [{"approver": "none", "mode": "plan"}, {"mode": "dontAsk"}])
def test_where_nobody_can_be_asked_only_an_ask_becomes_a_deny(nobody):
    refusal = Vote("mode", nobody["mode"], "deny", "nobody can be asked, so an ask is a deny")
    assert verdict(**nobody, **ruling("rule", "ask")).votes[-1] == refusal
    assert verdict("unknown", **nobody, **ruling("rule", "ask")).decision == "deny"
    assert verdict("unknown", **nobody).decision == "unknown"
    assert verdict(**nobody).decision == "allow"


def test_a_vote_cast_in_two_passes_is_listed_once():
    assert len(verdict(links=link(NO)["links"] * 2).votes) == 2


def test_no_votes_allow():
    assert strictest([]) == "allow"


def test_a_policys_vote_counts():
    vote = Vote("policy", "no-ls", "deny")
    assert decide(Trace(CALL, CALL, "runs"), [vote]).decision == "deny"
    assert vote.reason == ""
