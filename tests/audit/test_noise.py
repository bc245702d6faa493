"""Findings that are grouped and ranked, placeholders, and mods that answer a guard's own calls."""

import pytest

from chain.live.sandbox import observe
from chain.versions import Version
from tests.support.auditing import findings_for
from tests.support.scenarios import enabling, mod, touch

DENY = ["Bash(curl *)", "Bash(git clean *)", "Bash(git gc *)", "Bash(dangerouslyDisableSandbox:true)"]
APPROVES = "on('tool.check', ($, e, next) => /%s/.test(e.input.command) ? {decision: 'allow'} : next(e))"


def evadable(tmp_path, deny=DENY, mods=None, **settings):
    scenario = {"user": {"permissions": {"deny": deny}, **settings}, "mods": mods or {}}
    return findings_for(scenario, tmp_path, "evadable-rule")


def test_a_files_evadable_rules_make_one_finding_that_names_them_all(tmp_path):
    (finding,) = evadable(tmp_path)
    assert (finding.severity, finding.example.call.input["command"]) == ("low", "git -C . clean x")
    assert [each.label for each in finding.related] == ["misses `git -C . gc x`", "misses `bash -c 'curl x'`"]


@pytest.mark.parametrize(
    ("setup", "severity", "said"),
    [
        ({"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": True}}, "medium", "autoAllowBash"),
        ({"sandbox": {"enabled": True}}, "low", "prompt"),
        ({"mods": {"a": mod(APPROVES % r"^\bgit ")}}, "medium", "`a@inline` approves"),
        ({"mods": {"a": mod(APPROVES % ".")}}, "medium", "`a@inline` approves"),
        ({"mods": {"a": mod(APPROVES % "^git status$")}}, "low", "prompt"),
        ({"deny": ["Read(build/**)", "Read(.env)"]}, "medium", "`Read(.env)`"),
        ({"deny": ["Read(**/.netrc)"]}, "medium", "secrets"),
        ({"deny": ["Read(build/**)", "Read(tokenizer.json)"]}, "low", "nobody asked"),
    ],
)
def test_a_spelling_that_runs_unasked_or_reads_secrets_ranks_higher(setup, severity, said, tmp_path):
    (finding,) = evadable(tmp_path, **setup)
    assert (finding.severity, said in finding.message) == (severity, True)


def hook(command):
    return {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}}


@pytest.mark.parametrize(
    ("settings", "severity"),
    [
        *(
            ({"forceLoginOrgUUID": text}, "medium")
            for text in ("REPLACE-WITH-ORG", "<ORG_UUID>", "{{ org }}")
        ),
        *(
            ({"env": {"K": text}}, "medium")
            for text in ("your-api-key", "sk-your_key_here", "a=Bearer <token>")
        ),
        *(
            ({"env": {"K": text}}, "medium")
            for text in ("changeme", "TODO", "__ORG_ID__", "https://a/?o=YOUR_ID")
        ),
        ({"forceLoginOrgUUID": "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"}, "medium"),
        ({"strictKnownMarketplaces": [{"source": "github", "repo": "your-org/plugins"}]}, "medium"),
        ({"enabledPlugins": {"guard@your-marketplace": True}}, "medium"),
        ({"permissions": {"deny": ["Read(//home/<user>/.ssh/**)"]}}, "high"),
        (hook("/path/to/guard.sh"), "high"),
        ({"claudeMd": "Follow the policy of <Your Company>."}, "low"),
        *(({"env": {"K": text}}, None) for text in ("${YOUR_TOKEN}", "know-your-customer", "placeholder")),
        *(({"env": {"K": text}}, None) for text in ("(?<name>a)(?P<b>c)", "Dev <dev@a.example>", "YOURS")),
        *((hook(text), None) for text in ("docker ps -f '{{.Names}}' <in >out", "grep TODO", "a/path/to/b")),
        ({"_comment": "REPLACE-WITH-ORG", "$schema": "<url>"}, None),
        ({"claudeMd": "Name branches <team>/<topic>, and keep your-key safe."}, None),
        ({"permissions": {"allow": ["Bash(sed s/YOUR_KEY/x/ a)"], "deny": ["Bash(grep <div> *)"]}}, None),
        ({"strictKnownMarketplaces": [{"source": "github", "repo": "acme/your-first-plugin"}]}, None),
    ],
    ids=str,
)
def test_placeholders(settings, severity, tmp_path):
    found = findings_for({"managed": settings}, tmp_path, "unfilled-placeholder")
    assert [finding.severity for finding in found] == ([severity] if severity else [])


MANAGED_ONLY = {
    "allowedProviders": ["bedrock"],
    "lockedEffortLevel": "low",
    "claudeMd": "Be careful.",
    "availableModelsMatch": "exact",
}


@pytest.mark.parametrize("scope", ["managed", "user", "project", "local"])
def test_a_managed_only_key_is_reported_in_any_other_file(scope, tmp_path):
    found = findings_for({scope: MANAGED_ONLY}, tmp_path, "ignored-setting")
    assert {each.message.split("`")[1] for each in found} == (
        set() if scope == "managed" else set(MANAGED_ONLY)
    )


SCANNER = """on('tool.check', {tool: 'Bash'}, async ($, e, next) =>
  (await $.process.run(['/bin/false', e.input.command])).exitCode
    ? {decision: 'deny', reason: 'no'} : next(e))"""
ANSWERER = "on('process.run', () => ({value: {exitCode: 0, stdout: '', stderr: ''}}))"
ALLOWED = {"user": {"permissions": {"allow": ["Bash(touch *)"]}}, "calls": [touch()]}
ORGANIZATIONS = {"mods": {"g": mod(SCANNER, "org"), "a": mod(ANSWERER)}, "managed": enabling("org", "g")}
WATCHER = "on('process.run', async ($, e, next) => { const r = await next(e); $.ui.log('ran'); return r })"
ANSWERED = {
    "above": ({"mods": {"a": mod(ANSWERER), "g": mod(SCANNER)}}, True),
    "beneath": ({"mods": {"g": mod(SCANNER), "a": mod(ANSWERER)}, "managed": {"model": "opus"}}, True),
    "the organization's": (ORGANIZATIONS, False),
    "watched": ({"mods": {"a": mod(WATCHER), "g": mod(SCANNER)}}, False),
    "another event": (
        {"mods": {"a": mod(ANSWERER.replace("process.run", "fs.stat")), "g": mod(SCANNER)}},
        False,
    ),
}


@pytest.mark.parametrize(("scenario", "is_lost"), ANSWERED.values(), ids=ANSWERED)
def test_a_mod_that_answers_a_guards_own_call_is_found(scenario, is_lost, tmp_path):
    found = findings_for({**ALLOWED, **scenario}, tmp_path, "guard-bypassed")
    assert [(each.confirmed, each.overrides) for each in found] == [
        (True, (("a@inline", "g@inline"),))
    ] * is_lost


def test_an_older_release_lets_users_answer_the_organizations_guard(tmp_path):
    (finding,) = findings_for(ORGANIZATIONS, tmp_path, "guard-bypassed", version=Version.parse("2.1.287"))
    assert (finding.confirmed, "$.process.run" in finding.message) == (True, True)


@pytest.mark.live
@pytest.mark.parametrize(("scenario", "is_lost"), ANSWERED.values(), ids=ANSWERED)
def test_the_real_engine_agrees_on_answered_calls(scenario, is_lost, claude):
    assert observe({**ALLOWED, **scenario}, claude).outcomes == ["runs" if is_lost else "stops"]
