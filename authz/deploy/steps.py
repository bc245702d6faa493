"""A bundle's `install`, `detect` and `uninstall`, as shell scripts or as batch files."""

from authz.deploy.plan import Plan
from authz.deploy.runtime.launcher import VERSIONS
from authz.deploy.target import Target
from authz.policy.deployed import COPIES, parse_set

_PURPOSES = {
    "install": "Installs this bundle in place of any earlier one. Run it as {admin}.",
    "detect": "Exits 0 if this very bundle is in force and sound. It needs no other file of the bundle.",
    "uninstall": "Removes lastword. Run it as {admin}. Inside the bundle it needs no sound runtime.",
}
_SH_HEAD = """#!/bin/sh
# {purpose}
# An argument names the top of an image to work on in place of this machine.
set -e
root=${{1:-/}}
installed=${{root%/}}{start}
"""
_SH_BUNDLE = 'bundle=$(CDPATH= cd "$(dirname "$0")/../../.." && pwd)\n'
#: Archives and file transfers often lose modes.
_SH_RESTORE_MODES = """for each in {own} "$bundle{versions}"/*/*/bin/python \\
  "$bundle{versions}"/*/lib/bin/deno; do
  [ -x "$each" ] || chmod +x "$each"
done
"""
_SH_INSTALLED = """[ -x "$installed" ] || {
  echo "lastword is not installed, or is release 0.1.0. Run the \\`install\\` of a whole bundle." >&2
  exit 1
}
exec "$installed\""""
_BATCH_HEAD = """@echo off
rem {purpose}
setlocal
set "installed={start}"
set "bundle=%~dp0..\\..\\..\\.."
set "own=%bundle%{inside}"
"""
_BATCH_INSTALLED = """if not exist "%installed%" (
  echo lastword is not installed. Run the install.cmd of a whole bundle. 1>&2
  exit /b 1
)
"%installed%\""""


def steps_for(plan: Plan) -> dict[str, str]:
    """By file name. A bundle of policies alone uses the installed runtime, and cannot uninstall."""
    sets = (parse_set(write.after or b"") for write in plan.writes if write.path.endswith(COPIES))
    status = f"status --policy-set {next(filter(None, sets)).digest}"
    status += f" --runtime {plan.runtime.name}" if plan.runtime else ""
    write = _batch_files if plan.target.machine.os == "windows" else _shell_scripts
    steps = write(plan.target, status, has_runtime=bool(plan.runtime))
    return {name: text for name, text in steps.items() if plan.runtime or not name.startswith("uninstall")}


def _shell_scripts(target: Target, status: str, *, has_runtime: bool) -> dict[str, str]:
    own = f'"$bundle{target.start}"'
    bundled = _SH_RESTORE_MODES.format(own=own, versions=f"{target.runtime}/{VERSIONS}") + f"exec {own}"
    installer = bundled if has_runtime else _SH_INSTALLED
    bodies = {
        "install": f'{_SH_BUNDLE}{installer} install "$bundle" --root "$root"',
        "detect": f"{_SH_INSTALLED} {status}",
        "uninstall": f'{_SH_BUNDLE}if [ -f {own} ]; then\n{bundled} remove --root "$root"\nfi\n'
        f'[ -e "${{root%/}}{target.runtime}" ] || exit 0\n{_SH_INSTALLED} remove',
    }
    return {
        name: _SH_HEAD.format(purpose=_PURPOSES[name].format(admin="root"), start=target.start) + f"{body}\n"
        for name, body in bodies.items()
    }


def _batch_files(target: Target, status: str, *, has_runtime: bool) -> dict[str, str]:
    bodies = {
        "install": ('"%own%"' if has_runtime else _BATCH_INSTALLED) + ' install "%bundle%" --root /',
        "detect": f"{_BATCH_INSTALLED} {status}",
        "uninstall": 'if not exist "%own%" set "own=%installed%"\nif not exist "%own%" exit /b 0\n'
        '"%own%" remove --root /',
    }
    places = {"start": target.shown(target.start), "inside": target.start.replace("/", "\\")}
    files = {}
    for name, body in bodies.items():
        head = _BATCH_HEAD.format(purpose=_PURPOSES[name].format(admin="an administrator"), **places)
        files[f"{name}.cmd"] = f"{head}{body}\n".replace("\n", "\r\n")
    return files
