"""Odd input never crashes the prover, and the real evaluator contradicts none of its proofs."""

import json
from collections import Counter
from random import Random
from string import ascii_letters

import pytest

from authz.analysis.calls import bash
from authz.analysis.proofs.policies import comparison
from authz.analysis.proofs.policies.claims import PolicySet
from authz.analysis.proofs.policies.redundancy import redundant
from authz.analysis.proofs.policies.scenes import Judge, Scene
from authz.analysis.proofs.rules.comparison import gaps_between
from authz.analysis.proofs.rules.redundancy import covered, overruled
from authz.analysis.proofs.rules.rule_set import RuleSet
from authz.cli.main import main
from authz.policy import Policies
from chain.errors import InputError
from chain.permissions import Permissions
from chain.trace import STRICTNESS, Call
from tests.support import fuzzing, proving
from tests.support.policies import Site, forbid


def is_never_looser(old, new, calls):
    for call in calls:
        if (was := old.decision(call)) != "allow":
            assert STRICTNESS[new.decision(call)] >= STRICTNESS[was], call


def proof(old, new):
    return "not proved" if any(comparison.gaps_between(PolicySet(old), PolicySet(new))) else "proved"


def try_policies(seed, samples):
    action, sides = fuzzing.policy_pair(random := Random(seed))
    system = random.choice(("linux", "linux", "macos"))
    try:
        both = [proving.policies(*side, system=system) for side in sides]
    except InputError:
        yield "refused"
        return
    scenes = [fuzzing.sample_scene(random, action) for _ in range(samples)]
    for old, new in (both, both[::-1]) if sides[0] != sides[1] else [both]:
        yield (result := proof(old, new))
        is_never_looser(Judge(old), Judge(new), scenes if result == "proved" else ())
    if seed % 3 == 0 and (needless := [each.policy for each in redundant(old)]):
        layers = [
            each._replace(policies=tuple(p for p in each.policies if p not in needless))
            for each in old.layers
        ]
        is_never_looser(Judge(old), Judge(Policies(old.agent, layers, old.owners)), scenes)
        yield "redundant"


def try_rules(seed, samples):
    tool, *sides = fuzzing.rule_pair(random := Random(seed))
    calls = [fuzzing.sample_call(random, tool, sides[0] + sides[1]) for _ in range(samples)]
    old, new = map(proving.settings_with, sides)
    side = RuleSet(old.rules, proving.MACHINE)
    needless = [each.rule for each in (*covered(side), *overruled(side))]
    bare = old._replace(rules=tuple(rule for rule in old.rules if not any(rule is each for each in needless)))
    pairs = [(old, bare)] * bool(needless)
    for pair in ((old, new), (new, old)):
        is_proved = not list(gaps_between(proving.MACHINE, *pair))
        pairs += [pair] * is_proved
        yield "proved" if is_proved else "not proved"
    for mode in ("default", "bypassPermissions"):
        for pair in pairs:
            is_never_looser(
                *(Permissions(proving.MACHINE._replace(permission_mode=mode), each) for each in pair), calls
            )


def try_commands(seed, site):
    """Files of each kind, some of them garbled, on both sides of each command."""
    random = Random(seed)
    sides = zip(fuzzing.policy_pair(random)[1], fuzzing.rule_pair(random)[1:], strict=True)
    for folder, ((cedar, toml), rules) in zip("ab", sides, strict=True):
        lists = {decision: [text for of, text in rules if of == decision] for decision, _ in rules}
        files = {
            "a.cedar": cedar,
            "policies.toml": toml,
            "managed-settings.json": json.dumps({"permissions": lists}),
        }
        for name, text in files.items():
            site.write(f"{folder}/{name}", fuzzing.garbled(random, text) if random.random() < 0.1 else text)
    old, new = str(site.path("a")), str(site.path("b"))
    for words in (
        ["diff", old, new],
        ["diff", new, new, "--boundary", old],
        ["policy", "check", old, "--boundary", new],
    ):
        yield f"{words[0]} {main([*words, '--no-baseline', *site.options])}"


def test_odd_policies():
    results = Counter(result for seed in range(40) for result in try_policies(seed, 15))
    assert min(results["proved"], results["not proved"]) > 15


OVERFLOW = "context.sessionCents + 9223372036854775807 + 1 > 0"
HIDDEN_HOSTS = forbid("fetch", "!(resource in {c: context}.c.allowedHosts)")
RISKY = "patterns = {risky = 'make', rare = 'cmake'}"
#: The old and the new Cedar, each with its policies.toml if it has one, and a call that gets further.
LOOSER = {
    "an observed policy overflows": (forbid("run", OVERFLOW, notes="@observe"), "", bash("make")),
    "a marking policy overflows": (forbid("run", OVERFLOW, notes='@mark("a")'), "", bash("make")),
    "an option is read through a record": (
        HIDDEN_HOSTS,
        (HIDDEN_HOSTS, 'allowed_hosts = ["a.org"]'),
        bash("curl https://a.org"),
    ),
    "an attribute is read through an if": (
        forbid("run", 'resource.plainLine == "make"'),
        forbid("run", '(if context.ci then resource else resource).plainLine == "make all"'),
        bash("make"),
    ),
    "a pattern's name is computed": (
        (forbid("run", 'resource.matches.contains("risky")'), RISKY),
        (forbid("run", 'resource.matches.contains({a: "risky", b: "rare"}.b)'), RISKY),
        bash("make"),
    ),
    "a tag's name is computed": (
        forbid("call", 'resource.hasTag("a.b")'),
        forbid("call", 'resource.hasTag({a: "a.b", b: "a.c"}.b)'),
        Call("mcp__a__b", {"a": {"b": 1}}),
    ),
    "the type of the counts is tested": (forbid("run", "context.counts is Counts"), "", bash("make")),
    "a pattern has the prover's spare character": (
        forbid("run", 'resource.name != ""'),
        forbid("run", 'resource.name like "*\\u{10fffd}*"'),
        bash("make"),
    ),
}


@pytest.mark.parametrize("name", LOOSER)
def test_an_odd_loosening_is_not_proved(name):
    *sides, call = LOOSER[name]
    old, new = (
        proving.policies(*side) if isinstance(side, tuple) else proving.policies(side) for side in sides
    )
    assert (Judge(old).decision(Scene(call)), Judge(new).decision(Scene(call))) == ("deny", "allow")
    assert proof(old, new) == "not proved"


def nested(template, depth):
    text = "context.ci"
    for level in range(depth):
        text = template.format(text, f'resource.flags.contains("-{level}")')
    return text


LARGE = {
    "a long chain": (" || ".join(["context.ci"] * 190), "proved"),
    "a long list": (f"{json.dumps([f'a{n}' for n in range(1000)])}.contains(resource.name)", "proved"),
    "a long pattern": (f'resource.line like "*{"ab" * 500}*"', "proved"),
    "nested comparisons": (nested("({} == {})", 28), "not proved"),
    "nested conditions": (nested("(if {} then {} else context.remote)", 28), "not proved"),
    "overlapping patterns": (" && ".join(f'resource.line like "*{c}*"' for c in ascii_letters), "not proved"),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_policy_is_proved_or_given_up(name):
    condition, result = LARGE[name]
    old, new = (forbid("run", f"({condition}) && context.dailyCents > {cents}") for cents in (2, 1))
    assert proof(proving.policies(old), proving.policies(new)) == result


def test_odd_rules():
    results = Counter(result for seed in range(100) for result in try_rules(seed, 10))
    assert min(results.values()) > 50


def test_odd_files_get_a_result_or_a_message(tmp_path, capsys):
    site = Site(tmp_path)
    results = {result for seed in range(8) for result in try_commands(seed, site)}
    assert (
        {"diff 1", "diff 2"}
        <= results
        <= {f"{name} {status}" for name in ("diff", "policy") for status in (0, 1, 2)}
    )
    assert "Traceback" not in capsys.readouterr().err
