"""The managed sources other than files, and the positions of values."""

import json
import plistlib

import pytest

from chain.errors import InputError, Place
from chain.live.sandbox import observe
from chain.live.scenario import lay_out, machine_for
from chain.machine import Machine
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings
from tests.settings.parts import DENY, FAR, SEC_DEFAULT, SKILLS, catalog, folder
from tests.support.scenarios import bash

KEY = "SOFTWARE\\Policies\\ClaudeCode"


def denying(*rules, **more):
    return {"permissions": {"deny": list(rules)}, **more}


def export(**hives):
    values = (f'[{hive}\\{KEY}]\r\n"Settings"={value}\r\n' for hive, value in hives.items())
    return "\r\n".join(["Windows Registry Editor Version 5.00\r\n", *values]).encode("utf-16")


def string(settings):
    return json.dumps(json.dumps(settings))


def load(tmp_path, server=None, **drafts):
    paths = [tmp_path / name.replace("_", ".") for name in drafts]
    for path, content in zip(paths, drafts.values(), strict=True):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    if server:
        (tmp_path / "server.json").write_text(json.dumps(server))
    return load_settings(Machine.describe(managed=paths, server_managed=server and tmp_path / "server.json"))


def texts(settings):
    return [rule.text for rule in settings.rules]


def test_positions_survive_crlf_escapes_repeats_and_dropped_items(tmp_path):
    text = '\ufeff{"permissions": 1,\r\n "x\\"": "}", "permissions": {\r\n'
    text += '\t"deny": [5,\r\n  "Read(é)", "WebFetch"]}}'
    assert [rule.place[1:] for rule in load(tmp_path, a_json=text.encode()).rules] == [(4, 3), (4, 14)]


@pytest.mark.parametrize(
    ("text", "at", "words"),
    [
        ('{\n  // why\n  "a": 1}', (2, 3), "no comments"),
        ('{"a": [1,\n ]}', (2, 2), "comma"),
        ("[" * 10**5, (1, 1), "deep"),
    ],
    ids=["comment", "comma", "deep"],
)
def test_a_refusal_has_line_and_column(tmp_path, text, at, words):
    refusal = load(tmp_path, a_json=text.encode()).refusal
    assert refusal.place[1:] == at
    assert words in refusal.message


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_a_property_list(tmp_path, form):
    settings = load(tmp_path, a_plist=plistlib.dumps(denying("A", "B"), fmt=form))
    assert texts(settings) == ["A", "B"]
    assert settings.rules[1].place.line == (10 if form == plistlib.FMT_XML else None)


def test_a_profile(tmp_path):
    payloads = [{"PayloadType": "other"}, {"PayloadType": "com.anthropic.claudecode", **denying("A")}]
    settings = load(tmp_path, a_mobileconfig=plistlib.dumps({"PayloadContent": payloads}))
    assert settings.managed == denying("A")
    assert "<string>A" in settings.documents[0].text.splitlines()[settings.rules[0].place.line - 1]


def test_a_damaged_property_list_stops_the_start(tmp_path):
    assert load(tmp_path, a_plist=b"<plist>\n<dict>\n</plist>").refusal.place.line == 3


def test_a_registry_export_in_both_value_types(tmp_path):
    wanted = denying('Read(C:\\a "b")')
    listed = (json.dumps(wanted) + "\0").encode("utf-16-le").hex(",")
    for value in (string(wanted), f"hex(2):{listed[:30]}\\\r\n  {listed[30:]}"):
        settings = load(tmp_path, a_reg=export(HKEY_LOCAL_MACHINE=value))
        assert (settings.managed, settings.rules[0].place.line) == (wanted, 4)


def test_only_the_machines_hive_can_stop_the_start(tmp_path):
    assert load(tmp_path, a_reg=export(HKEY_LOCAL_MACHINE='"{"')).refusal
    assert [problem.effect for problem in load(tmp_path, a_reg=export(HKEY_CURRENT_USER='"{"')).problems] == [
        "ignored"
    ]


@pytest.mark.parametrize(
    "content", [export(), export(HKEY_LOCAL_MACHINE='"{"a": 1}"')], ids=["no value", "unescaped"]
)
def test_an_export_that_holds_no_policy_is_an_error(tmp_path, content):
    with pytest.raises(InputError, match="Settings"):
        load(tmp_path, a_reg=content)


def test_the_strongest_source_is_the_whole_policy(tmp_path):
    registry = export(HKEY_LOCAL_MACHINE=string(denying("Mdm")), HKEY_CURRENT_USER=string(denying("Own")))
    assert texts(load(tmp_path, a_reg=registry, b_json=denying("File"))) == ["Mdm"]
    settings = load(tmp_path, server={"model": "opus"}, a_reg=registry, b_json=denying("File"))
    assert texts(settings) == []
    assert [problem.effect for problem in settings.problems] == ["ignored"] * 3


def test_merged_sources(tmp_path):
    source = {"source": "github", "repo": "a/b"}
    server = denying(
        "Server", managedSourcesBehavior="merge", allowManagedHooksOnly=False, strictKnownMarketplaces=[]
    )
    file = {
        "permissions": {"deny": ["File"], "defaultMode": "plan"},
        "allowManagedHooksOnly": True,
        "strictKnownMarketplaces": [source],
    }
    settings = load(
        tmp_path, server=server, a_reg=export(HKEY_CURRENT_USER=string(denying("Own"))), b_json=file
    )
    assert settings.managed == denying(
        "File", "Server", allowManagedHooksOnly=True, strictKnownMarketplaces=[]
    )


def test_a_weaker_source_cannot_ask_for_a_merge(tmp_path):
    file = denying("File", managedSourcesBehavior="merge")
    assert texts(load(tmp_path, server=denying("Server"), a_json=file)) == ["Server"]


def test_a_copy_is_searched_for_a_profile_and_an_export(tmp_path):
    (preferences := tmp_path / "mac/Library/Managed Preferences").mkdir(parents=True)
    (preferences / "com.anthropic.claudecode.plist").write_bytes(plistlib.dumps(denying("Mac")))
    (tmp_path / "pc/Program Files").mkdir(parents=True)
    (tmp_path / "pc/policy.reg").write_bytes(export(HKEY_LOCAL_MACHINE=string(denying("Pc"))))
    assert [texts(load_settings(Machine.describe(root=tmp_path / name))) for name in ("mac", "pc")] == [
        ["Mac"],
        ["Pc"],
    ]


def test_what_files_cannot_tell_is_unknown(tmp_path):
    assert "policyHelper" in load(tmp_path, a_json={"policyHelper": {"path": "/opt/helper"}}).unknowns[0]
    lay_out({"files": {"/home/dev/.claude/remote-settings.json": DENY}}, tmp_path)
    assert "--team-login" in load_settings(Machine.describe(root=tmp_path)).unknowns[0]
    settings = load_settings(Machine.describe(root=tmp_path, team_login=True))
    assert (settings.unknowns, settings.rules[0].place) == (
        (),
        Place("/home/dev/.claude/remote-settings.json", 4, 7),
    )


def chains(scenario, claude, root):
    """What the binary loaded, and what the model makes of the machine that it left behind."""
    seen = observe({"calls": [bash("ls")], **scenario}, claude, root=root)
    machine = machine_for(scenario, root)
    settings = load_settings(machine)
    return seen, settings, tuple((mod.plugin.id, mod.tier) for mod in line_up(machine, settings).mods)


@pytest.mark.live
def test_a_listed_mod_from_a_remote_source_is_the_organizations(claude, tmp_path):
    source = {"source": "git", "url": "file:///opt/repo.git"}
    commit = "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm t"
    scenario = {
        "files": {**catalog("/opt/w", "acme", "far"), **folder("/opt/w/far", "far")},
        "setup": [f"cd /opt/w && {commit} && git clone -q --bare . /opt/repo.git"],
        "managed": {
            **FAR,
            "extraKnownMarketplaces": {"acme": {"source": source}},
            "prependPlugins": [SEC_DEFAULT, "far@acme"],
        },
        "env": {"CLAUDE_CODE_SYNC_PLUGIN_INSTALL": "1"},
    }
    seen, _, modelled = chains(scenario, claude, tmp_path)
    assert seen.chain == modelled == ((SEC_DEFAULT, "prepend"), ("far@acme", "prepend"))


@pytest.mark.live
def test_the_skills_folder_loads_in_the_disks_order(claude, tmp_path):
    files = {path: content for name in "caebd" for path, content in folder(f"{SKILLS}/{name}", name).items()}
    seen, _, modelled = chains({"files": files}, claude, tmp_path)
    assert seen.chain == modelled


@pytest.mark.live
def test_local_settings_are_read_at_the_root_of_the_repository(claude, tmp_path):
    move = "git init -q /opt/repo; mkdir /opt/repo/sub; cd ..; rmdir project; ln -s /opt/repo/sub project"
    scenario = {"setup": [move], "files": {"/opt/repo/.claude/settings.local.json": DENY}}
    seen, settings, _ = chains(scenario, claude, tmp_path)
    assert (seen.outcomes, texts(settings)) == (["stops"], ["Bash(ls *)"])
