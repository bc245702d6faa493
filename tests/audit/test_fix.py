"""`--fix`: what it writes, what it leaves, and that the binary then does what was meant."""

import json

import pytest

from authz.analysis.audit.fix import fix
from chain.errors import InputError
from chain.live.sandbox import observe
from chain.live.scenario import lay_out, machine_for
from chain.machine import Machine
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings
from tests.settings.cases import CASES
from tests.settings.parts import SEC_DEFAULT
from tests.support.auditing import findings_for, lastword
from tests.support.scenarios import bash, named

ONLY_OURS = [SEC_DEFAULT, "alpha@org"]
MEANT = {
    "mods-only-at-top-level": ONLY_OURS,
    "mods-only-under-short-id": ONLY_OURS,
    "mods-only-without-options": ONLY_OURS,
    "mods-only-beside-null-option": ONLY_OURS,
    "file-with-key-twice": ONLY_OURS,
    "mods-only-as-string-false": [*ONLY_OURS, "user1@inline"],
    "marketplace-allowlist-omits-org": [*ONLY_OURS, "user1@inline"],
    "mods-only-guard-not-seated": ["alpha@org", SEC_DEFAULT],
    "prepend-is-a-string": ["beta@org", SEC_DEFAULT, "alpha@org", "user1@inline"],
    "three-mistakes-at-once": [SEC_DEFAULT],
}


def fixed(tmp_path, content):
    (draft := tmp_path / "draft.json").write_bytes(content)
    fix(Machine.describe(managed=draft))
    return draft.read_bytes()


@pytest.mark.parametrize("name", MEANT)
def test_the_model_then_loads_what_was_meant(tmp_path, name):
    scenario = named(f"order/{name}")
    lay_out(scenario, tmp_path)
    assert fix(machine := machine_for(scenario, tmp_path))
    assert [mod.plugin.id for mod in line_up(machine, load_settings(machine)).mods] == MEANT[name]
    assert not any(finding.edits for finding in findings_for({}, tmp_path))


@pytest.mark.live
@pytest.mark.parametrize("name", MEANT)
def test_the_binary_then_loads_what_was_meant(claude, name):
    scenario = named(f"order/{name}")
    seen = observe(scenario, claude, prepare=lambda root: fix(machine_for(scenario, root)))
    assert [plugin for plugin, _ in seen.chain] == MEANT[name]


@pytest.mark.live
@pytest.mark.parametrize(
    "scenario",
    [
        CASES["user-value/number-as-string"],
        CASES["user-value/gate-at-top-level"],
        {"managed": {"permissions": {"deny": "Bash(ls *)"}}, "calls": [bash("ls")]},
        {"managed": {"deny": ["Bash(ls *)"]}, "calls": [bash("ls")]},
    ],
)
def test_the_binary_then_denies(claude, scenario):
    assert observe(scenario, claude, prepare=lambda root: fix(machine_for(scenario, root))).outcomes == [
        "stops"
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_formatting_and_encoding_are_kept(tmp_path, encoding):
    before = '{\r\n\t"z":"é",  "disableBypassPermissionsMode": true,\r\n\t"permissions": { "ask": [] }\r\n}'
    after = '{\r\n\t"z":"é",  "permissions": { "ask": [], "disableBypassPermissionsMode": "disable" }\r\n}'
    assert fixed(tmp_path, before.encode(encoding)) == after.encode(encoding)


def test_two_keys_moving_to_one_place_both_arrive(tmp_path):
    content = b'{"deny": ["WebFetch"], "permissions": {"Deny": ["WebSearch"]}}'
    assert set(json.loads(fixed(tmp_path, content))["permissions"]["deny"]) == {"WebFetch", "WebSearch"}


@pytest.mark.parametrize(
    "content",
    [
        b'{"allow": ["Bash"]}',
        b'{"disableAllHooks": "true"}',
        b'{"permissions": {"allow": "Bash"}}',
        b'{"allowModsToOverrideDenyRules": true}',
        b'{"permissions": {"allow": ["Bash"]}, "permissions": {}}',
        b'{"model": "a", "model": "b"}',
        b'{"disableSideloadFlag": true}',
        b'{"enabledPlugins": {"a@b": "yes"}}',
        b'{"prependPlugins": [] // why\n}',
    ],
)
def test_a_grant_or_a_guess_is_left_to_the_author(tmp_path, content):
    assert fixed(tmp_path, content) == content


def test_bytes_that_would_be_lost_stop_it(tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        fixed(tmp_path, b'{"model": "caf\xe9", "prependPlugins": []}')


def test_the_command_keeps_links_and_modes_and_spares_what_is_ignored(tmp_path, capsys):
    (real := tmp_path / "real.json").write_text('{"prependPlugins": [], "cleanupPeriodDays": "7"}')
    real.chmod(0o640)
    (link := tmp_path / "link.json").symlink_to(real)
    status, _, err = lastword(
        capsys, "audit", "--managed", link, "--fix", "--ignore", "sec-default-missing=meant"
    )
    assert (status, err.count("fixed [ignored-setting]")) == (0, 1)
    assert real.read_text() == '{"prependPlugins": [], "cleanupPeriodDays": 7}'
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
