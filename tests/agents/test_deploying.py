"""Deploying for pi and Codex, with no agent run."""

import tomllib

import pytest

from authz.agents.codex.adapter import Codex
from authz.agents.codex.requirements import with_hook, without_hook
from authz.agents.config import Config
from chain.errors import InputError
from chain.live.paths import HOME
from chain.live.scenario import lay_out
from tests.support.deploying import contents, deploy, ids

REQUIREMENTS = "/etc/codex/requirements.toml"
OTHER_HOOK = '[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ntype = "command"\ncommand = "true"\n'


@pytest.mark.parametrize("observe", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Ours.\nallowed_sandbox_modes = ['read-only']",
        "\ufeffa = 1\r\n\r\n[features]  # pinned\r\napps = false\r\n",
        "features.apps = false\n",
        "allow_managed_hooks_only = true\n[features]\nhooks = true\nunified_exec_tty = false\n",
        "[features]",
        "allowed_sandbox_modes = ['read-only']  # lastword\n",
        f"note = '''\n[features]\n'''\n{OTHER_HOOK}",
    ],
)
def test_the_requirements_keep_every_other_byte(text, observe):
    hooked = with_hook(text, 'exec "/a b/hook"', observe=observe)
    value = tomllib.loads(hooked.removeprefix("\ufeff"))
    assert value["features"]["hooks"] is True
    assert value["hooks"]["PreToolUse"][-1]["hooks"][0].get("onFailure") == (None if observe else "block")
    assert observe or (value["allow_managed_hooks_only"], value["features"]["unified_exec_tty"]) == (
        True,
        False,
    )
    assert with_hook(hooked, 'exec "/a b/hook"', observe=observe) == hooked
    assert without_hook(hooked) == text


def test_the_features_go_under_the_name_that_the_file_uses():
    assert tomllib.loads(
        with_hook("[feature_requirements]\napps = false\n", "hook", observe=True)
    ).keys() == {
        "feature_requirements",
        "hooks",
    }


@pytest.mark.parametrize("text", [None, "", "\n"])
def test_an_empty_file_is_not_taken_for_none(text):
    hooked = Codex().hooked(Codex().hooked(text, "", "/a", Config()), "", "/a", Config())
    assert Codex().unhooked(hooked) == text


def test_an_admins_later_edits_outlast_the_hook():
    hooked = with_hook("a = 1", "hook", observe=False)
    assert without_hook(f"{hooked}[rules]\nb = 2\n") == "a = 1\n[rules]\nb = 2\n"
    assert without_hook(hooked.replace("  # lastword", " # lastword")) == "a = 1"


def test_a_hook_that_lost_its_marks_keeps_its_runtime(tmp_path):
    hooked = with_hook("", "exec /opt/lastword/runtime/codex/hook", observe=False)
    lay_out({"files": {REQUIREMENTS: hooked.replace("# lastword", "")}}, tmp_path)
    assert ids(deploy(tmp_path, "--remove", "--agent", "codex")["refusals"]) == ["hook-remains"]


@pytest.mark.parametrize(("version", "refusals"), [("0.172.0", ["agent-too-old"]), ("0.177.3", [])])
def test_a_codex_that_fails_open_is_refused(tmp_path, version, refusals):
    package = f"{HOME}/node_modules/@openai/codex"
    manifest = {"name": "@openai/codex", "version": version}
    lay_out({"files": {f"{package}/package.json": manifest, f"{package}/bin/codex.js": ""}}, tmp_path)
    (link := tmp_path / HOME[1:] / ".local/bin/codex").parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(f"{package}/bin/codex.js")
    assert ids(deploy(tmp_path, "--agent", "codex")["refusals"]) == refusals


def test_a_feature_that_an_admin_adds_under_our_heading_stays_a_feature():
    edited = with_hook("a = 1\n", "hook", observe=False).replace("hooks = true", "apps = false\nhooks = true")
    assert tomllib.loads(without_hook(edited)) == {"a": 1, "features": {"apps": False}}


@pytest.mark.parametrize(
    "text",
    [
        "[features]\nhooks = false",
        "allow_managed_hooks_only = false",
        "features = {a = true}",
        "a = ",
        "hooks = 1",
        "[hooks]\nPreToolUse = 1",
        "[feature_requirements]\nhooks = false",
    ],
)
def test_requirements_that_contradict_the_hook_are_refused(text):
    with pytest.raises(InputError):
        with_hook(text, "hook", observe=False)


@pytest.mark.parametrize(
    ("files", "options", "refusal"),
    [
        ({}, ["--agent", "codex", "--user"], "hook-would-not-hold"),
        (
            {REQUIREMENTS: "[features]\nunified_exec_tty = true\n"},
            ["--agent", "codex"],
            "hook-would-not-hold",
        ),
        ({f"{HOME}/.pi/agent/extensions/lastword.js": "// Mine."}, ["--agent", "pi"], "hook-would-not-hold"),
        ({f"{HOME}/.pi/agent/settings.json": {"extensions": ["!last*"]}}, ["--agent", "pi"], "hook-off"),
    ],
)
def test_a_hook_that_would_not_hold_is_refused(tmp_path, files, options, refusal):
    lay_out({"files": files}, tmp_path)
    assert ids(deploy(tmp_path, *options)["refusals"]) == [refusal]


def test_agents_come_and_go_one_at_a_time(tmp_path):
    hooks = {f"{HOME}/.codex/config.toml": OTHER_HOOK}
    lay_out({"managed": {"cleanupPeriodDays": 30}, "files": {REQUIREMENTS: "a = 1\n", **hooks}}, tmp_path)
    (tmp_path / "opt").mkdir(exist_ok=True)
    before, runtime = contents(tmp_path), tmp_path / "opt/lastword/runtime"
    drop_in = tmp_path / "etc/claude-code/managed-settings.d/00-lastword.json"

    assert "hooks-turned-off" in ids(deploy(tmp_path, "--agent", "codex", "--apply")["warnings"])
    assert not drop_in.exists()
    assert deploy(tmp_path, "--apply", "--observe")["exit"] == 0
    assert '"observe": false' in (runtime / "codex/config.json").read_text()

    assert deploy(tmp_path, "--remove")["status"] == "removed"
    assert not drop_in.exists() and not (runtime / "seat").exists() and (runtime / "codex/hook").exists()
    assert deploy(tmp_path, "--agent", "codex", "--apply")["status"] == "unchanged"
    assert deploy(tmp_path, "--remove", "--agent", "codex")["status"] == "removed"
    assert contents(tmp_path) == before
