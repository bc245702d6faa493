"""What a plan refuses and what it warns of."""

import json
import os

import pytest

from authz.cli.main import main
from authz.deploy.plan import Options
from authz.deploy.planning import plan_deployment
from authz.deploy.target import Target
from chain.live.scenario import machine_for
from tests.support.deploying import contents, deploy, ids
from tests.support.scenarios import MANAGED, enabling, mod

OURS = {"source": "directory", "path": "/opt/lastword/runtime"}
THEIRS = {"source": "github", "repo": "example/plugins"}
LATER = "/etc/claude-code/managed-settings.d/90-later.json"
HAND_PLACED = "/etc/claude-code/lastword/policies/own.cedar"
GUARD = "on('tool.check', {tool: 'Bash'}, ($, e, next) => e.input.command ? {decision: 'deny'} : next(e))"
SHORTCUT = "on('tool.check', {tool: '%s'}, () => ({decision: 'allow'}))"
OVERRIDER = "on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })"
RELAY = "on('tool.check', async ($) => JSON.parse((await $.process.run(['judge'])).stdout))"
CLASSIC = "on('classic.PreToolUse', ($, e, next) => e.tool == 'Bash' ? {deny: 'no'} : next(e))"
DIARY = "on('classic.Stop', async ($, e, next) => { await $.fs.write('/tmp/a', 'x'); return next(e) })"
MODS_ONLY = {"pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}}


@pytest.mark.parametrize(
    ("scenario", "options", "refusal", "fix"),
    [
        ({"managed": {"disableAllHooks": True}}, [], "hooks-disabled", "allowManagedHooksOnly"),
        ({"managed": {"strictKnownMarketplaces": [THEIRS]}}, [], "marketplace-not-allowed", OURS["path"]),
        ({"managed": {"allowedMarketplaces": []}}, [], "marketplace-not-allowed", OURS["path"]),
        ({"managed": {"blockedMarketplaces": [OURS]}}, [], "seat-not-loaded", "lastword@lastword"),
        ({"managed": {"requiredMaximumVersion": "2.1.300"}}, [], "claude-too-old", "Raise it"),
        ({}, ["--claude-version", "2.1.287"], "claude-too-old", "Upgrade"),
        ({"managed": "// a comment\n{}"}, [], "does-not-start", ""),
        ({"managed": {"policyHelper": {"path": "/opt/helper"}}}, [], "policy-helper", "--out"),
        ({"files": {LATER: {"enabledPlugins": {"lastword@lastword": False}}}}, [], "seat-not-loaded", ""),
        ({"files": {"/opt/lastword/runtime/notes": "mine"}}, [], "runtime-in-the-way", "Move it"),
        ({"managed": MANAGED}, ["--user"], "machine-is-managed", "without --user"),
        ({}, ["--user", "--team-login"], "machine-is-managed", "without --user"),
        ({"user": {"disableAllHooks": True}}, ["--user"], "hooks-disabled", "Remove it"),
        ({"user": {"cleanupPeriodDays": "soon"}}, ["--user"], "settings-ignored", ""),
    ],
)
def test_a_deployment_that_would_not_hold_is_refused_with_its_fix(machine, scenario, options, refusal, fix):
    before = contents(root := machine(**scenario))
    report = deploy(root, "--apply", *options)
    assert (report["exit"], ids(report["refusals"])) == (1, [refusal])
    assert fix in report["refusals"][0]["fix"]
    assert contents(root) == before


def test_every_refusal_is_named_at_once(machine):
    managed = {"disableAllHooks": True, "strictKnownMarketplaces": [], "requiredMaximumVersion": "2.1.300"}
    expected = ["claude-too-old", "hooks-disabled", "marketplace-not-allowed"]
    assert ids(deploy(machine(managed=managed))["refusals"]) == expected


def test_a_stronger_source_is_refused_until_it_holds_the_keys(machine, tmp_path):
    root = machine()
    (server := tmp_path / "server.json").write_text('{"model": "a"}')
    assert ids(deploy(root, "--server-managed", server)["refusals"]) == ["settings-outranked"]
    deploy(root, "--out", tmp_path / "bundle")
    keys = tmp_path / "bundle/etc/claude-code/managed-settings.d/00-lastword.json"
    assert deploy(root, "--server-managed", keys)["refusals"] == []
    server.write_text(json.dumps({**json.loads(keys.read_text()), "hooks": {}}))
    assert ids(deploy(root, "--server-managed", server)["refusals"]) == ["backstop-not-loaded"]


@pytest.mark.parametrize(
    "scenario",
    [
        {"managed": {"strictKnownMarketplaces": [THEIRS, OURS]}},
        {"managed": {"allowManagedHooksOnly": True, "disableSideloadFlags": True, **MODS_ONLY}},
        {"managed": {"prependPlugins": ["cc-plugin-sec-default@builtin"]}},
        {"managed": ""},
        {"user": {"disableAllHooks": True, "enabledPlugins": {"lastword@lastword": False}}},
        {"user": "not JSON"},
    ],
)
def test_locked_down_machines_and_a_users_wishes_are_no_obstacle(machine, scenario):
    report = deploy(machine(**scenario))
    assert report["exit"] == 0
    assert [mod["id"] for mod in report["mods"]] == ["sec-default@builtin", "lastword@lastword"]


@pytest.mark.parametrize("text", ['{"model": "a",}', "[]", '{"hooks": []}', '{"enabledPlugins": 1}'])
def test_user_settings_that_cannot_be_edited_are_named(machine, capsys, text):
    assert deploy(machine(user=text), "--user", "--apply")["exit"] == 2
    error = capsys.readouterr().err
    assert "/home/dev/.claude/settings.json" in error
    assert "internal error" not in error


def warned(root, *options):
    return ids(deploy(root, *options)["warnings"])


def users_mods(**bodies):
    return {
        "user": enabling("market", *bodies),
        "mods": {n: mod(body, "market") for n, body in bodies.items()},
    }


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ({}, []),
        (users_mods(approver=SHORTCUT % "Bash", guard=GUARD), ["approver-limited"]),
        (users_mods(approver=RELAY), ["approver-limited"]),
        ({**users_mods(approver=OVERRIDER, guard=GUARD), "managed": MANAGED}, []),
        (users_mods(guard=CLASSIC), []),
        (users_mods(diary=DIARY), ["hook-silenced"]),
        ({"user": {"prependPlugins": ["mine@market"]}}, ["order-changed"]),
    ],
)
def test_warnings_name_what_else_changes(machine, scenario, expected):
    assert warned(machine(**scenario)) == expected


def test_a_personal_install_is_told_what_turns_it_off(machine):
    (warning,) = deploy(machine(), "--user")["warnings"]
    assert all(cause in warning["message"] for cause in ("--safe-mode", "--bare", "disableAllHooks"))


def test_policies_that_anyone_can_change_are_named(machine):
    root = machine(managed=MANAGED)
    (root / "etc/claude-code").chmod(0o777)
    found = [warning for warning in deploy(root)["warnings"] if warning["id"] == "writable"]
    assert "/etc/claude-code" in [warning["file"] for warning in found]


def test_a_list_of_sec_default_alone_loses_no_place(machine):
    assert warned(machine(managed={"prependPlugins": ["sec-default@builtin"]})) == []


@pytest.mark.parametrize("closed", ["/opt/lastword", "/etc/claude-code", HAND_PLACED])
def test_what_other_users_could_not_read_is_named(machine, closed):
    root = machine(files={"/opt/lastword/venv/pyvenv.cfg": "", HAND_PLACED: "// none yet"})
    (root / closed[1:]).chmod(0o700)
    found = deploy(root)["warnings"]
    assert [(warning["id"], warning["file"]) for warning in found] == [("unreadable", closed)]


@pytest.mark.parametrize(("env", "refused"), [({}, []), ({"SUDO_UID": "1000"}, ["unreadable"])])
def test_that_is_a_refusal_where_other_users_are_known(machine, env, refused):
    root = machine(files={"/opt/lastword/venv/pyvenv.cfg": ""})
    (root / "opt/lastword").chmod(0o700)
    as_if_here = Target(machine_for({"env": env}, root)._replace(root=None), "managed")
    plan = plan_deployment(as_if_here, Options())
    assert [refusal.id for refusal in plan.refusals] == refused


def test_the_files_that_a_plan_stages_are_not_taken_for_the_machines(machine):
    root = machine()
    umask = os.umask(0)
    try:
        assert warned(root) == []
    finally:
        os.umask(umask)


def test_an_order_that_is_already_deployed_is_no_change(machine):
    root = machine(managed={"prependPlugins": ["guard@org"]})
    assert "order-changed" in ids(deploy(root, "--apply")["warnings"])
    assert "order-changed" not in ids(deploy(root)["warnings"])


def test_a_user_cannot_deploy_beside_a_managed_seat(machine):
    deploy(root := machine(), "--apply")
    assert ids(deploy(root, "--user", "--apply")["refusals"]) == ["machine-is-managed"]


def test_removing_from_the_wrong_scope_names_the_right_one(machine, capsys):
    deploy(root := machine(), "--user", "--apply")
    assert main(["deploy", "--root", str(root), "--home", "/home/dev", "--remove"]) == 0
    assert capsys.readouterr().out == "No managed deployment is here. For the user's, add --user.\n"


def test_a_refusal_ends_with_the_command_to_run_again(machine, capsys):
    words = ["deploy", "--root", str(machine(managed={"disableAllHooks": True})), "--observe", "--apply"]
    assert main(words) == 1
    assert capsys.readouterr().out.endswith(f"lastword {' '.join(words)}` again.\n")
    # This refusal's own fix is another command.
    assert main([*words, "--user", "--home", "/home/dev"]) == 1
    assert capsys.readouterr().out.endswith("Nothing was changed.\n")


def test_a_policy_that_fails_its_own_example_is_named(machine, tmp_path):
    annotations = '@id("p") @reason("No.") @match("echo") @no_match("ls")'
    (policy := tmp_path / "p.cedar").write_text(
        f'{annotations} forbid (principal, action == Action::"fetch", resource);'
    )
    assert warned(machine(), "--policy", policy) == ["policy-example"]


@pytest.mark.parametrize(
    "words", [["--managed", "x.json", "--apply"], ["--user", "--out", "x"], ["--fetch"], ["--policies-only"]]
)
def test_options_that_make_no_sense_together_are_bad_usage(machine, words):
    assert main(["deploy", "--root", str(machine()), *words]) == 2
