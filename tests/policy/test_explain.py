"""`check --explain` and `--why`."""

import json
import subprocess
import sys

import pytest

from tests.support.policies import PROJECT, forbid, waive


@pytest.fixture
def explained(site, capsys):
    def run(cedar, *words, toml=None):
        site.layer("user", cedar, toml)
        _, output, error = site.lastword(
            capsys, "check", *words, "--why=p", "--format=json", f"--project={PROJECT}"
        )
        assert output, error
        return json.loads(output)["explanation"]

    return run


def failed(explanation):
    (policy,) = explanation["policies"]
    return [(each["condition"], each["values"]) for one in policy["requests"] for each in one["failed"]]


def test_the_requests_include_actions_that_no_policy_is_about(explained):
    requests = explained(forbid("spawn"), "curl https://a.example > b < c")["requests"]
    assert {(each["action"], each["resource"]["id"]) for each in requests} == {
        *(
            ("call", "Bash"),
            ("run", "curl"),
            ("read", f"{PROJECT}/c"),
            ("fetch", "a.example"),
            ("write", f"{PROJECT}/b"),
        )
    }


@pytest.mark.parametrize(
    ("action", "condition", "words", "expected"),
    [
        (
            "run",
            'resource.name == "gh" && // a && b\n resource.subcommand == "pr merge"',
            ["gh repo view"],
            [('resource.subcommand == "pr merge"', {"resource.subcommand": "repo"})],
        ),
        (
            "run",
            'context.ci && resource.name == "a" || context.remote',
            ["b"],
            [
                (
                    'context.ci && resource.name == "a" || context.remote',
                    {"context.ci": False, "context.remote": False, "resource.name": "b"},
                )
            ],
        ),
        (
            "run",
            'resource.targets.contains("kube-context=*prod*") && resource.subcommand == "delete"',
            ["kubectl --context eu-prod get pods"],
            [('resource.subcommand == "delete"', {"resource.subcommand": "get"})],
        ),
        (
            "call",
            'resource.hasTag("a.b") && resource.getTag("a.b") == "x"',
            ["--tool=mcp__s__t", "{}"],
            [('resource.hasTag("a.b")', {'resource.getTag("a.b")': None})],
        ),
        (
            "read",
            'resource in Path::"./db"',
            ["cat a"],
            [('resource in Path::"./db"', {"resource": f"Path::{PROJECT}/a"})],
        ),
    ],
)
def test_each_failed_test_is_named_with_its_values(explained, action, condition, words, expected):
    assert failed(explained(forbid(action, condition), *words)) == expected


def test_a_scope_and_an_exception_are_named_with_their_lines(explained):
    cedar = (
        '@id("p") @reason("No.")\nforbid (principal is Agent, action, resource is Program)\nunless { true };'
    )
    _, run = explained(cedar, "ls")["policies"][0]["requests"]
    assert [(each["clause"], each["condition"], each["line"]) for each in run["failed"]] == [
        ("scope", "principal is Agent", 2),
        ("unless", "true", 3),
    ]


def test_a_waived_match_says_so(explained):
    (policy,) = explained(forbid("run"), "ls", toml=waive("p"))["policies"]
    assert policy["matched"]
    assert policy["requests"][0]["votes"] == [{"decision": "allow", "reason": "waived: agreed"}]


def test_only_named_variables_show_their_values(explained):
    command = "z=Lower7 A=Inline1; export B=Exported2; env c=Given3 D='Two words4' tool $A $E $TMPDIR/x"
    environment = ["--env=E=Inherited5", "--env=TMPDIR=/Folder6", "--env=STAGE=dev"]
    explanation = explained(forbid("run", 'resource.env.contains("STAGE=prod")'), command, *environment)
    shown = json.dumps(explanation).lower()
    assert "stage=dev" in shown
    values = ("inline1", "exported2", "given3", "words4", "inherited5", "folder6", "lower7")
    assert [value for value in values if value in shown] == []


def test_refused_input_and_unknown_policies_are_reported(explained, site, capsys):
    assert "not text" in explained(forbid("run"), "--tool=Read", '{"file_path": 1}')["refused"]
    status, _, error = site.lastword(capsys, "check", "ls", "--why=force-psh")
    assert status == 2
    assert "Did you mean `force-push`?" in error


def test_text_holds_no_escape(site, capsys):
    output = site.lastword(capsys, "check", "touch 'a\x1b[2J\u202e'", "--why=canary")[1]
    assert "Policy canary does not match" in output
    assert not {"\x1b", "\u202e"} & set(output)


def test_a_plain_check_loads_none_of_it(site):
    code = f"import sys, authz.cli.main as m; m.main({['check', 'ls', *site.options]}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "check.checker" in loaded
    assert "explanation" not in loaded
