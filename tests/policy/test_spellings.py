"""`policy check` tries other spellings of each `@match` example."""

import json

import pytest

from authz.analysis.spellings.misses import misses
from authz.policy import shipped
from tests.policy.test_docs import TOP, blocks
from tests.support.cookbook import equip
from tests.support.policies import forbid

TAG = 'resource.hasTag("{0}") && resource.getTag("{0}") like "{1}"'.format


def policy(action, condition, example, name="p", notes=""):
    return forbid(action, condition, name, f'{notes} @match({json.dumps(example)}) @no_match("Glob(x)")')


def missed(policies):
    return [miss.spelling for entry in policies.in_force for miss in misses(entry, policies)]


@pytest.mark.parametrize(
    ("action", "condition", "example", "spelling"),
    [
        ("run", 'resource.line like "npm publish*"', "npm publish", "/usr/bin/npm publish"),
        ("run", 'resource.line like "*-rf*"', "rm -rf a", "rm -fr a"),
        ("run", 'resource.line like "*-n prod*"', "kubectl get x -n prod", "kubectl get x --namespace=prod"),
        ("run", 'resource.line like "*kubectl delete*"', "kubectl delete x -n a", "kubectl -n a delete x"),
        ("run", 'resource.operands.contains(".env")', "cat .env", "cat ./.env"),
        ("run", 'resource.line like "*DROP TABLE*"', "psql -c 'DROP TABLE a'", "psql -c 'drop table a'"),
        ("call", TAG("command", "make*"), "make", "sudo make"),
        ("call", TAG("command", "*npm publish*"), "npm publish", "npm 'publish'"),
        ("call", TAG("file_path", "*.pem"), "Read(a.pem)", "cat /home/dev/project/a.pem"),
        (
            "call",
            TAG("to", "*@rival.example"),
            "mcp__m__s(to=a@rival.example)",
            "mcp__m__s(to=a@RIVAL.EXAMPLE)",
        ),
        (
            "fetch",
            'resource.url like "*a.example*"',
            "WebFetch(https://a.example/b)",
            "WebFetch(https://A.EXAMPLE/b)",
        ),
    ],
)
def test_a_spelling_that_gets_through_is_found(site, action, condition, example, spelling):
    assert spelling in missed(site.load(policy(action, condition, example)))


@pytest.mark.parametrize(
    ("action", "condition", "example"),
    [
        ("run", 'resource.name == "make" && resource.wrappers.isEmpty()', "make"),
        ("run", 'resource.env.contains("A=b")', "export A=b; make"),
        ("run", 'resource.options.contains("--namespace=prod")', "kubectl -n prod delete pod a"),
        ("run", 'resource.line like "*curl -X POST*" || resource.flags.contains("-X")', "curl -X POST a"),
        ("run", 'resource.name == "cat"', "cat a"),
        ("call", 'resource == Tool::"WebFetch"', "WebFetch(https://a.example/)"),
        ("write", 'context.tool == "Write"', "Write(a)"),
        ("write", '!resource.exists && resource.name == "a"', "Write(a)"),
        ("read", 'resource.exists && resource.name == "a"', "[exists=a agent=x] Read(a)"),
    ],
)
def test_no_false_alarm(site, action, condition, example):
    assert missed(site.load(policy(action, condition, example))) == []


def test_another_policy_covers_a_spelling_only_if_it_is_as_strict(site):
    weak = policy("run", 'resource.line == "make"', "make")
    for notes, expected in (("", []), ("@ask", ["/usr/bin/make"]), ("@observe", ["/usr/bin/make"])):
        other = policy("run", 'resource.name == "make"', "make", "q", notes)
        assert missed(site.load(weak, other)) == expected


def test_the_shipped_packs_and_the_docs_let_none_through(site):
    site.layer("project", toml=f"packs = {json.dumps(shipped.names_in('optional'))}\nmax_session_usd = 1")
    site.layer("user", "".join(blocks("cedar")), *blocks("toml"))
    equip(site)
    assert missed(site.load((TOP / "docs/examples/policies/team.cedar").read_text(), baseline=True)) == []


def test_they_are_reported_and_fail_only_a_strict_check(site, capsys):
    site.layer("user", policy("run", 'resource.line == "make"', "make"))
    status, output, _ = site.lastword(capsys, "policy", "check", "--no-baseline")
    assert (status, output.splitlines()[1]) == (0, "    /usr/bin/make  (path)")
    status, output, _ = site.lastword(capsys, "policy", "check", "--no-baseline", "--strict", "--format=json")
    assert (status, [each["spelling"] for each in json.loads(output)["spellings"]]) == (1, ["/usr/bin/make"])
