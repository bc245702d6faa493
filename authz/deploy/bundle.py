"""A deployment as a tree for other machines, with the steps that device management runs."""

from pathlib import Path

from authz.deploy import locking, transaction
from authz.deploy.apply import fill_version, mode_of
from authz.deploy.plan import Plan
from authz.deploy.profiles import profiles
from authz.deploy.runtime.launcher import VERSIONS
from authz.deploy.runtime.versions import START
from authz.deploy.target import POLICY_STEPS, STEPS
from authz.policy.deployed import COPIES, parse_set
from chain.errors import InputError

_PREAMBLE = """#!/bin/sh
# {purpose}
# An argument names the top of an image to work on in place of this machine.
set -e
root=${{1:-/}}
installed=${{root%/}}{start}
"""
_BUNDLE = 'bundle=$(CDPATH= cd "$(dirname "$0")/../../.." && pwd)\n'
#: Archives and file transfers often lose modes.
_RESTORE_MODES = """for each in "$bundle{start}" "$bundle{versions}"/*/*/bin/python \\
  "$bundle{versions}"/*/lib/bin/deno; do
  [ -x "$each" ] || chmod +x "$each"
done
"""
_BATCH_PREAMBLE = """@echo off
rem {purpose}
setlocal
set "installed={start}"
set "bundle=%~dp0..\\..\\..\\.."
set "own=%bundle%{inside}"
"""
_BATCH_NO_RUNTIME = """if not exist "%installed%" (
  echo lastword is not installed. Run the install.cmd of a whole bundle. 1>&2
  exit /b 1
)
"""
_NO_RUNTIME = """[ -x "$installed" ] || {
  echo "lastword is not installed, or is release 0.1.0. Run the \\`install\\` of a whole bundle." >&2
  exit 1
}
"""


def write_bundle(plan: Plan, folder: Path) -> None:
    """Write the deployment as a tree to be installed, or copied onto `/`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder", hint="Give --out a new one.")
    target, runtime = plan.target, plan.runtime
    files = {write.path: write.after for write in plan.writes if write.after is not None}
    handed_over = {name: text.encode() for name, text in _steps(plan).items()}
    if runtime:
        files |= {f"{target.runtime}/{name}": content for name, content in runtime.files.items()}
        handed_over |= profiles(plan.managed, target.machine.os) if plan.managed else {}
    steps = f"{target.programs}/{STEPS if runtime else POLICY_STEPS}"
    files |= {f"{steps}/{name}": content for name, content in handed_over.items()}
    private = {write.path for write in plan.writes if write.private}
    if private:
        # A profile repeats the settings, as the receipt does.
        private |= {f"{steps}/{name}" for name in handed_over if "." in name.removesuffix(".cmd")}

    def fill(root: Path) -> None:
        if runtime and runtime.build:
            fill_version(runtime.build, root / target.runtime[1:] / VERSIONS / runtime.name)
        for path, content in files.items():
            (file := root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(0o600 if path in private else mode_of(content))

    real = folder.resolve()
    with locking.exclusive(real.parent / f".lastword-{real.name}.lock"), transaction.begin() as changes:
        transaction.sweep(real.parent, only_for=real)
        changes.write_folder(real, fill)


def _steps(plan: Plan) -> dict[str, str]:
    target = plan.target
    places = {"start": f"{target.runtime}/{START}", "versions": f"{target.runtime}/{VERSIONS}"}
    sets = (parse_set(write.after or b"") for write in plan.writes if write.path.endswith(COPIES))
    expected = f"--policy-set {next(filter(None, sets)).digest}"

    def script(purpose: str, *body: str) -> str:
        return _PREAMBLE.format(purpose=purpose, **places) + "".join(body)

    own, restore = f'"$bundle{places["start"]}"', _RESTORE_MODES.format(**places)
    expected += f" --runtime {plan.runtime.name}" if plan.runtime else ""
    if target.machine.os == "windows":
        return _batch_steps(plan, expected)
    steps = {
        "install": script(
            "Installs this bundle in place of any earlier one. Run it as root.",
            _BUNDLE,
            f"{restore}exec {own}" if plan.runtime else f'{_NO_RUNTIME}exec "$installed"',
            ' install "$bundle" --root "$root"\n',
        ),
        "detect": script(
            "Exits 0 if this very bundle is in force and sound. It needs no other file of the bundle.",
            _NO_RUNTIME,
            f'exec "$installed" status {expected}\n',
        ),
    }
    if plan.runtime:
        steps["uninstall"] = script(
            "Removes lastword. Run it as root. Inside the bundle it works even if the runtime is damaged.",
            _BUNDLE,
            f'if [ -f {own} ]; then\n{restore}exec {own} remove --root "$root"\nfi\n',
            f'[ -e "${{root%/}}{target.runtime}" ] || exit 0\n{_NO_RUNTIME}exec "$installed" remove\n',
        )
    return steps


def _batch_steps(plan: Plan, expected: str) -> dict[str, str]:
    start = plan.target.start
    places = {"start": plan.target.shown(start), "inside": start.replace("/", "\\")}

    def script(purpose: str, *lines: str) -> str:
        text = _BATCH_PREAMBLE.format(purpose=purpose, **places) + "".join(lines) + "\n"
        return text.replace("\n", "\r\n")

    installer = '"%own%"' if plan.runtime else f'{_BATCH_NO_RUNTIME}"%installed%"'
    steps = {
        "install.cmd": script(
            "Installs this bundle in place of any earlier one. Run it as an administrator.",
            f'{installer} install "%bundle%" --root /',
        ),
        "detect.cmd": script(
            "Exits 0 if this very bundle is in force and sound. It needs no other file of the bundle.",
            f'{_BATCH_NO_RUNTIME}"%installed%" status {expected}',
        ),
    }
    if plan.runtime:
        steps["uninstall.cmd"] = script(
            "Removes lastword. Run it as an administrator. In the bundle it needs no sound runtime.",
            'if not exist "%own%" set "own=%installed%"\nif not exist "%own%" exit /b 0\n',
            '"%own%" remove --root /',
        )
    return steps
