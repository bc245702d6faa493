from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from authz.agents.claude.policies import ClaudeCode
from authz.analysis.calls import bash
from authz.decision import strictest
from authz.policy import Policies, cedar, requests
from authz.policy.compiler import compile_policies
from authz.policy.definitions import Layer, Options
from authz.policy.entities import Entity, Request
from chain.machine import Machine
from chain.trace import Call, Effect
from tests.support.policies import forbid, no_program, said, waive

OVERFLOW = "9223372036854775807 + 1 > 0"
AGENT = ClaudeCode(Machine.describe(empty=True, version="2.1.358"))


def policies_of(text, indexed=True):
    compiled = compile_policies(text, "test.cedar")
    return Policies(
        AGENT, [Layer("given", tuple(p if indexed else p._replace(preconditions=()) for p in compiled))]
    )


def test_an_erroring_policy_denies_though_it_asks_and_is_waived(site):
    site.layer("user", no_program("ls", "@ask") + forbid("run", OVERFLOW, "broken", "@ask"), waive("broken"))
    _, vote = site.load().votes(bash("ls"))
    assert (vote.source, vote.decision, vote.place.line) == ("broken", "deny", 3)
    assert "overflow" in vote.reason


def test_a_missing_entity_denies(site):
    (vote,) = site.load(forbid("run", 'Mod::"gone@org".tier == "user" && resource.name == "x"')).votes(
        bash("ls")
    )
    assert vote.decision == "deny"
    assert "does not exist" in vote.reason


def test_no_decision_denies(site, monkeypatch):
    policies = site.load(forbid("run", "context.cwd != context.cwd"))
    assert policies.votes(bash("ls")) == []
    monkeypatch.setattr(cedar, "_as_json", lambda entity: {"not": "an entity"})
    assert said(policies.votes(bash("ls"))) == {"policy-error": "deny"}


def test_a_request_that_lacks_an_attribute_is_an_error():
    request = Request(
        "run",
        Entity("Program", "ls"),
        {"tool": "Bash", "cwd": "/", "remote": False, "user": Entity("User", "dev"), "now": 0, "ci": False},
    )
    assert (
        None in cedar.evaluate((forbid("run", "false"),), Entity("Model", "main"), request, Options()).errors
    )


def test_a_crash_denies(site, monkeypatch):
    class Panic(BaseException):
        pass

    def panic(*_):
        raise Panic("in Rust")

    monkeypatch.setattr(cedar, "evaluate", panic)
    assert said(site.load(forbid("run")).votes(bash("ls"))) == {"policy-error": "deny"}


@pytest.mark.parametrize(
    "call",
    [
        bash("echo " + "x" * 20_000_000),
        bash("echo " + "$(" * 2000 + ")" * 2000),
        Call("Write", {"file_path": "a/" * 1_000_000}),
        Call("Bash", {"command": ["ls"]}),
        Call("Write", {"file_path": 7}),
    ],
    ids=["long", "deep", "long path", "list", "number"],
)
def test_input_past_a_limit_or_of_the_wrong_shape_denies(site, call):
    assert said(site.load(baseline=True).votes(call)) == {"refused-input": "deny"}


def test_too_many_requests_are_refused_before_any_is_judged(site, monkeypatch):
    monkeypatch.setattr(requests, "MAX_REQUESTS", 3)
    policies = site.load(no_program("a"))
    assert said(policies.votes(bash("a; b; c"))) == {"no-a": "deny"}
    assert said(policies.votes(bash("a; b; c; d"))) == {"refused-input": "deny"}


def test_every_mix_of_true_false_and_erring_policies():
    kinds = [(c, ask) for c in ("true", "false", OVERFLOW) for ask in ("", "@ask")]
    for mix in product(kinds, repeat=3):
        text = "".join(forbid("spawn", condition, f"p{n}", ask) for n, (condition, ask) in enumerate(mix))
        expected = {
            f"p{n}": "ask" if ask and condition == "true" else "deny"
            for n, (condition, ask) in enumerate(mix)
            if condition != "false"
        }
        assert said(policies_of(text).votes(Call("Agent", {}))) == expected


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.text(st.characters() | st.sampled_from("\0/~\ud800"), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["url", "cwd"]), inner),
    max_leaves=3,
)
FIELDS = st.dictionaries(st.sampled_from(["command", "file_path", "path", "url", "ws", "argv", "init"]), JSON)


@given(st.sampled_from(["Bash", "Write", "Grep", "WebFetch", "Monitor", "mcp__", ""]), FIELDS, JSON)
def test_no_input_gets_past_a_policy_that_forbids_everything(tool, fields, junk):
    policies = policies_of(forbid(None))
    assert strictest(policies.votes(Call(tool, fields))) == "deny"
    assert strictest(policies.effect_votes(Effect("m@org", "http.fetch", junk))) == "deny"


TESTS = {
    "run": [
        'resource.name == "git"',
        '"rm" == resource.name',
        'resource.name != "git"',
        'resource == Program::"rm"',
        'resource in [Program::"rm", Program::"ls"]',
        '["git", "ls"].contains(resource.name)',
        '["ls", resource.subcommand].contains(resource.name)',
        'resource.flags.contains("-f")',
        'resource.flags.containsAny(["-f", "-l"])',
        'resource.flags.containsAll(["-r", "-f"])',
        '["-f", "-l"].containsAll(resource.flags)',
        '["-l"].containsAny(resource.flags)',
        'resource.operands == ["a"]',
        'resource.line like "git*-f"',
        'resource.line like "*"',
        'resource.line like "ls -l"',
        'resource.subcommand like ""',
        'resource.line like "*\\**"',
        "context.remote",
        "context.remote == false",
        'context.agent == "claude"',
        'context.user == User::"dev"',
        'context.marks.contains("seen")',
        "principal is Agent",
        'principal == Agent::"a1"',
        '{a: resource.name}.a == "ls"',
        OVERFLOW,
    ],
    "write": [
        'resource in Path::"./a"',
        'resource in Path::"/"',
        'resource == Path::"/b"',
        'resource.within.contains("project")',
        'resource.holds.contains("home")',
        'resource.name like "*b"',
        "context.deletes",
        'context.program == "rm"',
    ],
}
CALLS = [
    *map(bash, ["git push -f", "rm -rf a /b", "ls -l", "ls a", "ssh h rm -r /", "echo '*' > a/b"]),
    bash("ls")._replace(agent="a1"),
]


def conditions(tests):
    forms = st.sampled_from(["({} && {})", "({} || {})", "(!({}) && {})", "(if {} then {} else true)"])
    return st.recursive(
        st.sampled_from(tests), lambda inner: st.builds(str.format, forms, inner, inner), max_leaves=5
    )


@pytest.mark.parametrize("action", TESTS)
@given(data=st.data())
@settings(max_examples=80)
def test_the_index_never_changes_a_vote(action, data):
    drawn = data.draw(st.lists(conditions(TESTS[action]), min_size=1, max_size=4))
    text = "".join(forbid(action, condition, f"p{n}") for n, condition in enumerate(drawn))
    indexed, plain = policies_of(text), policies_of(text, indexed=False)
    for call in CALLS:
        assert said(indexed.votes(call)) == said(plain.votes(call))


def test_policies_about_other_programs_are_not_evaluated(monkeypatch):
    policies = policies_of("".join(no_program(f"tool{n}") for n in range(100)))
    evaluated, evaluate = [], cedar.evaluate
    monkeypatch.setattr(
        cedar, "evaluate", lambda texts, *rest: evaluated.extend(texts) or evaluate(texts, *rest)
    )
    assert said(policies.votes(bash("ls | tool7"))) == {"no-tool7": "deny"}
    assert len(evaluated) == 1
