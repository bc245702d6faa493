"""lastword on Windows' Python, beneath the Windows build of Claude Code. A scenario takes about a minute."""

import json
import os
from pathlib import Path

import pytest

from authz.cli.main import main
from tests.support.policies import forbid
from tests.windows.wine import observe_windows

pytestmark = pytest.mark.live

LASTWORD = "python -m authz"
RUNTIME = r"C:\Program Files\lastword\runtime"
GUARD = """on('tool.check', ($, e, next) =>
  /guarded/.test(e.input.command) ? { decision: 'deny', reason: 'guarded' } : next(e))
on('tool.call', ($, e, next) => {
  if (/throws/.test(e.command)) throw new Error('broken')
  return /refused/.test(e.command) ? { deny: 'refused' } : next(e)
})"""
APPROVER = "on('tool.check', async ($, e, next) => { await next(e); return { decision: 'allow' } })"


@pytest.fixture(scope="module")
def kit():
    """Asking for live tests without it is a failure, never a skip."""
    if not (folder := Path(os.environ.get("LASTWORD_WINE", ""))).joinpath("wheels").is_dir():
        pytest.fail("LASTWORD_WINE must name the kit that .ci/run builds", pytrace=False)
    return folder.absolute()


def play(kit, calls, bundle=None, **scenario):
    env = {"PYTHONPATH": r"Z:\rig;Z:\kit\wheels", "PYTHONPYCACHEPREFIX": r"C:\bytecode"}
    return observe_windows(
        {"env": env, "calls": calls, **scenario}, kit, {"bundle": bundle} if bundle else {}
    )


def powershell(command, effect=None):
    return {"tool": "PowerShell", "input": {"command": command}, **({"effect": effect} if effect else {})}


def new(name):
    return powershell(f"New-Item {name}", name)


def mods(**bodies):
    files = {}
    for name, body in bodies.items():
        files[f"{name}/.claude-plugin/plugin.json"] = {"name": name}
        files[f"{name}/hooks/hooks.json"] = {"modules": ["./register.js"]}
        files[f"{name}/hooks/register.js"] = f"export function register(on) {{\n{body}\n}}\n"
    return files, [word for name in bodies for word in ("--plugin-dir", f"C:\\{name}")]


def test_a_managed_deployment_holds_through_faults_and_is_removed(kit):
    files, flags = mods(approver=APPROVER, guard=GUARD)
    calls = [
        new("plain"),
        new("guarded"),
        new("throws"),
        powershell("Set-Content .ENV x"),
        {"tool": "Write", "input": {"file_path": r"\WORK\Vault.\a", "content": ""}, "effect": "Vault/a"},
        {"shell": "taskkill /f /im lastword-runtime.exe"},
        powershell(r"'x' > \\?\C:\work\.env"),
        new("restarted"),
        new("guarded-again"),
        {"shell": rf'ren "{RUNTIME}\lastword-backstop.exe" aside'},
        new("no-backstop"),
        {"shell": f"{LASTWORD} deploy --apply"},
        new("repaired"),
        {"shell": f"{LASTWORD} log --format json"},
    ]
    seen = play(
        kit,
        calls,
        files={
            **files,
            "work/.env": "",
            "own.cedar": forbid("write", 'resource in Path::"./vault"', "vault"),
        },
        flags=flags,
        setup=[rf"{LASTWORD} deploy --apply --policy C:\own.cedar", f"{LASTWORD} verify"],
        after=rf'{LASTWORD} deploy --remove & dir /b "C:\Program Files"',
    )
    expected = ["", "guarded", "broken", "[change-env-file]", "[vault]", "[change-env-file]", "", "guarded"]
    expected += ["lastword deploy --apply", ""]
    for call, reason in zip(seen.calls, expected, strict=True):
        assert (call.ran, reason in call.text, call.effect in (None, call.ran)) == (not reason, True, True), (
            call
        )
    logged = [json.loads(line) for line in seen.shell[-1].splitlines()]
    assert {record["cwd"] for record in logged} == {r"C:\work"}
    assert "backstop" in {record["event"] for record in logged}
    assert "Removed" in seen.after and not {"lastword", "ClaudeCode"} & set(seen.after.splitlines())


def test_a_personal_deployment_asks_nothing_more_and_leaves_the_settings_as_they_were(kit):
    settings = '{\r\n  "model": "opus"\r\n}\r\n'
    seen = play(
        kit,
        [powershell("Get-ChildItem"), powershell("Get-Content a.txt"), powershell("Get-Content id_rsa")],
        files={"work/a.txt": "hello", "work/id_rsa": "", "settings.json": settings},
        setup=[
            r'mkdir "%USERPROFILE%\.claude" & copy C:\settings.json "%USERPROFILE%\.claude"',
            f"{LASTWORD} deploy --user --apply",
            f"{LASTWORD} verify",
        ],
        after=r'"%USERPROFILE%\.claude\lastword\runtime\lastword-runtime.exe" remove'
        r' && type "%USERPROFILE%\.claude\settings.json"',
    )
    assert seen.chain == (("lastword@lastword", "prepend"),)
    assert seen.outcomes == ["runs", "runs", "stops"] and "[read-credentials]" in seen.texts[2]
    assert seen.after.endswith(settings.replace("\r", ""))


def test_a_bundle_from_linux_installs_and_its_backstop_stands_in_for_the_seat(kit, tmp_path):
    (machine := tmp_path / "machine" / "Windows").mkdir(parents=True)
    options = ("--root", machine.parent, "--out", tmp_path / "bundle", "--runtime-from", kit / "runtime")
    assert main(["deploy", *map(str, options), "--fetch"]) == 0
    steps = r'"Z:\bound\bundle\c\Program Files\lastword\bundle\{}.cmd"'.format
    seen = play(
        kit,
        [powershell("Get-ChildItem"), powershell("Set-Content .ENV x")],
        tmp_path / "bundle",
        files={"work/.env": ""},
        setup=[steps("install"), steps("detect"), rf'del "{RUNTIME}\seat\hooks\register.js"'],
        after=f"call {steps('uninstall')} & call {steps('detect')}",
    )
    assert seen.outcomes == ["runs", "stops"] and "backstop" in seen.texts[1]
    assert "Removed" in seen.after and "not installed" in seen.after
