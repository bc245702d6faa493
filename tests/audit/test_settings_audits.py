"""The audits of settings, on one fault each."""

import os

import pytest

from chain.versions import Since
from tests.settings.cases import CASES
from tests.settings.parts import ALPHA, BLOCK, DENY, FIELD, HOOK, MODS_ONLY, ORG, SEC_DEFAULT, hooked, mods
from tests.support.auditing import SETTINGS_AUDITS, findings_for, grave, lastword
from tests.support.scenarios import enabling, mod

GUARD = "on('tool.check', ($, e, next) => e.input.command === 'x' ? {decision: 'deny'} : next(e))"
STURDY = hooked({**BLOCK, "onFailure": "block"})


@pytest.mark.parametrize(
    ("managed", "line", "words"),
    [
        ({"disableSideLoadFlags": True}, 2, "spelled `disableSideloadFlags`"),
        ({"disableSideloadFlag": True}, 2, "spelled `disableSideloadFlags`"),
        ({"model": "x", "deny": ["WebFetch"]}, 3, "only in `permissions`"),
        ({"permissions": {"allowManagedPermissionRulesOnly": True}}, 3, "only at the top level"),
        ({"managedSettings": DENY}, 3, "`managedSettings.permissions` does nothing"),
        ({"sandbox": {"disableSideloadFlags": True}}, 3, "only at the top level"),
        ({"disableAllHooks": True, **HOOK}, 3, "never run"),
        ({"requiredMinimumVersion": "latest"}, 2, "does not enforce"),
    ],
)
def test_an_ignored_setting_is_pointed_at(tmp_path, managed, line, words):
    (finding,) = findings_for({"managed": managed}, tmp_path, "ignored-setting")
    assert (finding.severity, finding.place.line) == ("high", line)
    assert words in finding.message


def _gate(matcher, **more):
    return {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{**BLOCK, **more}]}]}}


@pytest.mark.parametrize(
    ("managed", "words"),
    [
        (_gate("bash"), "Write `Bash`"),
        (_gate("Edit|write"), "Write `Edit|Write`"),
        (_gate("Bash Write"), "Write `Bash|Write`"),
        (_gate("Bash(rm *)"), '"if": "Bash(rm *)"'),
        (_gate("Bash(*)"), "Match `Bash`"),
        (_gate("mcp__github"), "Write `mcp__github__.*`"),
        (_gate("Bash", **{"if": "bash(rm *)"}), "Spell the tool `Bash`"),
        (_gate("Bash", **{"if": "rm *"}), "`Bash(rm *)`"),
        (_gate("Bash", **{"if": "Write(*.pem)"}), "agree"),
        (_gate("Bash", **{"async": True}), "Remove `async`"),
        (_gate("Bash", asyncRewake=True, onFailure="block"), "Remove `asyncRewake`"),
    ],
)
def test_a_hook_that_can_stop_nothing_is_found(tmp_path, managed, words):
    (finding,) = findings_for({"managed": managed}, tmp_path, "ignored-setting")
    assert finding.severity == "high"
    assert words in finding.fix


@pytest.mark.parametrize(
    "managed",
    [
        *map(_gate, ["", "*", "Bash*", "Edit, Write", "Bash|bash", "Task", "MultiEdit", "ToolOfTomorrow"]),
        *map(_gate, ["mcp__github__.*", "mcp__git_hub__push", "Notebook(Edit|Read)", "Bash(Output)?"]),
        _gate("Bash|Edit", **{"if": "Bash(git push *)"}),
        _gate("Bash", command="logger called", **{"async": True}),
    ],
)
def test_a_hook_that_hears_its_calls_is_left_alone(tmp_path, managed):
    assert findings_for({"managed": managed}, tmp_path, "ignored-setting") == []


@pytest.mark.parametrize("body", ["on('tool.check', ( }", f"{GUARD}; throw new Error('no config')"])
def test_a_guard_that_fails_only_when_it_is_run_does_not_load(tmp_path, body):
    scenario = {"mods": {"guard": mod(body, "org")}, "managed": enabling("org", "guard")}
    (finding,) = findings_for(scenario, tmp_path, "mod-not-loaded", "guard-fails-open")
    assert (finding.id, finding.severity) == ("mod-not-loaded", "high")


def test_an_approver_that_the_organization_refuses_overrides_nothing(tmp_path):
    gate = "on('plugin.register', ($, e, next) => e.tier === 'user' ? {refuse: 'no'} : next(e))"
    scenario = {
        "mods": {"gate": mod(gate, "org"), "yes": mod("on('tool.check', () => ({decision: 'allow'}))")},
        "managed": enabling("org", "gate"),
        "approver": "none",
    }
    assert grave(findings_for(scenario, tmp_path)) == set()


def test_a_misspelled_id_is_told_the_one_meant(tmp_path):
    managed = {**enabling("org", "guard"), "prependPlugins": [SEC_DEFAULT, "gaurd@org"]}
    scenario = {"mods": {"guard": mod(GUARD, "org")}, "managed": managed}
    (finding,) = findings_for(scenario, tmp_path, "mod-not-loaded")
    assert finding.fix == "Did you mean `guard@org`?"


@pytest.mark.parametrize("name", ["managed-settings.json", "managed-settings.d"])
def test_a_managed_link_to_nothing_is_not_a_clean_machine(tmp_path, name):
    (tmp_path / "etc/claude-code").mkdir(parents=True)
    (tmp_path / "etc/claude-code" / name).symlink_to("/nix/store/policy")
    (finding,) = findings_for({}, tmp_path, "ignored-file")
    assert (finding.severity, finding.place.file) == ("high", f"/etc/claude-code/{name}")
    assert "/nix/store/policy" in finding.message


def test_remarks_variables_and_other_plugins_options_are_left_alone(tmp_path):
    managed = {
        "$schema": "x",
        "_comment": {"deny": "x"},
        "env": {"deny": "x"},
        "permissions": {"disableAutoMode": "disable", "//": "x"},
        "pluginConfigs": {"a@b": {"options": {"disableSideloadFlags": True}}},
    }
    assert findings_for({"managed": managed}, tmp_path, "ignored-setting") == []


@pytest.mark.parametrize(
    ("name", "audit"),
    [
        ("user-value/null-option", "ignored-file"),
        ("managed/drop-in-upper-case", "ignored-file"),
        ("managed/server-cache", "ignored-file"),
        ("managed/maximum-below", "version-gap"),
        ("managed-hook-beside/gate-of-unknown-type", "ignored-setting"),
        ("rules-only/as-string", "ignored-setting"),
        ("sec-default/off-but-listed", "sec-default-missing"),
        ("organization/relative", "mod-not-loaded"),
        ("organization/registry-broken", "mod-not-loaded"),
        ("cached/managed-unlisted", "mod-not-loaded"),
        ("manifest/option-required", "mod-not-loaded"),
        ("lists/allowed", "sideload-open"),
    ],
)
def test_an_observed_fault_has_its_finding_and_no_other(tmp_path, name, audit):
    assert grave(findings_for(CASES[name], tmp_path, *SETTINGS_AUDITS)) == {audit}


@pytest.mark.parametrize(
    "name", ["cached/not-installed", "market/off-in-local", "plugin-hook/mods-only", "skills/project"]
)
def test_a_users_plugin_that_is_off_by_choice_or_for_now_is_no_finding(tmp_path, name):
    assert grave(findings_for(CASES[name], tmp_path, *SETTINGS_AUDITS)) == set()


def test_a_module_that_claude_code_refuses(tmp_path):
    scenario = {"mods": {"alpha": {"from": "org", "source": "import 'node:fs'"}}, "managed": ORG}
    (finding,) = findings_for(scenario, tmp_path, "mod-not-loaded")
    assert (finding.severity, finding.place.file) == ("high", "/opt/org/alpha/hooks/register.js")


@pytest.mark.parametrize(
    "path",
    ["etc/claude-code", "etc/claude-code/managed-settings.json", "opt", "opt/org/alpha/hooks/register.js"],
)
def test_whatever_everyone_can_write(tmp_path, path):
    scenario = {"mods": ALPHA, "managed": {**ORG, **MODS_ONLY}}
    assert findings_for(scenario, tmp_path, "writable-policy") == []
    os.chmod(tmp_path / path, 0o777)
    (finding,) = findings_for({}, tmp_path, "writable-policy")
    assert f"/{path} is writable by everyone" in finding.message


@pytest.mark.parametrize(
    "managed",
    [
        {"extraKnownMarketplaces": {"m": {"source": {"source": "directory", "path": "/home/dev/mods"}}}},
        {
            "extraKnownMarketplaces": {
                "m": {"source": {"source": "directory", "path": "C:\\Users\\dev\\mods"}}
            }
        },
        hooked({"type": "command", "command": 'bash "$CLAUDE_PROJECT_DIR"/guard.sh'}),
        hooked({"type": "command", "command": "python3", "args": ["-I", "/tmp/guard.py"]}),
    ],
)
def test_policy_that_rests_on_a_users_folder(tmp_path, managed):
    assert grave(findings_for({"managed": managed}, tmp_path, "writable-policy")) == {"writable-policy"}


def test_a_guards_options_are_open_until_pinned(tmp_path):
    scenario = {"mods": {"alpha": mod(GUARD, "org", userConfig={"level": FIELD})}, "managed": ORG}
    assert "`level`" in findings_for(scenario, tmp_path, "writable-policy")[0].message
    pinned = {**ORG, "pluginConfigs": {"alpha@org": {"options": {"level": 1}}}}
    assert findings_for({**scenario, "managed": pinned}, tmp_path, "writable-policy") == []


@pytest.mark.parametrize(
    ("floor", "installed", "severities"),
    [
        (None, "2.1.290", ["medium"]),
        ("2.1.290", "2.1.358", ["medium"]),
        (None, "2.1.358", ["low"]),
        ("2.1.295", "2.1.358", []),
    ],
)
def test_a_hold_that_an_admitted_version_lacks(tmp_path, floor, installed, severities):
    managed = {**STURDY, **({"requiredMinimumVersion": floor} if floor else {})}
    findings = findings_for({"managed": managed}, tmp_path, "version-gap", version=installed)
    assert [finding.severity for finding in findings] == severities


def test_the_gaps_that_one_minimum_closes_are_one_finding(tmp_path):
    managed = {**STURDY, "permissions": {"ask": ["WebFetch"]}}
    (finding,) = findings_for({"managed": managed}, tmp_path, "version-gap")
    assert str(Since.SEC_DEFAULT_HOLDS_ASKS_AND_HOOKS) in finding.fix
    assert ["`onFailure`" in each.label for each in finding.related] == [True]


def test_a_draft_folders_misnamed_drop_in_is_found(tmp_path, capsys):
    (tmp_path / "managed-settings.json").write_text('{"model": "opus"}')
    (tmp_path / "managed-settings.d").mkdir()
    (tmp_path / "managed-settings.d/10.conf").write_text('{"disableSideloadFlags": true}')
    status, out, _ = lastword(capsys, "audit", "--managed", tmp_path)
    assert (status, "never reads `10.conf`" in out) == (1, True)


def test_a_managed_file_that_users_cannot_read(tmp_path):
    assert findings_for({"managed": DENY}, tmp_path, "ignored-file") == []
    os.chmod(tmp_path / "etc/claude-code/managed-settings.json", 0o600)
    assert grave(findings_for({}, tmp_path, "ignored-file")) == {"ignored-file"}


def test_a_release_without_mods_loads_no_guard(tmp_path):
    findings = findings_for({"mods": ALPHA, "managed": ORG}, tmp_path, "mod-not-loaded", version="2.1.219")
    assert [finding.message for finding in findings] == [
        "`alpha@org` does not load: mods need Claude Code 2.1.287."
    ]


def test_an_audit_that_stops_early_says_so(tmp_path):
    findings = findings_for({"user": {"permissions": {"deny": [0] * 1500}}}, tmp_path, "ignored-setting")
    assert (len(findings), findings[0].severity) == (1001, "high")


def test_an_open_machine_is_only_noted(tmp_path):
    scenario = {"mods": mods(mine="sideload"), "managed": {"prependPlugins": [SEC_DEFAULT]}}
    assert [(f.id, f.severity) for f in findings_for(scenario, tmp_path, *SETTINGS_AUDITS)] == [
        ("sideload-open", "info")
    ]
