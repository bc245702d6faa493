"""What an admin hands over: a bundle with its own platform's binaries, its steps, and its profiles."""

import json
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from authz.cli.main import main
from authz.deploy import manage
from authz.deploy.runtime.binaries import read_binary, relocated, this_platform
from chain.live.sandbox import observe
from chain.machine import Machine
from chain.settings.layers import load_settings
from tests.deploy.test_docs import PROGRAMS, page
from tests.support.deploying import contents, deploy, ids, policy
from tests.support.scenarios import MANAGED, touch

STEPS = "opt/lastword/bundle"
OTHER = "arm64" if this_platform().processor == "x86_64" else "x86_64"
#: Enough of an ELF header to name the other processor.
OTHER_SHELL = b"\x7fELF\x02\x01".ljust(18, b"\0") + struct.pack("<H44x", {"arm64": 183, "x86_64": 62}[OTHER])


def written(capsys, out, *words):
    status = main(["deploy", "--out", str(out), "--format", "json", *map(str, words)])
    return {**json.loads(capsys.readouterr().out or "{}"), "exit": status}


@pytest.fixture
def draft(tmp_path):
    (file := tmp_path / "draft.json").write_text(json.dumps({**MANAGED, "env": {"A": 'é "\\'}}))
    return file


@pytest.mark.parametrize("words", [["--os", "macos", "--arch", OTHER], ["--arch", OTHER]])
def test_a_bundle_for_another_platform_is_refused_with_the_options_that_work(draft, tmp_path, capsys, words):
    report = written(capsys, tmp_path / "out", "--managed", draft, *words)
    assert (report["exit"], ids(report["refusals"])) == (1, ["other-platform"])
    assert re.search(rf"--arch {OTHER} --runtime-from \S+ --fetch", report["refusals"][0]["fix"])
    assert (
        written(capsys, tmp_path / "out", "--managed", draft, *words, "--runtime-from", sys.base_prefix)[
            "exit"
        ]
        == 2
    )
    assert not (tmp_path / "out").exists()


def test_a_failed_export_is_not_bundled_over_each_machines_settings(machine, draft, tmp_path, capsys):
    draft.write_text("\ufeff\n")
    assert deploy(machine(), "--managed", draft, "--out", tmp_path / "out")["exit"] == 2
    assert "is empty" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_an_image_is_known_by_its_shell(machine):
    (root := machine(files={"/bin/sh": ""})).joinpath("bin/sh").write_bytes(OTHER_SHELL)
    assert ids(deploy(root, "--apply")["refusals"]) == ["other-platform"]
    assert (deploy(root)["exit"], ids(deploy(root)["warnings"])) == (0, ["other-platform"])


def test_a_copied_program_looks_in_no_folder_of_the_machine_that_it_came_from(tmp_path):
    original, copy = Path(sys.executable).resolve(), tmp_path / "python"
    copy.write_bytes(content if isinstance(content := relocated(original), bytes) else content.read_bytes())
    assert read_binary(copy).runs_on(this_platform())
    assert read_binary(copy).needs == read_binary(original).needs != ()
    assert [folders for _, folders in read_binary(copy).search_paths if not folders.startswith("$")] == []


@pytest.mark.parametrize(
    ("system", "name"), [("macos", "lastword.mobileconfig"), ("linux", "lastword-wsl.reg")]
)
def test_a_profile_holds_all_the_settings_and_can_be_the_next_draft(
    draft, tmp_path, capsys, monkeypatch, system, name
):
    monkeypatch.setattr("authz.deploy.assembly.foreign_platform", lambda *_: ())
    for out in (tmp_path / "first", tmp_path / "second"):
        assert written(capsys, out, "--managed", draft, "--os", system)["exit"] == 0
        settings = load_settings(Machine.describe(managed=(draft := out / STEPS / name)))
        assert settings.managed["env"] == {"A": 'é "\\'}
        assert settings.managed["prependPlugins"] == ["sec-default@builtin", "lastword@lastword"]
        assert len(settings.hooks) == 1
    assert not list(out.rglob("managed-settings.json"))


def test_installing_refuses_a_damaged_bundle_and_one_that_would_loosen_the_machine(machine, tmp_path, capsys):
    deploy(machine(), "--out", bare := tmp_path / "bare")
    before = contents(root := machine(managed=MANAGED))
    assert manage.main(["install", str(bare), "--root", str(root)]) == 1
    next(bare.glob("opt/lastword/runtime/versions/*/lib/data")).write_text("other")
    assert manage.main(["install", str(bare), "--root", str(root)]) == 2
    assert re.search("(?s)host-policy.*lib/data has changed", capsys.readouterr().err)
    assert contents(root) == before


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({}, None),
        ({"disableAllHooks": True}, "`disableAllHooks`"),
        ({"strictKnownMarketplaces": []}, "`strictKnownMarketplaces`"),
    ],
)
def test_installing_says_what_keeps_lastword_off_on_that_machine(
    machine, draft, tmp_path, capsys, own, cause
):
    written(capsys, tmp_path / "out", "--managed", draft)
    root = machine(files={"/etc/claude-code/managed-settings.d/50-own.json": own})
    assert manage.main(["install", str(tmp_path / "out"), "--root", str(root)]) == 0
    said = capsys.readouterr().err
    assert ("not-enforcing" in said and cause in said) if cause else not said


def test_status_names_the_machine_and_fails_on_any_other_bundle(machine, capsys):
    deploy(root := machine(files={"/etc/hostname": "box\n"}), "--apply", "--observe")

    def status(*words):
        code = manage.main(["status", "--root", str(root), "--format", "json", *words])
        return code, json.loads(capsys.readouterr().out)

    code, report = status()
    assert (code, report["host"], report["mode"], report["problems"]) == (0, "box", "observe", [])
    assert status("--runtime", report["runtime"], "--policy-set", report["policy_set"])[0] == 0
    assert status("--runtime", "other")[0] == status("--policy-set", "other")[0] == 1
    next(root.glob("opt/lastword/runtime/versions/*/lib/data")).write_text("other")
    assert "`sudo lastword deploy --observe --apply`" in status()[1]["problems"][0]


@pytest.mark.live
def test_the_same_inputs_give_the_same_bytes_and_the_recipes_install_them(claude):
    """The sandbox stands for the image. A session runs on while the bundle is copied again."""
    recipes = page("guides/roll-out")
    (docker,) = re.findall(r"^RUN --mount=\S+ (.*)", recipes, re.M)
    build = "lastword deploy --managed /opt/m.json --policy /opt/p.cedar --out"
    scenario = {
        "files": {**PROGRAMS, "/opt/m.json": MANAGED, "/opt/p.cedar": policy("p")},
        "user": {"permissions": {"allow": ["Bash"]}},
        "setup": [
            f"{build} /tmp/bundle && PYTHONHASHSEED=1 {build} bundle && diff -r bundle /tmp/bundle",
            f"! bundle/{STEPS}/detect && {docker} && bundle/{STEPS}/detect",
            f"/opt/lastword/runtime/lastword-runtime remove && bundle/{STEPS}/uninstall",
            # As an archive that keeps no modes leaves it.
            f"chmod -R a-x+X bundle && sh bundle/{STEPS}/install && sh bundle/{STEPS}/detect",
        ],
        "calls": [
            touch("a"),
            {"shell": "for n in 1 2; do cp -a /tmp/bundle/opt/. /opt/ || exit; done; touch b"},
            touch("lastword-canary"),
        ],
        "after": f"ls b; /{STEPS}/uninstall >/dev/null; ls -A /opt /etc/claude-code",
        "timeout": 300,
    }
    seen = observe(scenario, claude)
    assert (seen.outcomes, "[canary]" in seen.texts[1]) == (["runs", "stops"], True)
    assert seen.after.split() == [
        "b",
        "/etc/claude-code:",
        "managed-settings.json",
        "/opt:",
        "m.json",
        "p.cedar",
    ]


@pytest.mark.live
def test_a_runtime_enforces_and_removes_itself_where_there_is_no_other_python(machine):
    before = contents(root := machine(managed=MANAGED))
    deploy(root, "--apply")
    hidden = [word for folder in Path("/usr/lib").glob("python3*") for word in ("--tmpfs", folder)]
    system = [word for top in ("/usr", "/bin", "/lib", "/lib64") for word in ("--ro-bind-try", top, top)]
    own = [word for top in ("etc", "opt", "home") for word in ("--bind", root / top, f"/{top}")]
    walls = ["bwrap", "--unshare-all", "--clearenv", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    walls += [*system, *hidden, "--tmpfs", "/usr/local", *own, "--setenv", "HOME", "/tmp"]

    def run(program, *words, sent=""):
        command = [*walls, f"/opt/lastword/runtime/{program}", *words]
        return subprocess.run(command, input=sent, text=True, stdout=subprocess.PIPE, check=True).stdout

    call = {"tool_name": "Bash", "tool_input": {"command": "touch lastword-canary"}, "tool_use_id": "t"}
    sent = json.dumps({**call, "session_id": "s", "cwd": "/tmp", "permission_mode": "default"})
    assert "[canary]" in run("lastword-backstop", sent=sent)
    assert run("lastword-runtime", "status").endswith("pass\n")
    run("lastword-runtime", "remove")
    assert contents(root) == before
