import json
import os

import pytest

from chain.errors import InputError
from chain.files import Files
from chain.live.scenario import lay_out
from chain.machine import Machine
from chain.plugins.folder import read_plugin
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings
from chain.versions import NEWEST
from tests.settings.parts import DENY, FIELD, catalog, folder


def write(root, files, links=None):
    lay_out({"files": files, "links": links or {}}, root)
    for made in ("home/dev/project", "home/dev", "home", "etc", "opt"):
        if not any((root / made).iterdir()):
            (root / made).rmdir()
    return root


@pytest.mark.parametrize("target", ["{secret}", "../../../../../../../../..{secret}", "/../..{secret}"])
def test_no_link_leads_out_of_the_root(tmp_path, target):
    secret = tmp_path / "secret"
    secret.write_text("the host's")
    root = write(tmp_path / "copy", {str(secret): "the copy's"}, {"/etc/link": target.format(secret=secret)})
    files = Files({"/": root})
    assert files.read("/etc/link") == files.read(f"/../..{secret}") == b"the copy's"
    assert files.host_path("/etc/link").is_relative_to(root)


def test_a_loop_and_a_pipe_are_unreadable_files(tmp_path):
    root = write(
        tmp_path, {}, {"/home/dev/.claude/settings.json": "settings.json", "/etc/claude-code/x": "/"}
    )
    os.mkfifo(root / "etc/claude-code/managed-settings.json")
    settings = load_settings(Machine.describe(root=root))
    assert [problem.effect for problem in settings.problems] == ["ignored", "refused"]


def test_a_root_alone_finds_the_home_and_the_project(tmp_path):
    files = {
        "/home/ops/notes": "",
        "/home/dev/.claude/settings.json": {},
        "/home/dev/src/app/.claude/settings.json": {},
    }
    machine = Machine.describe(root=write(tmp_path, files))
    assert (machine.os, machine.home, machine.project) == ("linux", "/home/dev", "/home/dev/src/app")


def test_two_homes_are_not_guessed_between(tmp_path):
    root = write(tmp_path, {f"/home/{name}/.claude/settings.json": {} for name in ("dev", "ops")})
    with pytest.raises(InputError, match="more than one home: /home/dev, /home/ops"):
        Machine.describe(root=root)
    assert Machine.describe(root=root, home=root / "home/ops").home == "/home/ops"


def test_paths_given_with_a_root_are_the_copys_own(tmp_path):
    root = write(tmp_path, {"/etc/hosts": DENY, **folder("/opt/mine", "mine")})
    machine = Machine.describe(root=root, managed="/etc/hosts", plugin_dirs=[root / "opt/mine"])
    assert (machine.drafts, machine.plugin_dirs) == ((root / "etc/hosts",), ("/opt/mine",))


def test_a_mistyped_home_is_an_error(tmp_path):
    with pytest.raises(InputError, match="/home/nobody"):
        Machine.describe(root=tmp_path, home="/home/nobody")


def test_a_copy_or_a_draft_takes_nothing_from_this_machine(tmp_path, monkeypatch):
    program = write(
        tmp_path / "host", {"/claude/versions/2.1.300": "#!"}, {"/bin/claude": "../claude/versions/2.1.300"}
    )
    monkeypatch.setenv("PATH", str(program / "bin"))
    monkeypatch.setenv("CLAUDE_CODE_SAFE_MODE", "1")
    (draft := tmp_path / "draft.json").write_text("{}")
    for machine in (Machine.describe(root=tmp_path), Machine.describe(managed=draft)):
        assert (machine.version, machine.env, machine.safe_mode) == (NEWEST, {}, False)
    assert not machine.files.exists(str(draft))


@pytest.mark.parametrize(
    ("files", "links"),
    [
        (
            {"/home/dev/.local/share/claude/versions/2.1.301": "#!", "/home/dev/.claude.json": {}},
            {"/home/dev/.local/bin/claude": "/home/dev/.local/share/claude/versions/2.1.301"},
        ),
        (
            {
                "/usr/lib/cc/bin/claude.exe": "#!",
                "/usr/lib/cc/package.json": {"name": "@anthropic-ai/claude-code", "version": "2.1.301"},
            },
            {"/usr/bin/claude": "../lib/cc/bin/claude.exe"},
        ),
    ],
    ids=["native", "npm"],
)
def test_the_installed_version_is_read_from_files(tmp_path, files, links):
    assert str(Machine.describe(root=write(tmp_path, files, links)).version) == "2.1.301"


@pytest.mark.parametrize("drive", ["", "/C", "/c:"])
def test_a_copied_windows_machine(tmp_path, drive):
    managed = {
        "extraKnownMarketplaces": {"org": {"source": {"source": "directory", "path": "C:\\ACME\\mods"}}},
        "enabledPlugins": {"guard@org": True},
    }
    files = {
        f"{drive}/Program Files/ClaudeCode/managed-settings.json": managed,
        f"{drive}/Users/dev/.claude/settings.json": DENY,
        **catalog(f"{drive}/Acme/Mods", "org", "guard"),
        **folder(f"{drive}/Acme/Mods/guard", "guard"),
        **folder(f"{drive}/Users/dev/mine", "mine"),
    }
    machine = Machine.describe(
        root=write(tmp_path, files), env={"CLAUDE_CODE_PLUGIN_DIRS": "C:\\Users\\dev\\mine;x"}
    )
    settings = load_settings(machine)
    assert str(settings.rules[0].place) == "C:\\Users\\dev\\.claude\\settings.json:4:7"
    assert [(mod.plugin.id, mod.tier) for mod in line_up(machine, settings).mods] == [
        ("sec-default@builtin", "prepend"),
        ("guard@org", "prepend"),
        ("mine@inline", "user"),
    ]


def test_a_copied_mac(tmp_path):
    files = {
        "/Library/Application Support/ClaudeCode/managed-settings.json": DENY,
        "/Users/dev/.claude/x": "",
    }
    machine = Machine.describe(root=write(tmp_path, files))
    assert (machine.os, machine.home) == ("macos", "/Users/dev")
    assert [rule.scope for rule in load_settings(machine).rules] == ["managed"]


def test_a_bare_folder_is_read_with_its_default_options(tmp_path):
    write(tmp_path, folder("/m", "mine", userConfig={"level": {**FIELD, "default": 2}, "other": FIELD}))
    plugin = read_plugin(tmp_path / "m")
    assert (plugin.id, plugin.options) == ("mine@inline", {"level": 2, "other": ""})
    assert plugin.module == tmp_path / "m/hooks/register.js"
    with pytest.raises(InputError, match="no such folder"):
        read_plugin(tmp_path / "gone")


def test_a_sessions_own_settings_come_from_text_the_copy_or_this_host(tmp_path):
    root = write(tmp_path / "copy", {"/home/dev/project/s.json": DENY, "/etc/claude-code/x": ""})
    (outside := tmp_path / "outside.json").write_text(json.dumps(DENY), "utf-16")
    for given in (json.dumps(DENY), "s.json", root / "home/dev/project/s.json", outside):
        assert [rule.scope for rule in load_settings(Machine.describe(root=root, settings=given)).rules] == [
            "flag"
        ]
    assert load_settings(Machine.describe(root=root, managed_settings=outside)).is_managed
    assert "no such file" in load_settings(Machine.describe(root=root, settings="none.json")).refusal.message
    with pytest.raises(InputError, match="No such file"):
        load_settings(Machine.describe(root=root, managed_settings=tmp_path / "none.json"))


def test_what_a_host_may_not_set_is_reported():
    policy = {"permissions": {"deny": ["Bash"], "defaultMode": "plan"}, "env": {"A": "1"}}
    settings = load_settings(Machine.describe(empty=True, managed_settings=json.dumps(policy)))
    assert [problem.path for problem in settings.problems] == [("permissions", "defaultMode"), ("env",)]


def test_a_burst_of_reads_resolves_windows_paths_as_single_reads_do(tmp_path):
    files = Files({"/c": write(tmp_path, {"/Work/a": ""})}, "windows")
    with files.unchanging():
        assert {files.resolve(path) for path in (r"C:\work\A", "c:/WORK/a.", "/c/work/a:b")} == {"/c/Work/a"}
