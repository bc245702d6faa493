import json
import plistlib

import pytest

from authz.analysis.audit.context import Context
from authz.analysis.audit.report import report_of
from authz.analysis.fleet.capture import take_snapshot
from authz.analysis.fleet.restore import CodeStore
from authz.analysis.fleet.scrubbing import scrub_code, scrub_json
from authz.cli.main import main
from chain.live.scenario import lay_out, machine_for
from chain.machine import Machine
from tests.support.scenarios import enabling, mod, named

DEAD = {"permissions": {"deny": ["Write(gen/**)"]}}


def audited(machine):
    with Context(machine) as context:
        report = report_of(context)
    findings = [(each.id, each.severity, each.place and each.place.line) for each in report.findings]
    return [seat[:2] for seat in report.chain], report.refusal is None, findings


def audited_from_snapshot(machine):
    store = CodeStore()
    with store:
        return audited(store.machine(take_snapshot(machine, "m").machine))


def snapshot_of(scenario, root):
    lay_out(scenario, root)
    return take_snapshot(machine_for(scenario, root), "m")


@pytest.mark.parametrize(
    "name",
    [
        *("order/three-mistakes-at-once", "order/drop-in-not-json-suffix", "order/file-with-comment"),
        *("order/file-with-key-twice", "order/skills-dir", "order/plugin-dirs-variable"),
        *("order/mods-only-as-string-false", "verdict/overrider-above-check-guard/managed"),
        *("verdict/hook-exits-1/managed", "rules/read-deny-one-slash-user"),
    ],
)
def test_a_snapshot_audits_as_its_machine_does(name, tmp_path):
    lay_out(scenario := named(name), tmp_path)
    machine = machine_for(scenario, tmp_path)
    assert audited_from_snapshot(machine) == audited(machine)


@pytest.mark.parametrize(
    "file", ["/home/dev/.claude/settings.json", "/etc/claude-code/managed-settings.json"]
)
def test_a_settings_file_that_is_too_large_stays_so(file, tmp_path):
    lay_out(scenario := {"files": {file: json.dumps(DEAD) + " " * 3_000_000}}, tmp_path)
    machine = machine_for(scenario, tmp_path)
    assert ("ignored-file", "high", None) in audited(machine)[2]
    assert audited_from_snapshot(machine) == audited(machine)


def test_links_and_open_permissions_are_kept(tmp_path):
    scenario = {"files": {"/opt/real.json": DEAD, "/etc/claude-code/x": ""}}
    lay_out({**scenario, "links": {"/etc/claude-code/managed-settings.json": "/opt/real.json"}}, tmp_path)
    (tmp_path / "opt/real.json").chmod(0o666)
    machine = machine_for(scenario, tmp_path)
    assert {"writable-policy", "dead-rule"} <= {finding[0] for finding in audited(machine)[2]}
    assert audited_from_snapshot(machine) == audited(machine)


@pytest.mark.parametrize("system", ["macos", "windows"])
def test_a_plist_or_registry_policy_is_kept_without_its_secrets(system, tmp_path):
    policy = {**DEAD, "env": {"ANY": "hunter2"}}
    (tmp_path / "Users/dev/.claude").mkdir(parents=True)
    if system == "macos":
        (folder := tmp_path / "Library/Managed Preferences").mkdir(parents=True)
        (folder / "com.anthropic.claudecode.plist").write_bytes(
            plistlib.dumps(policy, fmt=plistlib.FMT_BINARY)
        )
    else:
        value = json.dumps(json.dumps(policy))
        text = f'[HKEY_LOCAL_MACHINE\\SOFTWARE\\Policies\\ClaudeCode]\r\n"Settings"={value}\r\n'
        (tmp_path / "export.reg").write_text(text, encoding="utf-16")
    machine = Machine.describe(root=tmp_path, system=system)
    assert "hunter2" not in take_snapshot(machine, "m").text()
    assert "dead-rule" in [finding[0] for finding in audited_from_snapshot(machine)[2]]


def test_no_secret_and_no_user_name_is_saved(tmp_path):
    options = {"userConfig": {"pin": {"type": "string", "title": "t", "description": "d", "sensitive": True}}}
    hooks = [
        {"type": "command", "command": "curl -H 'Authorization: Bearer SECRET1abcdefgh' https://a.example"},
        {"type": "http", "url": "https://u:SECRET2@a.example/h?t=SECRET3", "headers": {"X-Any": "SECRET4"}},
    ]
    scenario = {
        "mods": {"m": mod('const apiKey = "SECRET5"; // password: SECRET6', "market", **options)},
        "user": {
            **enabling("market", "m"),
            "env": {"ANY": "SECRET7"},
            "apiKeyHelper": "echo SECRET8",
            "statusLine": {"type": "command", "command": "show SECRET9"},
            "pluginConfigs": {"m@market": {"options": {"pin": "SECRET10"}}},
            "hooks": {"PreToolUse": [{"hooks": hooks}]},
        },
        "project": '{"env": {"A": "SECRET11"}, "env": {}}',
        "local": '{"env": {"A": "SECRET12"}, // SECRET13\n}',
        "env": {"ANTHROPIC_API_KEY": "SECRET14"},
        "files": {
            "/home/dev/.claude.json": {"oauthAccount": "SECRET15"},
            "/home/dev/.claude/.credentials.json": "SECRET16",
            "/home/dev/market/m/.env": "SECRET17",
        },
    }
    text = snapshot_of(scenario, tmp_path).text()
    assert "register.js" in text
    assert "SECRET" not in text
    assert "/home/dev" not in text


def test_scrubbing_keeps_lines_types_and_code():
    assert scrub_json('{\n"env": {"N": 1234, "ON": "1"},\n"model": "opus"}') == (
        '{\n"env": {"N": 0, "ON": "1"},\n"model": "opus"}'
    )
    code = "const token = readToken(e);\nconst secret = /id_rsa/;"
    assert scrub_code(code) == code


@pytest.fixture
def fleet(tmp_path):
    """Three machines of two kinds. Two differ only in their user, their secrets and their formatting."""
    (folder := tmp_path / "fleet").mkdir()
    for name, settings in {
        "a": json.dumps(DEAD),
        "b": json.dumps({"env": {"K": "v"}, **DEAD}, indent=4),
        "c": "{}",
    }.items():
        (home := tmp_path / name / f"home/{name}/.claude").mkdir(parents=True)
        (home / "settings.json").write_text(settings)
        assert main(["snapshot", "--root", str(tmp_path / name), "-o", str(folder)]) == 0
    return folder


def test_machines_with_the_same_chain_and_findings_are_one_group(fleet, capsys):
    assert main(["audit", str(fleet), "--format", "json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert [group["machines"] for group in report["groups"]] == [["a", "b"], ["c"]]
    assert [(each["id"], each["machine_count"]) for each in report["findings"]] == [("dead-rule", 2)]
    assert main(["audit", str(fleet), "--ignore", "dead-rule=known"]) == 0


@pytest.mark.parametrize("form", ["text", "sarif", "html"])
def test_every_format_names_the_machines(fleet, form, capsys):
    assert main(["audit", str(fleet), "--format", form]) == 1
    assert "2 machines (a, b)" in capsys.readouterr().out


def with_entry(path, **entry):
    def edit(snapshot):
        snapshot["machine"]["entries"][path] = {"mode": 0o100644, **entry}
        return json.dumps(snapshot)

    return edit


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda snapshot: json.dumps(snapshot)[:-9], "not a snapshot"),
        (lambda _: json.dumps(DEAD), "--managed"),
        (lambda snapshot: json.dumps({**snapshot, "lastword_snapshot": 3}), "has format 3"),
        (with_entry("/../escaped.js", text="", code=True), "no `.` or `..`"),
        (with_entry("/odd", mode=float("nan")), "a damaged snapshot"),
        (with_entry("/link", target="../etc"), "must be absolute"),
        (with_entry("/no/folder", text=""), "is in no folder"),
    ],
)
def test_a_damaged_snapshot_is_named_and_fails_the_run_while_the_rest_are_audited(fleet, edit, said, capsys):
    (fleet / "c.json").write_text(edit(json.loads((fleet / "c.json").read_text())))
    capsys.readouterr()
    assert main(["audit", str(fleet)]) == 2
    printed = capsys.readouterr()
    assert "c.json" in printed.err
    assert said in printed.err
    assert "2 machines in 1 group; 1 not audited." in printed.out


def test_a_link_in_a_snapshot_never_reaches_this_host(fleet, tmp_path, capsys):
    (outside := tmp_path / "outside.json").write_text(json.dumps(DEAD))
    edit = with_entry("/home/user/.claude/settings.json", mode=0o120777, target=str(outside))
    (fleet / "c.json").write_text(edit(json.loads((fleet / "c.json").read_text())))
    assert main(["audit", str(fleet / "c.json")]) == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_snapshot_saved_by_a_windows_shell_reads_the_same(fleet, encoding):
    (fleet / "a.json").write_text((fleet / "a.json").read_text(), encoding=encoding, newline="\r\n")
    assert main(["audit", str(fleet / "a.json")]) == 1


def test_a_snapshot_replaces_no_other_file_and_an_empty_folder_is_no_clean_fleet(fleet, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    assert main(["snapshot", "--root", str(tmp_path / "a"), "-o", str(notes)]) == 2
    assert notes.read_text() == "mine"
    (empty := tmp_path / "empty").mkdir()
    assert main(["audit", str(empty)]) == 2
    assert main(["audit", str(fleet), "--fix"]) == 2


@pytest.fixture
def two_machines(tmp_path):
    """A folder that `snapshot` itself has made, with a sound machine and one that loses a deny."""
    for name, scenario in [
        ("sound", "order/mods-only"),
        ("lossy", "verdict/org-overrider-vs-managed-deny-rule/managed"),
    ]:
        lay_out(named(scenario), tmp_path / name)
        assert main(["snapshot", "--root", str(tmp_path / name), "-o", f"{tmp_path}/new/fleet/"]) == 0
    return tmp_path / "new/fleet"


def test_a_new_output_folder_keeps_every_machine(two_machines):
    assert sorted(file.name for file in two_machines.iterdir()) == ["lossy.json", "sound.json"]


def test_the_page_draws_each_groups_arrows_on_its_own_chain(two_machines, capsys):
    assert main(["audit", str(two_machines), "--format", "html"]) == 1
    _, lossy, sound = capsys.readouterr().out.split("<section")
    assert ('class="arrow' in lossy, 'class="arrow' in sound) == (True, False)


@pytest.mark.parametrize("option", [["--approver", "none"], ["--safe-mode"], ["--permission-mode", "plan"]])
def test_an_option_that_a_snapshot_settles_is_refused(tmp_path, capsys, option):
    assert main(["audit", str(tmp_path), *option]) == 2
    assert f"{option[0]} does not apply" in capsys.readouterr().err


@pytest.mark.parametrize("size", [100, 3 * 2**20, 2**30])
def test_a_hooks_compiled_program_stays_unread_in_a_snapshot(size, tmp_path):
    hook = {"hooks": [{"type": "command", "command": "/opt/guard"}]}
    lay_out(scenario := {"managed": {"hooks": {"PreToolUse": [hook]}}, "files": {"/opt/guard": ""}}, tmp_path)
    with (tmp_path / "opt/guard").open("wb") as program:
        program.write(b"\x7fELF\x80")
        program.truncate(size)
    machine = machine_for(scenario, tmp_path)
    assert "guard-fails-open" in {finding[0] for finding in audited(machine)[2]}
    assert audited_from_snapshot(machine) == audited(machine)


def test_the_files_that_macos_adds_are_no_snapshots(fleet):
    (fleet / "._a.json").write_bytes(b"\0\5\x16\7")
    assert main(["audit", str(fleet)]) == 1


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, capsys):
    resource = pytest.importorskip("resource")
    lay_out(
        {"mods": {"m": mod("// " + "word " * 50, "market")}, "user": enabling("market", "m")}, tmp_path / "m"
    )
    snapshot = ["snapshot", "--root", str(tmp_path / "m"), "-o", str(folder := tmp_path / "fleet")]
    assert main(snapshot) == 0
    before, limits = (folder / "m.json").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for words in (snapshot, ["audit", str(folder)], ["init", "lastword", "--out", str(folder / "new.json")]):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
        try:
            status = main(words)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (status, "cannot write" in capsys.readouterr().err) == (2, True)
    assert [file.read_bytes() for file in folder.iterdir()] == [before]
