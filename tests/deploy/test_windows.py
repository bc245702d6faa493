"""Deployments for Windows, as far as they can be judged from Linux. tests/windows runs them."""

import json
import zipfile

import pytest

from authz.cli.main import main
from authz.deploy import assembly
from authz.deploy.access_lists import is_readable, why_open
from authz.deploy.runtime import contents
from authz.deploy.runtime.interpreter import this_python
from tests.support.deploying import contents as files_in

MANAGED = "Program Files/ClaudeCode"
INSTALLER = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"
PROGRAM_FILES = (
    f"O:{INSTALLER}D:PAI(A;;FA;;;{INSTALLER})(A;;0x1301bf;;;SY)(A;;0x1301bf;;;BA)(A;OICIIO;GA;;;BA)"
    "(A;;0x1200a9;;;BU)(A;OICIIO;GXGR;;;BU)(A;OICIIO;GA;;;CO)"
)
DRIVE = "O:SYD:PAI(A;OICI;FA;;;BA)(A;OICI;0x1200a9;;;BU)(A;OICIIO;SDGXGWGR;;;AU)(A;;LC;;;AU)"


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """A copy of drive C, and a stand-in for the Python that --runtime-from names."""
    monkeypatch.setattr(assembly, "python_in", lambda _, wanted: this_python()._replace(platform=wanted))
    monkeypatch.setattr(contents, "sources", lambda *_: {"run.py": b"", "python/python.exe": b"MZ"})
    for folder in ("Program Files", "Users/Pat Lee/.claude"):
        (tmp_path / "c" / folder).mkdir(parents=True)
    return tmp_path / "c"


def run(capsys, command, drive, *options):
    python = ("--runtime-from", drive.parent) if command == "deploy" else ()
    main([command, *map(str, ("--root", drive, *python, *options)), "--format", "json"])
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("scope", [(), ("--user",)])
def test_it_is_seated_once_and_removed_whole(drive, capsys, scope):
    before = files_in(drive)
    assert run(capsys, "deploy", drive, "--apply", *scope)["status"] == "applied"
    assert run(capsys, "deploy", drive, "--apply", *scope)["status"] == "unchanged"
    assert "deployment-broken" not in json.dumps(run(capsys, "audit", drive))
    (backstop,) = drive.rglob("lastword-backstop.exe")
    compile(zipfile.ZipFile(backstop).read("__main__.py"), "backstop", "exec")
    backstop.unlink()
    assert "lastword-backstop.exe is missing" in json.dumps(run(capsys, "audit", drive))
    assert run(capsys, "deploy", drive, "--remove", *scope)["status"] == "removed"
    assert files_in(drive) == before


def test_the_seat_goes_ahead_of_an_earlier_files_mods(drive, capsys):
    (drive / MANAGED).mkdir()
    (file := drive / MANAGED / "managed-settings.json").write_text('{"prependPlugins": ["a@b"]}')
    assert run(capsys, "deploy", drive, "--apply")["status"] == "applied"
    assert json.loads(file.read_text())["prependPlugins"] == [
        "sec-default@builtin",
        "lastword@lastword",
        "a@b",
    ]
    assert (
        "parentSettingsBehavior" not in (drive / MANAGED / "managed-settings.d/00-lastword.json").read_text()
    )


@pytest.mark.parametrize(
    ("hive", "refusal"),
    [("HKEY_LOCAL_MACHINE", "settings-outranked"), ("HKEY_CURRENT_USER", "policy-dropped")],
)
def test_a_policy_in_the_registry_is_neither_overlooked_nor_displaced(drive, capsys, hive, refusal):
    value = json.dumps(json.dumps({"permissions": {"deny": ["WebFetch"]}}))
    (drive / "export.reg").write_text(f'[{hive}\\SOFTWARE\\Policies\\ClaudeCode]\n"Settings"={value}\n')
    assert [each["id"] for each in run(capsys, "deploy", drive, "--apply")["refusals"]] == [refusal]


def test_a_bundle_has_its_steps_and_registry_keys_and_the_same_bytes_twice(drive, capsys, tmp_path):
    for name in ("one", "two"):
        assert run(capsys, "deploy", drive, "--out", tmp_path / name)["status"] == "bundled"
    assert files_in(tmp_path / "one") == files_in(tmp_path / "two")
    steps = tmp_path / "one/c/Program Files/lastword/bundle"
    assert {"install.cmd", "detect.cmd", "uninstall.cmd", "lastword.reg"} <= {p.name for p in steps.iterdir()}
    mods = run(capsys, "chain", tmp_path / "one", "--managed", steps / "lastword.reg")["mods"]
    assert [mod["id"] for mod in mods] == ["sec-default@builtin", "lastword@lastword"]


@pytest.mark.parametrize(
    ("sddl", "holds_next", "why"),
    [
        (PROGRAM_FILES, False, None),
        (DRIVE, True, None),
        (DRIVE, False, "is writable by Authenticated Users"),
        ("O:BAD:AI(A;OICIID;FA;;;BA)(A;ID;0x1301bf;;;AU)", True, "is writable by Authenticated Users"),
        ("O:BAD:(D;;FA;;;BU)(A;;FW;;;BU)", False, None),
        ("O:BAD:(A;;WD;;;S-1-5-21-1-2-3-1104)", True, "is writable by S-1-5-21-1-2-3-1104"),
        ("O:S-1-5-21-1-2-3-1001D:(A;;FA;;;BA)", True, "belongs to S-1-5-21-1-2-3-1001"),
        ("O:BAD:NO_ACCESS_CONTROL", True, "is writable by Everyone"),
    ],
)
def test_who_an_access_list_lets_in(sddl, holds_next, why):
    assert why_open(sddl, holds_next=holds_next) == why


def test_a_list_for_admins_alone_shuts_users_out():
    assert is_readable(PROGRAM_FILES)
    assert not is_readable("O:BAD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;OW)")
